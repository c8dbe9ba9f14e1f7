//! `trimsail validate`: checks manifests with no cluster, and reports every fault.

mod configs;
mod doubts;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use serde::Serialize;
use trimsail_api::Fault;
use trimsail_sandbox::Library;

use crate::{
    flags::PluginDir,
    manifests::{self, Files, Manifest, Place, Problem},
    output::{BAD, BOLD, GOOD, Output, Page, WARN, count, plain, styled},
    scalers,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trimsail validate -f scaler.yaml
  trimsail validate -f deploy/ --plugin-dir plugins/ --strict
  helm template shop ./chart | trimsail validate -f -")]
pub struct Args {
    #[command(flatten)]
    files: Files,

    #[command(flatten)]
    plugins: PluginDir,

    /// Fail on warnings too
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    output: Output,
}

#[derive(Default, Serialize)]
struct Report {
    checked: usize,
    /// Objects of other kinds.
    skipped: usize,
    errors: usize,
    warnings: usize,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    severity: Severity,
    #[serde(flatten)]
    place: Place,
    /// Such as `Scaler/web`. Absent where the file cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<String>,
    field: String,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Severity {
    Error,
    Warning,
}

pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let report = check(manifests::read(&args.files.paths), args.plugins.open()?).await;
    args.output
        .format
        .print(&report, |page| describe(page, &report))?;
    Ok(
        if report.errors > 0 || (args.strict && report.warnings > 0) {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        },
    )
}

async fn check(read: Vec<Result<Manifest, Problem>>, mut library: Library) -> Report {
    let (mut report, mut manifests) = (Report::default(), Vec::new());
    for manifest in read {
        match manifest {
            Ok(manifest) => manifests.push(manifest),
            Err(Problem { place, message }) => {
                report.findings.push(Finding {
                    severity: Severity::Error,
                    place,
                    object: None,
                    field: String::new(),
                    message,
                });
            }
        }
    }
    scalers::plugins::add_to(&mut library, manifests.iter());
    let mut neighbours = doubts::Neighbours::new(&manifests);
    for manifest in &manifests {
        let Some(mut examined) = scalers::examine(manifest) else {
            report.skipped += 1;
            continue;
        };
        report.checked += 1;
        if let Some(scaler) = examined.scaler.take() {
            configs::check(&scaler, &library, &neighbours, &mut examined).await;
            examined
                .warnings
                .extend(doubts::of_spec(&scaler.spec, crate::times::now()));
            examined
                .warnings
                .extend(neighbours.clashes(manifest, &scaler.spec));
        }
        let finding = |severity, Fault { field, message }| {
            let field = scalers::foreign::source_of(manifest, &field);
            let object = Some(format!("{}/{}", manifest.kind(), manifest.name()));
            Finding {
                severity,
                place: manifest.place(&field),
                object,
                field,
                message,
            }
        };
        report.findings.extend(
            examined
                .faults
                .into_iter()
                .map(|fault| finding(Severity::Error, fault)),
        );
        report.findings.extend(
            examined
                .warnings
                .into_iter()
                .map(|fault| finding(Severity::Warning, fault)),
        );
    }
    report.findings.sort_by(|a, b| a.place.cmp(&b.place));
    report.errors = report
        .findings
        .iter()
        .filter(|finding| finding.severity == Severity::Error)
        .count();
    report.warnings = report.findings.len() - report.errors;
    report
}

/// One line a finding, in the form that editors and CI systems link to the source.
fn describe(page: &mut Page, report: &Report) {
    for Finding {
        severity,
        place,
        field,
        message,
        ..
    } in &report.findings
    {
        let severity = if *severity == Severity::Error {
            styled(BAD, "error:")
        } else {
            styled(WARN, "warning:")
        };
        let field = if field.is_empty() {
            String::new()
        } else {
            format!("{}: ", plain(field))
        };
        page.line(format_args!(
            "{} {severity} {field}{}",
            styled(BOLD, format_args!("{place}:")),
            plain(message)
        ));
    }
    let outcome = match (report.errors, report.warnings) {
        (0, 0) => styled(GOOD, "no faults"),
        (errors, warnings) => format!("{}, {}", count(errors, "error"), count(warnings, "warning")),
    };
    let skipped = if report.skipped > 0 {
        format!(" and skipped {} of other kinds", report.skipped)
    } else {
        String::new()
    };
    page.line(format_args!(
        "Checked {}{skipped}: {outcome}",
        count(report.checked, "object")
    ));
}
