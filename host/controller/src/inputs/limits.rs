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
/// Asking all of a target's pods. It ends before the poll does, so that those that answered still count.
pub const ALL_PODS_TIME: Duration = Duration::from_secs(8);
/// The pods that one input asks at a time.
pub const PODS_AT_ONCE: usize = 64;
/// The text that is kept of all the pods' replies together.
pub const POD_TEXT_BYTES: usize = 8 << 20;
/// The cause of a failed reading. A longer one is cut.
pub const CAUSE_BYTES: usize = 512;

/// Says that `what` is over a limit of `bytes`.
pub fn too_large(what: &str, bytes: usize) -> String {
    format!(
        "{what} is larger than the limit of {}",
        trimsail_sandbox::limits::show_bytes(bytes as u64)
    )
}

/// Says that a deadline of `time` has passed.
pub fn too_slow(time: Duration) -> String {
    format!("there was no answer within {}s", time.as_secs())
}
