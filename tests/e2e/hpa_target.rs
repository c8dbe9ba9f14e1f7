//! An HPA as a target: verdicts become its minimum and maximum, and its own pair comes back after.

use serde_json::{Value, json};
use trimsail_tests::schedules::*;
use trimsail_tests::*;

const HPA_TARGET: &str =
    "target: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, name: web}";

fn bound_hpa(ns: &Namespace, bound: &str) {
    schedule(ns, "web", HPA_TARGET, &always(bound));
}

/// The Deployment `web` at 4, under an HPA of 2 to 8.
fn with_hpa(ns: Namespace) -> (Namespace, Host) {
    ns.deployment("web", 4);
    ns.hpa("web", 2, 8);
    let host = ns.host().start();
    (ns, host)
}

fn own_pair(scaler: &Value) -> &Value {
    &first_target(scaler)["range"]["baseline"]
}

#[test]
fn a_bound_replaces_the_ends_that_it_names_and_nothing_else() {
    let (ns, _host) = with_hpa(Namespace::new());
    let original = ns.get("hpa/web")["spec"].clone();

    for (bound, min, max) in [
        ("min: 6, max: 30", 6, 30),
        ("min: 3", 3, 8),
        ("min: 12", 12, 12),
        ("max: 1", 1, 1),
        ("min: 0, max: 5", 1, 5),
        ("replicas: 7", 7, 7),
        ("", 2, 8),
    ] {
        bound_hpa(&ns, bound);
        ns.wait_for_range("web", min, max);
    }

    assert_eq!(ns.get("hpa/web")["spec"], original);
    assert_eq!(ns.replicas(WEB), 4);
}

#[test]
fn a_want_raises_the_minimum_at_most_to_the_maximum() {
    let (ns, _host) = with_hpa(Namespace::new());

    for (want, min) in [(5, 5), (20, 8), (1, 2)] {
        let policies = format!("policies: [{{plugin: formula, config: {{expression: '{want}'}}}}]");
        ns.scaler(
            "web",
            &format!("{{{HPA_TARGET}, behavior: {{immediate: true}}, {policies}}}"),
        );
        ns.wait_for_range("web", min, 8);
    }
}

#[test]
fn a_hold_moves_its_end_to_the_present_count_and_a_pause_pins_both() {
    let (ns, _host) = with_hpa(Namespace::new());

    bound_hpa(&ns, "hold: down");
    ns.wait_for_range("web", 4, 8);
    bound_hpa(&ns, "hold: up");
    ns.wait_for_range("web", 2, 4);
    ns.annotate("scaler/web", "trimsail.dev/paused-replicas", "11");
    ns.wait_for_range("web", 11, 11);

    ns.delete("scaler/web");
    ns.wait_for_range("web", 2, 8);
}

#[test]
fn a_persons_edit_of_the_pair_is_what_comes_back() {
    let (ns, _host) = with_hpa(Namespace::new());
    bound_hpa(&ns, "min: 6");
    ns.wait_for_range("web", 6, 8);

    ns.patch("hpa/web", json!({"spec": {"maxReplicas": 20}}));
    ns.wait_until("scaler/web", |scaler| {
        *own_pair(scaler) == json!({"min": 2, "max": 20})
    });
    assert_eq!(ns.range("web"), (6, 20));

    bound_hpa(&ns, "");
    ns.wait_for_range("web", 2, 20);
}

#[test]
fn the_pair_and_the_sleeping_workloads_count_survive_kill_9() {
    let (ns, mut host) = with_hpa(Namespace::new());
    bound_hpa(&ns, "min: 3, max: 30");
    ns.wait_for_range("web", 3, 30);
    bound_hpa(&ns, "max: 0");
    ns.wait_for_replicas(WEB, 0);

    host.kill();
    ns.release_lease();
    ns.delete("scaler/web");
    let _host = ns.host().start();

    ns.wait_until_gone("scaler/web");
    assert_eq!((ns.range("web"), ns.replicas(WEB)), ((2, 8), 4));
}

#[test]
fn the_real_hpa_controller_follows_the_range_and_leaves_a_sleeping_workload_alone() {
    let (ns, _host) = with_hpa(ControlPlane::shared_with_controllers().namespace());

    bound_hpa(&ns, "min: 6");
    wait_for_baseline(&ns, "web", 6, 6);

    bound_hpa(&ns, "max: 0");
    ns.wait_until("hpa/web", |hpa| {
        condition(hpa, "ScalingActive")["reason"] == "ScalingDisabled"
    });
    stays_at(&ns, WEB, 0);

    bound_hpa(&ns, "");
    ns.wait_for_replicas(WEB, 6);
    ns.wait_for_range("web", 2, 8);
}

#[test]
fn a_missing_hpa_is_named() {
    let ns = Namespace::new();
    let _host = ns.host().start();

    bound_hpa(&ns, "min: 6");

    let message = ns.wait_until_not_ready("web", "TargetNotFound");
    assert!(
        message.contains("HorizontalPodAutoscaler") && message.contains("web"),
        "{message}"
    );
}
