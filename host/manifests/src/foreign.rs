//! A ScheduledScaler or a CustomPodAutoscaler, as the Scaler that the host would keep for it.

use trimsail_api::{
    Fault, Scaler,
    compat::{Foreign, Weight, Wish, carried_annotations, custom::PLUGIN},
};

use crate::{findings::Findings, manifest::Manifest};

/// `None` for any other kind.
pub(crate) fn check(manifest: &Manifest) -> Option<Findings> {
    let foreign = Foreign::of(manifest.group(), manifest.kind())?;
    let intent = foreign.intent(&manifest.object, false);

    let mut findings = Findings::default();
    for finding in intent.findings {
        let fault = Fault::new(finding.field, finding.message);
        match finding.weight {
            Weight::Fault => findings.faults.push(fault),
            Weight::Loss => findings.warnings.push(fault),
            Weight::Note => {}
        }
    }
    match intent.scaler {
        Wish::Present(spec) => {
            let mut scaler = Scaler::new(
                &format!("{}-{}", foreign.short_name(), manifest.name()),
                spec,
            );
            scaler.metadata.namespace = manifest.namespace().map(String::from);
            scaler.metadata.annotations = Some(carried_annotations(&manifest.object));
            findings.scaler = Some(scaler);
        }
        Wish::Absent => {
            let message = format!(
                "it has no {PLUGIN}, so the host leaves it alone unless it runs with --cpa-pods"
            );
            findings
                .warnings
                .push(Fault::new("metadata.annotations", message));
        }
        Wish::Unchanged => {}
    }
    Some(findings)
}

/// The field of `manifest` that a field of its Scaler came from.
pub fn source_of(manifest: &Manifest, field: &str) -> String {
    let in_config = field.strip_prefix("spec.policies[0].config");
    match (Foreign::of(manifest.group(), manifest.kind()), in_config) {
        (Some(Foreign::ScheduledScaler), Some(rest)) => format!("spec{rest}"),
        (Some(Foreign::CustomPodAutoscaler), Some(_)) => "spec.config".into(),
        (Some(Foreign::CustomPodAutoscaler), None) if field.starts_with("spec.policies") => {
            format!("metadata.annotations.{PLUGIN}")
        }
        (Some(Foreign::CustomPodAutoscaler), None) if field == "spec.target" => {
            "spec.scaleTargetRef".into()
        }
        _ => field.into(),
    }
}
