//! One Scaler puts a whole fleet to sleep.

use jiff::Timestamp;
use trimsail_tests::schedules::{always, schedule};

use crate::fleet::*;
use crate::{Bench, Figure, Floor};

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let size = bench.fleet;
    let fleet = Fleet::new(bench, size);
    let mut floor = Floor::beside(&fleet);
    let _host = fleet.namespaced_host().start();
    let bound_all = |bound| schedule(&fleet, "nights", "target: {selector: {}}", &always(bound));
    bound_all("");
    fleet.wait_until_ready("nights");
    fleet.settle();

    // An edit is the harder case: unlike an edge, it cannot be announced ahead.
    let time_to = |bound, count| {
        let (mut watcher, start) = (fleet.watch("deployments"), Timestamp::now());
        bound_all(bound);
        since(start, last(&watcher.times(size, has_replicas(count))))
    };
    let runs = floor.runs(bench, || {
        let time = time_to("replicas: 0", 0);
        fleet.settle();
        time_to("", RESTING);
        fleet.settle();
        time
    });
    vec![
        Figure::over_floor(
            format!("One selector Scaler puts {size} Deployments to sleep"),
            &runs,
        )
        .at_most(2.5),
    ]
}
