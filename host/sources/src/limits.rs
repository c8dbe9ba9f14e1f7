//! Every limit on an input. `docs/inputs.md` is the same list for users.

use std::time::Duration;

/// One poll, from its start to its reading.
pub const POLL_TIME: Duration = Duration::from_secs(10);
/// The reply of an endpoint or a pod, and the reading of a watch.
pub const REPLY_BYTES: usize = 1 << 20;
/// The reply of a metrics API, which describes every pod.
pub const METRICS_API_BYTES: usize = 16 << 20;
/// The series of one reading.
pub const SERIES: usize = 1000;
/// The pods of one target.
pub const PODS: usize = 5000;
/// One pod's answer to an `http` input.
pub const POD_TIME: Duration = Duration::from_secs(3);
/// Asking all of a target's pods. It is shorter than a poll, so the answers so far still count.
pub const ALL_PODS_TIME: Duration = Duration::from_secs(8);
/// The pods that one input asks at a time.
pub const PODS_AT_ONCE: usize = 64;
/// The text that is kept of all the pods' replies together.
pub const POD_TEXT_BYTES: usize = 8 << 20;
/// The cause of a failed reading. A longer one is cut.
pub const CAUSE_BYTES: usize = 512;

/// Something is past its limit, which is a whole number of MiB.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{what} is larger than the limit of {} MiB", bytes >> 20)]
pub struct TooLarge {
    what: String,
    bytes: usize,
}

impl TooLarge {
    pub fn new(what: impl Into<String>, bytes: usize) -> Self {
        let what = what.into();
        Self { what, bytes }
    }
}

/// A deadline of this length has passed.
#[derive(Debug, thiserror::Error)]
#[error("there was no answer within {}s", .0.as_secs())]
pub struct TimedOut(pub Duration);
