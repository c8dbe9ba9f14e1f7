//! A selector's size is not limited by its status, which is cut to fit.
//!
//! Each of these keeps two cores busy, so `./dev test` runs them one at a time, after the rest.

use serde_json::{Value, json};
use trimsail_tests::schedules::*;
use trimsail_tests::*;

/// Thousands of objects would slow every host that lists the shared cluster.
fn private_namespace() -> Namespace {
    ControlPlane::start(Options::default()).namespace()
}

fn names(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|index| format!("a-workload-with-a-name-of-a-usual-length-{index}"))
}

/// Status lists what fits, and counts the rest.
#[track_caller]
fn assert_accounts_for(scaler: &Value, matches: usize) {
    let status = &scaler["status"];
    let listed = status["targets"].as_array().unwrap().len();
    let omitted = status["omittedTargets"].as_u64().unwrap_or(0) as usize;
    let bytes = status["targets"].to_string().len();
    assert!((1..=1000).contains(&listed), "{listed} targets");
    assert!(bytes <= 512 << 10, "{bytes} bytes");
    assert_eq!(listed + omitted, matches);
}

#[test]
fn a_selector_puts_1200_workloads_to_sleep() {
    let ns = private_namespace();
    ns.create_all(names(1200).map(|name| deployment(&name, 3)));
    let _host = ns.host().start();
    let mut watcher = ns.watch("deployments");

    schedule(&ns, "all", EVERYTHING, &always("replicas: 0"));

    watcher.times(1200, |workload| workload["spec"]["replicas"] == 0);
    let scaler = ns.wait_until("scaler/all", |scaler| {
        is_ready(scaler) && scaler["status"]["currentReplicas"] == 0
    });
    assert_accounts_for(&scaler, 1200);
}

#[test]
fn a_selector_with_12_policies_moves_1000_hpas() {
    let ns = private_namespace();
    ns.create_all(names(1000).flat_map(|name| [deployment(&name, 3), hpa(&name, 2, 20)]));
    let host = ns.host().start();
    let mut watcher = ns.watch("hpa");
    let floor = |min: u32| {
        let config = json!({"windows": [{"from": "2020-01-01", "min": min}]});
        json!({"name": format!("a-floor-of-{min}"), "plugin": "schedule", "config": config})
    };

    let policies: Vec<Value> = (1..=12).map(floor).collect();
    ns.apply_object(&scaler(
        "all",
        json!({"target": {"selector": {}}, "policies": policies}),
    ));

    // The targets take turns, so an unoptimised host makes most of its calls before any write.
    for calls in (1000..=11_000).step_by(1000) {
        eventually("the policies have run for more targets", || {
            let made = host
                .metrics()
                .get("trimsail_evaluations_total", &[("plugin", "schedule")]);
            made >= Some(f64::from(calls))
        });
    }
    watcher.times(1000, |hpa| hpa["spec"]["minReplicas"] == 12);
    assert_accounts_for(&ns.wait_until_ready("all"), 1000);
}

#[test]
fn a_selector_past_50000_matches_refuses_and_still_restores_what_it_holds() {
    let ns = private_namespace();
    let mut host = ns.host().start();
    ns.deployment("web", 5);
    schedule(&ns, "all", EVERYTHING, &always("replicas: 0"));
    wait_for_baseline(&ns, "all", 0, 5);
    host.terminate();

    // Storing that many would take many minutes, so they exist only in the list.
    let more = Fault::Rewrite(|list| {
        let items = list["items"].as_array_mut().unwrap();
        let namespace = items[0]["metadata"]["namespace"].clone();
        items.extend((0..50_000).map(|index| {
            let name = format!("app-{index}");
            json!({
                "metadata": {"name": name, "namespace": namespace, "uid": name, "resourceVersion": "1"},
                "spec": {"replicas": 3},
            })
        }));
    });
    let proxy = ns.plane().proxy();
    let _more = proxy.inject(more, |request| {
        request.path.ends_with("/deployments") && !request.is_watch()
    });
    let _host = ns.host().through(&proxy).start();

    let message = ns.wait_until_not_ready("all", "TooManyTargets");
    assert!(message.replace(',', "").contains("50000"), "{message}");
    ns.delete("scaler/all");
    ns.wait_until_gone("scaler/all");
    assert_eq!(ns.replicas(WEB), 5);
}
