//! A checkpoint exists while there is something to remember, and status is only a report.

use serde_json::json;
use trimsail_tests::schedules::*;
use trimsail_tests::*;

#[test]
fn a_target_has_a_checkpoint_only_while_it_is_away_from_its_baseline() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _host = ns.host().through(&proxy).start();
    let uid = ns.deployment("web", 5)["metadata"]["uid"].take();
    bound_web(&ns, "min: 2");
    ns.label("scaler/web", "app.kubernetes.io/instance", "shop");
    let status = &ns.wait_until_ready("web")["status"];
    assert_eq!(status["formatVersion"], 2);
    assert_eq!(proxy.count(Request::is_checkpoint_write), 0);

    bound_web(&ns, "replicas: 0");
    let checkpoint = ns.wait_for_checkpoint("web", |spec| spec["configured"] == 0);
    let (metadata, spec) = (&checkpoint["metadata"], &checkpoint["spec"]);
    assert_eq!(
        spec["target"],
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": uid})
    );
    assert_eq!([&spec["formatVersion"], &spec["baseline"]], [1, 5]);
    assert_eq!(spec["lease"], format!("{}/trimsail", ns.name()));
    assert_eq!(spec["rules"][0]["name"], "web");
    // Either would let garbage collection or a GitOps prune take it.
    assert!(metadata["ownerReferences"].is_null(), "{metadata}");
    assert!(
        metadata["labels"]["app.kubernetes.io/instance"].is_null(),
        "{metadata}"
    );

    bound_web(&ns, "");
    ns.wait_for_replicas(WEB, 5);
    ns.wait_for_no_checkpoint();
}

#[test]
fn an_edge_is_announced_in_a_checkpoint_when_it_is_near_and_not_before() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 5);
    let sleep_in = |seconds| {
        let config = switch_at(seconds_from_now(seconds), "", "replicas: 0");
        schedule(&ns, "web", WEB_TARGET, &config);
    };

    sleep_in(600);
    ns.wait_for_checkpoint("web", |spec| spec["announced"][0]["replicas"] == 0);

    sleep_in(3600);
    ns.wait_for_no_checkpoint();
    assert_eq!(ns.replicas(WEB), 5);
}

#[test]
fn a_scaler_whose_status_is_erased_loses_nothing() {
    let ns = Namespace::new();
    let mut host = ns.host().start();
    put_web_to_sleep(&ns, 5);

    host.terminate();
    ns.patch("scaler/web/status", json!({"status": null}));
    bound_web(&ns, "");
    let _host = ns.host().start();

    wait_for_baseline(&ns, "web", 5, 5);
}

#[test]
fn a_count_does_not_wait_for_status() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _host = ns.host().through(&proxy).start();
    ns.deployment("web", 5);
    bound_web(&ns, "");
    ns.wait_until_ready("web");
    let _outage = proxy.inject(Fault::Status(500), Request::is_status_write);

    bound_web(&ns, "replicas: 0");

    ns.wait_for_replicas(WEB, 0);
    ns.wait_for_checkpoint("web", |spec| spec["baseline"] == 5);
}

#[test]
fn a_checkpoint_outlives_its_target_by_seven_days() {
    let ns = Namespace::new();
    let mut host = ns.host().start();
    let ages: [(&str, i64); 2] = [("recent", 6), ("old", 8)];
    ns.create_all(ages.map(|(name, _)| deployment(name, 5)));
    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));
    ns.wait_for_all_replicas(0);
    ns.delete("deployments");
    let checkpoints = ages.map(|(name, days)| {
        let checkpoint = ns.wait_for_checkpoint(name, |spec| spec["targetGoneAt"].is_string());
        let name = checkpoint["metadata"]["name"].as_str().unwrap();
        (format!("scalercheckpoint/{name}"), days)
    });

    host.terminate();
    for (checkpoint, days) in &checkpoints {
        let gone_at = seconds_from_now(-days * 24 * 3600);
        ns.patch(checkpoint, json!({"spec": {"targetGoneAt": gone_at}}));
    }
    let _host = ns.host().start();

    let [(recent, _), (old, _)] = &checkpoints;
    ns.wait_until_gone(old);
    consistently(A_WHILE, "the recent one is kept", || {
        ns.find(recent).is_some()
    });
}

#[test]
fn a_checkpoint_that_someone_deletes_under_a_running_host_is_made_again() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    put_web_to_sleep(&ns, 5);
    ns.wait_for_checkpoint("web", |spec| spec["configured"] == 0);

    ns.delete("scalercheckpoints");

    ns.wait_for_checkpoint("web", |spec| spec["baseline"] == 5);
}

#[test]
fn a_checkpoint_that_is_copied_to_another_namespace_moves_nothing_in_its_first() {
    let (ns, other) = (Namespace::new(), Namespace::new());
    let _host = ns.host().args(["--watch-namespace", other.name()]).start();
    put_web_to_sleep(&ns, 5);
    let mut copy = ns.wait_for_checkpoint("web", |spec| spec["configured"] == 0);
    copy["metadata"] = json!({"name": copy["metadata"]["name"]});
    copy["spec"]["baseline"] = 9.into();
    copy["spec"]["rules"] = json!([]);

    other.apply_object(&copy);

    stays_at(&ns, WEB, 0);
    bound_web(&ns, "");
    wait_for_baseline(&ns, "web", 5, 5);
}

#[test]
fn a_target_whose_checkpoint_is_of_a_later_format_is_left_alone_and_its_scaler_is_not_ready() {
    let ns = Namespace::new();
    let mut host = ns.host().start();
    put_web_to_sleep(&ns, 5);
    host.terminate();
    let checkpoint = ns.wait_for_checkpoint("web", |_| true);
    let name = checkpoint["metadata"]["name"].as_str().unwrap();
    let reference = format!("scalercheckpoint/{name}");
    let later = ns.patch(&reference, json!({"spec": {"formatVersion": 2}}));
    bound_web(&ns, "min: 1");

    let _host = ns.host().start();

    ns.wait_until("scaler/web", |scaler| {
        let ready = condition(scaler, "Ready");
        is_current(scaler) && ready["status"] == "False" && ready["reason"] != "Starting"
    });
    stays_at(&ns, WEB, 0);
    assert_eq!(ns.get(&reference), later);
}

#[test]
fn an_hpa_that_is_pointed_at_another_workload_keeps_its_own_range() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 4);
    ns.deployment("next", 4);
    ns.hpa("web", 2, 8);
    let target = "target: {kind: HorizontalPodAutoscaler, name: web}";
    schedule(&ns, "sale", target, &always("replicas: 12"));
    ns.wait_for_range("web", 12, 12);

    ns.patch(
        "hpa/web",
        json!({"spec": {"scaleTargetRef": {"name": "next"}}}),
    );
    ns.wait_until("scaler/sale", |scaler| {
        scaler["status"]["targets"][0]["workload"]["name"] == "next"
    });
    ns.delete("scaler/sale");

    ns.wait_until_gone("scaler/sale");
    assert_eq!(ns.range("web"), (2, 8));
}
