//! Someone pauses one workload while the rest of the fleet keeps the host writing.

use std::thread::sleep;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use trimsail_tests::{eventually, is_ready};

use crate::fleet::*;
use crate::{Bench, Figure, percentile};

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let fleet = Fleet::new(bench, bench.fleet);
    fleet.add_office_hours();
    let (_host, _) = fleet.start(&fleet.namespaced_host());
    fleet.add_probe();
    let unwatched = fleet.beside("floor", 0);
    unwatched.deployment("probe", RESTING);

    // Each steps up and down once a minute, at seconds of its own.
    let path = fleet.path("scalers");
    let busy = fleet.names.iter().enumerate().map(|(index, name)| {
        let (up, down) = (index % 60, (index + 30) % 60);
        let spec = on_schedule(&format!(
            "steps: [{{cron: '{up} * * * * *', min: 3}}, {{cron: '{down} * * * * *'}}]"
        ));
        (format!("{path}/{name}"), json!({"spec": spec}))
    });
    fleet.call_all(http::Method::PATCH, busy);
    eventually("the host has taken in every edit", || {
        sleep(Duration::from_secs(2));
        fleet.list("scalers").iter().all(is_ready)
    });

    // The floor is the same annotation, followed at once by a bare patch of the count.
    let scale = format!("{}/scale", unwatched.path(PROBE));
    let write = |count: u32| {
        let patch = json!({"spec": {"replicas": count}});
        let reply = unwatched.call(http::Method::PATCH, &scale, Some(&patch));
        reply.expect("the probe can be scaled");
    };
    let pair = |_| {
        (
            after_a_while(|| fleet.move_probe()),
            after_a_while(|| unwatched.move_probe_with(write)),
        )
    };
    let (own, floor) = (0..bench.runs * 100).map(pair).unzip();
    let work = format!(
        "Annotation to write, p99, while the fleet makes {} changes a minute",
        bench.fleet * 2
    );
    vec![
        tail(&work, own).at_most(0.03),
        tail("The same, with a bare patch in the host's place", floor),
    ]
}

/// Waits a random time first, so as not to keep step with the fleet.
fn after_a_while(move_probe: impl FnOnce() -> (Timestamp, Timestamp)) -> Duration {
    sleep(Duration::from_millis(rand::random_range(20..80)));
    let (asked, written) = move_probe();
    since(asked, written)
}

fn tail(work: &str, samples: Vec<Duration>) -> Figure {
    let median = percentile(samples.clone(), 50);
    let detail = format!("median {median:.1?} of {}", samples.len());
    Figure::time(work, percentile(samples, 99)).detail(detail)
}
