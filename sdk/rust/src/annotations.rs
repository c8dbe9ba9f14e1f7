//! Annotations, without kubectl's last-applied one. An edit runs the policy again.

use std::collections::BTreeMap;

use crate::{glue::host::annotations as host, target};

/// Those of the workload.
pub fn of_target() -> BTreeMap<String, String> {
    host::of_target().into_iter().collect()
}

/// Those of the Scaler.
pub fn of_scaler() -> BTreeMap<String, String> {
    host::of_scaler().into_iter().collect()
}

/// Those of the workload's Namespace.
pub fn of_namespace() -> BTreeMap<String, String> {
    host::of_namespace().into_iter().collect()
}

/// The annotations of the workload, then the Scaler, then the Namespace.
pub fn all() -> impl Iterator<Item = Annotation> {
    [
        (Object::Target, host::of_target()),
        (Object::Scaler, host::of_scaler()),
        (Object::Namespace, host::of_namespace()),
    ]
    .into_iter()
    .flat_map(|(on, pairs)| {
        pairs
            .into_iter()
            .map(move |(key, value)| Annotation { on, key, value })
    })
}

/// An annotation and where it was found. It displays as, for example, `example.com/tier on Deployment web`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Annotation {
    /// The object that carries it.
    pub on: Object,
    /// Its key.
    pub key: String,
    /// Its value.
    pub value: String,
}

/// An object whose annotations a policy sees, ordered from the narrowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Object {
    /// The workload.
    Target,
    /// The Scaler.
    Scaler,
    /// The workload's Namespace.
    Namespace,
}

impl std::fmt::Display for Annotation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (key, target) = (&self.key, target::identity());
        match self.on {
            Object::Target => write!(f, "{key} on {} {}", target.kind, target.name),
            Object::Scaler => write!(f, "{key} on the Scaler"),
            Object::Namespace => write!(f, "{key} on Namespace {}", target.namespace),
        }
    }
}
