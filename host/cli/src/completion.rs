//! `trimsail completion`.

use std::{io::Write, process::ExitCode};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(trimsail completion bash)
  trimsail completion zsh > \"${fpath[1]}/_trimsail\"
  trimsail completion fish > ~/.config/fish/completions/trimsail.fish")]
pub struct Args {
    /// The shell to print the script for
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

pub fn run(args: &Args, mut root: clap::Command) -> anyhow::Result<ExitCode> {
    // The generator panics when a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut root, "trimsail", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
