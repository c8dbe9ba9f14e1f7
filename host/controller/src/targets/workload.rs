//! An object of any kind with a `/scale` subresource.

mod scale;

use std::sync::Arc;

use scale::{Scale, ScaleRead};
use serde_json::json;
use trimsail_api::scaler::status::NotReadyReason;
use trimsail_engine::Control;

use super::{
    Access, Cause, Unseen, View, WorkloadId,
    dial::{Dial, Move, Setting},
    followed::Followed,
};
use crate::{
    discovery::Catalog,
    not_ready::NotReady,
    watches::{Object, is_older},
    writer::Written,
};

pub(crate) struct Workload {
    pub(super) dial: Dial,
    id: WorkloadId,
    /// The catalog in which the kind was looked up, and what came of that.
    catalog: Arc<Catalog>,
    followed: Result<Followed, String>,
    object: Option<Arc<Object>>,
    /// The newest that is known. After a write of ours it is ahead of the watch.
    scale: Option<Scale>,
    read: Option<ScaleRead>,
}

impl Workload {
    pub(super) fn new(id: &WorkloadId, access: Access<'_>) -> Self {
        let catalog = access.context.catalog.get();
        let followed = catalog
            .find_scalable(&id.kind)
            .map_err(String::from)
            .map(|kind| Followed::new(&kind, id.key.clone(), access));
        Self {
            dial: Dial::default(),
            id: id.clone(),
            catalog,
            followed,
            object: None,
            scale: None,
            read: None,
        }
    }

    pub(super) fn look(&mut self, access: Access<'_>) -> Result<View, Unseen> {
        self.follow_catalog(access);
        let written = self.dial.take_result(access);
        let view = self.view(written, access);
        match &view {
            Ok(view) => self
                .dial
                .observe(Setting::Count(view.target.counts.configured), access),
            Err(Unseen::Gone(_)) => {
                (self.object, self.scale, self.read, self.dial) = Default::default()
            }
            Err(Unseen::Hidden(_)) => self.dial.rest(),
        }
        view
    }

    pub(super) fn pursue(&mut self, replicas: u32, cause: &dyn Fn() -> Cause, access: Access<'_>) {
        let (Ok(followed), Some(object), Some(scale)) = (&self.followed, &self.object, &self.scale)
        else {
            return self.dial.rest();
        };
        let (from, to) = (
            Setting::Count(scale.counts.configured),
            Setting::Count(replicas),
        );
        let kind = followed.watch.kind();
        let describe = || Move {
            from,
            to,
            regarding: object.reference(kind),
            cause: cause(),
            missing_rule: kind.missing_rule("/scale", "get, patch"),
        };
        let path = || format!("{}/scale", followed.path());
        let write = || {
            access.context.writer.patch(
                &path(),
                &scale.version,
                json!({"spec": {"replicas": replicas}}),
            )
        };
        self.dial
            .pursue((from, to), &scale.version, describe, write, access);
    }

    pub(super) fn watch_lags(&self) -> bool {
        let known = self.object.as_ref().zip(self.scale.as_ref());
        known.is_some_and(|(object, scale)| {
            is_older(&object.meta().resource_version, &scale.version)
        })
    }

    fn follow_catalog(&mut self, access: Access<'_>) {
        let catalog = access.context.catalog.get();
        if Arc::ptr_eq(&catalog, &self.catalog) {
            return;
        }
        let kind = catalog.find_scalable(&self.id.kind).map_err(String::from);
        if kind.as_deref().ok().is_none_or(|kind| {
            self.followed
                .as_ref()
                .ok()
                .is_none_or(|f| f.watch.kind() != kind)
        }) {
            self.followed = kind.map(|kind| Followed::new(&kind, self.id.key.clone(), access));
            self.read = None;
        }
        self.catalog = catalog;
    }

    fn view(&mut self, written: Option<Written>, access: Access<'_>) -> Result<View, Unseen> {
        let followed = self
            .followed
            .as_mut()
            .map_err(|cause| Unseen::hidden(NotReadyReason::KindNotFound, &*cause))?;
        match written {
            Some(Ok(reply)) => Scale::keep_newer(
                &mut self.scale,
                Scale::of_reply(&reply, self.object.as_deref()),
            ),
            Some(Err(error)) if error.code() == Some(409) => {
                followed.watch.reread(&access.context.cluster)
            }
            _ => {}
        }
        let object = followed.look(access)?;
        let meta = object.meta();
        let previous = self.object.replace(object.clone());
        if previous
            .as_ref()
            .is_none_or(|previous| !Arc::ptr_eq(previous, &object))
        {
            // Versions go back only when etcd is restored from a backup.
            let is_another = |old: &Arc<Object>| {
                old.meta().uid != meta.uid
                    || is_older(&meta.resource_version, &old.meta().resource_version)
            };
            if previous.as_ref().is_some_and(is_another) {
                (self.scale, self.read) = (None, None);
            }
            Scale::keep_newer(
                &mut self.scale,
                Scale::of_built_in(followed.watch.kind(), &object),
            );
        }
        let failure =
            ScaleRead::catch_up(&mut self.read, &mut self.scale, followed, &object, access);
        let scale = match (&self.scale, failure) {
            (_, Some(trouble)) => return Err(Unseen::Hidden(trouble)),
            (Some(scale), None) => scale,
            (None, None) => return Err(Unseen::Hidden(NotReady::starting("the target's count"))),
        };
        Ok(View {
            target: trimsail_engine::Target {
                reference: followed.reference.clone(),
                counts: scale.counts,
                labels: meta.labels.clone(),
                annotations: meta.annotations.clone(),
                json: object.json.clone(),
            },
            control: Control::Count,
            reference: followed.reference.clone(),
            pod_selector: scale.selector.clone(),
            unset: scale.unset,
            object: Some(object),
        })
    }
}
