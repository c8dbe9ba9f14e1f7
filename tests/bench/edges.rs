//! Schedule edges that a whole fleet steps at.

use std::thread::sleep;
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde_json::json;
use trimsail_tests::is_ready;
use trimsail_tests::schedules::{seconds_from_now, switch_at};

use crate::fleet::*;

/// An edit and the host's answer to it are four writes for each workload, some of them slower than
/// the floor's.
const NOTICE_IN_FLOORS: u32 = 12;

/// Puts each edge far enough ahead for the host to fall idle first, as it does before a real one.
pub struct Edges<'a> {
    fleet: &'a Fleet,
    scalers: Vec<String>,
    notice: Duration,
    /// The writes so far that came before their edge.
    pub early: usize,
}

impl<'a> Edges<'a> {
    /// For a fleet with a Scaler for each Deployment.
    pub fn new(fleet: &'a Fleet, floor: Duration) -> Self {
        Self {
            fleet,
            scalers: fleet.names.clone(),
            notice: floor * NOTICE_IN_FLOORS,
            early: 0,
        }
    }

    /// For a fleet under one Scaler, which leaves only the checkpoints to write.
    pub fn of_selector(fleet: &'a Fleet, scaler: &str, floor: Duration) -> Self {
        Self {
            scalers: vec![scaler.into()],
            ..Self::new(fleet, floor / 2)
        }
    }

    /// For a fleet whose edit is known to need this long.
    pub fn with_notice(self, notice: Duration) -> Self {
        Self { notice, ..self }
    }

    /// How long the next edit is given.
    pub fn notice(&self) -> Duration {
        self.notice
    }

    /// From an edge until a watcher has seen the last write.
    pub fn time(&mut self) -> Duration {
        self.time_with(|| ())
    }

    /// The same, with a call to `before_try` ahead of each edit. An edge that comes before the host
    /// is idle does not count, and is followed by another try.
    pub fn time_with(&mut self, mut before_try: impl FnMut()) -> Duration {
        let fleet = self.fleet;
        loop {
            before_try();
            let count = fleet.replicas(&format!("deployment/{}", fleet.names[0]));
            let (mut watcher, began) = (fleet.watch("deployments"), Timestamp::now());
            let edge = seconds_from_now(self.notice.as_secs() as i64 + 2);
            self.announce(edge, count);
            let was_idle = Timestamp::now() < edge;
            self.notice = since(began, Timestamp::now()).mul_f64(1.25);

            sleep(since(Timestamp::now(), edge));
            let times = watcher.times(fleet.names.len(), has_replicas(count + 1));
            fleet.settle();
            if was_idle {
                self.early += times.partition_point(|&at| at < edge);
                return since(edge, last(&times));
            }
        }
    }

    /// Has every Scaler go from `count` to one more at `edge`, and waits for the host's answer.
    fn announce(&self, edge: Timestamp, count: u32) {
        let (before, after) = (format!("min: {count}"), format!("min: {}", count + 1));
        let patch = json!({"spec": on_schedule(&switch_at(edge, &before, &after))});
        let (path, mut watcher) = (self.fleet.path("scalers"), self.fleet.watch("scalers"));
        let paths = self.scalers.iter().map(|name| format!("{path}/{name}"));
        self.fleet
            .call_all(Method::PATCH, paths.map(|path| (path, patch.clone())));
        watcher.times(self.scalers.len(), is_ready);
        self.fleet.settle();
    }
}
