//! What `/metrics` shows of inputs, by kind of source.

use std::time::Duration;

use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    gauge::Gauge,
    histogram::{Histogram, exponential_buckets},
};

use crate::metrics::Metrics;

type BySource<M> = Family<[(&'static str, &'static str); 1], M>;

/// The metrics of all inputs.
pub struct Tally {
    running: BySource<Gauge>,
    polls: BySource<Counter>,
    failures: BySource<Counter>,
    seconds: BySource<Histogram>,
}

/// One poller's part in them. It counts as running until this is dropped.
pub struct Counts {
    running: Gauge,
    polls: Counter,
    failures: Counter,
    seconds: Histogram,
}

impl Tally {
    pub fn register(metrics: &Metrics) -> Self {
        let tally = Self {
            running: Family::default(),
            polls: Family::default(),
            failures: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.005, 2.0, 12))
            }),
        };
        metrics.register(
            "inputs",
            "Distinct inputs that are being read",
            tally.running.clone(),
        );
        metrics.register("input_polls", "Readings taken", tally.polls.clone());
        metrics.register(
            "input_failures",
            "Readings that failed",
            tally.failures.clone(),
        );
        metrics.register(
            "input_poll_duration_seconds",
            "The time that a poll took",
            tally.seconds.clone(),
        );
        tally
    }

    pub fn start(&self, source: &'static str) -> Counts {
        let labels = [("source", source)];
        let running = self.running.get_or_create(&labels).clone();
        running.inc();
        Counts {
            running,
            polls: self.polls.get_or_create(&labels).clone(),
            failures: self.failures.get_or_create(&labels).clone(),
            seconds: self.seconds.get_or_create(&labels).clone(),
        }
    }
}

impl Counts {
    /// `time` is absent for a watched input, whose reads wait for a change.
    pub fn add_reading(&self, failed: bool, time: Option<Duration>) {
        self.polls.inc();
        self.failures.inc_by(failed.into());
        if let Some(time) = time {
            self.seconds.observe(time.as_secs_f64());
        }
    }
}

impl Drop for Counts {
    fn drop(&mut self) {
        self.running.dec();
    }
}
