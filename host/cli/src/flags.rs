//! Flags that several commands share.

use std::path::PathBuf;

use trimsail_sandbox::Library;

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
        Library::open(self.plugin_dir.as_deref())
    }
}

/// Whether `text` is an RFC 1123 label, as a namespace's name and each part of an object's name must be.
pub fn is_dns_label(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty()
        && text.bytes().all(is_allowed)
        && !text.starts_with('-')
        && !text.ends_with('-')
}

/// The name becomes part of a URL, so nothing else may pass for one.
pub fn namespace_name(text: &str) -> Result<String, String> {
    label("a namespace's name", text)
}

/// `text`, if it is an RFC 1123 label of up to 63 characters. The error calls it `what`.
pub fn label(what: &str, text: &str) -> Result<String, String> {
    if is_dns_label(text) && text.len() <= 63 {
        Ok(text.into())
    } else {
        Err(format!(
            "{what} has up to 63 lower-case letters, digits and inner dashes"
        ))
    }
}

/// Reads `NAME=VALUE`.
pub fn assignment(text: &str) -> Result<(String, String), String> {
    let parts = text
        .split_once('=')
        .map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()));
    parts
        .filter(|(name, value)| !name.is_empty() && !value.is_empty())
        .ok_or_else(|| "write a name, = and a value".into())
}
