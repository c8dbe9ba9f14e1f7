//! Tries a new version on the latest calls of the one that runs.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use trimsail_engine::{Evaluation, Failure, Reading, Snapshot};

use super::{
    Shared,
    managed::{ManagedPlugin, Refusal, Version},
};
use crate::watches::Key;

/// After this many failures the refusal is reported, while the trial goes on through the other
/// Scalers.
const FAILURES_TO_REPORT: usize = 8;

/// One call, kept so that it can be made again.
pub struct RecordedCall {
    pub scaler: Arc<Key>,
    pub config: Box<str>,
    pub snapshot: Snapshot,
    /// Whether it led to a decision.
    pub succeeded: bool,
}

/// What is known of one candidate.
pub struct Trial {
    pub candidate: Version,
    /// The cases in which it failed, each with a refusal if the running version succeeds there.
    failures: HashMap<u64, Option<Refusal>>,
}

pub enum TrialResult {
    /// It made a decision.
    Proven,
    /// There is no call on which the running version succeeds.
    Untested,
    Failed(Refusal),
    /// The source has changed meanwhile.
    Withdrawn,
}

impl RecordedCall {
    /// Runs `version` with the saved state and, failing that, without, as the engine will.
    pub async fn replay(&self, version: &Version) -> Evaluation {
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

    /// Identifies a case to try. It changes when a user edits a Scaler to suit a new version, but
    /// not with each new reading.
    fn case_key(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.scaler, &self.config, self.succeeded).hash(&mut hasher);
        let world = &self.snapshot.world;
        world
            .inputs
            .keys()
            .filter(|name| world.reading(name).is_ok())
            .for_each(|name| name.hash(&mut hasher));
        hasher.finish()
    }
}

/// Whether the call read an input that has no reading yet, so that its failure is not the plugin's
/// fault.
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

    /// Tries the candidate in each case that it has not failed yet, until it makes a decision.
    pub async fn advance(
        &mut self,
        shared: &Shared,
        managed: &ManagedPlugin,
        running: &Version,
    ) -> TrialResult {
        let mut known = std::mem::take(&mut self.failures);
        let (mut first, mut count) = (None, 0);
        for call in shared.index.calls(managed) {
            let case_key = call.case_key();
            let refusal = match known.remove(&case_key) {
                Some(refusal) => refusal,
                None if !managed.is_candidate(&self.candidate) => return TrialResult::Withdrawn,
                None => {
                    let Err(failure) = call.replay(&self.candidate).await.result else {
                        return TrialResult::Proven;
                    };
                    // Quick calls never yield by themselves, and there may be thousands.
                    tokio::task::yield_now().await;
                    call.replay(running)
                        .await
                        .result
                        .is_ok()
                        .then(|| call.refusal(&self.candidate, &failure))
                }
            };
            if let Some(refusal) = &refusal {
                let first = first.get_or_insert_with(|| refusal.clone());
                count += 1;
                if count == FAILURES_TO_REPORT {
                    shared.fail_trial(managed, &self.candidate, first);
                }
            }
            self.failures.insert(case_key, refusal);
        }
        first.map_or(TrialResult::Untested, TrialResult::Failed)
    }
}
