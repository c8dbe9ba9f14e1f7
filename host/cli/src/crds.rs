//! `trimsail crds`.

use std::{io::Write, process::ExitCode};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  trimsail crds | kubectl apply --server-side -f -")]
pub struct Args {
    /// Add ScheduledScaler and CustomPodAutoscaler. They can be applied over the original
    /// definitions
    #[arg(long)]
    compat: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut out = std::io::stdout().lock();
    let foreign = if args.compat {
        trimsail_api::compat::crds()
    } else {
        Vec::new()
    };
    for crd in trimsail_api::crds().into_iter().chain(foreign) {
        write!(out, "---\n{}", serde_saphyr::to_string(&crd)?)?;
    }
    Ok(ExitCode::SUCCESS)
}
