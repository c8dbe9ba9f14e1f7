//! Finds the plugins that Scalers name, and keeps them current.
//!
//! A source (`folder` or `objects`) registers each of its plugins in the `index`, and offers new
//! bytes to the plugin's `reloader`. That compiles them, charges them to the namespace's `budget`,
//! tests them in a `trial`, swaps them in, and saves them in the `store`.

pub mod oci;

mod budget;
mod folder;
mod index;
mod managed;
mod objects;
mod reloader;
mod store;
#[cfg(test)]
mod tests;
mod trial;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

use budget::MemoryBudget;
use index::{ObjectsState, PluginIndex};
use jiff::Timestamp;
use managed::{ManagedPlugin, Version};
use prometheus_client::metrics::{counter::Counter, family::Family};
use store::VersionStore;
use tokio_util::task::AbortOnDropHandle;
use trial::RecordedCall;
use trimsail_engine::{Evaluation, Failure, PluginState, Snapshot};
use trimsail_sandbox::{Compiler, Sandbox};

use crate::{Context, Settings, metrics::Metrics, notify::Notify, watches::Key};

/// Every plugin that this host can run.
pub struct Plugins {
    shared: Arc<Shared>,
    sources: Vec<AbortOnDropHandle<()>>,
    next_set_id: AtomicU64,
}

/// The plugins of one Scaler. Its subscriber is notified when the state of one changes.
pub struct PluginSet {
    shared: Arc<Shared>,
    scaler: Arc<Key>,
    /// Tells it from the Scaler's other sets.
    id: u64,
    names: Box<[Arc<str>]>,
}

struct Shared {
    sandbox: Sandbox,
    index: PluginIndex,
    store: Option<VersionStore>,
    budget: MemoryBudget,
    metrics: Arc<Metrics>,
    reloads: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Plugins {
    /// Returns before any plugin is compiled. Fails if the plugin folder cannot be read.
    pub async fn start(context: &Arc<Context>) -> anyhow::Result<Self> {
        let cache_dir = context.settings.cache_dir.clone();
        let sandbox = Sandbox::new(trimsail_sandbox::Settings {
            compiler: Compiler::default(),
            cache_dir,
        })?;
        let mut plugins =
            Self::without_cluster(sandbox, &context.settings, context.metrics.clone())?;
        plugins.shared.index.set_objects(ObjectsState::Listing);
        let objects = tokio::spawn(objects::follow(plugins.shared.clone(), context.clone()));
        plugins.sources.push(AbortOnDropHandle::new(objects));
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
            index: PluginIndex::new(&settings.admin_namespace, settings.plugin_dir.is_some()),
            store: settings.cache_dir.as_deref().map(VersionStore::new),
            budget: MemoryBudget::new(settings.config.plugin_memory_per_namespace.0),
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
            next_set_id: AtomicU64::new(0),
        })
    }

    /// `names` may repeat, and a Scaler may have several sets. Subscribe before dropping the old
    /// set, or the calls that were recorded for trials are lost.
    pub fn subscribe(&self, scaler: &Key, names: &[&str], notify: &Notify) -> PluginSet {
        let scaler = Arc::new(scaler.clone());
        let id = self.next_set_id.fetch_add(1, Ordering::Relaxed);
        let mut sorted = names.to_vec();
        sorted.sort_unstable();
        let names = sorted.chunk_by(|a, b| a == b).map(|uses| {
            self.shared.metrics.add_plugin_user(uses[0]);
            self.shared
                .index
                .add_user(uses[0], &scaler, id, uses.len(), notify)
        });
        PluginSet {
            names: names.collect(),
            shared: self.shared.clone(),
            scaler,
            id,
        }
    }
}

impl PluginSet {
    /// `failed` has failed its first call. Rolls back to an earlier version, if one succeeds there.
    async fn fall_back(
        &self,
        managed: &ManagedPlugin,
        failed: &Version,
        earlier: &[Version],
        call: RecordedCall,
    ) -> Option<Evaluation> {
        let cause = call.replay(failed).await.result.err()?;
        for version in earlier {
            let evaluation = call.replay(version).await;
            if evaluation.result.is_ok() {
                let refusal = call.refusal(failed, &cause);
                // Recorded before the rollback, so that the trial which follows has a call to fail.
                self.shared.index.record_call(
                    &managed.key.name,
                    RecordedCall {
                        succeeded: true,
                        ..call
                    },
                );
                if managed.roll_back(failed, version, &refusal) {
                    self.shared.report_refusal(managed, &refusal);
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
            .index
            .find(&self.scaler.namespace, plugin)
            .map_or_else(|state| state, |managed| managed.state())
    }

    async fn evaluate(&self, plugin: &str, config: &str, snapshot: &Snapshot) -> Evaluation {
        let Shared { index, metrics, .. } = &*self.shared;
        let found = index
            .find(&self.scaler.namespace, plugin)
            .and_then(|managed| Ok((managed.runnable()?, managed)));
        let ((version, earlier), managed) = match found {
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
        let succeeded = evaluation.result.is_ok();
        metrics.count_evaluation(plugin, !succeeded, started.elapsed());

        let call = || RecordedCall {
            scaler: self.scaler.clone(),
            config: config.into(),
            snapshot: snapshot.clone(),
            succeeded,
        };
        let is_unproven = !earlier.is_empty();
        if is_unproven && succeeded {
            managed.confirm(&version);
        } else if is_unproven && !trial::awaits_input(&evaluation, snapshot) {
            // Boxed, so that this rare and large future does not enlarge every caller's.
            let fall_back = Box::pin(self.fall_back(&managed, &version, &earlier, call()));
            if let Some(evaluation) = fall_back.await {
                return evaluation;
            }
        }

        // A snapshot of the future comes from the engine's lookahead, and is no real call.
        if index.should_record(plugin, &self.scaler) && snapshot.now <= Timestamp::now() {
            index.record_call(plugin, call());
            managed.retry_trial();
        }
        evaluation
    }
}

impl Drop for PluginSet {
    fn drop(&mut self) {
        for name in &self.names {
            self.shared.index.remove_user(name, &self.scaler, self.id);
            self.shared.metrics.remove_plugin_user(name);
        }
    }
}
