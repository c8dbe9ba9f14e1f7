//! A workload's counts. `/scale` cannot be watched, so they come from the object where its layout is known, and
//! otherwise from a read each time that the object changes.

use std::{sync::Arc, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;
use trimsail_api::scaler::status::NotReadyReason;
use trimsail_engine::Counts;

use crate::{
    backoff::backoff,
    cluster::CallError,
    discovery::Kind,
    not_ready::NotReady,
    notify::{Observable, Subscription},
    targets::{Access, followed::Followed},
    watches::{Object, is_older},
    writer::Written,
};

/// Each read is a connection, and a host that starts has one to make for every custom resource.
static READS: Semaphore = Semaphore::const_new(16);
const RETRY: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(30));

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Scale {
    /// The object's `resourceVersion`.
    pub version: String,
    pub counts: Counts,
    /// `None` when it is empty, which would select every pod.
    pub selector: Option<Arc<str>>,
    pub unset: bool,
}

/// A read of `/scale` that goes on until it has an answer.
pub(super) struct ScaleRead {
    /// The version of the object that called for it.
    version: String,
    latest: Subscription<Option<Written>>,
    _task: AbortOnDropHandle<()>,
}

/// A Scale, or a built-in workload. They differ in where the selector is, and in its form.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Layout {
    metadata: Metadata,
    spec: Part<LabelSelector>,
    status: Part<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
}

/// A count of 0 is left out of the JSON.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Part<S> {
    replicas: u32,
    ready_replicas: u32,
    selector: S,
}

impl Scale {
    pub fn of_built_in(kind: &Kind, object: &Object) -> Option<Self> {
        let Layout {
            metadata,
            spec,
            status,
        } = (kind.resource.group == "apps").then(|| object.parse().ok())??;
        let selector = Selector::try_from(spec.selector)
            .map(|selector| selector.to_string())
            .unwrap_or_default();
        let counts = Counts {
            configured: spec.replicas,
            actual: status.replicas,
            ready: status.ready_replicas,
        };
        Some(Self::new(metadata, counts, &selector))
    }

    /// A Scale does not say how many replicas are ready, but `object` may.
    pub fn of_reply(reply: &str, object: Option<&Object>) -> Option<Self> {
        let Layout {
            metadata,
            spec,
            status,
        } = serde_json::from_str(reply).ok()?;
        let ready = object.and_then(ready_replicas).unwrap_or(status.replicas);
        Some(Self::new(
            metadata,
            Counts {
                configured: spec.replicas,
                actual: status.replicas,
                ready,
            },
            &status.selector,
        ))
    }

    fn new(metadata: Metadata, counts: Counts, selector: &str) -> Self {
        let selector = (!selector.is_empty()).then(|| selector.into());
        Self {
            version: metadata.resource_version,
            counts,
            selector,
            unset: false,
        }
    }

    pub fn keep_newer(held: &mut Option<Self>, other: Option<Self>) {
        if let Some(other) = other.filter(|new| {
            held.as_ref()
                .is_none_or(|old| !is_older(&new.version, &old.version))
        }) {
            *held = Some(other);
        }
    }

    fn covers(&self, version: &str) -> bool {
        self.version == version || is_older(version, &self.version)
    }
}

fn ready_replicas(object: &Object) -> Option<u32> {
    #[derive(Deserialize)]
    struct Workload {
        status: Status,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Status {
        ready_replicas: Option<u32>,
    }
    let Workload { status } = object.parse().ok()?;
    status.ready_replicas
}

impl ScaleRead {
    /// Takes the answer to `read`, and starts another if `scale` is behind `object`. Returns why reading fails.
    pub fn catch_up(
        read: &mut Option<Self>,
        scale: &mut Option<Scale>,
        followed: &Followed,
        object: &Object,
        access: Access<'_>,
    ) -> Option<NotReady> {
        let unreadable = |reason, cause: &str| {
            Some(NotReady::new(
                reason,
                format!("cannot read the scale of {}: {cause}", followed.reference),
            ))
        };
        let version = &object.meta().resource_version;
        if let Some(Self {
            version: asked_for,
            latest,
            ..
        }) = read
        {
            let answer = match latest.get()? {
                Ok(reply) => Scale::of_reply(&reply, Some(object)),
                Err(error) if is_unset(&error) => Some(Scale {
                    version: asked_for.clone(),
                    counts: Counts::default(),
                    selector: None,
                    unset: true,
                }),
                Err(error) => {
                    let reason = if error.is_denied() {
                        NotReadyReason::Forbidden
                    } else {
                        NotReadyReason::TargetUnavailable
                    };
                    return unreadable(
                        reason,
                        &followed
                            .watch
                            .kind()
                            .explain(&error, "/scale", "get, patch"),
                    );
                }
            };
            let is_answered = asked_for == version;
            if answer.is_none() && is_answered {
                return unreadable(
                    NotReadyReason::TargetUnavailable,
                    "the reply has no usable count",
                );
            }
            Scale::keep_newer(scale, answer);
            // A server that keeps answering with an older version must not be asked in a loop.
            if is_answered && scale.as_ref().is_none_or(|scale| !scale.covers(version)) {
                return None;
            }
        }
        let is_behind = scale.as_ref().is_none_or(|scale| !scale.covers(version));
        *read =
            is_behind.then(|| Self::start(format!("{}/scale", followed.path()), version, access));
        None
    }

    fn start(path: String, version: &str, access: Access<'_>) -> Self {
        let (cluster, replies) = (access.context.cluster.clone(), Observable::new(None));
        let latest = replies.subscribe(access.notify);
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            for failures in 1.. {
                let turn = READS.acquire().await;
                let reply = cluster.get(&path).await;
                drop(turn);
                let error = reply
                    .as_ref()
                    .err()
                    .filter(|error| !is_unset(error))
                    .cloned();
                // A lone blip is not worth a line in status.
                if error.is_none() || failures > 1 {
                    replies.publish(Some(reply));
                }
                let Some(error) = error else { return };
                let wait = backoff(RETRY.0, RETRY.1, failures)
                    .max(error.retry_after().unwrap_or_default());
                tokio::time::sleep(wait).await;
            }
        }));
        Self {
            version: version.into(),
            latest,
            _task: task,
        }
    }
}

/// The API server answers 500 for a custom resource that lacks its replicas field, though a patch can set it.
fn is_unset(error: &CallError) -> bool {
    matches!(error, CallError::Refused { code: 500, message, .. } if message.contains("does not exist"))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{apps::v1::Deployment, core::v1::ReplicationController};

    use super::*;
    use crate::watches::Stored;

    fn reply(version: u32, spec: &str) -> Option<Scale> {
        let json = format!(
            r#"{{"metadata": {{"resourceVersion": "{version}"}}, "spec": {spec}, "status": {{}}}}"#
        );
        Scale::of_reply(&json, None)
    }

    #[test]
    fn a_scale_with_no_count_is_at_zero_and_an_empty_selector_selects_nothing() {
        let scale = reply(7, "{}").unwrap();
        assert_eq!((scale.counts.configured, scale.selector), (0, None));
        assert_eq!(reply(7, r#"{"replicas": -1}"#), None);
    }

    #[test]
    fn a_watch_that_lags_our_write_does_not_take_the_count_back() {
        let mut held = reply(10, r#"{"replicas": 5}"#);
        for (version, expected) in [(9, 5), (11, 3)] {
            Scale::keep_newer(&mut held, reply(version, r#"{"replicas": 3}"#));
            assert_eq!(held.as_ref().unwrap().counts.configured, expected);
        }
    }

    #[test]
    fn only_the_kinds_of_apps_are_read_from_the_object() {
        let json = r#"{"metadata": {"name": "web"}, "status": {"replicas": 4, "readyReplicas": 2},
                       "spec": {"replicas": 3, "selector": {"matchLabels": {"app": "web"}}}}"#;
        let read = |kind: Kind| Scale::of_built_in(&kind, &Object::trim(&kind, json).unwrap());
        let scale = read(Kind::of::<Deployment>()).unwrap();
        assert_eq!(
            scale.counts,
            Counts {
                configured: 3,
                actual: 4,
                ready: 2
            }
        );
        assert_eq!(scale.selector.as_deref(), Some("app=web"));
        assert_eq!(read(Kind::of::<ReplicationController>()), None);
    }
}
