//! What the import has to say about an object.

use trimsail_api::compat::Severity;
use trimsail_manifests::{Manifest, Problem};

#[derive(Debug)]
pub struct Finding {
    pub severity: Severity,
    pub problem: Problem,
}

impl Finding {
    /// The message names the object, since a list piped from kubectl has no lines that a person
    /// could look up.
    pub(crate) fn new(severity: Severity, manifest: &Manifest, field: &str, message: &str) -> Self {
        let object = match manifest.namespace() {
            Some(namespace) => format!("{} {namespace}/{}", manifest.kind(), manifest.name()),
            None => format!("{} {}", manifest.kind(), manifest.name()),
        };

        let mut problem = manifest.problem(field, message);
        if !object.trim().is_empty() {
            problem.message = format!("{}: {}", object.trim(), problem.message);
        }
        Self { severity, problem }
    }
}
