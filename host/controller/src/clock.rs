//! Timers run on the monotonic clock and schedules on the wall clock. This detects jumps of the
//! wall clock.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use crate::notify::Observable;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const TOLERANCE: SignedDuration = SignedDuration::from_millis(250);
/// Keeps a far-off time inside the range of the monotonic clock. Waking early does no harm.
const LONGEST_SLEEP: Duration = Duration::from_secs(24 * 3600);

/// When the wall clock will show `at`, unless it jumps.
pub(crate) fn instant_of(at: Timestamp) -> Instant {
    let wait = Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default();
    Instant::now() + wait.min(LONGEST_SLEEP)
}

/// Publishes each jump of `wall`, after which every timer that was set from it is wrong.
pub(crate) async fn follow(wall: impl Fn() -> Timestamp, jumps: Observable<()>) {
    let (mut wall_start, mut monotonic_start) = (wall(), Instant::now());
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        let (wall_now, monotonic_now) = (wall(), Instant::now());
        let elapsed = SignedDuration::try_from(monotonic_now - monotonic_start)
            .unwrap_or(SignedDuration::MAX);
        let jump = wall_now.duration_since(wall_start).saturating_sub(elapsed);
        if jump.abs() > TOLERANCE {
            tracing::info!(by = %format_args!("{jump:#}"), "the wall clock jumped");
            (wall_start, monotonic_start) = (wall_now, monotonic_now);
            jumps.publish(());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicI64, Ordering};

    use futures::FutureExt;
    use tokio_util::task::AbortOnDropHandle;

    use super::*;
    use crate::notify::Notify;

    #[tokio::test(start_paused = true)]
    async fn a_jump_either_way_notifies_once_and_a_steady_clock_never() {
        static OFFSET: AtomicI64 = AtomicI64::new(0);
        let (start, jumps, notify) = (Instant::now(), Observable::new(()), Notify::default());
        let _subscription = jumps.subscribe(&notify);
        let wall = move || {
            Timestamp::from_second(OFFSET.load(Ordering::Relaxed)).unwrap() + start.elapsed()
        };
        let _follower = AbortOnDropHandle::new(tokio::spawn(follow(wall, jumps)));
        for (offset, is_jump) in [
            (0, false),
            (3600, true),
            (3600, false),
            (-5, true),
            (-5, false),
        ] {
            OFFSET.store(offset, Ordering::Relaxed);
            tokio::time::sleep(Duration::from_secs(60)).await;
            assert_eq!(
                notify.notified().now_or_never().is_some(),
                is_jump,
                "{offset}"
            );
        }
    }
}
