//! Shares one poller among all the subscribers of an identical input.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    metrics::InputMetrics,
    notify::Notify,
    options::ReadOptions,
    poller::{InputSubscription, Poller},
    source::Source,
};

/// The gap between first polls, so that a host with many Scalers does not start with a burst.
const FIRST_POLL_SPACING: Duration = Duration::from_millis(2);

/// The running pollers. Each stops when its last subscription is dropped.
pub struct Pollers {
    metrics: InputMetrics,
    state: Mutex<State>,
}

struct State {
    by_key: HashMap<String, Weak<Poller>>,
    /// The size of `by_key` at which stopped pollers are next removed from it.
    sweep_at: usize,
    last_start: Instant,
}

impl Pollers {
    pub fn new(metrics: InputMetrics) -> Self {
        let state = State {
            by_key: HashMap::new(),
            sweep_at: 0,
            last_start: Instant::now(),
        };
        Self {
            metrics,
            state: Mutex::new(state),
        }
    }

    /// Subscribes to the poller of `key`, and starts it on `source` if it is not running.
    ///
    /// `key` must cover everything that the reading depends on.
    pub fn subscribe(
        &self,
        key: String,
        source: Box<dyn Source>,
        options: ReadOptions,
        interval: Duration,
        notify: &Notify,
    ) -> InputSubscription {
        let mut state = self.state.lock();
        let running = state.by_key.get(&key).and_then(Weak::upgrade);
        let poller = running.unwrap_or_else(|| {
            state.last_start = (state.last_start + FIRST_POLL_SPACING).max(Instant::now());
            let metrics = self.metrics.for_poller(source.name());
            let poller = Arc::new(Poller::start(source, options, metrics, state.last_start));
            state.insert(key, &poller);
            poller
        });
        InputSubscription::new(poller, interval, notify)
    }
}

impl State {
    fn insert(&mut self, key: String, poller: &Arc<Poller>) {
        if self.by_key.len() >= self.sweep_at {
            self.by_key.retain(|_, poller| poller.strong_count() > 0);
            self.sweep_at = self.by_key.len() * 2;
        }
        self.by_key.insert(key, Arc::downgrade(poller));
    }
}
