//! `trimsail plugin push`: publishes a component, and prints the Plugin object that installs it.

use std::path::PathBuf;

use anyhow::Context;
use serde_json::json;
use trimsail_controller::plugins::oci;
use trimsail_sandbox::Sandbox;

use super::project::check_name;
use crate::output::{plain, print, to_yaml};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trimsail plugin push job-queue.wasm registry.example/team/job-queue:0.1.0 | kubectl apply -f -")]
pub struct Args {
    /// The .wasm file
    file: PathBuf,

    /// Where to put it, as HOST/PATH:TAG. Docker's login for that host is used
    reference: String,

    /// The Plugin object's name, which Scalers know it by [default: the file's name]
    #[arg(long)]
    name: Option<String>,

    /// Use HTTP in place of HTTPS, as is always done for this machine's own addresses
    #[arg(long)]
    plain_http: bool,
}

pub async fn run(args: &Args) -> anyhow::Result<()> {
    let unfit = || format!("cannot push {}", args.file.display());
    let component = trimsail_sandbox::read_component(&args.file).with_context(unfit)?;
    let stem = || {
        args.file
            .file_stem()
            .unwrap_or_default()
            .display()
            .to_string()
    };
    let name = args.name.clone().unwrap_or_else(stem);
    check_name(&name).context("give the Plugin another --name")?;
    // Better refused here than by every host that follows the tag.
    Sandbox::for_user()?
        .load("", component.clone())
        .await
        .with_context(unfit)?;

    let pushed = oci::push(&args.reference, component, args.plain_http).await?;
    anstream::eprintln!(
        "Pushed {} as {}",
        plain(&pushed.reference),
        plain(&pushed.manifest_digest)
    );
    let manifest = json!({
        "apiVersion": "trimsail.dev/v1alpha1",
        "kind": "Plugin",
        "metadata": {"name": name},
        "spec": {"source": {"oci": pushed.reference, "sha256": pushed.digest}},
    });
    print(&to_yaml(&manifest)?)
}
