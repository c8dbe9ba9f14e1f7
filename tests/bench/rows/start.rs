//! A host starts in a cluster full of Scalers that it has never seen.

use http::Method;
use serde_json::json;
use trimsail_tests::*;

use crate::fleet::*;
use crate::{Bench, Figure};

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let fleet = Fleet::new(bench, bench.fleet);
    let floor = fleet.floor(bench);
    let spec = office_hours();
    let time = bench.median(|| {
        fleet.add_scalers(|_| spec.clone());
        let cache = Scratch::new();
        let (mut host, time) = fleet.start(&fleet.host().cache_dir(cache.path()));
        host.terminate();
        fleet.patch_all("scalers", &json!({"metadata": {"finalizers": null}}));
        let path = fleet.path("scalers");
        fleet.call_all(
            Method::DELETE,
            fleet
                .names
                .iter()
                .map(|name| (format!("{path}/{name}"), json!({}))),
        );
        time
    });
    let work = format!(
        "Start, with an empty cache, to {} new Scalers Ready",
        bench.fleet
    );
    vec![Figure::over_floor(work, time, floor).at_most(5.0)]
}
