//! Checks one manifest as the API server and the host would.

use trimsail_api::Plugin;

use crate::{findings::Findings, foreign, manifest::Manifest, schema};

/// `None` for a kind that trimsail does not serve.
pub fn check(manifest: &Manifest) -> Option<Findings> {
    let mut findings = foreign::check(manifest).or_else(|| check_own_kind(manifest))?;
    let faults = findings
        .scaler
        .as_ref()
        .and_then(|scaler| scaler.spec.plan().err());
    findings.add_all(faults);
    Some(findings)
}

fn check_own_kind(manifest: &Manifest) -> Option<Findings> {
    let (object, faults) = schema::check(manifest)?;
    let mut findings = Findings {
        faults,
        ..Findings::default()
    };
    if manifest.kind() == "Scaler" {
        findings.scaler = findings.decode(object);
    } else if manifest.kind() == "Plugin" {
        let faults = findings
            .decode::<Plugin>(object)
            .and_then(|plugin| plugin.spec.check(manifest.name()).err());
        findings.add_all(faults);
    }
    Some(findings)
}
