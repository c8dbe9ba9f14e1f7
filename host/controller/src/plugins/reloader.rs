//! Reloads one plugin. It compiles in the background, tries the new version, swaps it in and
//! saves it.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::{sync::OnceCell, time::Instant};
use tokio_util::task::AbortOnDropHandle;
use trimsail_api::plugin::NotReady;
use trimsail_engine::PluginState;
use trimsail_sandbox::{Limits, LoadError, blocking, builtin_digest, digest};

use super::{
    Shared,
    budget::OverBudget,
    index::HOST,
    managed::{ManagedPlugin, Refusal, Version},
    store::{Saved, VersionStore},
    trial::{Trial, TrialResult},
};
use crate::{backoff::backoff, watches::Key};

/// The least time between two rounds of a trial. Every call of the running version asks for one.
const TRIAL_PAUSE: Duration = Duration::from_millis(100);
/// After a restart, how long the restored version has to make the calls that a new one is tried on.
const WARM_UP: Duration = Duration::from_secs(3);

/// Keeps a plugin in the index until it is dropped.
pub struct Registration {
    pub reloader: Arc<Reloader>,
    _task: AbortOnDropHandle<()>,
}

/// Takes new components from a plugin's source.
pub struct Reloader {
    pub shared: Arc<Shared>,
    pub managed: Arc<ManagedPlugin>,
    /// Its name in the store.
    id: String,
    /// What the store held at the start.
    restored: OnceCell<Vec<Saved>>,
}

/// What the store holds of the plugin.
#[derive(PartialEq)]
struct Stored {
    record: Vec<Saved>,
    components: BTreeSet<Arc<str>>,
}

/// Why a component that was offered is not a candidate.
#[derive(Debug, thiserror::Error)]
pub enum OfferError {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
}

impl OfferError {
    /// Whether the same component is worth a retry after [`host_fault_backoff`].
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Load(error) if error.is_transient())
    }
}

/// The wait after so many faults of the host's own, such as a compiler that was killed.
pub fn host_fault_backoff(faults: u32) -> Duration {
    backoff(Duration::from_secs(2), Duration::from_secs(300), faults)
}

impl Registration {
    /// With `restore`, the version that ran last under this `id` runs until the source offers a
    /// good one.
    pub fn new(shared: &Arc<Shared>, key: Key, id: String, restore: bool) -> Self {
        let managed = Arc::new(ManagedPlugin::new(key));
        let restored = OnceCell::new_with((!restore).then(Vec::new));
        shared.index.insert(&managed);
        let reloader = Arc::new(Reloader {
            shared: shared.clone(),
            managed,
            id,
            restored,
        });
        Self {
            _task: AbortOnDropHandle::new(tokio::spawn(reloader.clone().reconcile())),
            reloader,
        }
    }

    /// The plugin is gone for good, unlike at a shutdown.
    pub fn forget(self) {
        if let Some(store) = self.reloader.shared.store.clone() {
            let id = self.reloader.id.clone();
            tokio::task::spawn_blocking(move || store.forget(&id));
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.reloader.shared.index.remove(&self.reloader.managed);
    }
}

impl Reloader {
    /// Loads `component` as the candidate. An error has been reported, and the source only decides
    /// whether to retry. Dropping the future stops the compiler.
    pub async fn offer(&self, component: Vec<u8>, limits: Limits) -> Result<(), OfferError> {
        self.restore().await;
        match self.load(component.clone(), limits).await {
            Ok(version) => {
                *version.unsaved.lock() = self.shared.store.is_some().then_some(component);
                self.managed.propose(version);
                Ok(())
            }
            Err(error) => {
                let refusal = Refusal {
                    reason: match error {
                        OfferError::Load(_) => NotReady::Refused,
                        OfferError::OverBudget(_) => NotReady::OverBudget,
                    },
                    digest: Some(blocking(move || digest(&component)).await),
                    cause: error.to_string(),
                };
                self.refuse(refusal).await;
                Err(error)
            }
        }
    }

    /// Compiles a component, and charges it to the Plugin's namespace.
    async fn load(&self, component: Vec<u8>, limits: Limits) -> Result<Version, OfferError> {
        let Shared {
            sandbox, budget, ..
        } = &*self.shared;
        let mut version = Version::new(sandbox.load(self.tenant(), component).await?, limits);

        let namespace = &self.managed.key.namespace;
        if namespace != HOST {
            let bytes = version.plugin.resident_bytes();
            let reservation = budget.reserve(namespace, version.digest(), bytes)?;
            version.reservation = Some(Arc::new(reservation));
        }
        Ok(version)
    }

    /// Reports that the source has no component that can run.
    pub async fn refuse(&self, refusal: Refusal) {
        // Otherwise Scalers would be told that there is no version, just before the last good one
        // is back.
        self.restore().await;
        if self.managed.refuse(&refusal) {
            self.shared.report_refusal(&self.managed, &refusal);
        }
    }

    /// Whose turn a compile takes. Each file has its own, so that a slow one delays no other.
    fn tenant(&self) -> &str {
        if self.managed.key.namespace == HOST {
            &self.id
        } else {
            &self.managed.key.namespace
        }
    }

    /// Loads the versions that ran before a restart. Only the first call does anything.
    pub async fn restore(&self) -> &Vec<Saved> {
        let restore = || async {
            let record = self
                .in_store(|store, id| store.record(id))
                .await
                .unwrap_or_default();
            let (mut restored, mut versions) = (Vec::new(), Vec::new());
            for saved in record {
                let digest = saved.digest.clone();
                if let Some(Some(component)) = self
                    .in_store(move |store, id| store.component(id, &digest))
                    .await
                    && let Ok(version) = self.load(component, saved.limits()).await
                {
                    versions.push(version);
                    restored.push(saved);
                }
            }
            self.managed.install(versions);
            restored
        };
        self.restored.get_or_init(restore).await
    }

    async fn reconcile(self: Arc<Self>) {
        let record = self.restore().await.clone();
        let warm_up = if record.is_empty() {
            Duration::ZERO
        } else {
            WARM_UP
        };
        let warm_at = Instant::now() + warm_up;
        let mut stored = Stored {
            components: record.iter().map(|saved| saved.digest.clone()).collect(),
            record,
        };
        let mut published = PluginState::Loading;
        let mut trial: Option<Trial> = None;

        loop {
            let versions = self.managed.versions();
            let is_repeat = trial
                .as_ref()
                .is_some_and(|trial| Some(&trial.candidate) == versions.candidate.as_ref());
            if !is_repeat {
                trial = versions.candidate.clone().map(Trial::new);
            }
            let is_warm = Instant::now() >= warm_at;
            if let Some(trial) = &mut trial {
                self.run_trial(trial, versions.running.as_ref(), is_warm)
                    .await;
            }
            drop(versions);

            // Saved before its users are notified, so that a version which has acted also runs
            // after a crash.
            self.save(&mut stored).await;
            let state = self.managed.state();
            if state != published {
                self.shared.index.notify_users(&self.managed);
                published = state;
            }
            self.managed.reconciled.notify();

            if is_repeat {
                tokio::time::sleep(TRIAL_PAUSE).await;
            }
            self.managed
                .notify
                .notified_or((!is_warm).then_some(warm_at))
                .await;
        }
    }

    async fn run_trial(&self, trial: &mut Trial, running: Option<&Version>, is_warm: bool) {
        let result = match running {
            Some(running) => trial.advance(&self.shared, &self.managed, running).await,
            None => TrialResult::Untested,
        };
        match result {
            TrialResult::Failed(refusal) => {
                self.shared
                    .fail_trial(&self.managed, &trial.candidate, &refusal)
            }
            TrialResult::Withdrawn => {}
            TrialResult::Untested if !is_warm => {}
            TrialResult::Proven | TrialResult::Untested => {
                if self
                    .managed
                    .promote(&trial.candidate, matches!(result, TrialResult::Proven))
                {
                    self.shared
                        .report_swap(&self.managed, &trial.candidate, running);
                }
            }
        }
    }

    /// Makes the store hold the loaded versions, apart from a built-in plugin's embedded one.
    async fn save(&self, stored: &mut Stored) {
        let versions = self.managed.versions();
        let embedded =
            || builtin_digest(&self.managed.key.name).filter(|_| self.managed.is_builtin());
        let is_external = |version: &&Version| Some(version.digest()) != embedded().as_ref();
        let wanted = Stored {
            record: versions
                .running
                .iter()
                .chain(&versions.earlier)
                .filter(is_external)
                .map(Saved::of)
                .collect(),
            components: versions
                .loaded()
                .filter(is_external)
                .map(|version| version.digest().clone())
                .collect(),
        };

        let unsaved = versions
            .loaded()
            .filter_map(|version| Some((version.digest().clone(), version.unsaved.lock().take()?)));
        let new: Vec<_> = unsaved
            .filter(|(digest, _)| wanted.components.contains(digest))
            .collect();
        if wanted == *stored && new.is_empty() {
            return;
        }

        let record = wanted.record.clone();
        let gone = &stored.components - &wanted.components;
        self.in_store(move |store, id| {
            for (digest, component) in &new {
                store.add_component(id, digest, component);
            }
            store.set_record(id, &record);
            for digest in &gone {
                store.remove_component(id, digest);
            }
        })
        .await;
        *stored = wanted;
    }

    async fn in_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&VersionStore, &str) -> T + Send + 'static,
    ) -> Option<T> {
        let (store, id) = (self.shared.store.clone()?, self.id.clone());
        Some(blocking(move || work(&store, &id)).await)
    }
}

impl Shared {
    pub fn fail_trial(&self, managed: &ManagedPlugin, candidate: &Version, refusal: &Refusal) {
        if managed.fail_trial(candidate, refusal) {
            self.report_refusal(managed, refusal);
            managed.reconciled.notify();
        }
    }

    pub fn report_refusal(&self, managed: &ManagedPlugin, refusal: &Refusal) {
        let Key { namespace, name } = &managed.key;
        let running = managed
            .versions()
            .running
            .map(|version| version.digest().to_string());
        let (digest, cause) = (refusal.digest.as_deref(), refusal.cause.as_str());
        tracing::warn!(
            namespace,
            plugin = name,
            digest,
            running,
            cause,
            "plugin refused"
        );
        self.reloads.get_or_create(&[("result", "refused")]).inc();
        // A version that was rolled back may have come and gone between two rounds of the reloader.
        self.index.notify_users(managed);
    }

    fn report_swap(&self, managed: &ManagedPlugin, version: &Version, replaced: Option<&Version>) {
        let Key { namespace, name } = &managed.key;
        let digest = &**version.digest();
        let replaced = replaced.map(|version| &**version.digest());
        tracing::info!(namespace, plugin = name, digest, replaced, "plugin loaded");
        self.reloads
            .get_or_create(&[("result", "ok")])
            .inc_by(replaced.is_some().into());
    }
}
