//! The built-in plugins and those of one folder, by name, for commands that run without a cluster.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use anyhow::Context;
use tokio::sync::OnceCell;
use trimsail_engine::{Evaluation, Failure, PluginState, Plugins, Snapshot};

use crate::{
    BUILTIN_NAMES, Limits, LoadError, Plugin, Sandbox, builtin_digest, closest, digest, folder,
    read_component,
};

/// Reads its folder once, and compiles each plugin at its first use. A file replaces the built-in of its name.
pub struct Library {
    sandbox: Sandbox,
    files: BTreeMap<String, Result<Entry, LoadError>>,
}

struct Entry {
    digest: Arc<str>,
    component: Vec<u8>,
    plugin: OnceCell<Result<Arc<Plugin>, LoadError>>,
}

impl Library {
    /// The library of a command that a person runs, on [`Sandbox::for_user`].
    pub fn open(plugin_dir: Option<&Path>) -> anyhow::Result<Self> {
        Self::new(Sandbox::for_user()?, plugin_dir)
    }

    pub fn new(sandbox: Sandbox, plugin_dir: Option<&Path>) -> anyhow::Result<Self> {
        let mut files = BTreeMap::new();
        if let Some(dir) = plugin_dir {
            let found = folder::scan(dir)
                .with_context(|| format!("cannot read --plugin-dir {}", dir.display()))?;
            files.extend(
                found
                    .into_iter()
                    .map(|(name, file)| (name, read_component(&file.path).map(Entry::new))),
            );
        }
        Ok(Self { sandbox, files })
    }

    /// Adds a plugin, or replaces the one of that name.
    pub fn insert(&mut self, name: impl Into<String>, component: Vec<u8>) {
        self.files.insert(name.into(), Ok(Entry::new(component)));
    }

    /// Every plugin's name, sorted.
    pub fn names(&self) -> Vec<&str> {
        let names: BTreeSet<&str> = self
            .files
            .keys()
            .map(String::as_str)
            .chain(BUILTIN_NAMES)
            .collect();
        names.into_iter().collect()
    }

    /// The plugin, or why it cannot run and the fix.
    pub async fn get(&self, name: &str) -> Result<Arc<Plugin>, String> {
        let loaded = match self.files.get(name) {
            Some(Ok(entry)) => {
                let load = || Box::pin(self.sandbox.load("", entry.component.clone()));
                entry.plugin.get_or_init(load).await.clone()
            }
            Some(Err(error)) => Err(error.clone()),
            None if BUILTIN_NAMES.contains(&name) => self.sandbox.builtin(name).await,
            None => return Err(self.unknown(name)),
        };
        loaded.map_err(|error| does_not_load(name, &error))
    }

    fn unknown(&self, name: &str) -> String {
        match closest(name, self.names()) {
            Some(meant) => format!("there is no plugin {name:?}; did you mean {meant}?"),
            None => {
                format!(
                    "there is no plugin {name:?}; pass --plugin-dir with a folder that holds it as a .wasm file"
                )
            }
        }
    }
}

impl Entry {
    fn new(component: Vec<u8>) -> Self {
        Self {
            digest: digest(&component),
            component,
            plugin: OnceCell::new(),
        }
    }
}

fn does_not_load(name: &str, error: &LoadError) -> String {
    format!("plugin {name} does not load: {error}")
}

impl Plugins for Library {
    fn state(&self, plugin: &str) -> PluginState {
        let digest = match self.files.get(plugin) {
            Some(Ok(entry)) => Ok(entry.digest.clone()),
            Some(Err(error)) => Err(does_not_load(plugin, error)),
            None => builtin_digest(plugin).ok_or_else(|| self.unknown(plugin)),
        };
        digest.map_or_else(PluginState::Missing, |digest| PluginState::Ready { digest })
    }

    async fn evaluate(&self, plugin: &str, config: &str, snapshot: &Snapshot) -> Evaluation {
        match self.get(plugin).await {
            Ok(plugin) => plugin.evaluate(config, snapshot, &Limits::DEFAULT).await,
            Err(cause) => Evaluation {
                state: snapshot.state.clone(),
                ..Err(Failure::Missing(cause)).into()
            },
        }
    }
}
