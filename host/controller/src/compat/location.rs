//! Pins the project and zone of a ScheduledScaler's instance group, so that a failover to another
//! zone does not change the group.

use serde_json::json;
use trimsail_api::{
    ScalerSpec,
    compat::{
        Desired,
        scheduled::{LOCATION, Location, is_instance_group},
    },
};

use super::{error::ReconcileError, owner::Owner, scaler::OwnedScaler};
use crate::{gce::HomeSubscription, notify::Notify, watches::Watch};

pub(super) struct LocationPin {
    notify: Notify,
    /// Subscribed to only when it is needed, since that asks the metadata server.
    home: Option<HomeSubscription>,
}

impl LocationPin {
    pub fn new(notify: &Notify) -> Self {
        Self {
            notify: notify.clone(),
            home: None,
        }
    }

    /// Fills in the location of an instance group whose owner has none recorded, and returns it.
    ///
    /// The host's own location is used only if the existing Scaler has none either.
    pub fn complete(
        &mut self,
        owner: &Owner<'_>,
        desired: &mut Desired<ScalerSpec>,
        scaler: &OwnedScaler,
    ) -> Result<Option<Location>, ReconcileError> {
        let Desired::Present(ScalerSpec { target, .. }) = desired else {
            return Ok(None);
        };
        if !is_instance_group(target) || target.project.is_some() {
            return Ok(None);
        }

        let location = match scaler.get(owner)?.as_ref().and_then(Location::of) {
            Some(location) => Some(location),
            None => self.host_location(owner)?,
        };
        Ok(location.inspect(|location| location.apply_to(target)))
    }

    /// Annotates the owner, so that the location outlasts its Scaler and is part of a backup.
    pub async fn record(
        owner: &Owner<'_>,
        objects: &Watch,
        location: &Location,
    ) -> Result<(), ReconcileError> {
        let patch = json!({"metadata": {"annotations": {LOCATION: location.to_string()}}});
        owner
            .update(objects, owner.meta(), &json!({}), &patch)
            .await
    }

    /// `None` if the namespace has no grant or the metadata server fails. The Scaler reports
    /// either.
    fn host_location(&mut self, owner: &Owner<'_>) -> Result<Option<Location>, ReconcileError> {
        let context = &owner.served.context;
        if !context.settings.config.gce.serves(&owner.meta().namespace) {
            return Ok(None);
        }

        let home = self
            .home
            .get_or_insert_with(|| context.gce.home(&self.notify));
        let home = home.get().ok_or(ReconcileError::Waiting)?;
        Ok(home.ok().map(|home| Location {
            project: home.project,
            is_regional: false,
            name: home.zone,
        }))
    }
}
