//! The writes to one object: one at a time, the latest intent only, and no hot loop when they fail.

use std::time::Duration;

use tokio::time::Instant;

use super::{Ticket, Written};
use crate::{backoff::backoff, cluster::CallError};

/// After a 409 the owner reads afresh and decides again, which is worth doing promptly.
const AFTER_CONFLICT: (Duration, Duration) = (Duration::from_millis(10), Duration::from_secs(2));
const AFTER_FAILURE: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(15));
/// A lone conflict or blip is routine, and not worth a line in status.
const FAILURES_TO_REPORT: u32 = 2;
const CONFLICTS_TO_REPORT: u32 = 10;

/// `G` is the goal of a write, such as a count.
pub struct PendingWrite<G> {
    /// The write that is queued or under way, with the version that it was decided on.
    active: Option<(G, String, Ticket)>,
    failed: Option<Failed<G>>,
}

struct Failed<G> {
    goal: G,
    error: CallError,
    times: u32,
    retry_at: Instant,
}

impl<G> Default for PendingWrite<G> {
    fn default() -> Self {
        Self {
            active: None,
            failed: None,
        }
    }
}

impl<G: Clone + PartialEq> PendingWrite<G> {
    /// The goal and the result of a write that has ended. Call it before [`PendingWrite::pursue`].
    pub fn take_result(&mut self) -> Option<(G, Written)> {
        let result = self.active.as_ref()?.2.take_result()?;
        let (goal, ..) = self.active.take()?;
        let times = self
            .failed
            .take()
            .map_or(1, |failed| failed.times.saturating_add(1));
        if let Err(error) = &result {
            let (first, most) = if error.code() == Some(409) {
                AFTER_CONFLICT
            } else {
                AFTER_FAILURE
            };
            let wait = backoff(first, most, times).max(error.retry_after().unwrap_or_default());
            self.failed = Some(Failed {
                goal: goal.clone(),
                error: error.clone(),
                times,
                retry_at: Instant::now() + wait,
            });
        }
        Some((goal, result))
    }

    /// Makes `goal`, decided on `version`, the one thing to write. It replaces a write that is queued or being retried,
    /// and waits for one that is under way.
    pub fn pursue(&mut self, goal: G, version: &str, submit: impl FnOnce(&G) -> Ticket) {
        if self.active.as_ref().is_some_and(|(active, on, ticket)| {
            (*active == goal && on == version) || !ticket.withdraw()
        }) {
            return;
        }
        let is_waiting = self
            .failed
            .as_ref()
            .is_some_and(|failed| failed.goal == goal && Instant::now() < failed.retry_at);
        self.active = (!is_waiting)
            .then(|| (submit(&goal), goal))
            .map(|(ticket, goal)| (goal, version.into(), ticket));
    }

    /// Takes back a write that has not started. Its failures still count when it is pursued again.
    pub fn withdraw(&mut self) {
        self.active.take_if(|(.., ticket)| ticket.withdraw());
    }

    /// There is nothing to write any more.
    pub fn rest(&mut self) {
        self.withdraw();
        self.failed = None;
    }

    /// Whether a write is queued or under way.
    pub fn is_busy(&self) -> bool {
        self.active.is_some()
    }

    /// When to call [`PendingWrite::pursue`] again, if that is later than `after`.
    pub fn retry_at(&self, after: Instant) -> Option<Instant> {
        self.failed
            .as_ref()
            .filter(|failed| !self.is_busy() && failed.retry_at > after)
            .map(|failed| failed.retry_at)
    }

    /// Why writes keep failing.
    pub fn trouble(&self) -> Option<&CallError> {
        let enough = |failed: &Failed<G>| {
            if failed.error.code() == Some(409) {
                CONFLICTS_TO_REPORT
            } else {
                FAILURES_TO_REPORT
            }
        };
        self.failed
            .as_ref()
            .filter(|failed| failed.times >= enough(failed))
            .map(|failed| &failed.error)
    }
}
