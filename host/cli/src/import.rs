//! `trimsail import`: prints other autoscalers' manifests as Scalers, and reports what does not
//! carry over.

use std::process::ExitCode;

use trimsail_api::compat::Severity;
use trimsail_import::{Endpoint, Finding, SOURCES};

use crate::{flags::Files, output};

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
    #[arg(long, value_name = "NAME=URL")]
    endpoint: Vec<Endpoint>,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut manifests = Vec::new();
    let mut findings = Vec::new();
    for read in trimsail_manifests::read(&args.files.paths) {
        match read {
            Ok(manifest) => manifests.push(manifest),
            Err(problem) => findings.push(Finding {
                severity: Severity::Fault,
                problem,
            }),
        }
    }
    let imported = trimsail_import::import(&manifests, &args.endpoint);
    findings.extend(imported.findings);

    findings.iter().for_each(report);
    if !imported.skipped.is_empty() {
        let kinds = imported
            .skipped
            .iter()
            .map(|(kind, count)| format!("{kind} ({count})"));
        let kinds = kinds.collect::<Vec<_>>().join(", ");
        output::note(format_args!("passed over: {kinds}"));
    }

    let is_complete = findings
        .iter()
        .all(|finding| finding.severity == Severity::Note);
    if is_complete && imported.scalers.is_empty() {
        anyhow::bail!("there is nothing to import; it reads {SOURCES}");
    }

    for mut scaler in imported.scalers {
        scaler.spec.dry_run |= args.dry_run_scalers;
        output::print(&format!("---\n{}", output::to_yaml(&scaler)?))?;
    }
    Ok(if is_complete {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn report(Finding { severity, problem }: &Finding) {
    match severity {
        Severity::Note => output::note(problem),
        Severity::Loss => {
            let label = output::styled(output::WARN, "not carried over:");
            anstream::eprintln!("{label} {}", output::plain(problem));
        }
        Severity::Fault => output::error(problem),
    }
}
