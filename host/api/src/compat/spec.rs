//! Builds the parts of a Scaler that every translation needs.

use serde_json::Value;

use super::reader::Field;
use crate::scaler::{PolicySpec, TargetSpec};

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
