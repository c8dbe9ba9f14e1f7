//! Flags that several commands share.

use std::path::PathBuf;

use trimsail_manifests::names::namespace_name;
use trimsail_sandbox::Library;

/// The `-f` flag.
#[derive(clap::Args)]
pub struct Files {
    /// A YAML or JSON file, a folder of them, or - for standard input. Repeat it for more
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, num_args = 1.., value_hint = clap::ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
}

/// The `-n` flag.
#[derive(clap::Args)]
pub struct Namespace {
    /// The namespace, in place of the kubeconfig context's
    #[arg(short = 'n', long, value_name = "NAMESPACE", value_parser = namespace_name)]
    pub namespace: Option<String>,
}

/// The `-n` and `-A` flags.
#[derive(clap::Args)]
pub struct Namespaces {
    #[command(flatten)]
    one: Namespace,

    /// Every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

/// The `--plugin-dir` flag of the commands that need no cluster.
#[derive(clap::Args)]
pub struct PluginDir {
    /// A folder in which NAME.wasm is the plugin NAME
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub plugin_dir: Option<PathBuf>,
}

impl Namespace {
    pub fn or_default(&self, config: &kube::Config) -> String {
        self.namespace
            .clone()
            .unwrap_or_else(|| config.default_namespace.clone())
    }
}

impl Namespaces {
    /// `None` for all of them. As with kubectl, `-A` beats `-n`.
    pub fn or_default(&self, config: &kube::Config) -> Option<String> {
        (!self.all_namespaces).then(|| self.one.or_default(config))
    }
}

impl PluginDir {
    /// The built-in plugins, and those of the folder.
    pub fn open(&self) -> anyhow::Result<Library> {
        Ok(Library::open(self.plugin_dir.as_deref())?)
    }
}

/// Reads `NAME=VALUE`.
pub fn assignment(text: &str) -> anyhow::Result<(String, String)> {
    let (name, value) = text.split_once('=').unwrap_or_default();
    let (name, value) = (name.trim(), value.trim());
    anyhow::ensure!(
        !name.is_empty() && !value.is_empty(),
        "write a name, = and a value"
    );
    Ok((name.into(), value.into()))
}
