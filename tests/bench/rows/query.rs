//! A fleet shares one Prometheus query, whose answers differ but need the same count.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use trimsail_tests::*;

use crate::fleet::*;
use crate::load::{Load, on_load};
use crate::{Bench, Figure, percentile};

const INTERVAL_SECONDS: u32 = 2;

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let fleet = Fleet::new(bench, bench.fleet);
    let (shared, own) = (Load::prometheus(RESTING), Load::prometheus(RESTING));
    let spec = on_load(
        "{prometheus: {endpoint: shared, query: load}}",
        INTERVAL_SECONDS,
    );
    fleet.add_scalers(|_| spec.clone());
    let proxy = fleet.plane().proxy();
    let endpoints = [
        format!("--endpoint=shared={}", shared.url()),
        format!("--endpoint=own={}", own.url()),
    ];
    let (_host, _) = fleet.start(&fleet.host().through(&proxy).args(endpoints));
    sleep(START_UP);

    let intervals = 5;
    let before = shared.polls().len();
    eventually("a poll", || shared.polls().len() > before);
    // Half an interval on, no poll is near either end of the count.
    sleep(Duration::from_secs(INTERVAL_SECONDS.into()) / 2);
    shared.need(RESTING);
    proxy.clear();
    sleep(Duration::from_secs((INTERVAL_SECONDS * intervals).into()));
    let polls = shared.polls().len() as f64 / f64::from(intervals);
    let requests = proxy.count(|request| !request.is_lease() && !request.is_watch());

    let mut spec = on_load("{prometheus: {endpoint: own, query: load}}", 1);
    spec["target"] = json!({"kind": "Deployment", "name": "probe"});
    fleet.deployment("probe", RESTING);
    fleet.apply_object(&scaler("probe", spec));
    fleet.wait_until_ready("probe");
    let mut watcher = fleet.watch("deployment/probe");
    let sample = |run: usize| {
        let count = RESTING + 1 + run as u32;
        own.need(count);
        let written = watcher.times(1, has_replicas(count))[0];
        since(own.polls()[0], written)
    };
    let samples: Vec<Duration> = (0..bench.runs * 5).map(sample).collect();

    let slowest = format!(
        "slowest of {}: {:.1?}",
        samples.len(),
        percentile(samples.clone(), 100)
    );
    vec![
        Figure::new(
            format!("Queries for {} Scalers that share one", bench.fleet),
            polls,
            "an interval",
        )
        .at_most(1.0),
        Figure::new(
            "API requests while the reading leaves the count alone",
            requests as f64,
            "",
        )
        .at_most(0.0),
        Figure::time("A new reading to its write", percentile(samples, 50))
            .at_most(0.05)
            .detail(slowest),
    ]
}
