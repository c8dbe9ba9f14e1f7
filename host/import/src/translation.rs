//! A Scaler translated from one object, before it is merged with the others.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trimsail_api::{
    ScalerSpec,
    compat::{Field, carried_annotations, policy},
    scaler::{PolicySpec, target::HPA_KIND},
};
use trimsail_manifests::Manifest;

pub(crate) struct Translation<'a> {
    pub source: &'a Manifest,
    pub name: String,
    pub namespace: Option<String>,
    pub annotations: BTreeMap<String, String>,
    pub spec: ScalerSpec,
}

/// A namespace, a kind and a name.
pub(crate) type Identity = (Option<String>, String, String);

impl<'a> Translation<'a> {
    /// With the name and the namespace of its source.
    pub fn new(source: &'a Manifest, spec: ScalerSpec) -> Self {
        let (name, namespace) = (source.name().into(), source.namespace().map(Into::into));
        Self {
            source,
            name,
            namespace,
            annotations: carried_annotations(&source.object),
            spec,
        }
    }

    /// Whether it is a valid Scaler.
    pub fn check(&self, root: &Field<'_>) -> bool {
        let plan = self
            .spec
            .plan()
            .map_err(|faults| format!("its Scaler would not be valid: {faults}"));
        root.get("metadata")
            .get("name")
            .required_text("give the object a name")
            .is_some()
            && root.check(plan).is_some()
    }

    pub fn target(&self) -> Option<Identity> {
        Some((
            self.namespace.clone(),
            self.spec.target.kind.clone()?,
            self.spec.target.name.clone()?,
        ))
    }

    pub fn is_schedule(&self) -> bool {
        self.spec.min_replicas.is_none()
            && self
                .spec
                .policies
                .iter()
                .all(|policy| policy.plugin == "schedule")
    }

    /// Adds another translation's schedule. This Scaler's limits would override it, so they are
    /// widened.
    pub fn add_schedule(&mut self, other: Self) {
        let spec = &mut self.spec;
        let floor = spec
            .min_replicas
            .take_if(|min| *min > 0)
            .filter(|min| *min > 1);
        if other.spec.target.kind.as_deref() == Some(HPA_KIND) {
            // Every step of a ScheduledScaler replaces both ends of the HPA's range.
            let steps = other
                .spec
                .policies
                .iter()
                .filter_map(|policy| policy.config.as_ref()?.get("steps")?.as_array());
            let ends = steps
                .flatten()
                .flat_map(|step| [&step["max"], &step["replicas"]])
                .filter_map(Value::as_u64);
            spec.max_replicas = spec
                .max_replicas
                .max(ends.max().and_then(|end| end.try_into().ok()));
        } else if let Some(min) = floor {
            let always = policy(
                "schedule",
                json!({"steps": [{"name": "always", "cron": "@daily", "min": min}]}),
            );
            spec.policies.push(PolicySpec {
                name: Some("floor".into()),
                ..always
            });
        }
        for mut added in other.spec.policies {
            if spec
                .policies
                .iter()
                .any(|policy| policy.name() == added.name())
            {
                added.name = Some(format!("{}-{}", added.name(), spec.policies.len()));
            }
            spec.policies.push(added);
        }
        spec.on_delete = None;
        self.annotations.extend(other.annotations);
    }
}
