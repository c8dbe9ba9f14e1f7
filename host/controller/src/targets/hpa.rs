//! A HorizontalPodAutoscaler: its minimum and maximum, and its workload's count to sleep and wake.

use std::sync::Arc;

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use serde::Deserialize;
use serde_json::json;
use trimsail_api::scaler::status::NotReadyReason;
use trimsail_engine::{Control, ObjectRef, Position, Range};

use super::{
    Access, Cause, Unseen, View, WorkloadId,
    dial::{Dial, Move, Setting},
    followed::Followed,
    workload::Workload,
};
use crate::{
    discovery::Kind,
    watches::{Key, Object},
};

pub(crate) struct Hpa {
    pub(super) dial: Dial,
    pub(super) workload: Workload,
    followed: Followed,
    seen: Option<(Arc<Object>, Range)>,
    /// How to refer to the workload while it does not exist.
    absent_workload: Arc<ObjectRef>,
}

impl Hpa {
    pub(super) fn new(name: &str, workload: &WorkloadId, access: Access<'_>) -> Self {
        let WorkloadId { kind, key } = workload;
        let group = kind.group.as_deref().filter(|group| !group.is_empty());
        let absent_workload = ObjectRef {
            api_version: group.map_or("v1".into(), |group| format!("{group}/v1")),
            kind: kind.kind.clone(),
            namespace: key.namespace.clone(),
            name: key.name.clone(),
        };
        Self {
            dial: Dial::default(),
            workload: Workload::new(workload, access),
            followed: Followed::new(
                &Kind::of::<HorizontalPodAutoscaler>(),
                Key::new(&key.namespace, name),
                access,
            ),
            seen: None,
            absent_workload: Arc::new(absent_workload),
        }
    }

    pub(super) fn look(&mut self, access: Access<'_>) -> Result<View, Unseen> {
        let workload = self.workload.look(access);
        let (object, range) = self.look_at_range(access)?;
        let (mut target, pod_selector) = match workload {
            Ok(view) => (view.target, view.pod_selector),
            // Its range can be set ahead of its workload.
            Err(Unseen::Gone(_)) => (
                trimsail_engine::Target {
                    reference: self.absent_workload.clone(),
                    ..Default::default()
                },
                None,
            ),
            Err(hidden) => return Err(hidden),
        };
        // A person may put a pause on either object.
        let annotations = &object.meta().annotations;
        if !annotations.is_empty() {
            Arc::make_mut(&mut target.annotations)
                .extend(annotations.iter().map(|(k, v)| (k.clone(), v.clone())));
        }
        let reference = self.followed.reference.clone();
        Ok(View {
            target,
            control: Control::Hpa(range),
            reference,
            object: Some(object),
            pod_selector,
            unset: false,
        })
    }

    pub(super) fn pursue(
        &mut self,
        desired: Position,
        cause: &dyn Fn() -> Cause,
        access: Access<'_>,
    ) {
        self.workload.pursue(desired.replicas, cause, access);
        let Some(((object, present), range)) = self.seen.as_ref().zip(desired.range) else {
            return self.dial.rest();
        };
        let (from, to) = (Setting::Range(*present), Setting::Range(range));
        let (kind, version) = (self.followed.watch.kind(), &object.meta().resource_version);
        let describe = || Move {
            from,
            to,
            regarding: object.reference(kind),
            cause: cause(),
            missing_rule: kind.missing_rule("", "patch"),
        };
        let patch = || json!({"spec": {"minReplicas": range.min, "maxReplicas": range.max}});
        let write = || {
            access
                .context
                .writer
                .patch(&self.followed.path(), version, patch())
        };
        self.dial
            .pursue((from, to), version, describe, write, access);
    }

    fn look_at_range(&mut self, access: Access<'_>) -> Result<(Arc<Object>, Range), Unseen> {
        match self.dial.take_result(access) {
            Some(Ok(reply)) => self.followed.watch.offer(&reply),
            Some(Err(error)) if error.code() == Some(409) => {
                self.followed.watch.reread(&access.context.cluster)
            }
            _ => {}
        }
        let object = self.followed.look(access)?;
        let known = self
            .seen
            .take()
            .filter(|(seen, _)| Arc::ptr_eq(seen, &object))
            .map(|(_, range)| range);
        let range = known.or_else(|| range_of(&object)).ok_or_else(|| {
            Unseen::hidden(
                NotReadyReason::TargetUnavailable,
                format!("{} has no maxReplicas", self.followed.reference),
            )
        })?;
        self.dial.observe(Setting::Range(range), access);
        Ok(self.seen.insert((object, range)).clone())
    }
}

fn range_of(hpa: &Object) -> Option<Range> {
    #[derive(Deserialize)]
    struct Autoscaler {
        spec: Spec,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        min_replicas: Option<u32>,
        max_replicas: u32,
    }
    let Autoscaler { spec } = hpa.parse().ok()?;
    Some(Range {
        min: spec.min_replicas.unwrap_or(1),
        max: spec.max_replicas,
    })
}
