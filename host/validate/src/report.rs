//! The result as data. Its serialised form is `-o json`, so it only ever gains fields.

use serde::Serialize;
use trimsail_api::Fault;
use trimsail_manifests::{Location, Manifest, Problem, foreign};

#[derive(Default, Serialize)]
pub struct Report {
    pub checked: usize,
    /// Objects of other kinds.
    pub skipped: usize,
    pub errors: usize,
    pub warnings: usize,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Finding {
    pub severity: Severity,
    #[serde(flatten)]
    pub location: Location,
    /// Such as `Scaler/web`. Absent where the file cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    pub field: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    Error,
    Warning,
}

impl Report {
    pub(crate) fn add_unreadable(&mut self, problem: Problem) {
        self.add(Finding {
            severity: Severity::Error,
            location: problem.location,
            object: None,
            field: String::new(),
            message: problem.message,
        });
    }

    pub(crate) fn add_fault(&mut self, severity: Severity, manifest: &Manifest, fault: Fault) {
        let field = foreign::source_of(manifest, &fault.field);
        self.add(Finding {
            severity,
            location: manifest.location(&field),
            object: Some(format!("{}/{}", manifest.kind(), manifest.name())),
            field,
            message: fault.message,
        });
    }

    fn add(&mut self, finding: Finding) {
        match finding.severity {
            Severity::Error => self.errors += 1,
            Severity::Warning => self.warnings += 1,
        }
        self.findings.push(finding);
    }
}
