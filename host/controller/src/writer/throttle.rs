//! Pauses writes while the API server answers them all with 429.
//!
//! A single 429 delays only the refused write. Pausing for each would leave almost no throughput
//! when the server refuses a fraction, and would let one namespace's webhook pause every other.

use std::time::Duration;

use tokio::time::Instant;

const REFUSALS_TO_PAUSE: u32 = 8;
/// Short and fixed, so that writing resumes soon after the server recovers.
const PAUSE: Duration = Duration::from_secs(1);

/// The current run of 429s.
#[derive(Default)]
pub(super) struct Throttle {
    refusals: u32,
    /// Set while all of them came from one namespace.
    namespace: Option<String>,
    paused_until: Option<Instant>,
}

impl Throttle {
    /// Counts a 429. If that pauses writes, returns when they may resume.
    pub fn note_refusal(&mut self, namespace: &str, now: Instant) -> Option<Instant> {
        if self.refusals == 0 {
            self.namespace = Some(namespace.to_owned());
        }
        self.namespace.take_if(|only| only != namespace);
        self.refusals = self.refusals.saturating_add(1);
        self.paused_until = (self.refusals >= REFUSALS_TO_PAUSE).then(|| now + PAUSE);
        self.paused_until
    }

    /// A write has ended with something other than 429.
    pub fn reset(&mut self) {
        *self = Self::default();
    }

    pub fn pauses(&self, namespace: &str, now: Instant) -> bool {
        self.is_paused(now) && self.namespace.as_ref().is_none_or(|only| only == namespace)
    }

    pub fn pauses_all(&self, now: Instant) -> bool {
        self.is_paused(now) && self.namespace.is_none()
    }

    fn is_paused(&self, now: Instant) -> bool {
        self.paused_until.is_some_and(|until| now < until)
    }
}
