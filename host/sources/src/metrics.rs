//! What `/metrics` shows of inputs, by kind of source.

use std::time::Duration;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

type BySource<M> = Family<[(&'static str, &'static str); 1], M>;

/// The metrics of all inputs.
pub struct InputMetrics {
    running: BySource<Gauge>,
    polls: BySource<Counter>,
    failures: BySource<Counter>,
    seconds: BySource<Histogram>,
}

/// The series that one poller updates. The poller counts as running until this is dropped.
pub(crate) struct PollerMetrics {
    running: Gauge,
    polls: Counter,
    failures: Counter,
    seconds: Histogram,
}

impl InputMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            running: Family::default(),
            polls: Family::default(),
            failures: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.005, 2.0, 12))
            }),
        };
        registry.register(
            "inputs",
            "Distinct inputs that are being read",
            metrics.running.clone(),
        );
        registry.register("input_polls", "Readings taken", metrics.polls.clone());
        registry.register(
            "input_failures",
            "Readings that failed",
            metrics.failures.clone(),
        );
        registry.register(
            "input_poll_duration_seconds",
            "The time that a poll took",
            metrics.seconds.clone(),
        );
        metrics
    }

    pub(crate) fn for_poller(&self, source: &'static str) -> PollerMetrics {
        let labels = [("source", source)];
        let running = self.running.get_or_create(&labels).clone();
        running.inc();
        PollerMetrics {
            running,
            polls: self.polls.get_or_create(&labels).clone(),
            failures: self.failures.get_or_create(&labels).clone(),
            seconds: self.seconds.get_or_create(&labels).clone(),
        }
    }
}

impl PollerMetrics {
    /// `time` is absent for a watched input, whose reads wait for a change.
    pub fn add_reading(&self, failed: bool, time: Option<Duration>) {
        self.polls.inc();
        self.failures.inc_by(failed.into());
        if let Some(time) = time {
            self.seconds.observe(time.as_secs_f64());
        }
    }
}

impl Drop for PollerMetrics {
    fn drop(&mut self) {
        self.running.dec();
    }
}
