//! The guarded reload of one plugin: compile off the decision path, try, swap at once, and save.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::{sync::OnceCell, time::Instant};
use tokio_util::task::AbortOnDropHandle;
use trimsail_engine::PluginState;
use trimsail_sandbox::{Limits, LoadError, blocking, builtin_digest, digest};

use super::{
    Shared,
    archive::{Archive, Saved},
    slot::{Refusal, Slot, Version},
    trial::{Finding, Trial},
};
use crate::{backoff::backoff, watches::Key};

/// Between two rounds of a trial, which every call of the running version asks for.
const TRIAL_PAUSE: Duration = Duration::from_millis(100);
/// After a restart, how long the restored version has to make the calls that a new one is tried on.
const WARM_UP: Duration = Duration::from_secs(3);

/// Keeps a plugin in the directory until it is dropped.
pub struct Registration {
    pub reloader: Arc<Reloader>,
    _tending: AbortOnDropHandle<()>,
}

/// What a source offers new bytes to.
pub struct Reloader {
    pub shared: Arc<Shared>,
    pub slot: Arc<Slot>,
    /// Its name in the archive.
    id: String,
    /// What the archive held at the start.
    restored: OnceCell<Vec<Saved>>,
}

/// What the archive holds of the plugin.
#[derive(PartialEq)]
struct Archived {
    record: Vec<Saved>,
    components: BTreeSet<Arc<str>>,
}

/// The wait after so many faults of the host's own, such as a compiler that was killed.
pub fn after_host_faults(faults: u32) -> Duration {
    backoff(Duration::from_secs(2), Duration::from_secs(300), faults)
}

impl Registration {
    /// With `restore`, the version that ran last under this `id` runs until the source offers a good one.
    pub fn new(shared: &Arc<Shared>, key: Key, id: String, restore: bool) -> Self {
        let (slot, restored) = (
            Arc::new(Slot::new(key)),
            OnceCell::new_with((!restore).then(Vec::new)),
        );
        shared.directory.insert(&slot);
        let reloader = Arc::new(Reloader {
            shared: shared.clone(),
            slot,
            id,
            restored,
        });
        Self {
            _tending: AbortOnDropHandle::new(tokio::spawn(reloader.clone().tend())),
            reloader,
        }
    }

    /// The plugin is gone for good, unlike at a shutdown.
    pub fn forget(self) {
        if let Some(archive) = self.reloader.shared.archive.clone() {
            let id = self.reloader.id.clone();
            tokio::task::spawn_blocking(move || archive.forget(&id));
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.reloader.shared.directory.remove(&self.reloader.slot);
    }
}

impl Reloader {
    /// The source holds `component`. An error has been reported, and after one that may pass the source offers again
    /// what it holds by then. Dropping the future stops the compiler.
    pub async fn offer(&self, component: Vec<u8>, limits: Limits) -> Result<(), LoadError> {
        self.restore().await;
        match self
            .shared
            .sandbox
            .load(self.tenant(), component.clone())
            .await
        {
            Ok(plugin) => {
                self.slot.propose(Version::new(
                    plugin,
                    limits,
                    self.shared.archive.is_some().then_some(component),
                ));
                Ok(())
            }
            Err(error) => {
                self.refuse(Refusal::of_bytes(
                    blocking(move || digest(&component)).await,
                    &error,
                ))
                .await;
                Err(error)
            }
        }
    }

    /// The source holds nothing that can run.
    pub async fn refuse(&self, refusal: Refusal) {
        // Until then Scalers would be told that there is no version, just before the last good one is back.
        self.restore().await;
        if self.slot.refuse(&refusal) {
            self.shared.announce_refusal(&self.slot, &refusal);
        }
    }

    /// Whose turn a compile takes. Each file has its own, so that a slow one delays no other.
    fn tenant(&self) -> &str {
        if self.slot.key.namespace.is_empty() {
            &self.id
        } else {
            &self.slot.key.namespace
        }
    }

    pub async fn restore(&self) -> &Vec<Saved> {
        let restore = || async {
            let record = self
                .in_archive(|archive, id| archive.record(id))
                .await
                .unwrap_or_default();
            let (mut restored, mut versions) = (Vec::new(), Vec::new());
            for saved in record {
                let digest = saved.digest.clone();
                if let Some(Some(component)) = self
                    .in_archive(move |archive, id| archive.component(id, &digest))
                    .await
                    && let Ok(plugin) = self.shared.sandbox.load(self.tenant(), component).await
                {
                    versions.push(Version::new(plugin, saved.limits(), None));
                    restored.push(saved);
                }
            }
            self.slot.install(versions.into_iter());
            restored
        };
        self.restored.get_or_init(restore).await
    }

    async fn tend(self: Arc<Self>) {
        let record = self.restore().await.clone();
        let warm_at = Instant::now()
            + if record.is_empty() {
                Duration::ZERO
            } else {
                WARM_UP
            };
        let mut archived = Archived {
            components: record.iter().map(|saved| saved.digest.clone()).collect(),
            record,
        };
        let (mut told, mut trial) = (PluginState::Loading, None::<Trial>);
        loop {
            let standing = self.slot.standing();
            let is_repeat = trial
                .as_ref()
                .is_some_and(|trial| Some(&trial.candidate) == standing.candidate.as_ref());
            if !is_repeat {
                trial = standing.candidate.clone().map(Trial::new);
            }
            let is_warm = Instant::now() >= warm_at;
            if let Some(trial) = &mut trial {
                self.judge(trial, standing.running.as_ref(), is_warm).await;
            }
            drop(standing);
            // Before anyone hears of a version, so that whatever it has done can be done again after a crash.
            self.save(&mut archived).await;
            let state = self.slot.state();
            if state != told {
                self.shared.directory.notify_users(&self.slot);
                told = state;
            }
            self.slot.settled.notify();
            if is_repeat {
                tokio::time::sleep(TRIAL_PAUSE).await;
            }
            self.slot
                .notify
                .notified_or((!is_warm).then_some(warm_at))
                .await;
        }
    }

    async fn judge(&self, trial: &mut Trial, running: Option<&Version>, is_warm: bool) {
        let finding = match running {
            Some(running) => trial.advance(&self.shared, &self.slot, running).await,
            None => Finding::Untested,
        };
        match finding {
            Finding::Failed(refusal) => {
                self.shared
                    .hold_back(&self.slot, &trial.candidate, &refusal)
            }
            Finding::Withdrawn => {}
            Finding::Untested if !is_warm => {}
            Finding::Proven | Finding::Untested => {
                if self
                    .slot
                    .promote(&trial.candidate, matches!(finding, Finding::Proven))
                {
                    self.shared
                        .announce_swap(&self.slot, &trial.candidate, running);
                }
            }
        }
    }

    async fn save(&self, archived: &mut Archived) {
        let standing = self.slot.standing();
        let embedded = || builtin_digest(&self.slot.key.name).filter(|_| self.slot.is_builtin());
        let is_supplied = |version: &&Version| Some(version.digest()) != embedded().as_ref();
        let wanted = Archived {
            record: standing
                .running
                .iter()
                .chain(&standing.earlier)
                .filter(is_supplied)
                .map(Saved::of)
                .collect(),
            components: standing
                .held()
                .filter(is_supplied)
                .map(|version| version.digest().clone())
                .collect(),
        };
        let unsaved = standing
            .held()
            .filter_map(|version| Some((version.digest().clone(), version.unsaved.lock().take()?)));
        let new: Vec<_> = unsaved
            .filter(|(digest, _)| wanted.components.contains(digest))
            .collect();
        if wanted == *archived && new.is_empty() {
            return;
        }
        let (record, gone) = (
            wanted.record.clone(),
            &archived.components - &wanted.components,
        );
        self.in_archive(move |archive, id| {
            new.iter()
                .for_each(|(digest, component)| archive.add_component(id, digest, component));
            archive.set_record(id, &record);
            gone.iter()
                .for_each(|digest| archive.remove_component(id, digest));
        })
        .await;
        *archived = wanted;
    }

    async fn in_archive<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Archive, &str) -> T + Send + 'static,
    ) -> Option<T> {
        let (archive, id) = (self.shared.archive.clone()?, self.id.clone());
        Some(blocking(move || work(&archive, &id)).await)
    }
}

impl Shared {
    pub fn hold_back(&self, slot: &Slot, candidate: &Version, refusal: &Refusal) {
        if slot.hold_back(candidate, refusal) {
            self.announce_refusal(slot, refusal);
            slot.settled.notify();
        }
    }

    pub fn announce_refusal(&self, slot: &Slot, refusal: &Refusal) {
        let Key { namespace, name } = &slot.key;
        let running = slot
            .standing()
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
        self.directory.notify_users(slot);
    }

    fn announce_swap(&self, slot: &Slot, version: &Version, replaced: Option<&Version>) {
        let Key { namespace, name } = &slot.key;
        let (digest, replaced) = (
            &**version.digest(),
            replaced.map(|version| &**version.digest()),
        );
        tracing::info!(namespace, plugin = name, digest, replaced, "plugin loaded");
        self.reloads
            .get_or_create(&[("result", "ok")])
            .inc_by(replaced.is_some().into());
    }
}
