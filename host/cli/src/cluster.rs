//! The flags that choose a cluster.

use std::path::PathBuf;

use anyhow::Context as _;
use kube::config::{KubeConfigOptions, Kubeconfig};

/// kubectl's `--kubeconfig` and `--context`.
#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The kubeconfig to use, in place of $KUBECONFIG, ~/.kube/config or the pod's service account
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use, in place of its current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterArgs {
    pub async fn config(&self) -> anyhow::Result<kube::Config> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        match &self.kubeconfig {
            Some(path) => async {
                kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await
            }
            .await
            .map_err(without_sources)
            .with_context(|| format!("cannot use --kubeconfig {}", path.display())),
            None if self.context.is_some() => kube::Config::from_kubeconfig(&options)
                .await
                .map_err(without_sources)
                .context("cannot use --context"),
            None => kube::Config::infer()
                .await
                .map_err(without_sources)
                .context("found no cluster; pass --kubeconfig"),
        }
    }
}

/// kube's errors quote their sources, which a chain would then repeat.
fn without_sources(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!("{error}")
}
