//! Replacing plugin files under a running host: how soon one runs, and what a thousand leave
//! behind.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;
use trimsail_tests::guest::pinning;
use trimsail_tests::*;

use crate::fleet::{Fleet, has_replicas};
use crate::{Bench, Figure};

/// Files that are replaced at once. The goal is set for 100 rounds of them, which is a fleet of
/// 1,000.
const PLUGINS: usize = 10;
const SCALERS: usize = 50;

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let (fleet, folder, cache) = (Fleet::new(bench, SCALERS), Scratch::new(), Scratch::new());
    let write_all = |count: u32| {
        (0..PLUGINS).for_each(|index| {
            drop(folder.write(&format!("rule-{index}.wasm"), marked(pinning(count), index)))
        });
    };
    let small = fs::read(checkout("host/sandbox/builtins/pause.wasm")).expect("a built-in plugin");
    folder.write("small.wasm", &small);
    write_all(1);
    fleet.add_scalers(|index| {
        let policies =
            json!([{"plugin": format!("rule-{}", index % PLUGINS)}, {"plugin": "small"}]);
        json!({"interval": "1s", "policies": policies})
    });
    let (host, _) = fleet.start(
        &fleet
            .host()
            .plugin_dir(folder.path())
            .cache_dir(cache.path()),
    );
    let count = |name: &str, labels: &[(&str, &str)]| {
        host.metrics().get(name, labels).expect("the host has it")
    };
    let reloads = || count("trimsail_plugin_reloads_total", &[("result", "ok")]);

    let mut mark = 0;
    let reload = bench.median(|| {
        mark += 1;
        let (before, start) = (reloads(), Instant::now());
        folder.write("small.wasm", marked(small.clone(), mark));
        while reloads() == before {
            assert!(start.elapsed() < PATIENCE, "the plugin was not reloaded");
            sleep(Duration::from_millis(10));
        }
        start.elapsed()
    });

    let rounds = (bench.fleet / PLUGINS).clamp(2, 500);
    let (before, mut watcher, mut warm) = (reloads(), fleet.watch("deployments"), 0.0);
    for round in 0..rounds {
        let pinned = 2 + round as u32;
        write_all(pinned);
        // It panics unless each version's decision reaches each of its Deployments.
        watcher.times(SCALERS, has_replicas(pinned));
        if round == rounds / 10 {
            warm = host.usage().resident_mib;
        }
    }
    let (done, resident) = (reloads() - before, host.usage().resident_mib);
    let missed = count("trimsail_evaluation_failures_total", &[]);
    let calls = count("trimsail_evaluations_total", &[]);
    vec![
        Figure::time("A small Rust plugin: new file to running", reload)
            .at_most(1.0)
            .detail(format!("{} KiB", small.len() / 1024)),
        Figure::new(
            format!("{done} reloads under load: calls that gave no decision"),
            missed,
            "",
        )
        .at_most(0.0)
        .detail(format!(
            "of {calls} calls; every version's count was written"
        )),
        Figure::new(
            format!("{done} reloads under load: memory gained after the first tenth"),
            resident - warm,
            "MiB",
        )
        .at_most(5.0)
        .detail(format!("{warm:.1} to {resident:.1} MiB")),
    ]
}

/// The same code under another digest, so that it is compiled afresh.
fn marked(mut component: Vec<u8>, mark: usize) -> Vec<u8> {
    const CUSTOM_SECTION: u8 = 0;
    let name = mark.to_string();
    component.extend([CUSTOM_SECTION, name.len() as u8 + 1, name.len() as u8]);
    component.extend(name.bytes());
    component
}
