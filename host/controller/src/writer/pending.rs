//! The writes to one object: one at a time, only the latest goal, and with backoff when they fail.

use std::time::Duration;

use tokio::time::Instant;

use super::{Ticket, Written};
use crate::{
    backoff::backoff,
    cluster::{CallError, LONGEST_RETRY_AFTER},
};

// The first and the longest wait before a retry. The longest bounds how late a write is once the
// fault has ended.
/// After a 409 the owner reads the object and decides again, which is worth doing promptly.
const AFTER_CONFLICT: (Duration, Duration) = (Duration::from_millis(10), Duration::from_secs(2));
/// After a 429 the writer also slows down as a whole, so each write need not wait long.
const AFTER_THROTTLING: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(2));
const AFTER_FAILURE: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(8));

// A single conflict or failure is routine, and not worth a line in status.
const FAILURES_TO_REPORT: u32 = 2;
const CONFLICTS_TO_REPORT: u32 = 10;

/// `G` is the goal of a write, such as a count.
pub struct PendingWrite<G> {
    // Boxed, because every target has two of these and they are nearly always empty.
    active: Option<Box<Active<G>>>,
    failed: Option<Box<Failed<G>>>,
}

/// A write that is queued or in flight.
struct Active<G> {
    goal: G,
    /// The `resourceVersion` that it was decided on.
    version: String,
    ticket: Ticket,
}

struct Failed<G> {
    goal: G,
    error: CallError,
    /// Failures since the last success.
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
    /// The goal and result of a write that has ended. Call it before [`PendingWrite::pursue`].
    pub fn take_result(&mut self) -> Option<(G, Written)> {
        let result = self.active.as_ref()?.ticket.take_result()?;
        let goal = self.active.take()?.goal;

        let earlier_failures = self.failed.take().map_or(0, |failed| failed.times);
        if let Err(error) = &result {
            let times = earlier_failures.saturating_add(1);
            self.failed = Some(Box::new(Failed {
                goal: goal.clone(),
                error: error.clone(),
                times,
                retry_at: Instant::now() + retry_delay(error, times),
            }));
        }
        Some((goal, result))
    }

    /// Makes `goal`, decided on `version`, the one thing to write. It replaces a write that is
    /// queued or being retried, and waits for one that is in flight.
    pub fn pursue(&mut self, goal: G, version: &str, submit: impl FnOnce(&G) -> Ticket) {
        if let Some(active) = &self.active {
            let is_same = active.goal == goal && active.version == version;
            if is_same || !active.ticket.withdraw() {
                return;
            }
            self.active = None;
        }

        let is_backing_off = self
            .failed
            .as_ref()
            .is_some_and(|failed| failed.goal == goal && Instant::now() < failed.retry_at);
        if !is_backing_off {
            self.active = Some(Box::new(Active {
                ticket: submit(&goal),
                goal,
                version: version.into(),
            }));
        }
    }

    /// Takes back a write that has not started, and keeps its backoff.
    pub fn withdraw(&mut self) {
        self.active.take_if(|active| active.ticket.withdraw());
    }

    /// Takes back a write that has not started, and forgets its failures.
    pub fn reset(&mut self) {
        self.withdraw();
        self.failed = None;
    }

    /// Whether a write is queued or in flight.
    pub fn is_busy(&self) -> bool {
        self.active.is_some()
    }

    /// When to call [`PendingWrite::pursue`] again, if that is later than `after`.
    pub fn retry_at(&self, after: Instant) -> Option<Instant> {
        let failed = self.failed.as_ref()?;
        (!self.is_busy() && failed.retry_at > after).then_some(failed.retry_at)
    }

    /// The latest error, once writes have failed often enough to report it.
    pub fn persistent_error(&self) -> Option<&CallError> {
        let failed = self.failed.as_ref()?;
        let enough = match failed.error.code() {
            Some(409) => CONFLICTS_TO_REPORT,
            _ => FAILURES_TO_REPORT,
        };
        (failed.times >= enough).then_some(&failed.error)
    }
}

fn retry_delay(error: &CallError, failures: u32) -> Duration {
    let (first, longest) = match error.code() {
        Some(409) => AFTER_CONFLICT,
        Some(429) => AFTER_THROTTLING,
        _ => AFTER_FAILURE,
    };
    let requested = error.retry_after().unwrap_or_default();
    backoff(first, longest, failures).max(requested.min(LONGEST_RETRY_AFTER))
}
