//! A workload's counts and pod selector, from the object itself or from its `/scale`.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;
use trimsail_engine::{Counts, Labels};

use crate::{
    discovery::Kind,
    watches::{Object, is_older},
};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Scale {
    /// The object's `resourceVersion`.
    pub version: String,
    pub counts: Counts,
    /// `None` when it is empty, which would select every pod.
    pub selector: Option<Arc<str>>,
    pub is_unset: bool,
}

/// A Scale, or a built-in workload. They differ in where the selector is, and in its form.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Layout {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
}

/// A count of 0 is left out of the JSON.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    replicas: u32,
    selector: LabelSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    replicas: u32,
    ready_replicas: u32,
    selector: Option<ScaleSelector>,
}

/// The Scale of `extensions/v1beta1`, which OpenShift's DeploymentConfig still has, holds a map.
#[derive(Deserialize)]
#[serde(untagged)]
enum ScaleSelector {
    Text(String),
    Map(Labels),
}

/// The counts that a custom resource may have in its status.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct CustomStatus {
    replicas: u32,
    pub ready_replicas: Option<u32>,
}

impl Scale {
    pub fn of_built_in(kind: &Kind, object: &Object) -> Option<Self> {
        if kind.resource.group != "apps" {
            return None;
        }
        let layout: Layout = object.parse().ok()?;
        let selector = Selector::try_from(layout.spec.selector.clone()).unwrap_or_default();
        let ready = layout.status.ready_replicas;
        Some(Self::new(layout, ready, selector.to_string()))
    }

    /// A Scale does not say how many replicas are ready. Without `ready`, all that exist count.
    pub fn of_reply(reply: &str, ready: Option<u32>) -> Option<Self> {
        let mut layout: Layout = serde_json::from_str(reply).ok()?;
        let selector = match layout.status.selector.take() {
            Some(ScaleSelector::Text(text)) => text,
            Some(ScaleSelector::Map(labels)) => {
                let pairs = labels.iter().map(|(key, value)| format!("{key}={value}"));
                pairs.collect::<Vec<_>>().join(",")
            }
            None => String::new(),
        };
        let ready = ready.unwrap_or(layout.status.replicas);
        Some(Self::new(layout, ready, selector))
    }

    /// A custom resource with no count runs at its operator's default. What it has is the best
    /// guess at that, and failing that 1, which is the default of nearly every kind.
    pub fn unset(version: &str, status: &CustomStatus, ready: Option<u32>) -> Self {
        Self {
            version: version.into(),
            counts: Counts {
                configured: status.replicas.max(1),
                actual: status.replicas,
                ready: ready.unwrap_or(status.replicas),
            },
            selector: None,
            is_unset: true,
        }
    }

    fn new(layout: Layout, ready: u32, selector: String) -> Self {
        Self {
            version: layout.metadata.resource_version,
            counts: Counts {
                configured: layout.spec.replicas,
                actual: layout.status.replicas,
                ready,
            },
            selector: (!selector.is_empty()).then(|| selector.into()),
            is_unset: false,
        }
    }

    pub fn keep_newer(held: &mut Option<Self>, other: Option<Self>) {
        let Some(other) = other else { return };
        if !held
            .as_ref()
            .is_some_and(|it| is_older(&other.version, &it.version))
        {
            *held = Some(other);
        }
    }

    /// Whether it is at least as new as that version of the object.
    pub fn covers(&self, version: &str) -> bool {
        self.version == version || is_older(version, &self.version)
    }
}

impl CustomStatus {
    pub fn of(object: &Object) -> Self {
        #[derive(Deserialize)]
        struct Envelope {
            status: CustomStatus,
        }
        let envelope = object.parse::<Envelope>();
        envelope.map(|it| it.status).unwrap_or_default()
    }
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
    fn a_selector_that_is_a_map_reads_as_its_text() {
        let json = r#"{"status": {"selector": {"app": "web", "tier": "a"}}}"#;
        let scale = Scale::of_reply(json, None).unwrap();
        assert_eq!(scale.selector.as_deref(), Some("app=web,tier=a"));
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
