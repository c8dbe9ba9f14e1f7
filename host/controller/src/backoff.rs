//! How long to wait before trying again.

use std::time::Duration;

/// Doubles from `first` up to `most` with the number of `failures`, less up to a quarter so that
/// retries spread out.
pub fn backoff(first: Duration, most: Duration, failures: u32) -> Duration {
    first
        .saturating_mul(1 << failures.saturating_sub(1).min(20))
        .min(most)
        .mul_f64(rand::random_range(0.75..=1.0))
}
