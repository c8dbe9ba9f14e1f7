//! `trimsail downgrade` leaves what release ef43f20 reads, and what a later upgrade migrates again.
//!
//! It acts on every namespace, so each test has a control plane of its own.

use std::process::Command;

use serde_json::{Value, json};
use trimsail_tests::schedules::*;
use trimsail_tests::*;

const SELECTOR: &str = "target: {selector: {}}";

fn downgrade(plane: &ControlPlane) -> Command {
    let mut command = trimsail();
    command
        .args(["downgrade", "--kubeconfig"])
        .arg(plane.kubeconfig());
    command
}

#[track_caller]
fn assert_refused(command: &mut Command, cause: &str) {
    let (code, _, stderr) = run(command);
    assert!(code == 1 && stderr.contains(cause), "{code}: {stderr}");
}

/// Puts `web`, of 5 replicas, and `api`, of 3 under an HPA of 2..8, to sleep by the Scaler
/// `nights`.
fn put_to_sleep(ns: &Namespace) -> Host {
    ns.deployment("web", 5);
    ns.deployment("api", 3);
    ns.hpa("api", 2, 8);
    let host = ns.host().start();
    schedule(ns, "nights", SELECTOR, &always("replicas: 12"));
    ns.wait_for_range("api", 12, 12);
    schedule(ns, "nights", SELECTOR, &always("replicas: 0"));
    ns.wait_for_replicas(WEB, 0);
    ns.wait_for_replicas("deployment/api", 0);
    ns.wait_until_ready("nights");
    host
}

fn end_the_sleep(ns: &Namespace) {
    schedule(ns, "nights", SELECTOR, &always(""));
    ns.wait_for_replicas(WEB, 5);
    ns.wait_for_replicas("deployment/api", 3);
    ns.wait_for_range("api", 2, 8);
}

fn status(ns: &Namespace, scaler: &str) -> Value {
    ns.get(&format!("scaler/{scaler}"))["status"].take()
}

#[test]
fn baselines_move_into_status_once_the_host_stops_and_a_later_upgrade_restores_them() {
    let plane = ControlPlane::start(Options::default());
    let ns = plane.namespace();
    let mut host = put_to_sleep(&ns);
    assert_refused(&mut downgrade(&plane), "a host is running");

    host.terminate();
    let preview = succeed(downgrade(&plane).arg("--dry-run"));
    assert!(preview.contains("2 checkpoints"), "{preview}");
    assert_eq!(status(&ns, "nights")["formatVersion"], 2);

    succeed(&mut downgrade(&plane));
    let downgraded = status(&ns, "nights");
    let entry = |name: &str| {
        let mut entries = downgraded["targets"].as_array().unwrap().iter();
        entries.find(|entry| entry["name"] == name).unwrap()
    };
    assert_eq!(downgraded["formatVersion"], 1);
    assert_eq!(entry("web")["baseline"], 5);
    assert_eq!(entry("api")["kind"], "HorizontalPodAutoscaler");
    assert_eq!(
        entry("api")["range"]["baseline"],
        json!({"min": 2, "max": 8})
    );
    assert_eq!(ns.list("scalercheckpoints").len(), 0);

    succeed(&mut downgrade(&plane));
    assert_eq!(status(&ns, "nights"), downgraded);

    let _host = ns.host().start();
    ns.wait_until("scaler/nights", |it| it["status"]["formatVersion"] == 2);
    stays_at(&ns, WEB, 0);
    end_the_sleep(&ns);
}

#[test]
fn a_priority_is_reported_and_nothing_changes_without_force() {
    let plane = ControlPlane::start(Options::default());
    let ns = plane.namespace();
    ns.deployment("web", 5);
    let mut host = ns.host().start();
    bound_web(&ns, "min: 1");
    let layer = format!("{SELECTOR}, priority: 10");
    schedule(&ns, "nights", &layer, &always("replicas: 0"));
    ns.wait_for_replicas(WEB, 0);
    ns.wait_until_ready("nights");
    ns.wait_until_ready("web");
    host.terminate();

    assert_refused(&mut downgrade(&plane), "ignores its priority");
    assert_eq!(status(&ns, "web")["formatVersion"], 2);
    assert_eq!(ns.list("scalercheckpoints").len(), 1);

    succeed(downgrade(&plane).arg("--force"));
    assert_eq!(status(&ns, "web")["targets"][0]["baseline"], 5);
    assert_eq!(status(&ns, "nights")["targets"], Value::Null);
}

#[test]
#[ignore = "needs a build of release ef43f20; set TRIMSAIL_EARLIER_RELEASE to its path"]
fn the_earlier_release_wakes_a_downgraded_namespace_at_its_old_sizes() {
    let program = std::env::var("TRIMSAIL_EARLIER_RELEASE").expect("the earlier release's path");
    let plane = ControlPlane::start(Options::default());
    let ns = plane.namespace();
    put_to_sleep(&ns).terminate();
    succeed(&mut downgrade(&plane));

    let mut earlier = ns.host().program(program.as_ref()).start();
    ns.wait_until_ready("nights");
    stays_at(&ns, WEB, 0);
    end_the_sleep(&ns);

    // An upgrade must use what the earlier release has stored since.
    ns.scale(WEB, 7);
    schedule(&ns, "nights", SELECTOR, &always("replicas: 0"));
    ns.wait_for_replicas(WEB, 0);
    earlier.terminate();
    let _host = ns.host().start();
    schedule(&ns, "nights", SELECTOR, &always(""));
    ns.wait_for_replicas(WEB, 7);
}
