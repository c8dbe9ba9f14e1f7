//! Other autoscalers' kinds that `run` serves, and their translation into Scalers. `import` builds on the same parts.

pub mod custom;
pub mod metric;
pub mod provision;
pub mod scheduled;

mod reader;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
pub use provision::Provision;
pub use reader::{Field, Finding, Reader, Weight};
use serde_json::Value;

use crate::{
    ScalerSpec,
    scaler::{KindName, PolicySpec, TargetSpec},
};

/// A kind that is served by keeping a Scaler for each object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Foreign {
    ScheduledScaler,
    CustomPodAutoscaler,
}

/// What should become of something that the host keeps for an object.
#[derive(Clone, Debug, PartialEq)]
pub enum Wish<T> {
    Present(T),
    Absent,
    /// Whatever is there stays. An object with a fault must not cost what its last good version set up.
    Unchanged,
}

/// What an object asks of the host.
#[derive(Clone, Debug, PartialEq)]
pub struct Intent {
    pub scaler: Wish<ScalerSpec>,
    pub pod: Wish<Provision>,
    pub findings: Vec<Finding>,
}

impl Foreign {
    pub const ALL: [Self; 2] = [Self::ScheduledScaler, Self::CustomPodAutoscaler];

    pub fn of(group: &str, kind: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|foreign| foreign.group() == group && foreign.kind() == kind)
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::ScheduledScaler => "scaling.k8s.restdev.com",
            Self::CustomPodAutoscaler => "custompodautoscaler.com",
        }
    }

    pub fn kind(self) -> &'static str {
        match self {
            Self::ScheduledScaler => "ScheduledScaler",
            Self::CustomPodAutoscaler => "CustomPodAutoscaler",
        }
    }

    pub fn kind_name(self) -> KindName {
        KindName {
            group: Some(self.group().into()),
            kind: self.kind().into(),
        }
    }

    /// kubectl's short name, which begins the name of each object's Scaler.
    pub fn short_name(self) -> &'static str {
        match self {
            Self::ScheduledScaler => "ss",
            Self::CustomPodAutoscaler => "cpa",
        }
    }

    /// Reads an object of this kind. `cpa_pods` is the host's `--cpa-pods`.
    pub fn intent(self, object: &Value, cpa_pods: bool) -> Intent {
        let reader = Reader::new(object);
        let root = reader.root();
        let (scaler, pod) = match self {
            Self::ScheduledScaler => (scheduled::translate(&root).into(), Wish::Unchanged),
            Self::CustomPodAutoscaler => custom::wishes(&root, cpa_pods),
        };
        Intent {
            scaler,
            pod,
            findings: reader.findings(),
        }
    }
}

impl<T> From<Option<T>> for Wish<T> {
    /// `None` is a translation that failed.
    fn from(translated: Option<T>) -> Self {
        translated.map_or(Self::Unchanged, Self::Present)
    }
}

/// Definitions of ScheduledScaler and CustomPodAutoscaler that accept every object that the originals did.
pub fn crds() -> Vec<CustomResourceDefinition> {
    [
        include_str!("compat/crds/scheduledscaler.yaml"),
        include_str!("compat/crds/custompodautoscaler.yaml"),
    ]
    .map(|text| serde_saphyr::from_str(text).expect("a built-in definition is valid"))
    .into()
}

/// The annotations of an object that policies read, such as pauses, and that its Scaler must therefore have.
pub fn carried_annotations(object: &Value) -> BTreeMap<String, String> {
    let is_carried = |key: &str| {
        [
            "trimsail.dev/",
            "autoscaling.keda.sh/paused",
            custom::PAUSED,
        ]
        .iter()
        .any(|start| key.starts_with(start))
            && ![custom::PLUGIN, custom::INPUTS].contains(&key)
    };
    let all = object["metadata"]["annotations"]
        .as_object()
        .into_iter()
        .flatten();
    all.filter(|(key, value)| is_carried(key) && !value.is_null())
        .map(|(key, value)| (key.clone(), reader::plain(value)))
        .collect()
}

/// A policy with `config`, less its null fields at any depth.
pub fn policy(plugin: &str, mut config: Value) -> PolicySpec {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, value| !value.is_null());
                fields.values_mut().for_each(prune);
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    prune(&mut config);
    PolicySpec {
        plugin: plugin.into(),
        config: config.as_object().cloned(),
        ..PolicySpec::default()
    }
}

/// Reads a `scaleTargetRef`.
pub fn scale_target(reference: &Field<'_>) -> Option<TargetSpec> {
    let reference = reference
        .required("name the workload, as in {apiVersion: apps/v1, kind: Deployment, name: web}")?;
    let kind = reference
        .get("kind")
        .required_text("write one such as Deployment");
    let name = reference.get("name").required_text("name the workload");
    let api_version = reference.get("apiVersion").text();
    Some(TargetSpec {
        api_version,
        kind: Some(kind?),
        name: Some(name?),
        ..TargetSpec::default()
    })
}
