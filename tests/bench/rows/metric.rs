//! A whole fleet follows one external metric, which rises.

use std::time::Duration;

use trimsail_tests::Process;

use super::idle::millicores;
use crate::fleet::*;
use crate::load::{Load, on_load};
use crate::{Bench, Figure, Floor, Timed};

/// The HPA controller's default, and trimsail's.
pub const PERIOD_SECONDS: u32 = 15;

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let fleet = Fleet::new(bench, bench.fleet);
    let mut floor = Floor::beside(&fleet);
    let load = Load::external(fleet.plane(), RESTING);
    let spec = on_load("{externalMetric: {metric: {name: load}}}", PERIOD_SECONDS);
    fleet.add_scalers(|_| spec.clone());
    let (host, _) = fleet.start(&fleet.namespaced_host());
    let steady = steady("trimsail", &host, &load);

    let work = format!(
        "{} Scalers on one external metric: its poll to the last write",
        bench.fleet
    );
    let runs = rise(bench, &fleet, &mut floor, &load, || fleet.settle());
    let rising = Figure::over_floor(work, &runs).at_most(1.35);
    [rising].into_iter().chain(steady).collect()
}

/// What an autoscaler costs over two periods in which the load varies and the count stays.
pub fn steady(who: &str, autoscaler: &Process, load: &Load) -> [Figure; 3] {
    let span = Duration::from_secs(PERIOD_SECONDS.into()) * 2;
    load.need(RESTING);
    let cpu = millicores(autoscaler, span);
    let polls = load.polls().len() as f64 * 60.0 / span.as_secs_f64();
    [
        Figure::new(
            format!("{who}: metric requests while the count stays"),
            polls,
            "a minute",
        ),
        Figure::new(format!("{who}: CPU while the count stays"), cpu, "mCPU"),
        Figure::resident(format!("{who}: resident memory"), autoscaler),
    ]
}

/// From the first poll that sees a higher load until a watcher has seen the last write.
pub fn rise(
    bench: &Bench,
    fleet: &Fleet,
    floor: &mut Floor,
    load: &Load,
    after_run: impl Fn(),
) -> Vec<Timed> {
    let mut count = RESTING;
    floor.runs(bench, || {
        count += 1;
        let mut watcher = fleet.watch("deployments");
        load.need(count);
        let end = last(&watcher.times(fleet.names.len(), has_replicas(count)));
        let time = since(load.polls()[0], end);
        after_run();
        time
    })
}
