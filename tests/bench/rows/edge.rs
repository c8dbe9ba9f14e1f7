//! A whole fleet steps at the same second.

use crate::edges::Edges;
use crate::fleet::*;
use crate::{Bench, Figure, Floor};

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let fleet = Fleet::new(bench, bench.fleet);
    let mut floor = Floor::beside(&fleet);
    fleet.add_office_hours();
    let (_host, _) = fleet.start(&fleet.namespaced_host());

    let mut edges = Edges::new(&fleet, floor.latest);
    let runs = floor.runs(bench, || edges.time());
    let work = format!(
        "{} Scalers at one schedule edge: the last write",
        bench.fleet
    );
    vec![
        Figure::over_floor(work, &runs).at_most(1.1),
        Figure::new("Writes before the edge", edges.early as f64, "").at_most(0.0),
    ]
}
