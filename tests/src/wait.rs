//! Waiting for a condition, since a test may never assume how fast the machine is.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a wait lasts before it fails.
pub const PATIENCE: Duration = Duration::from_secs(90);

const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Waits until `holds` is true. `what` completes "timed out waiting until".
#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    eventually_within(PATIENCE, what, holds);
}

/// [`eventually`], for what may take longer than [`PATIENCE`], or must take less.
#[track_caller]
pub fn eventually_within(limit: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    assert!(
        poll(limit, || holds().then_some(())).is_some(),
        "timed out after {limit:?} waiting until {what}"
    );
}

/// Waits until `probe` has a value, and returns it.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(PATIENCE, probe) {
        Some(value) => value,
        None => panic!("timed out after {PATIENCE:?} waiting for {what}"),
    }
}

/// Fails if `holds` is false at any time that it is asked during `period`.
#[track_caller]
pub fn consistently(period: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    assert!(
        poll(period, || (!holds()).then_some(())).is_none(),
        "it stopped being true that {what}"
    );
}

pub(crate) fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    let mut pause = Duration::from_millis(10);
    loop {
        let is_last = start.elapsed() >= limit;
        let value = probe();
        if value.is_some() || is_last {
            return value;
        }
        sleep(pause);
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}
