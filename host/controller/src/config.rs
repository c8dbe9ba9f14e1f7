//! The operator's `--config` file: what Scalers may reach beyond their own workloads.

mod endpoint;
mod gce;
mod memory;
mod namespaces;
mod registry;
#[cfg(test)]
mod tests;
mod yaml;

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, anyhow, ensure};
use serde::{Deserialize, Deserializer};

pub use endpoint::{Endpoint, Headers, Prefix};
pub use gce::{Gce, Project};
pub use memory::PluginMemory;
pub use namespaces::Namespaces;
pub use registry::Registry;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The operator's grants.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct HostConfig {
    pub version: Version,
    /// What `prometheus` and `http` inputs may name.
    #[serde(deserialize_with = "or_empty")]
    pub endpoints: BTreeMap<String, Endpoint>,
    /// What `watch` inputs may name.
    #[serde(deserialize_with = "or_empty")]
    pub watch_kinds: Vec<WatchKind>,
    /// Where plugins may be pulled from.
    #[serde(deserialize_with = "or_empty")]
    pub registries: Vec<Registry>,
    #[serde(deserialize_with = "or_empty")]
    pub plugin_memory_per_namespace: PluginMemory,
    #[serde(deserialize_with = "or_empty")]
    pub gce: Gce,
}

/// The file's format. A file without one is in the first.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(try_from = "u32")]
pub struct Version;

/// A kind that `watch` inputs may name, in any version of its group.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct WatchKind {
    pub api_version: String,
    pub kind: String,
    #[serde(default)]
    pub namespaces: Namespaces,
}

impl Default for HostConfig {
    fn default() -> Self {
        let config_maps = WatchKind {
            api_version: "v1".into(),
            kind: "ConfigMap".into(),
            namespaces: Namespaces::default(),
        };
        Self {
            version: Version,
            endpoints: BTreeMap::new(),
            watch_kinds: vec![config_maps],
            registries: Vec::new(),
            plugin_memory_per_namespace: PluginMemory::default(),
            gce: Gce::default(),
        }
    }
}

impl HostConfig {
    /// Reads `--config`, and adds each `--endpoint NAME=URL`.
    pub fn load(path: Option<&Path>, endpoints: &[String]) -> anyhow::Result<Self> {
        let read = |path: &Path| {
            Self::read(path).with_context(|| format!("cannot use --config {}", path.display()))
        };
        let mut config = path.map(read).transpose()?.unwrap_or_default();
        for flag in endpoints {
            // A URL can hold a password, so no message repeats one.
            let (name, url) = flag
                .split_once('=')
                .filter(|(name, _)| !name.is_empty() && !name.contains(':'))
                .context("--endpoint takes NAME=URL, such as prometheus=http://prometheus.monitoring:9090")?;
            let url = Prefix::try_from(url.to_owned())
                .map_err(|cause| anyhow!("--endpoint {name}: {cause}"))?;
            let is_new = config
                .endpoints
                .insert(name.into(), Endpoint::open(url))
                .is_none();
            ensure!(
                is_new,
                "--endpoint {name}: another endpoint has that name; remove or rename one"
            );
        }
        Ok(config)
    }

    /// Reads the text of a file. Relative paths in it start at `folder`.
    pub fn parse(text: &str, folder: &Path) -> anyhow::Result<Self> {
        let mut config = yaml::parse(text)?;
        for (name, endpoint) in &mut config.endpoints {
            endpoint
                .settle(folder)
                .with_context(|| format!("endpoints.{name}"))?;
        }
        for (index, registry) in config.registries.iter_mut().enumerate() {
            registry
                .settle(folder)
                .with_context(|| format!("registries[{index}]"))?;
        }
        locate(
            folder,
            [("credentialsFile", &mut config.gce.credentials_file)],
        )
        .context("gce")?;
        if let Some(index) = config
            .watch_kinds
            .iter()
            .position(|grant| is_secret(&grant.api_version, &grant.kind))
        {
            return Err(anyhow!(
                "watchKinds[{index}]: trimsail never reads Secrets; remove this entry"
            ));
        }
        Ok(config)
    }

    fn read(path: &Path) -> anyhow::Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)?
            .take(MAX_FILE_BYTES + 1)
            .read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= MAX_FILE_BYTES,
            "it is larger than the limit of 1 MiB"
        );
        Self::parse(
            &encoding_rs::UTF_8.decode(&bytes).0,
            path.parent().unwrap_or(path),
        )
    }

    /// The endpoint called `name`, or why the Scalers of `namespace` cannot use it.
    pub fn endpoint(&self, name: &str, namespace: &str) -> Result<&Endpoint, String> {
        match self.endpoints.get(name) {
            Some(endpoint) if endpoint.namespaces.contains(namespace) => Ok(endpoint),
            Some(_) => Err(format!(
                "the endpoint {name:?} is not granted to the namespace {namespace}; the operator can add it to \
                 endpoints.{name}.namespaces in the host's --config"
            )),
            None => {
                let granted = self
                    .endpoints
                    .iter()
                    .filter(|(_, endpoint)| endpoint.namespaces.contains(namespace));
                let granted: Vec<&str> = granted.map(|(name, _)| name.as_str()).collect();
                let known = if granted.is_empty() {
                    "none".into()
                } else {
                    granted.join(", ")
                };
                Err(format!(
                    "the host has no endpoint named {name:?} (this namespace may use: {known}); the operator can add \
                     it under endpoints in --config, or with --endpoint NAME=URL"
                ))
            }
        }
    }

    /// The narrowest grant of `repository` (`HOST/PATH`, with no tag) to the Plugins of `namespace`, or why there is none.
    pub fn registry(&self, repository: &str, namespace: &str) -> Result<&Registry, String> {
        let grants = self
            .registries
            .iter()
            .filter(|grant| grant.covers(repository) && grant.namespaces.contains(namespace));
        grants.max_by_key(|grant| grant.prefix.len()).ok_or_else(|| {
            format!(
                "pulling from {repository} is not granted to the namespace {namespace}; the operator can add \
                 {{prefix: {repository}}} to registries in the host's --config"
            )
        })
    }

    /// Says why the Scalers of `namespace` cannot watch a kind.
    pub fn check_watch(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
    ) -> Result<(), String> {
        if is_secret(api_version, kind) {
            return Err("trimsail never reads Secrets; put the value in a ConfigMap".into());
        }
        let grants = |grant: &WatchKind| {
            group(&grant.api_version) == group(api_version)
                && grant.kind.eq_ignore_ascii_case(kind)
                && grant.namespaces.contains(namespace)
        };
        if self.watch_kinds.iter().any(grants) {
            return Ok(());
        }
        Err(format!(
            "watching {kind} is not granted to the namespace {namespace}; the operator can add \
             {{apiVersion: {api_version}, kind: {kind}}} to watchKinds in the host's --config"
        ))
    }
}

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            1 => Ok(Self),
            _ => Err(format!(
                "this trimsail reads version 1, not {version}; upgrade it or write version: 1"
            )),
        }
    }
}

/// A section whose entries are all commented out is null, and grants nothing.
fn or_empty<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Makes each named path that is set start at `folder`, and checks that it can be read.
fn locate<const N: usize>(
    folder: &Path,
    files: [(&str, &mut Option<PathBuf>); N],
) -> anyhow::Result<()> {
    for (field, path) in files {
        let Some(path) = path else { continue };
        *path = folder.join(&path);
        // A folder opens, and fails only when it is read.
        let first_byte = File::open(&path).and_then(|mut file| file.read(&mut [0]));
        first_byte.with_context(|| format!("cannot read its {field} {}", path.display()))?;
    }
    Ok(())
}

fn group(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

fn is_secret(api_version: &str, kind: &str) -> bool {
    group(api_version).is_empty()
        && ["secret", "secrets"]
            .iter()
            .any(|secret| kind.eq_ignore_ascii_case(secret))
}
