//! A host starts in a cluster full of Scalers that it has never seen.

use http::Method;
use serde_json::{Value, json};
use trimsail_tests::*;

use crate::fleet::*;
use crate::{Bench, Figure, Floor};

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let fleet = Fleet::new(bench, bench.fleet);
    let mut floor = Floor::beside(&fleet);
    let runs = floor.runs(bench, || {
        delete_scalers(&fleet);
        fleet.add_office_hours();
        let cache = Scratch::new();
        let (mut host, time) = fleet.start(&fleet.namespaced_host().cache_dir(cache.path()));
        host.terminate();
        time
    });
    let work = format!(
        "Start, with an empty cache, to {} new Scalers Ready",
        bench.fleet
    );
    vec![Figure::over_floor(work, &runs).at_most(4.0)]
}

/// No host runs, so this removes any finalizers itself.
fn delete_scalers(fleet: &Fleet) {
    let (collection, scalers) = (fleet.path("scalers"), fleet.list("scalers"));
    let path = |scaler: &Value| {
        let name = scaler["metadata"]["name"].as_str().expect("it has a name");
        format!("{collection}/{name}")
    };
    let held = (scalers.iter()).filter(|it| it["metadata"]["finalizers"].is_array());
    let release = json!({"metadata": {"finalizers": null}});
    fleet.call_all(Method::PATCH, held.map(|it| (path(it), release.clone())));
    fleet.call_all(
        Method::DELETE,
        scalers.iter().map(|it| (path(it), json!({}))),
    );
}
