//! The autoscaler of a GCE managed instance group: its minimum and maximum.

mod autoscaler;
mod id;

use std::{sync::Arc, time::Duration};

use autoscaler::{Autoscaler, State};
pub(crate) use id::{GroupId, Locator};
use k8s_openapi::api::core::v1::ObjectReference;
use tokio_util::task::AbortOnDropHandle;
use trimsail_api::scaler::{
    status::NotReadyReason,
    target::{INSTANCE_GROUP_API_VERSION, INSTANCE_GROUP_KIND},
};
use trimsail_engine::{Control, Counts, ObjectRef, Position, Range};

use super::{
    Access, Cause, Unseen, View,
    dial::{Dial, Move, Setting},
};
use crate::{not_ready::NotReady, writer::Change};

const PERMISSIONS: &str = "the host's Google account needs compute.autoscalers.get and compute.autoscalers.update, \
                           and compute.zoneOperations.get or compute.regionOperations.get";

pub(crate) struct Group {
    pub(super) dial: Dial,
    reference: Arc<ObjectRef>,
    /// With its poller, or why the Scaler may not have it.
    autoscaler: Result<(Arc<Autoscaler>, AbortOnDropHandle<()>), String>,
    seen: Option<Range>,
}

impl Group {
    /// The grant is checked here too, since `id` can come from a status that someone has written by hand.
    pub(super) fn new(id: &GroupId, access: Access<'_>) -> Self {
        let Access {
            context,
            namespace,
            notify,
            ..
        } = access;
        let granted = id.check().and_then(|()| {
            context
                .settings
                .config
                .gce
                .check(&id.project, namespace)
                .map_err(String::from)
        });
        let autoscaler = granted.map(|()| {
            let autoscaler = Arc::new(Autoscaler::new(
                context.gce.clone(),
                id.clone(),
                notify.clone(),
            ));
            (
                autoscaler.clone(),
                AbortOnDropHandle::new(tokio::spawn(autoscaler.poll())),
            )
        });
        let reference = ObjectRef {
            api_version: INSTANCE_GROUP_API_VERSION.into(),
            kind: INSTANCE_GROUP_KIND.into(),
            namespace: id.place(),
            name: id.name.clone(),
        };
        Self {
            dial: Dial::default(),
            reference: Arc::new(reference),
            autoscaler,
            seen: None,
        }
    }

    /// Compute Engine has no watch.
    pub(super) fn poll_every(&self, interval: Duration) {
        self.autoscaler
            .iter()
            .for_each(|(autoscaler, _)| autoscaler.set_interval(interval));
    }

    pub(super) fn look(&mut self, access: Access<'_>) -> Result<View, Unseen> {
        self.dial.take_result(access);
        let (autoscaler, _) = self
            .autoscaler
            .as_ref()
            .map_err(|why| Unseen::hidden(NotReadyReason::Forbidden, why))?;
        let id = &autoscaler.id;
        let state = autoscaler
            .latest(access.since())
            .ok_or_else(|| Unseen::Hidden(NotReady::starting(id)))?;
        let State { range, size, json } = state.map_err(|error| match error.code() {
            Some(404) => {
                let message =
                    format!("{id} does not exist; spec.target.name is the autoscaler's name, not the group's");
                Unseen::Gone(NotReady::new(NotReadyReason::TargetNotFound, message))
            }
            _ if error.is_denied() => Unseen::hidden(NotReadyReason::Forbidden, format!("{id}: {error}; {PERMISSIONS}")),
            _ => Unseen::hidden(NotReadyReason::TargetUnavailable, format!("cannot read {id}: {error}")),
        })?;
        self.seen = Some(range);
        self.dial.observe(Setting::Range(range), access);
        let target = trimsail_engine::Target {
            reference: self.reference.clone(),
            counts: Counts {
                configured: size,
                actual: size,
                ready: size,
            },
            json,
            ..Default::default()
        };
        let reference = self.reference.clone();
        Ok(View {
            target,
            control: Control::Group(range),
            reference,
            object: None,
            pod_selector: None,
            unset: false,
        })
    }

    pub(super) fn pursue(
        &mut self,
        desired: Position,
        cause: &dyn Fn() -> Cause,
        access: Access<'_>,
    ) {
        let (Ok((autoscaler, _)), Some(present), Some(range)) =
            (&self.autoscaler, self.seen, desired.range)
        else {
            return self.dial.rest();
        };
        let (from, to) = (Setting::Range(present), Setting::Range(range));
        // An Event must be in a namespace, so it goes in the Scaler's.
        let regarding = || ObjectReference {
            api_version: Some(INSTANCE_GROUP_API_VERSION.into()),
            kind: Some(INSTANCE_GROUP_KIND.into()),
            namespace: Some(access.namespace.into()),
            name: Some(autoscaler.id.name.clone()),
            ..ObjectReference::default()
        };
        let describe = || Move {
            from,
            to,
            regarding: regarding(),
            cause: cause(),
            missing_rule: PERMISSIONS.into(),
        };
        let write = || Change::new(autoscaler.clone().write(present, range));
        self.dial.pursue((from, to), "", describe, write, access);
    }
}
