//! Objects as people write them, from `../shared/cases/manifests`. Each test is ignored where that
//! is absent.

use std::fs;

use super::compute::{Google, HOME};
use super::*;

/// The documents of the files whose names start with these numbers, without their namespaces.
fn cases(numbers: &[&str]) -> Vec<Value> {
    let entries = fs::read_dir(checkout("../shared/cases/manifests")).unwrap();
    let files: Vec<_> = entries.flatten().collect();
    let file = |number: &&str| {
        files
            .iter()
            .find(|it| it.file_name().to_string_lossy().starts_with(number))
            .unwrap()
            .path()
    };
    let mut objects: Vec<_> = numbers
        .iter()
        .flat_map(|number| documents(&fs::read_to_string(file(number)).unwrap()))
        .collect();
    for object in &mut objects {
        object["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("namespace");
    }
    objects
}

/// Waits until status names one of the object's own steps, and `range` gives the same.
#[track_caller]
fn wait_for_step(ns: &Namespace, name: &str, range: impl Fn() -> Value) {
    ns.wait_until(&format!("scheduledscaler/{name}"), |it| {
        let applied = json!([it["status"]["minReplicas"], it["status"]["maxReplicas"]]);
        let ends = |step: &Value| match step["mode"].as_str() {
            Some("fixed") => json!([step["replicas"], step["replicas"]]),
            _ => json!([step["minReplicas"], step["maxReplicas"]]),
        };
        let mut steps = it["spec"]["steps"].as_array().unwrap().iter();
        condition(it, "Ready")["status"] == "True"
            && steps.any(|step| step["mode"] == it["status"]["mode"] && ends(step) == applied)
            && range() == applied
    });
}

#[test]
#[cfg_attr(not(shared_cases), ignore = "there is no ../shared/cases")]
fn every_scheduled_scaler_applies_its_step_or_says_why_not() {
    let objects = cases(&["01", "02", "03", "04", "06"]);
    let (ns, google, pool) = (
        Namespace::new(),
        Google::start(),
        format!("{HOME}/render-pool"),
    );
    google.put(&pool, 40, 50);
    for name in ["ledger", "search", "loader"] {
        ns.hpa(name, 40, 50);
    }
    for object in &objects {
        ns.apply_object(object);
    }
    let before = ns.get("hpa/basket");
    let _host = google.host(&ns, ns.name()).start();

    // Sunday as 7 was an error to the original, and is not one here.
    for (name, hpa) in [
        ("basket-hours", "basket"),
        ("ledger-oddities", "ledger"),
        ("night-batch", "loader"),
        ("sunday-as-seven", "search"),
    ] {
        wait_for_step(&ns, name, || json!(ns.range(hpa)));
    }
    wait_for_step(&ns, "render-nodes", || google.range(&pool));
    let rest = |hpa: &Value| json!([hpa["spec"]["metrics"], hpa["spec"]["behavior"]]);
    assert_eq!(rest(&ns.get("hpa/basket")), rest(&before));

    for (name, field) in [
        ("short-kind", "spec.target.kind"),
        ("impossible-date", "spec.steps[1].runat"),
        ("zone-abbreviation", "spec.timeZone"),
        ("bad-numbers", "spec.steps[0].maxReplicas"),
        ("bad-numbers", "spec.steps[1].minReplicas"),
        ("bad-numbers", "spec.steps[2].replicas"),
        ("bad-numbers", "spec.steps[3].mode"),
        ("bad-numbers", "spec.steps[4].minReplicas"),
    ] {
        assert_eq!(
            ns.wait_for_event(&format!("scheduledscaler/{name}"), field)["type"],
            "Warning"
        );
        assert_eq!(ns.find(&format!("scaler/ss-{name}")), None);
    }
}

#[test]
#[cfg_attr(not(shared_cases), ignore = "there is no ../shared/cases")]
fn targets_of_one_name_in_two_namespaces_do_not_meet() {
    let objects = cases(&["05"]);
    let (blue, green) = (Namespace::new(), Namespace::new());
    let _host = blue
        .host()
        .args(["--watch-namespace", green.name()])
        .start();
    blue.hpa("gateway", 2, 2);
    blue.apply_object(&objects[0]);
    green.apply_object(&objects[1]);
    blue.wait_for_range("gateway", 4, 16);
    wait_for_reason(&green, "scheduledscaler/gateway", "TargetNotFound");
    blue.delete("scheduledscaler/gateway");
    green.hpa("gateway", 2, 2);
    green.wait_for_range("gateway", 1, 3);
}

#[test]
#[cfg_attr(not(shared_cases), ignore = "there is no ../shared/cases")]
fn every_custom_pod_autoscaler_gets_its_pod_or_its_pause() {
    let objects = cases(&["07", "08", "09", "10"]);
    let ns = Namespace::new();
    ns.stateful_set("recorder", 4);
    ns.deployment("mixer", 4);
    for object in &objects {
        ns.apply_object(object);
    }
    let own_rules = ns.get("role/index-scaler")["rules"].clone();
    let _host = ns.host().arg("--cpa-pods").start();

    for name in ["thumbnails-scaler", "quotes-scaler", "index-scaler"] {
        wait_for_reason(&ns, &format!("custompodautoscaler/{name}"), "Provisioned");
    }
    ns.wait_for_replicas("statefulset/recorder", 0);
    wait_for_reason(&ns, "custompodautoscaler/mixer-scaler", "InvalidPause");
    assert_eq!(ns.replicas("deployment/mixer"), 4);
    assert_eq!(
        names(&ns.list("pods")),
        ["index-scaler", "quotes-scaler-runner", "thumbnails-scaler"]
    );

    let runner = ns.get("pod/quotes-scaler-runner");
    let mut env = runner["spec"]["containers"][0]["env"]
        .as_array()
        .unwrap()
        .iter();
    assert_eq!(
        env.rfind(|it| it["name"] == "minReplicas").unwrap()["value"],
        "3"
    );
    assert_eq!(
        json!([
            runner["metadata"]["labels"]["team"],
            runner["spec"]["serviceAccountName"]
        ]),
        json!(["pricing", "quotes-scaler"])
    );
    assert_eq!(
        ns.get("role/quotes-scaler")["rules"][3]["resources"][0],
        "rollouts"
    );
    assert_eq!(ns.get("role/index-scaler")["rules"], own_rules);

    for object in objects
        .iter()
        .filter(|object| object["kind"] == "CustomPodAutoscaler")
    {
        let name = object["metadata"]["name"].as_str().unwrap();
        ns.annotate(
            &format!("custompodautoscaler/{name}"),
            "trimsail.dev/plugin",
            "ported",
        );
        ns.wait_until(&format!("scaler/cpa-{name}"), |it| {
            it["spec"]["policies"][0]["plugin"] == "ported"
        });
    }
    assert_eq!(
        ns.get("scaler/cpa-quotes-scaler")["spec"]["inputs"],
        json!({"metric-0": {"resource": {"name": "cpu"}}})
    );
    assert_eq!(
        (ns.list("pods").len(), ns.replicas("statefulset/recorder")),
        (0, 0)
    );
}
