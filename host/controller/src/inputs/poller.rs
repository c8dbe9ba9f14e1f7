//! Reads one source for all who share it: as often as the most eager asks, while each hears at its own interval.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;
use trimsail_engine::{Cadence, Reading};

use super::{
    limits,
    source::{Rules, Source},
    tally::Counts,
};
use crate::notify::{Notify, Observable, Subscription};

/// An interval outside this range would spin, or overflow the clock.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(366 * 24 * 3600);

/// A source being read. It has a task of its own and shares no queue, so a slow one delays no other.
pub struct Poller {
    audience: Arc<Audience>,
    _task: AbortOnDropHandle<()>,
}

/// One reader's hold on a [`Poller`].
pub struct Seat {
    poller: Arc<Poller>,
    interval: Duration,
    readings: Subscription<Arc<Reading>>,
}

struct Audience {
    cadence: Cadence,
    state: Mutex<State>,
    /// Rung when a reader brings a new interval.
    reschedule: Notify,
}

#[derive(Default)]
struct State {
    latest: Option<(Instant, Arc<Reading>)>,
    rows: BTreeMap<Duration, Row>,
}

/// The readers that have one interval.
struct Row {
    feed: Observable<Arc<Reading>>,
    readers: usize,
    due: Instant,
}

impl Poller {
    pub fn start(
        source: Box<dyn Source>,
        rules: Rules,
        counts: Counts,
        first_poll: Instant,
    ) -> Self {
        let audience = Arc::new(Audience {
            cadence: source.cadence(),
            state: Mutex::default(),
            reschedule: Notify::default(),
        });
        Self {
            _task: AbortOnDropHandle::new(tokio::spawn(run(
                source,
                rules,
                counts,
                first_poll,
                audience.clone(),
            ))),
            audience,
        }
    }
}

async fn run(
    mut source: Box<dyn Source>,
    rules: Rules,
    counts: Counts,
    origin: Instant,
    audience: Arc<Audience>,
) {
    let (is_polled, phase) = (audience.cadence == Cadence::Polled, rand::random());
    sleep_until(origin).await;
    loop {
        let began = Instant::now();
        let outcome = if is_polled {
            let late = |_| Err(limits::too_slow(limits::POLL_TIME).into());
            timeout(limits::POLL_TIME, source.read())
                .await
                .unwrap_or_else(late)
        } else {
            source.read().await
        };
        let reading = rules.settle(outcome, Timestamp::now());
        counts.add_reading(
            matches!(reading, Reading::Failed(_)),
            is_polled.then(|| began.elapsed()),
        );
        audience.publish(Arc::new(reading));
        if is_polled {
            audience
                .wait(|interval| next_poll(origin + interval.mul_f64(phase), began, interval))
                .await;
        }
    }
}

/// The first beat of `interval` from `start` that is at least half an interval after `last`. Each poller has a random
/// `start` and keeps to its beat, so polls stay spread out, also after an outage has made them all wait together.
fn next_poll(start: Instant, last: Instant, interval: Duration) -> Instant {
    let elapsed = (last + interval / 2).saturating_duration_since(start);
    start + interval.mul_f64(elapsed.div_duration_f64(interval).ceil())
}

impl Audience {
    fn publish(&self, reading: Arc<Reading>) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let shortest = state.rows.keys().next().copied().unwrap_or_default();
        for (&interval, row) in &mut state.rows {
            if interval == shortest || row.due <= now + shortest / 2 {
                row.due = (row.due + interval).clamp(now + interval / 2, now + interval + shortest);
                row.feed.publish(reading.clone());
            }
        }
        state.latest = Some((now, reading));
    }

    /// Waits for the time that `next` makes of the shortest interval.
    async fn wait(&self, next: impl Fn(Duration) -> Instant) {
        loop {
            let (shortest, someone_waits) = {
                let state = self.state.lock();
                let waits = |row: &Row| *row.feed.get() == Reading::Pending;
                (
                    state.rows.keys().next().copied(),
                    state.rows.values().any(waits),
                )
            };
            let at = shortest.map(&next);
            if someone_waits || at.is_some_and(|at| at <= Instant::now()) {
                return;
            }
            self.reschedule.notified_or(at).await;
        }
    }
}

impl Seat {
    pub fn take(poller: Arc<Poller>, interval: Duration, notify: &Notify) -> Self {
        let audience = &poller.audience;
        let is_watched = audience.cadence == Cadence::Watched;
        // Every reader of a watch hears of each change. The engine decides how often that counts.
        let interval = if is_watched {
            Duration::ZERO
        } else {
            interval.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL)
        };
        let readings = {
            let State { latest, rows } = &mut *audience.state.lock();
            let row = rows.entry(interval).or_insert_with(|| {
                audience.reschedule.notify();
                let (due, reading) = match latest {
                    Some((at, reading)) if is_watched || at.elapsed() < interval => {
                        (*at + interval, reading.clone())
                    }
                    _ => (Instant::now(), Arc::new(Reading::Pending)),
                };
                Row {
                    feed: Observable::new(reading),
                    readers: 0,
                    due,
                }
            });
            row.readers += 1;
            row.feed.subscribe(notify)
        };
        Self {
            poller,
            interval,
            readings,
        }
    }

    pub fn reading(&self) -> Arc<Reading> {
        self.readings.get()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let rows = &mut self.poller.audience.state.lock().rows;
        let Some(row) = rows.get_mut(&self.interval) else {
            return;
        };
        row.readers -= 1;
        if row.readers == 0 {
            rows.remove(&self.interval);
        }
    }
}

#[cfg(test)]
mod tests;
