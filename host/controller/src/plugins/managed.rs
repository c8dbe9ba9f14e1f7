//! One plugin's versions: the one that runs, those to roll back to, and the candidate to replace
//! it.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;
use trimsail_api::plugin::NotReady;
use trimsail_engine::PluginState;
use trimsail_sandbox::{BUILTIN_NAMES, Limits, Plugin};

use super::budget::Reservation;
use crate::{notify::Notify, watches::Key};

/// How many earlier versions stay loaded while no Scaler has tried the running one.
const MOST_EARLIER: usize = 3;

/// A compiled component, and what each call of it may use.
#[derive(Clone)]
pub struct Version {
    pub plugin: Arc<Plugin>,
    pub limits: Limits,
    /// The component's bytes, until the store has taken them.
    pub unsaved: Arc<Mutex<Option<Vec<u8>>>>,
    /// Its share of its namespace's memory budget. The host's own plugins have none.
    pub reservation: Option<Arc<Reservation>>,
}

/// Why the source's component is not the one that runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub reason: NotReady,
    /// The refused component's digest, if one was read.
    pub digest: Option<Arc<str>>,
    pub cause: String,
}

/// The state of the source's component.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    #[default]
    Loading,
    Running,
    Refused(Refusal),
}

#[derive(Clone, Default)]
pub struct Versions {
    pub running: Option<Version>,
    /// Newest first. Empty once the running version has made a decision.
    pub earlier: Vec<Version>,
    /// A version that has loaded, and has not passed its trial yet.
    pub candidate: Option<Version>,
    pub progress: Progress,
}

/// A built-in plugin, a file or a Plugin object, with its loaded versions.
pub struct ManagedPlugin {
    /// The namespace is empty for a built-in plugin or a file.
    pub key: Key,
    /// Wakes the reloader, when the versions or the users change.
    pub notify: Notify,
    /// Wakes the source, when the reloader has caught up.
    pub reconciled: Notify,
    versions: Mutex<Versions>,
}

impl Version {
    pub fn new(plugin: Arc<Plugin>, limits: Limits) -> Self {
        Self {
            plugin,
            limits,
            unsaved: Arc::default(),
            reservation: None,
        }
    }

    pub fn digest(&self) -> &Arc<str> {
        self.plugin.digest()
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest() && self.limits == other.limits
    }
}

impl Refusal {
    /// The source gave no bytes.
    pub fn new(reason: NotReady, cause: impl Into<String>) -> Self {
        Self {
            reason,
            digest: None,
            cause: cause.into(),
        }
    }

    pub fn of_bytes(digest: Arc<str>, cause: impl ToString) -> Self {
        Self {
            reason: NotReady::Refused,
            digest: Some(digest),
            cause: cause.to_string(),
        }
    }
}

impl Versions {
    /// Every version that is loaded.
    pub fn loaded(&self) -> impl Iterator<Item = &Version> {
        self.running
            .iter()
            .chain(&self.earlier)
            .chain(&self.candidate)
    }
}

impl ManagedPlugin {
    pub fn new(key: Key) -> Self {
        Self {
            key,
            notify: Notify::default(),
            reconciled: Notify::default(),
            versions: Mutex::default(),
        }
    }

    pub fn is_builtin(&self) -> bool {
        self.key.namespace.is_empty() && BUILTIN_NAMES.contains(&self.key.name.as_str())
    }

    pub fn versions(&self) -> Versions {
        self.versions.lock().clone()
    }

    pub fn state(&self) -> PluginState {
        self.runnable().map_or_else(
            |state| state,
            |(running, _)| PluginState::Ready {
                digest: running.digest().clone(),
            },
        )
    }

    /// The running version and the earlier ones.
    pub fn runnable(&self) -> Result<(Version, Vec<Version>), PluginState> {
        let versions = self.versions.lock();
        match (&versions.running, &versions.progress) {
            (Some(running), _) => Ok((running.clone(), versions.earlier.clone())),
            // When a built-in plugin's replacement is refused, the embedded one is on its way.
            (None, Progress::Refused(refusal))
                if !self.is_builtin() || refusal.reason == NotReady::Loading =>
            {
                Err(PluginState::Missing(format!(
                    "{self} does not load: {}",
                    refusal.cause
                )))
            }
            (None, _) => Err(PluginState::Loading),
        }
    }

    pub fn is_candidate(&self, version: &Version) -> bool {
        self.versions.lock().candidate.as_ref() == Some(version)
    }

    /// Asks the reloader to try a refused candidate on the latest calls.
    pub fn retry_trial(&self) {
        if self.versions.lock().candidate.is_some() {
            self.notify.notify();
        }
    }

    /// Runs the first version with no trial, and keeps the rest to roll back to.
    pub fn install(&self, newest_first: impl IntoIterator<Item = Version>) {
        let mut newest_first = newest_first.into_iter();
        self.change(|versions| {
            versions.running = newest_first.next();
            versions.earlier = newest_first.collect();
        });
    }

    /// The source has changed, so its old component is no longer a candidate.
    pub fn begin_loading(&self) {
        self.change(|versions| (versions.candidate, versions.progress) = (None, Progress::Loading));
    }

    /// Makes `version` the candidate, unless it runs already.
    pub fn propose(&self, version: Version) {
        self.change(|versions| {
            if versions.running.as_ref() == Some(&version) {
                (versions.candidate, versions.progress) = (None, Progress::Running);
            } else if versions.candidate.as_ref() != Some(&version) {
                (versions.candidate, versions.progress) = (Some(version), Progress::Loading);
            }
        });
    }

    /// The source has no component that loads. Returns whether the refusal is new.
    pub fn refuse(&self, refusal: &Refusal) -> bool {
        let progress = Progress::Refused(refusal.clone());
        self.change(|versions| {
            versions.candidate = None;
            std::mem::replace(&mut versions.progress, progress.clone()) != progress
        })
    }

    /// The candidate has failed its trial so far, and stays a candidate. Returns whether that is
    /// new.
    pub fn fail_trial(&self, candidate: &Version, refusal: &Refusal) -> bool {
        let mut versions = self.versions.lock();
        let is_new = versions.candidate.as_ref() == Some(candidate)
            && versions.progress == Progress::Loading;
        if is_new {
            versions.progress = Progress::Refused(refusal.clone());
        }
        is_new
    }

    /// Swaps `candidate` in, if it still is the candidate. Until it is `proven`, those before it
    /// stay loaded.
    pub fn promote(&self, candidate: &Version, proven: bool) -> bool {
        self.change(|versions| {
            let Some(candidate) = versions.candidate.take_if(|held| held == candidate) else {
                return false;
            };
            versions
                .earlier
                .retain(|version| !proven && *version != candidate);
            versions
                .earlier
                .splice(..0, versions.running.replace(candidate).filter(|_| !proven));
            if versions.earlier.len() > MOST_EARLIER {
                // The oldest stays, since it is the one that may have made decisions.
                versions.earlier.remove(MOST_EARLIER - 1);
            }
            versions.progress = Progress::Running;
            true
        })
    }

    /// `version` has made a decision, so the earlier ones are no longer needed.
    pub fn confirm(&self, version: &Version) {
        self.change(|versions| {
            if versions.running.as_ref() == Some(version) {
                versions.earlier.clear();
            }
        });
    }

    /// Goes back from `failed`, which becomes the candidate again, to `good`. False if `failed` no
    /// longer runs, or has made a decision meanwhile.
    pub fn roll_back(&self, failed: &Version, good: &Version, refusal: &Refusal) -> bool {
        self.change(|versions| {
            if versions.running.as_ref() != Some(failed) || versions.earlier.is_empty() {
                return false;
            }
            (versions.running, versions.earlier) = (Some(good.clone()), Vec::new());
            if versions.progress == Progress::Running {
                (versions.candidate, versions.progress) =
                    (Some(failed.clone()), Progress::Refused(refusal.clone()));
            } else if versions
                .candidate
                .take_if(|candidate| candidate == good)
                .is_some()
            {
                versions.progress = Progress::Running;
            }
            true
        })
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Versions) -> T) -> T {
        let result = edit(&mut self.versions.lock());
        self.notify.notify();
        result
    }
}

impl fmt::Display for ManagedPlugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.key.namespace.as_str() {
            "" => write!(f, "plugin {}", self.key.name),
            _ => write!(f, "Plugin {}", self.key),
        }
    }
}
