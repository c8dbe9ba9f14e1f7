//! What Deployments and pods that no Scaler names cost a host that watches both kinds.

use serde_json::json;
use trimsail_tests::*;

use crate::fleet::*;
use crate::{Bench, Figure};

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let fleet = Fleet::new(bench, 10);
    let mut spec = office_hours();
    spec["inputs"] = json!({"pods": {"pods": {}}});
    fleet.add_scalers(|_| spec.clone());
    fleet.start(&fleet.host()).0.terminate();

    let resident = || {
        let mut host = fleet.host().start();
        fleet.add_probe();
        fleet.move_probe();
        fleet.settle();
        let resident = host.usage().resident_mib;
        host.terminate();
        resident
    };
    let alone = resident();

    let count = bench.fleet * 10;
    let others = fleet.plane().namespace_named("others");
    let names: Vec<String> = (0..count).map(|index| format!("other-{index}")).collect();
    others.create_all(
        names
            .iter()
            .flat_map(|name| [deployment(name, 1), pod(name, name)]),
    );
    let crowded = resident();

    let work = format!("More memory with {count} unrelated Deployments and as many pods");
    vec![
        Figure::new(work, crowded - alone, "MiB")
            .at_most(30.0)
            .detail(format!("from {alone:.1} MiB")),
    ]
}
