//! Returns freed memory to the system, so that a host that has gone idle shrinks again.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

/// glibc's allocator keeps what a burst of queued writes has freed, fragmented.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const COLLECT_INTERVAL: Duration = Duration::from_secs(5);

/// For a worker thread to call when it runs out of work. mimalloc tidies a thread's heap only as
/// that thread allocates, which an idle one hardly does.
pub fn collect_if_due() {
    thread_local! {
        static LAST: Cell<Instant> = Cell::new(Instant::now());
    }
    if LAST.get().elapsed() >= COLLECT_INTERVAL {
        mimalloc::collect(true);
        LAST.set(Instant::now());
    }
}
