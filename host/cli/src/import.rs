//! `trimsail import`: other autoscalers' manifests as Scalers, with a line for everything that does not carry over.

mod aperture;
mod downscaler;
mod draft;
mod endpoints;
mod green;
mod hpa;
mod keda;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, process::ExitCode};

use draft::Draft;
use endpoints::Endpoints;
use trimsail_api::{
    Scaler,
    compat::{Field, Reader, Weight, custom, scheduled},
};

use crate::{
    manifests::{self, Files, Manifest, Problem},
    output,
};

const SOURCES: &str = "HorizontalPodAutoscaler, ScaledObject, ScheduledScaler, CustomPodAutoscaler, Aperture's \
                       Policy, SleepInfo, and Namespaces and workloads with kube-downscaler's annotations";

/// The kinds whose names are long enough for a slip in one to be no other kind.
const LONG_KINDS: [&str; 5] = [
    "HorizontalPodAutoscaler",
    "ScaledObject",
    "ScheduledScaler",
    "CustomPodAutoscaler",
    "SleepInfo",
];

#[derive(clap::Args)]
#[command(after_help = format!("It reads {SOURCES}. Scalers go to standard output. What does not carry over goes to \
    standard error, and makes the exit status 1.\n\nExample:\n  kubectl get hpa -o yaml | trimsail import -f - \
    --dry-run-scalers > scalers.yaml"))]
pub struct Args {
    #[command(flatten)]
    files: Files,

    /// Mark every Scaler dryRun, to try it beside the old system
    #[arg(long)]
    dry_run_scalers: bool,

    /// An endpoint that the host has, for inputs under its URL to use. Repeat it for more
    #[arg(long, value_name = "NAME=URL", value_parser = endpoints::parse)]
    endpoint: Vec<(String, reqwest::Url)>,
}

/// All that came of the manifests.
#[derive(Default)]
struct Imported {
    scalers: Vec<Scaler>,
    remarks: Vec<(Weight, Problem)>,
    /// How many objects of each kind gave neither a Scaler nor a remark.
    passed_over: BTreeMap<String, usize>,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (mut manifests, mut remarks) = (Vec::new(), Vec::new());
    for found in manifests::read(&args.files.paths) {
        match found {
            Ok(manifest) => manifests.push(manifest),
            Err(problem) => remarks.push((Weight::Fault, problem)),
        }
    }
    let imported = import(&manifests, &Endpoints(args.endpoint.clone()));
    remarks.extend(imported.remarks);
    for (weight, problem) in &remarks {
        match weight {
            Weight::Note => output::note(problem),
            Weight::Loss => {
                anstream::eprintln!(
                    "{} {}",
                    output::styled(output::WARN, "not carried over:"),
                    output::plain(problem)
                )
            }
            Weight::Fault => output::error(problem),
        }
    }
    if !imported.passed_over.is_empty() {
        let kinds: Vec<_> = imported
            .passed_over
            .iter()
            .map(|(kind, count)| format!("{kind} ({count})"))
            .collect();
        output::note(format_args!("passed over: {}", kinds.join(", ")));
    }
    let is_whole = remarks.iter().all(|(weight, _)| *weight == Weight::Note);
    anyhow::ensure!(
        !is_whole || !imported.scalers.is_empty(),
        "there is nothing to import; it reads {SOURCES}"
    );

    for mut scaler in imported.scalers {
        scaler.spec.dry_run |= args.dry_run_scalers;
        output::print(&format!("---\n{}", serde_saphyr::to_string(&scaler)?))?;
    }
    Ok(if is_whole {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn import(manifests: &[Manifest], endpoints: &Endpoints) -> Imported {
    let (mut drafts, mut remarks, mut passed_over) = (Vec::new(), Vec::new(), BTreeMap::new());
    for manifest in manifests {
        let reader = Reader::new(&manifest.object);
        let root = reader.root();
        let mut made = translate(manifest, &root, manifests, endpoints);
        made.extend(downscaler::translate(manifest, &root, manifests));
        made.retain(|draft| draft.check(&root));
        if made.is_empty() && reader.findings().is_empty() {
            *passed_over.entry(manifest.kind().into()).or_default() += 1;
        }
        drafts.extend(made);
        remarks.extend(
            reader
                .findings()
                .into_iter()
                .map(|found| (found.weight, remark(manifest, &found.field, &found.message))),
        );
    }
    let scalers = draft::assemble(drafts, &mut remarks);
    Imported {
        scalers,
        remarks,
        passed_over,
    }
}

/// A manifest of any other kind gives nothing, so a folder of all sorts can be read.
fn translate<'a>(
    manifest: &'a Manifest,
    root: &Field<'_>,
    all: &[Manifest],
    endpoints: &Endpoints,
) -> Vec<Draft<'a>> {
    let spec = match manifest.kind().to_ascii_lowercase().as_str() {
        "horizontalpodautoscaler" if keda::owns(root, all) => None,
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
        "sleepinfo" => return green::translate(manifest, root),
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
    spec.map(|spec| Draft::new(manifest, spec))
        .into_iter()
        .collect()
}

/// A line about one field, with the object's name, since a list from kubectl has no line that a person could look up.
fn remark(manifest: &Manifest, field: &str, message: &str) -> Problem {
    let Problem { place, message } = manifest.problem(field, message);
    let namespace = manifest
        .namespace()
        .map(|namespace| format!("{namespace}/"))
        .unwrap_or_default();
    let object = format!("{} {namespace}{}", manifest.kind(), manifest.name());
    Problem {
        place,
        message: if object == " " {
            message
        } else {
            format!("{}: {message}", object.trim())
        },
    }
}
