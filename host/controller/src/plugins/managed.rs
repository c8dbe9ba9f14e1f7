//! One plugin's versions: the one that runs, those it may fall back on, and the one that asks to replace it.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;
use trimsail_api::plugin::NotReady;
use trimsail_engine::PluginState;
use trimsail_sandbox::{BUILTIN_NAMES, Limits, Plugin};

use crate::{notify::Notify, watches::Key};

/// How many earlier versions stay loaded while no Scaler has tried the running one.
const MOST_EARLIER: usize = 3;

/// A compiled component, and what each call of it may use.
#[derive(Clone)]
pub struct Version {
    pub plugin: Arc<Plugin>,
    pub limits: Limits,
    /// The component's bytes, until the archive has taken them.
    pub unsaved: Arc<Mutex<Option<Vec<u8>>>>,
}

/// Why what the source holds is not what runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub reason: NotReady,
    /// That of the refused bytes, if any were read.
    pub digest: Option<Arc<str>>,
    pub cause: String,
}

/// How far what the source holds has got.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    #[default]
    Loading,
    Running,
    Refused(Refusal),
}

#[derive(Clone, Default)]
pub struct Standing {
    pub running: Option<Version>,
    /// Newest first. Empty once the running version has made a decision.
    pub earlier: Vec<Version>,
    /// It loads, and is on trial or has failed that so far.
    pub candidate: Option<Version>,
    pub progress: Progress,
}

pub struct Slot {
    /// The namespace is empty for a built-in plugin or a file.
    pub key: Key,
    /// Wakes the reloader, when the standing or the users change.
    pub notify: Notify,
    /// Wakes the source, when the reloader has caught up.
    pub settled: Notify,
    standing: Mutex<Standing>,
}

impl Version {
    pub fn new(plugin: Arc<Plugin>, limits: Limits, component: Option<Vec<u8>>) -> Self {
        Self {
            plugin,
            limits,
            unsaved: Arc::new(Mutex::new(component)),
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

impl Standing {
    /// Every version that is loaded.
    pub fn held(&self) -> impl Iterator<Item = &Version> {
        self.running
            .iter()
            .chain(&self.earlier)
            .chain(&self.candidate)
    }
}

impl Slot {
    pub fn new(key: Key) -> Self {
        Self {
            key,
            notify: Notify::default(),
            settled: Notify::default(),
            standing: Mutex::default(),
        }
    }

    pub fn is_builtin(&self) -> bool {
        self.key.namespace.is_empty() && BUILTIN_NAMES.contains(&self.key.name.as_str())
    }

    pub fn standing(&self) -> Standing {
        self.standing.lock().clone()
    }

    pub fn state(&self) -> PluginState {
        self.versions().map_or_else(
            |state| state,
            |(running, _)| PluginState::Ready {
                digest: running.digest().clone(),
            },
        )
    }

    /// The running version and the earlier ones.
    pub fn versions(&self) -> Result<(Version, Vec<Version>), PluginState> {
        let standing = self.standing.lock();
        match (&standing.running, &standing.progress) {
            (Some(running), _) => Ok((running.clone(), standing.earlier.clone())),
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
        self.standing.lock().candidate.as_ref() == Some(version)
    }

    /// Has a refused candidate tried on what has changed.
    pub fn reconsider(&self) {
        if self.standing.lock().candidate.is_some() {
            self.notify.notify();
        }
    }

    /// Runs the first of `versions` with no trial, and keeps the rest to fall back on.
    pub fn install(&self, mut versions: impl Iterator<Item = Version>) {
        self.change(|standing| {
            (standing.running, standing.earlier) = (versions.next(), versions.collect())
        });
    }

    /// The source has changed, so what it held before no longer asks to run.
    pub fn begin_loading(&self) {
        self.change(|standing| (standing.candidate, standing.progress) = (None, Progress::Loading));
    }

    /// The source holds `version`.
    pub fn propose(&self, version: Version) {
        self.change(|standing| {
            if standing.running.as_ref() == Some(&version) {
                (standing.candidate, standing.progress) = (None, Progress::Running);
            } else if standing.candidate.as_ref() != Some(&version) {
                (standing.candidate, standing.progress) = (Some(version), Progress::Loading);
            }
        });
    }

    /// The source holds nothing that loads. Returns whether that is news.
    pub fn refuse(&self, refusal: &Refusal) -> bool {
        let progress = Progress::Refused(refusal.clone());
        self.change(|standing| {
            standing.candidate = None;
            std::mem::replace(&mut standing.progress, progress.clone()) != progress
        })
    }

    /// The candidate has failed its trial so far, and stays a candidate. Returns whether that is news.
    pub fn hold_back(&self, candidate: &Version, refusal: &Refusal) -> bool {
        let mut standing = self.standing.lock();
        let is_news = standing.candidate.as_ref() == Some(candidate)
            && standing.progress == Progress::Loading;
        if is_news {
            standing.progress = Progress::Refused(refusal.clone());
        }
        is_news
    }

    /// Swaps `candidate` in, if it still is the candidate. Until it is `proven`, those before it stay loaded.
    pub fn promote(&self, candidate: &Version, proven: bool) -> bool {
        self.change(|standing| {
            let Some(candidate) = standing.candidate.take_if(|held| held == candidate) else {
                return false;
            };
            standing
                .earlier
                .retain(|version| !proven && *version != candidate);
            standing
                .earlier
                .splice(..0, standing.running.replace(candidate).filter(|_| !proven));
            if standing.earlier.len() > MOST_EARLIER {
                // The oldest stays, since it is the one that may have made decisions.
                standing.earlier.remove(MOST_EARLIER - 1);
            }
            standing.progress = Progress::Running;
            true
        })
    }

    /// `version` has made a decision.
    pub fn confirm(&self, version: &Version) {
        self.change(|standing| {
            if standing.running.as_ref() == Some(version) {
                standing.earlier.clear();
            }
        });
    }

    /// Goes back from `failed`, which becomes the candidate again, to `good`. False if `failed` no longer runs, or has
    /// made a decision meanwhile.
    pub fn roll_back(&self, failed: &Version, good: &Version, refusal: &Refusal) -> bool {
        self.change(|standing| {
            if standing.running.as_ref() != Some(failed) || standing.earlier.is_empty() {
                return false;
            }
            (standing.running, standing.earlier) = (Some(good.clone()), Vec::new());
            if standing.progress == Progress::Running {
                (standing.candidate, standing.progress) =
                    (Some(failed.clone()), Progress::Refused(refusal.clone()));
            } else if standing
                .candidate
                .take_if(|candidate| candidate == good)
                .is_some()
            {
                standing.progress = Progress::Running;
            }
            true
        })
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Standing) -> T) -> T {
        let result = edit(&mut self.standing.lock());
        self.notify.notify();
        result
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.key.namespace.as_str() {
            "" => write!(f, "plugin {}", self.key.name),
            _ => write!(f, "Plugin {}", self.key),
        }
    }
}
