//! What a selector leaves alone and reports, and how to scale it anyway.

use serde_json::json;
use trimsail_tests::schedules::*;
use trimsail_tests::*;

#[track_caller]
fn assert_skips(ns: &Namespace, scaler: &str, name: &str) {
    ns.wait_until(&format!("scaler/{scaler}"), |scaler| {
        is_ready(scaler) && scaler["status"]["skipped"].to_string().contains(name)
    });
}

#[test]
fn a_stateful_set_that_would_lose_its_volumes_is_skipped_until_a_scaler_names_it() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    for (name, when_scaled) in [("fragile", "Delete"), ("sturdy", "Retain")] {
        ns.stateful_set(name, 3);
        let policy = json!({"persistentVolumeClaimRetentionPolicy": {"whenScaled": when_scaled}});
        ns.patch(&format!("statefulset/{name}"), json!({"spec": policy}));
    }

    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));
    ns.wait_for_replicas("statefulset/sturdy", 0);
    assert_skips(&ns, "nights", "fragile");
    assert_eq!(ns.replicas("statefulset/fragile"), 3);

    schedule(
        &ns,
        "named",
        "target: {kind: StatefulSet, name: fragile}",
        &always("replicas: 0"),
    );
    ns.wait_for_replicas("statefulset/fragile", 0);
}

#[test]
fn a_workload_that_an_operator_controls_is_skipped_and_one_that_is_only_owned_is_not() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    let owner = ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}");
    ns.create_all(
        [("operated", true), ("adopted", false)].map(|(name, is_controller)| {
            let mut workload = deployment(name, 3);
            workload["metadata"]["ownerReferences"] = json!([{
                "apiVersion": "v1", "kind": "ConfigMap", "name": "owner",
                "uid": owner["metadata"]["uid"], "controller": is_controller,
            }]);
            workload
        }),
    );

    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));

    ns.wait_for_replicas("deployment/adopted", 0);
    assert_skips(&ns, "nights", "operated");
    assert_eq!(ns.replicas("deployment/operated"), 3);
}

#[test]
fn a_floor_starts_a_workload_that_its_team_stopped_only_if_min_replicas_is_zero() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 1);
    ns.deployment("retired", 0);

    schedule(&ns, "sale", EVERYTHING, &always("min: 6"));
    ns.wait_for_replicas(WEB, 6);
    assert_skips(&ns, "sale", "retired");
    assert_eq!(ns.replicas("deployment/retired"), 0);

    ns.patch("scaler/sale", json!({"spec": {"minReplicas": 0}}));
    ns.wait_for_replicas("deployment/retired", 6);
}

#[test]
fn a_system_namespace_is_skipped_unless_the_selector_lists_it_by_name() {
    let admin = Namespace::new();
    let system = admin.plane().namespace_named("kube-system");
    let _host = admin
        .host()
        .args(["--watch-namespace", system.name()])
        .start();
    admin.deployment("web", 3);
    system.deployment("coredns", 2);
    let sleep_in = |namespaces: &str| {
        let target = format!("target: {{selector: {{}}, namespaceSelector: {{{namespaces}}}}}");
        schedule(&admin, "nights", &target, &always("replicas: 0"));
    };

    sleep_in("");
    admin.wait_for_replicas(WEB, 0);
    assert_skips(&admin, "nights", "kube-system");
    assert_eq!(system.replicas("deployment/coredns"), 2);

    sleep_in("matchLabels: {kubernetes.io/metadata.name: kube-system}");
    system.wait_for_replicas("deployment/coredns", 0);
}

#[test]
fn the_host_never_scales_its_own_deployment_to_zero() {
    let ns = Namespace::new();
    let _host = ns.host().args(["--own-deployment", "host"]).start();
    ns.deployment("host", 2);
    ns.deployment("web", 2);
    let assert_runs = |scaler: &str| {
        ns.wait_until(&format!("scaler/{scaler}"), is_current);
        consistently(A_WHILE, "the host has a replica", || {
            ns.replicas("deployment/host") > 0
        });
    };

    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));
    ns.wait_for_replicas(WEB, 0);
    assert_runs("nights");

    schedule(
        &ns,
        "named",
        "target: {kind: Deployment, name: host}",
        &always("replicas: 0"),
    );
    assert_runs("named");
}

#[test]
fn a_selector_that_is_being_deleted_under_a_pause_still_skips_after_a_restart() {
    let ns = Namespace::new();
    let mut host = ns.host().start();
    ns.deployment("web", 3);
    ns.stateful_set("fragile", 3);
    let policy = json!({"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}});
    ns.patch("statefulset/fragile", json!({"spec": policy}));
    let namespace = format!("namespace/{}", ns.name());
    ns.annotate(&namespace, "trimsail.dev/paused-replicas", "0");
    schedule(&ns, "nights", EVERYTHING, &always(""));
    ns.wait_for_replicas(WEB, 0);
    ns.delete("scaler/nights");
    ns.wait_until_not_ready("nights", "DeletionPaused");

    host.terminate();
    let _host = ns.host().start();

    stays_at(&ns, "statefulset/fragile", 3);
    assert!(ns.find("scaler/nights").is_some());
}
