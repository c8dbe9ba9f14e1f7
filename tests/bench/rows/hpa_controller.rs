//! The work of the row `metric`, done by Kubernetes' own HPA controller with its client's limits
//! lifted.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use trimsail_tests::*;

use super::metric::{PERIOD_SECONDS, rise, steady};
use crate::fleet::*;
use crate::load::{Load, PER_REPLICA};
use crate::{Bench, Figure, Floor};

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let fleet = Fleet::new(bench, bench.fleet);
    let mut floor = Floor::beside(&fleet);
    let load = Load::external(fleet.plane(), RESTING);
    let target = json!({"type": "AverageValue", "averageValue": PER_REPLICA.to_string()});
    fleet.create_all(fleet.names.iter().map(|name| {
        let mut hpa = hpa(name, 1, 100);
        hpa["spec"]["metrics"] =
            json!([{"type": "External", "external": {"metric": {"name": "load"}, "target": target}}]);
        hpa
    }));
    let mut watcher = fleet.watch("hpa");
    let flags = [
        format!("--horizontal-pod-autoscaler-sync-period={PERIOD_SECONDS}s"),
        "--concurrent-horizontal-pod-autoscaler-syncs=16".into(),
        "--kube-api-qps=10000".into(),
        "--kube-api-burst=10000".into(),
    ];
    let controller = fleet
        .plane()
        .run_controllers(&["horizontalpodautoscaling"], &flags);
    watcher.times(bench.fleet, |hpa| {
        condition(hpa, "ScalingActive")["status"] == "True"
    });
    drop(watcher);

    let period = Duration::from_secs(PERIOD_SECONDS.into());
    let steady = steady("HPA controller", &controller, &load);
    // Each HPA has a timer of its own, so a rise is met anywhere in the cycle.
    let runs = rise(bench, &fleet, &mut floor, &load, || sleep(period / 3));

    let work = format!(
        "HPA controller, {} HPAs on one external metric: first poll to the last write",
        bench.fleet
    );
    [Figure::over_floor(work, &runs)]
        .into_iter()
        .chain(steady)
        .collect()
}
