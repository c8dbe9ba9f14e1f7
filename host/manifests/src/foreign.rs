//! A ScheduledScaler or a CustomPodAutoscaler, as the Scaler that the host would keep for it.

use trimsail_api::{
    Fault, Scaler,
    compat::{Desired, ForeignKind, Severity, carried_annotations, custom::PLUGIN},
};

use crate::{findings::Findings, manifest::Manifest};

/// `None` for any other kind.
pub(crate) fn check(manifest: &Manifest) -> Option<Findings> {
    let foreign = ForeignKind::of(manifest.group(), manifest.kind())?;
    let desired = foreign.desired_state(&manifest.object, false);

    let mut findings = Findings::default();
    for finding in desired.findings {
        let fault = Fault::new(finding.field, finding.message);
        match finding.severity {
            Severity::Fault => findings.faults.push(fault),
            Severity::Loss => findings.warnings.push(fault),
            Severity::Note => {}
        }
    }
    match desired.scaler {
        Desired::Present(spec) => {
            let mut scaler = Scaler::new(
                &format!("{}-{}", foreign.short_name(), manifest.name()),
                spec,
            );
            scaler.metadata.namespace = manifest.namespace().map(String::from);
            scaler.metadata.annotations = Some(carried_annotations(&manifest.object));
            findings.scaler = Some(scaler);
        }
        Desired::Absent => {
            let message = format!(
                "it has no {PLUGIN}, so the host leaves it alone unless it runs with --cpa-pods"
            );
            findings
                .warnings
                .push(Fault::new("metadata.annotations", message));
        }
        Desired::Unchanged => {}
    }
    Some(findings)
}

/// The field of `manifest` that a field of its Scaler came from.
pub fn source_of(manifest: &Manifest, field: &str) -> String {
    let in_config = field.strip_prefix("spec.policies[0].config");
    match (
        ForeignKind::of(manifest.group(), manifest.kind()),
        in_config,
    ) {
        (Some(ForeignKind::ScheduledScaler), Some(rest)) => format!("spec{rest}"),
        (Some(ForeignKind::CustomPodAutoscaler), Some(_)) => "spec.config".into(),
        (Some(ForeignKind::CustomPodAutoscaler), None) if field.starts_with("spec.policies") => {
            format!("metadata.annotations.{PLUGIN}")
        }
        (Some(ForeignKind::CustomPodAutoscaler), None) if field == "spec.target" => {
            "spec.scaleTargetRef".into()
        }
        _ => field.into(),
    }
}
