//! The snapshot's time, which is virtual in a simulation and in the future when the host looks ahead.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use crate::{Duration, glue::host::clock as host};

/// A point in time. Its arithmetic saturates, and it is serialised as milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Instant(i64);

impl Instant {
    /// Later than any other. A policy that asks to wake then runs only when something changes.
    pub const NEVER: Self = Self(i64::MAX);

    /// That many milliseconds after 1970-01-01T00:00:00Z.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// Milliseconds since 1970-01-01T00:00:00Z.
    pub const fn as_millis(self) -> i64 {
        self.0
    }

    /// The time that has passed since `earlier`, or none if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(if self > earlier {
            self.0.abs_diff(earlier.0)
        } else {
            0
        })
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add_unsigned(duration.as_millis()))
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub_unsigned(duration.as_millis()))
    }
}

/// The instant being decided. It does not advance during a call. Use it in place of `SystemTime::now`, which traps.
pub fn now() -> Instant {
    Instant(host::now())
}

/// Asks to run again at `at`, or a second from now if that is later. The earliest of several requests counts.
/// A policy that asks for no time and reads no polled input runs every `interval`.
pub fn wake_at(at: Instant) {
    host::wake_at(at.0);
}
