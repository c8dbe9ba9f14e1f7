//! The same work for a fleet and for one ten times its size. It runs once, whatever `--runs` says.

use std::time::Duration;

use super::edge::Step;
use crate::fleet::*;
use crate::{Bench, Figure};

const FACTOR: usize = 10;

struct Costs {
    floor: Duration,
    ready: Duration,
    edge: Duration,
    /// The host's processor time for all of it.
    cpu: Duration,
    resident_mib: f64,
}

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let size = bench.fleet * FACTOR;
    let (small, large) = (costs(bench, bench.fleet), costs(bench, size));
    let work = |what| format!("{what}, {size} Scalers against {}", bench.fleet);
    let growth = |what, of: fn(&Costs) -> Duration| {
        let (from, to) = (of(&small), of(&large));
        Figure::new(work(what), to.div_duration_f64(from), "×")
            .detail(format!("{from:.2?} to {to:.2?}"))
    };
    vec![
        Figure::new(
            format!("Resident memory, {size} Scalers"),
            large.resident_mib,
            "MiB",
        )
        .at_most(200.0),
        Figure::new(work("Memory"), large.resident_mib / small.resident_mib, "×")
            .at_most(FACTOR as f64),
        growth("The floor", |costs| costs.floor),
        growth("Start to Ready", |costs| costs.ready).at_most(FACTOR as f64),
        growth("One schedule edge", |costs| costs.edge).at_most(FACTOR as f64),
        growth("The host's processor time", |costs| costs.cpu).at_most(FACTOR as f64),
    ]
}

fn costs(bench: &Bench, size: usize) -> Costs {
    let fleet = Fleet::new(bench, size);
    let floor = fleet.scale_all(RESTING + 1);
    let spec = office_hours();
    fleet.add_scalers(|_| spec.clone());
    let (host, ready) = fleet.start(&fleet.host());
    let resident_mib = host.usage().resident_mib;
    let edge = Step::take(&fleet, ready + floor * 2).time;
    Costs {
        floor,
        ready,
        resident_mib,
        edge,
        cpu: host.usage().cpu,
    }
}
