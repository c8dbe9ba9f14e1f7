//! A whole fleet steps at the same second.

use std::thread::sleep;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use trimsail_tests::schedules::{seconds_from_now, switch_at};

use crate::fleet::*;
use crate::{Bench, Figure};

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let fleet = Fleet::new(bench, bench.fleet);
    let floor = fleet.floor(bench);
    let spec = office_hours();
    fleet.add_scalers(|_| spec.clone());
    let (_host, time_to_ready) = fleet.start(&fleet.host());

    let mut early = 0;
    let time = bench.median(|| {
        let step = Step::take(&fleet, time_to_ready + floor * 2);
        early += step.early;
        step.time
    });
    vec![
        Figure::over_floor(
            format!(
                "{} Scalers at one schedule edge: the last write",
                bench.fleet
            ),
            time,
            floor,
        )
        .at_most(1.25),
        Figure::new("Writes before the edge", early as f64, "").at_most(0.0),
    ]
}

pub struct Step {
    /// From the edge until a watcher has seen the last write.
    pub time: Duration,
    pub early: usize,
}

impl Step {
    /// Gives every Scaler an edge, far enough ahead for the host to fall idle first, as it does
    /// before a real one.
    pub fn take(fleet: &Fleet, mut notice: Duration) -> Self {
        loop {
            let count = fleet.replicas(&format!("deployment/{}", fleet.names[0]));
            let edge = seconds_from_now(notice.as_secs() as i64 + 2);
            let spec = on_schedule(&switch_at(
                edge,
                &format!("min: {count}"),
                &format!("min: {}", count + 1),
            ));
            let mut watcher = fleet.watch("deployments");
            fleet.patch_all("scalers", &json!({"spec": spec}));
            fleet.settle();
            let was_idle = Timestamp::now() < edge;
            sleep(since(Timestamp::now(), edge));
            let times = watcher.times(fleet.names.len(), has_replicas(count + 1));
            fleet.settle();
            if was_idle {
                return Self {
                    time: since(edge, last(&times)),
                    early: times.partition_point(|&at| at < edge),
                };
            }
            notice = notice * 2 + Duration::from_secs(1);
        }
    }
}
