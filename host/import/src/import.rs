//! Hands each manifest to the translator for its kind.

use std::collections::BTreeMap;

use trimsail_api::{
    Scaler,
    compat::{Field, Reader, custom, scheduled},
};
use trimsail_manifests::{Index, Manifest};

use crate::{
    aperture,
    downscaler::Downscaler,
    endpoints::{Endpoint, Endpoints},
    findings::Finding,
    hpa, keda, kube_green,
    merge::merge,
    translation::Translation,
};

/// What can be imported, for help and error messages.
pub const SOURCES: &str = "HorizontalPodAutoscaler, ScaledObject, ScheduledScaler, CustomPodAutoscaler, Aperture's \
                       Policy, SleepInfo, and Namespaces and workloads with kube-downscaler's annotations";

/// Kinds with names so long that a near match is a misspelling, and not some other kind.
const LONG_KINDS: [&str; 5] = [
    "HorizontalPodAutoscaler",
    "ScaledObject",
    "ScheduledScaler",
    "CustomPodAutoscaler",
    "SleepInfo",
];

pub struct Imported {
    pub scalers: Vec<Scaler>,
    pub findings: Vec<Finding>,
    /// How many objects of each kind gave neither a Scaler nor a finding.
    pub skipped: BTreeMap<String, usize>,
}

/// Translates `manifests`. An input whose URL is under one of `endpoints` uses that endpoint.
pub fn import(manifests: &[Manifest], endpoints: &[Endpoint]) -> Imported {
    let index = Index::new(manifests);
    let downscaler = Downscaler::new(manifests, &index);
    let endpoints = Endpoints(endpoints);

    let mut translations = Vec::new();
    let mut findings = Vec::new();
    let mut skipped = BTreeMap::new();
    for manifest in manifests {
        let reader = Reader::new(&manifest.object);
        let root = reader.root();
        let mut translated = translate(manifest, &root, &index, &endpoints);
        translated.extend(downscaler.translate(manifest, &root));
        translated.retain(|translation| translation.check(&root));

        let found = reader.findings();
        if translated.is_empty() && found.is_empty() {
            *skipped.entry(manifest.kind().into()).or_default() += 1;
        }
        translations.extend(translated);
        for finding in found {
            findings.push(Finding::new(
                finding.severity,
                manifest,
                &finding.field,
                &finding.message,
            ));
        }
    }

    let scalers = merge(translations, &mut findings);
    Imported {
        scalers,
        findings,
        skipped,
    }
}

/// A manifest of any other kind gives nothing, so a folder of mixed manifests can be imported.
fn translate<'a>(
    manifest: &'a Manifest,
    root: &Field<'_>,
    index: &Index,
    endpoints: &Endpoints,
) -> Vec<Translation<'a>> {
    let spec = match manifest.kind().to_ascii_lowercase().as_str() {
        "horizontalpodautoscaler" if keda::owns(root, index) => None,
        "horizontalpodautoscaler" => hpa::translate(root),
        "scaledobject" => keda::translate(root, endpoints),
        "scaledjob" => root
            .get("kind")
            .refuse("trimsail sets replica counts and starts no Jobs; keep KEDA for this"),
        "scheduledscaler" => scheduled::translate(root),
        "custompodautoscaler" => custom::translate(root),
        "policy" if manifest.group() == "fluxninja.com" => {
            return aperture::translate(manifest, root);
        }
        "sleepinfo" => return kube_green::translate(manifest, root),
        "" => root
            .get("kind")
            .refuse("it is missing, so this is no Kubernetes manifest"),
        other => {
            let meant = LONG_KINDS
                .iter()
                .find(|kind| strsim::osa_distance(&kind.to_ascii_lowercase(), other) <= 2);
            meant.and_then(|kind| {
                root.get("kind")
                    .refuse(format!("there is no such kind; did you mean {kind}?"))
            })
        }
    };
    spec.map(|spec| Translation::new(manifest, spec))
        .into_iter()
        .collect()
}
