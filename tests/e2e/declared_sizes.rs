//! A count that the host undoes becomes the baseline only if a release declared it.

use http::Method;
use serde_json::json;
use trimsail_tests::schedules::*;
use trimsail_tests::*;

/// Puts a Deployment of 3 for each name to sleep, has `raise` set it to 5, and ends the sleep once
/// that is undone.
fn raised_in_the_night(names: &[&str], raise: impl Fn(&Namespace, &str)) -> (Namespace, Host) {
    let ns = Namespace::new();
    let host = ns.host().start();
    ns.create_all(names.iter().map(|name| deployment(name, 3)));
    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));
    ns.wait_for_all_replicas(0);

    names.iter().for_each(|name| raise(&ns, name));
    ns.wait_for_all_replicas(0);
    schedule(&ns, "nights", EVERYTHING, &always(""));
    (ns, host)
}

fn update_to_5(ns: &Namespace, reference: &str, manager: &str) {
    let path = format!("{}?fieldManager={manager}", ns.path(reference));
    ns.call(
        Method::PATCH,
        &path,
        Some(&json!({"spec": {"replicas": 5}})),
    )
    .unwrap();
}

#[test]
fn a_release_during_the_sleep_sets_the_size_to_wake_at() {
    let writers = ["server-side", "helm", "kubectl-client-side-apply"];
    let (ns, _host) = raised_in_the_night(&writers, |ns, writer| match writer {
        "server-side" => drop(ns.deployment(writer, 5)),
        _ => update_to_5(ns, &format!("deployment/{writer}"), writer),
    });

    ns.wait_for_all_replicas(5);
}

#[test]
fn a_change_by_hand_during_the_sleep_keeps_the_baseline_and_an_event_says_so() {
    let writers = ["scale", "kubectl-edit", "kubectl-patch"];
    let (ns, _host) = raised_in_the_night(&writers, |ns, writer| match writer {
        // Through /scale even a release tool declares nothing.
        "scale" => update_to_5(ns, "deployment/scale/scale", "helm"),
        _ => update_to_5(ns, &format!("deployment/{writer}"), writer),
    });

    ns.wait_for_all_replicas(3);
    for writer in writers {
        let event = ns.wait_for_event(&format!("deployment/{writer}"), "from 5 to 0");
        assert_eq!(event["reason"], "Scaled");
        assert!(
            event["message"].as_str().unwrap().contains("baseline"),
            "{event}"
        );
    }
}
