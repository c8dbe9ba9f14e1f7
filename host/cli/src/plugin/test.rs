//! `trimsail plugin test`: runs table cases in the sandbox that the controller uses.

mod expect;
mod input;
mod table;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use indicatif::{HumanBytes, HumanCount};
use trimsail_engine::{Evaluation, Usage};
use trimsail_sandbox::{Limits, Sandbox};

use self::{expect::Difference, table::Case};
use super::{build, project::Project};
use crate::output::{BAD, DIM, GOOD, plain, print, styled};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trimsail plugin test
  trimsail plugin test job-queue.wasm --cases more.yaml --verbose")]
pub struct Args {
    /// A project's folder, which is built first; or a .wasm file; or a built-in plugin's name
    #[arg(default_value = ".")]
    plugin: PathBuf,

    /// A table of cases. May be repeated [default: cases.yaml in the project, or else in this
    /// folder]
    #[arg(long, short = 'f', value_name = "FILE")]
    cases: Vec<PathBuf>,

    /// Run only the cases whose name contains this
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,

    /// Show the answer and the log of passing cases too
    #[arg(long, short)]
    verbose: bool,
}

pub async fn run(args: &Args) -> anyhow::Result<()> {
    let project = args
        .plugin
        .is_dir()
        .then(|| Project::open(&args.plugin))
        .transpose()?;
    // Before the build, which may be slow.
    let cases = selected_cases(args)?;

    let sandbox = Sandbox::for_user()?;
    let plugin = match (project, args.plugin.to_str()) {
        (Some(project), _) => {
            let component = args.plugin.join(project.file_name());
            build::build(&project, &component)?;
            sandbox.load_file(&component).await
        }
        (None, Some(name)) if trimsail_sandbox::BUILTIN_NAMES.contains(&name) => {
            sandbox.builtin(name).await
        }
        (None, _) => sandbox.load_file(&args.plugin).await,
    };
    let plugin = plugin.with_context(|| format!("cannot load {}", args.plugin.display()))?;

    let (mut failed, mut most) = (0, Usage::default());
    for case in &cases {
        let evaluation = plugin
            .evaluate(&case.config, &case.snapshot, &case.limits)
            .await;
        let differences = case.expect.differences(&evaluation);
        print(&report(case, &evaluation, &differences, args.verbose))?;
        failed += usize::from(!differences.is_empty());
        most.fuel = most.fuel.max(evaluation.usage.fuel);
        most.memory_bytes = most.memory_bytes.max(evaluation.usage.memory_bytes);
    }
    print(&format!(
        "\n{} passed, {failed} failed. Most fuel: {} (default limit {}). Most memory: {} (default limit {}).\n",
        cases.len() - failed,
        HumanCount(most.fuel),
        HumanCount(Limits::DEFAULT.fuel),
        HumanBytes(most.memory_bytes),
        HumanBytes(Limits::DEFAULT.memory),
    ))?;
    ensure!(failed == 0, "{failed} of {} cases failed", cases.len());
    Ok(())
}

fn selected_cases(args: &Args) -> anyhow::Result<Vec<Case>> {
    let usual = [if args.plugin.is_dir() {
        args.plugin.join("cases.yaml")
    } else {
        "cases.yaml".into()
    }];
    let mut cases = Vec::new();
    for file in if args.cases.is_empty() {
        &usual[..]
    } else {
        &args.cases
    } {
        cases.extend(table::read(file).with_context(|| trimsail_text::files::name(file))?);
    }
    if let Some(text) = &args.only {
        cases.retain(|case| case.name.contains(text));
        ensure!(!cases.is_empty(), "no case's name contains {text:?}");
    }
    Ok(cases)
}

fn report(
    case: &Case,
    evaluation: &Evaluation,
    differences: &[Difference],
    verbose: bool,
) -> String {
    let outcome = if differences.is_empty() {
        styled(GOOD, "ok") + "  "
    } else {
        styled(BAD, "FAIL")
    };
    let (fuel, memory) = (
        HumanCount(evaluation.usage.fuel),
        HumanBytes(evaluation.usage.memory_bytes),
    );
    let usage = styled(DIM, format_args!("({fuel} fuel, {memory})"));
    let mut lines = vec![format!("{outcome}  {}  {usage}", plain(&case.name))];
    for Difference {
        subject,
        expected,
        got,
    } in differences
    {
        lines.push(subject.to_string());
        lines.push(format!("  expected: {}", styled(GOOD, expected)));
        lines.push(format!("  got:      {}", styled(BAD, got)));
    }
    if verbose && differences.is_empty() {
        lines.push(format!(
            "answer: {}",
            plain(expect::describe_result(&evaluation.result))
        ));
    }
    if verbose || !differences.is_empty() {
        lines.extend(
            evaluation
                .result
                .iter()
                .map(|decision| format!("reason: {}", plain(&decision.reason))),
        );
        lines.extend(
            evaluation
                .logs
                .iter()
                .map(|line| styled(DIM, format_args!("| {}", expect::logged(line)))),
        );
    }
    lines.join("\n      ") + "\n"
}
