//! `--plugin-dir`.

use std::fs;

use trimsail_guest::{pinning, trapping};

use super::*;

#[test]
fn a_replaced_file_takes_over_and_a_bad_one_never_does() {
    let (ns, folder, cache) = (Namespace::new(), Scratch::new(), Scratch::new());
    let builder = ns.host().plugin_dir(folder.path()).cache_dir(cache.path());
    let mut host = builder.start();
    scale_by(&ns, "web", "{plugin: rule}");
    assert!(
        ns.wait_until_not_ready("web", "PluginNotFound")
            .contains("--plugin-dir")
    );

    for count in [3, 4] {
        folder.write("rule.wasm", pinning(count));
        ns.wait_for_replicas("deployment/web", count);
    }
    folder.write("rule.wasm", trapping());
    assert!(
        host.wait_for_log("plugin refused")
            .contains(&digest(&trapping()))
    );
    assert_pins(&ns, "before-restart", "rule", 4);
    let reloads = |result| {
        host.metrics()
            .get("trimsail_plugin_reloads_total", &[("result", result)])
    };
    assert_eq!((reloads("ok"), reloads("refused")), (Some(1.0), Some(1.0)));
    assert!(
        host.metrics()
            .get("trimsail_evaluations_total", &[("plugin", "rule")])
            >= Some(3.0)
    );

    host.terminate();
    for entry in fs::read_dir(cache.path().join("v1/code")).unwrap() {
        let path = entry.unwrap().path();
        // Only the small ones, to spare the compile of the built-in plugins.
        if fs::metadata(&path).unwrap().len() < 100_000 {
            fs::write(path, "damaged").unwrap();
        }
    }
    let host = builder.start();
    host.wait_for_log("ignoring a cache entry");
    assert_pins(&ns, "after-restart", "rule", 4);
    assert_eq!(ns.replicas("deployment/web"), 4);
}

#[test]
fn a_standby_takes_over_with_the_last_good_version() {
    let (ns, folder) = (Namespace::new(), Scratch::new());
    folder.write("rule.wasm", pinning(3));
    let builder = ns.host().plugin_dir(folder.path());
    let mut leader = builder.start();
    assert_pins(&ns, "web", "rule", 3);
    let standby = builder.start();
    assert_pins(&ns, "api", "rule", 3);

    folder.write("rule.wasm", trapping());
    leader.wait_for_log("plugin refused");
    standby.wait_for_log(&digest(&trapping()));
    leader.terminate();
    assert_pins(&ns, "after-handover", "rule", 3);
    assert_eq!(ns.replicas("deployment/web"), 3);
}

#[test]
fn a_folder_that_cannot_be_read_stops_the_start() {
    let (ns, folder) = (Namespace::new(), Scratch::new());
    let mut host = ns.host().plugin_dir(&folder.path().join("absent")).spawn();
    assert_eq!(host.wait_for_exit().code(), Some(1));
    assert!(
        host.log().contains("cannot read --plugin-dir"),
        "{}",
        host.log()
    );
}
