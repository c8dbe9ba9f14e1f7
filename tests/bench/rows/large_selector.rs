//! Ten fleets step at the same second, under one Scaler.

use trimsail_tests::schedules::{EVERYTHING, always, schedule};

use crate::edges::Edges;
use crate::fleet::*;
use crate::{Bench, Figure, Floor};

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let size = bench.fleet * 10;
    let fleet = Fleet::new(bench, size);
    let mut floor = Floor::beside(&fleet);
    let host = fleet.namespaced_host().start();
    schedule(&fleet, "all", EVERYTHING, &always(""));
    fleet.wait_until_ready("all");

    let mut edges = Edges::of_selector(&fleet, "all", floor.latest);
    let runs = floor.runs(bench, || edges.time());
    let work = format!("One selector over {size} Deployments at a schedule edge: the last write");
    vec![
        Figure::over_floor(work, &runs).at_most(1.15),
        Figure::new("Writes before the edge", edges.early as f64, "").at_most(0.0),
        Figure::resident("Resident memory after the edge", &host),
    ]
}
