//! Finds the plugins that Scalers name, and keeps them current.
//!
//! A source (`folder`, `objects`) gives each of its plugins a `slot` in the `directory`, and offers new bytes to the
//! slot's `reloader`. That compiles them, puts them on `trial`, swaps them in and saves them in the `archive`.

pub mod oci;

mod archive;
mod directory;
mod folder;
mod objects;
mod reloader;
mod slot;
#[cfg(test)]
mod tests;
mod trial;

use std::{sync::Arc, time::Instant};

use archive::Archive;
use directory::{Directory, Objects};
use jiff::Timestamp;
use prometheus_client::metrics::{counter::Counter, family::Family};
use slot::{Slot, Version};
use tokio_util::task::AbortOnDropHandle;
use trial::Sample;
use trimsail_engine::{Evaluation, Failure, PluginState, Snapshot};
use trimsail_sandbox::{Compiler, Sandbox};

use crate::{Context, Settings, metrics::Metrics, notify::Notify, watches::Key};

/// Every plugin that this host can run.
pub struct Plugins {
    shared: Arc<Shared>,
    sources: Vec<AbortOnDropHandle<()>>,
}

/// The plugins of one Scaler. Its bell rings when the state of one changes.
pub struct PluginSet {
    shared: Arc<Shared>,
    scaler: Arc<Key>,
    names: Box<[Arc<str>]>,
}

struct Shared {
    sandbox: Sandbox,
    directory: Directory,
    archive: Option<Archive>,
    metrics: Arc<Metrics>,
    reloads: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Plugins {
    /// Waits for no compile. It fails if the plugin folder cannot be read.
    pub async fn start(context: &Arc<Context>) -> anyhow::Result<Self> {
        let cache_dir = context.settings.cache_dir.clone();
        let sandbox = Sandbox::new(trimsail_sandbox::Settings {
            compiler: Compiler::default(),
            cache_dir,
        })?;
        let mut plugins =
            Self::without_cluster(sandbox, &context.settings, context.metrics.clone())?;
        plugins.shared.directory.set_objects(Objects::Listing);
        plugins
            .sources
            .push(AbortOnDropHandle::new(tokio::spawn(objects::follow(
                plugins.shared.clone(),
                context.clone(),
            ))));
        Ok(plugins)
    }

    /// The built-in plugins and those of the plugin folder, but no Plugin objects.
    fn without_cluster(
        sandbox: Sandbox,
        settings: &Settings,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Self> {
        let shared = Arc::new(Shared {
            sandbox,
            directory: Directory::new(&settings.admin_namespace, settings.plugin_dir.is_some()),
            archive: settings.cache_dir.as_deref().map(Archive::new),
            reloads: Family::default(),
            metrics,
        });
        shared.metrics.register(
            "plugin_reloads",
            "New versions of plugins, by outcome",
            shared.reloads.clone(),
        );
        for result in ["ok", "refused"] {
            shared
                .reloads
                .get_or_create(&[("result", result)])
                .inc_by(0);
        }
        Ok(Self {
            sources: vec![folder::follow(&shared, settings.plugin_dir.as_deref())?],
            shared,
        })
    }

    /// `names` may repeat. A Scaler takes its new set before it drops the old one.
    pub fn subscribe(&self, scaler: &Key, names: &[&str], notify: &Notify) -> PluginSet {
        let scaler = Arc::new(scaler.clone());
        let mut sorted = names.to_vec();
        sorted.sort_unstable();
        let names = sorted.chunk_by(|a, b| a == b).map(|uses| {
            self.shared.metrics.add_plugin_user(uses[0]);
            self.shared
                .directory
                .add_user(uses[0], &scaler, uses.len(), notify)
        });
        PluginSet {
            names: names.collect(),
            shared: self.shared.clone(),
            scaler,
        }
    }
}

impl PluginSet {
    /// Goes back to an earlier version if that can decide where `failed`, which has never yet decided, cannot.
    async fn fall_back(
        &self,
        slot: &Slot,
        failed: &Version,
        earlier: &[Version],
        sample: Sample,
    ) -> Option<Evaluation> {
        let cause = sample.attempt(failed).await.result.err()?;
        for version in earlier {
            let evaluation = sample.attempt(version).await;
            if evaluation.result.is_ok() {
                let refusal = sample.refusal(failed, &cause);
                // First, or the trial that follows would find nothing against the failed version.
                self.shared.directory.keep_sample(
                    &slot.key.name,
                    Sample {
                        served: true,
                        ..sample
                    },
                );
                if slot.roll_back(failed, version, &refusal) {
                    self.shared.announce_refusal(slot, &refusal);
                }
                return Some(evaluation);
            }
        }
        None
    }
}

impl trimsail_engine::Plugins for PluginSet {
    fn state(&self, plugin: &str) -> PluginState {
        self.shared
            .directory
            .find(&self.scaler.namespace, plugin)
            .map_or_else(|state| state, |slot| slot.state())
    }

    async fn evaluate(&self, plugin: &str, config: &str, snapshot: &Snapshot) -> Evaluation {
        let Shared {
            directory, metrics, ..
        } = &*self.shared;
        let found = directory
            .find(&self.scaler.namespace, plugin)
            .and_then(|slot| Ok((slot.versions()?, slot)));
        let ((version, earlier), slot) = match found {
            Ok(found) => found,
            Err(state) => {
                let cause = if let PluginState::Missing(cause) = state {
                    cause
                } else {
                    "it is loading".into()
                };
                return Evaluation {
                    state: snapshot.state.clone(),
                    ..Err(Failure::Missing(cause)).into()
                };
            }
        };
        let started = Instant::now();
        let evaluation = version
            .plugin
            .evaluate(config, snapshot, &version.limits)
            .await;
        let served = evaluation.result.is_ok();
        metrics.count_evaluation(plugin, !served, started.elapsed());

        let sample = || Sample {
            scaler: self.scaler.clone(),
            config: config.into(),
            snapshot: snapshot.clone(),
            served,
        };
        if !earlier.is_empty() {
            if served {
                slot.confirm(&version);
            } else if !trial::awaits_input(&evaluation, snapshot)
                // Boxed, so that no Scaler's task carries room for it.
                && let Some(evaluation) = Box::pin(self.fall_back(&slot, &version, &earlier, sample())).await
            {
                return evaluation;
            }
        }
        // A snapshot of the future is the engine looking ahead.
        if directory.wants_sample(plugin, &self.scaler) && snapshot.now <= Timestamp::now() {
            directory.keep_sample(plugin, sample());
            slot.reconsider();
        }
        evaluation
    }
}

impl Drop for PluginSet {
    fn drop(&mut self) {
        for name in &self.names {
            self.shared.directory.remove_user(name, &self.scaler);
            self.shared.metrics.remove_plugin_user(name);
        }
    }
}
