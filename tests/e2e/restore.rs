//! A namespace or a workload that is lost and made again while asleep wakes at its old size.

use serde_json::json;
use trimsail_tests::schedules::*;
use trimsail_tests::*;

const DB: &str = "statefulset/db";

/// `web` is named, `db` is selected, and `api` has an HPA.
fn order(ns: &Namespace, sleep: &str, floor: &str) {
    bound_web(ns, sleep);
    let selector = "target: {selector: {matchLabels: {app: db}}}";
    schedule(ns, "db", selector, &always(sleep));
    let hpa = "target: {kind: HorizontalPodAutoscaler, name: api}";
    schedule(ns, "api", hpa, &always(floor));
}

/// The backup of a sleeping namespace, and a running host that has seen nothing of it.
fn backed_up_and_lost() -> (Namespace, Backup, Host) {
    let ns = Namespace::new();
    let mut host = ns.host().start();
    ns.deployment("web", 5);
    ns.stateful_set("db", 3);
    ns.deployment("api", 4);
    ns.hpa("api", 2, 8);
    order(&ns, "replicas: 0", "min: 12");
    wait_for_baseline(&ns, "web", 0, 5);
    wait_for_baseline(&ns, "db", 0, 3);
    ns.wait_for_range("api", 12, 12);

    let backup = ns.back_up();
    host.terminate();
    ns.wipe();
    let host = ns.host().start();
    eventually("the host leads", || host.is_leader());
    (ns, backup, host)
}

/// Restores one group of kinds at a time, and lets the host act on each.
#[track_caller]
fn assert_wakes_after_a_restore(groups: [&[&str]; 3]) {
    let (ns, backup, _host) = backed_up_and_lost();
    let is_asleep = |workload| {
        ns.find(workload)
            .is_none_or(|it| it["spec"]["replicas"] == 0)
    };

    for group in groups {
        group.iter().for_each(|kind| ns.restore(&backup, kind));
        consistently(A_WHILE / 2, "the restore wakes nothing", || {
            is_asleep(WEB) && is_asleep(DB)
        });
    }
    wait_for_baseline(&ns, "web", 0, 5);
    assert_eq!(ns.range("api"), (12, 12));

    order(&ns, "", "");
    ns.wait_for_replicas(WEB, 5);
    ns.wait_for_replicas(DB, 3);
    ns.wait_for_range("api", 2, 8);
    ns.wait_for_no_checkpoint();
}

const TARGETS: &[&str] = &["Deployment", "StatefulSet", "HorizontalPodAutoscaler"];
const CHECKPOINTS: &[&str] = &["ScalerCheckpoint"];
const SCALERS: &[&str] = &["Scaler"];

#[test]
fn a_namespace_restored_in_veleros_order_wakes_at_its_old_sizes() {
    assert_wakes_after_a_restore([TARGETS, CHECKPOINTS, SCALERS]);
}

#[test]
fn checkpoints_that_arrive_after_their_scalers_and_targets_are_adopted() {
    assert_wakes_after_a_restore([SCALERS, TARGETS, CHECKPOINTS]);
}

#[test]
fn checkpoints_that_arrive_first_wait_for_their_targets() {
    assert_wakes_after_a_restore([CHECKPOINTS, SCALERS, TARGETS]);
}

#[test]
fn a_restore_without_the_scalers_gives_the_baselines_back() {
    let (ns, backup, _host) = backed_up_and_lost();

    for kind in [TARGETS, CHECKPOINTS].concat() {
        ns.restore(&backup, kind);
    }

    ns.wait_for_replicas(WEB, 5);
    ns.wait_for_replicas(DB, 3);
    ns.wait_for_range("api", 2, 8);
    ns.wait_for_no_checkpoint();
}

#[test]
fn a_restored_checkpoint_is_not_adopted_by_a_workload_of_another_size() {
    let (ns, backup, _host) = backed_up_and_lost();
    ns.deployment("web", 7);
    ns.restore(&backup, "Scaler");
    wait_for_baseline(&ns, "web", 0, 7);

    ns.restore(&backup, "ScalerCheckpoint");
    stays_at(&ns, WEB, 0);
    bound_web(&ns, "");

    wait_for_baseline(&ns, "web", 7, 7);
}

#[test]
fn a_recreated_match_keeps_its_baseline_unless_it_comes_with_a_size() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    let cases = [
        ("zero", Some(0), 5),
        ("unset", None, 5),
        ("sized", Some(2), 2),
    ];
    ns.create_all(cases.map(|(name, ..)| deployment(name, 5)));
    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));
    ns.wait_for_all_replicas(0);

    ns.delete("deployments");
    ns.wait_until("scaler/nights", |scaler| first_target(scaler).is_null());
    ns.create_all(cases.map(|(name, count, _)| {
        let mut workload = deployment(name, 0);
        workload["spec"]["replicas"] = json!(count);
        workload
    }));
    ns.wait_for_all_replicas(0);
    schedule(&ns, "nights", EVERYTHING, &always(""));

    for (name, _, count) in cases {
        ns.wait_for_replicas(&format!("deployment/{name}"), count);
    }
}
