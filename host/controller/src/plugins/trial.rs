//! Tries a new version on the latest calls of the one that runs.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use trimsail_engine::{Evaluation, Failure, Reading, Snapshot};

use super::{
    Shared,
    slot::{Refusal, Slot, Version},
};
use crate::watches::Key;

/// After this many failures the refusal is reported, while the trial goes on through the other Scalers.
const FAILURES_TO_REPORT: usize = 8;

/// One call, kept so that it can be made again.
pub struct Sample {
    pub scaler: Arc<Key>,
    pub config: Box<str>,
    pub snapshot: Snapshot,
    /// Whether it led to a decision.
    pub served: bool,
}

/// What is known of one candidate.
pub struct Trial {
    pub candidate: Version,
    /// The situations in which it failed, each with a refusal if the running version can decide there.
    failures: HashMap<u64, Option<Refusal>>,
}

pub enum Finding {
    /// It made a decision.
    Proven,
    /// The running version serves no Scaler either.
    Untested,
    Failed(Refusal),
    /// The source holds something else by now.
    Withdrawn,
}

impl Sample {
    /// Runs `version` with the saved state and, failing that, without, as the engine will.
    pub async fn attempt(&self, version: &Version) -> Evaluation {
        let evaluation = version
            .plugin
            .evaluate(&self.config, &self.snapshot, &version.limits)
            .await;
        if evaluation.result.is_ok() || self.snapshot.state.is_none() {
            return evaluation;
        }
        let fresh = Snapshot {
            state: None,
            ..self.snapshot.clone()
        };
        version
            .plugin
            .evaluate(&self.config, &fresh, &version.limits)
            .await
    }

    pub fn refusal(&self, version: &Version, failure: &Failure) -> Refusal {
        let cause = format!(
            "it fails on every Scaler that the running version serves, as on {}: {failure}",
            self.scaler
        );
        Refusal::of_bytes(version.digest().clone(), cause)
    }

    /// Changes with what a user would edit to suit a new version, and not with each new reading.
    fn situation(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.scaler, &self.config, self.served).hash(&mut hasher);
        let world = &self.snapshot.world;
        world
            .inputs
            .keys()
            .filter(|name| world.reading(name).is_ok())
            .for_each(|name| name.hash(&mut hasher));
        hasher.finish()
    }
}

/// Whether the call read an input that has no reading yet, which says nothing against the plugin.
pub fn awaits_input(evaluation: &Evaluation, snapshot: &Snapshot) -> bool {
    let is_pending = |name| {
        matches!(
            snapshot.world.inputs.get(name).map(Arc::as_ref),
            Some(Reading::Pending)
        )
    };
    evaluation.inputs_read.iter().any(is_pending)
}

impl Trial {
    pub fn new(candidate: Version) -> Self {
        Self {
            candidate,
            failures: HashMap::new(),
        }
    }

    /// Tries the candidate in each situation that it has not met yet, until it makes a decision.
    pub async fn advance(&mut self, shared: &Shared, slot: &Slot, running: &Version) -> Finding {
        let mut known = std::mem::take(&mut self.failures);
        let (mut first, mut count) = (None, 0);
        for sample in shared.directory.samples(slot) {
            let situation = sample.situation();
            let refusal = match known.remove(&situation) {
                Some(refusal) => refusal,
                None if !slot.is_candidate(&self.candidate) => return Finding::Withdrawn,
                None => {
                    let Err(failure) = sample.attempt(&self.candidate).await.result else {
                        return Finding::Proven;
                    };
                    // Quick calls never yield by themselves, and there may be thousands.
                    tokio::task::yield_now().await;
                    sample
                        .attempt(running)
                        .await
                        .result
                        .is_ok()
                        .then(|| sample.refusal(&self.candidate, &failure))
                }
            };
            if let Some(refusal) = &refusal {
                let first = first.get_or_insert_with(|| refusal.clone());
                count += 1;
                if count == FAILURES_TO_REPORT {
                    shared.hold_back(slot, &self.candidate, first);
                }
            }
            self.failures.insert(situation, refusal);
        }
        first.map_or(Finding::Untested, Finding::Failed)
    }
}
