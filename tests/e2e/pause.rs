//! Pause annotations beat everything, need nothing, and come from the live objects alone.

use jiff::Timestamp;
use serde_json::Value;
use trimsail_tests::schedules::*;
use trimsail_tests::*;

const PAUSED: &str = "trimsail.dev/paused";
const PAUSED_REPLICAS: &str = "trimsail.dev/paused-replicas";

fn is_paused(scaler: &Value) -> bool {
    condition(scaler, "Paused")["status"] == "True"
}

#[test]
fn an_annotation_alone_on_the_target_the_scaler_or_the_namespace_pauses_and_resumes() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 1);
    // With a day's interval, nothing but the annotation can prompt an evaluation.
    schedule(
        &ns,
        "web",
        &format!("{WEB_TARGET}, interval: 24h, minReplicas: 1"),
        &always("min: 4"),
    );
    ns.wait_for_replicas(WEB, 4);

    for (object, key, count) in [
        (WEB, PAUSED_REPLICAS, 0),
        ("scaler/web", "autoscaling.keda.sh/paused-replicas", 2),
        (
            &format!("namespace/{}", ns.name()),
            "v1.custompodautoscaler.com/paused-replicas",
            9,
        ),
    ] {
        ns.annotate(object, key, count.to_string().as_str());
        ns.wait_for_replicas(WEB, count);
        ns.annotate(object, key, None);
        ns.wait_for_replicas(WEB, 4);
    }
}

#[test]
fn a_paused_target_ignores_its_schedule_and_may_be_scaled_by_hand() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);
    ns.annotate(WEB, PAUSED, "true");

    bound_web(&ns, "replicas: 5");
    ns.wait_until("scaler/web", is_paused);
    assert_eq!(ns.replicas(WEB), 3);
    ns.scale(WEB, 8);
    wait_for_baseline(&ns, "web", 8, 8);

    ns.annotate(WEB, PAUSED, "false");
    ns.wait_for_replicas(WEB, 5);
    ns.wait_until("scaler/web", |scaler| !is_paused(scaler));
}

#[test]
fn pausing_one_direction_leaves_the_other_free() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);
    ns.annotate(WEB, "trimsail.dev/paused-scale-in", "true");

    bound_web(&ns, "replicas: 5");
    ns.wait_for_replicas(WEB, 5);
    bound_web(&ns, "replicas: 1");
    ns.wait_until_ready("web");

    stays_at(&ns, WEB, 5);
}

#[test]
fn paused_until_ends_by_itself() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);

    let (end, held) = ahead_of_an_edge(|end| {
        bound_web(&ns, "replicas: 3");
        ns.wait_for_replicas(WEB, 3);
        ns.annotate(WEB, "trimsail.dev/paused-until", end.to_string().as_str());
        ns.wait_until("scaler/web", |scaler| {
            is_paused(scaler) || Timestamp::now() >= end
        });
        bound_web(&ns, "replicas: 5");
        ns.wait_until_ready("web");
        ns.replicas(WEB)
    });

    assert_eq!(held, 3);
    ns.wait_for_replicas(WEB, 5);
    assert!(Timestamp::now() >= end);
}

#[test]
fn a_pause_applies_while_the_metric_source_is_down_and_a_plugin_is_missing() {
    let ns = Namespace::new();
    let _host = ns
        .host()
        .args(["--endpoint", "queue=http://127.0.0.1:0"])
        .start();
    ns.deployment("web", 3);
    ns.scaler(
        "web",
        "
        target: {kind: Deployment, name: web}
        inputs: {depth: {http: {endpoint: queue, path: /depth}}}
        policies:
          - {plugin: hpa, config: {metrics: [{input: depth, averageValue: 5}]}}
          - {plugin: absent}
        ",
    );
    ns.wait_until_not_ready("web", "PluginNotFound");

    ns.annotate("scaler/web", PAUSED_REPLICAS, "0");

    ns.wait_for_replicas(WEB, 0);
}

#[test]
fn a_paused_count_is_retried_until_it_holds_and_only_then_reported() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _host = ns.host().through(&proxy).start();
    ns.deployment("web", 1);
    bound_web(&ns, "");
    ns.wait_until_ready("web");
    let outage = proxy.inject(Fault::Status(500), Request::is_scale_write);

    ns.annotate(WEB, PAUSED_REPLICAS, "0");
    ns.wait_until_not_ready("web", "WriteFailed");
    let scaler = ns.get("scaler/web");
    assert_eq!(scaler["status"]["currentReplicas"], 1);
    assert!(!is_paused(&scaler), "the pause is reported before it holds");

    drop(outage);
    ns.wait_until("scaler/web", |scaler| is_paused(scaler) && is_ready(scaler));
    assert_eq!(ns.replicas(WEB), 0);
}

#[test]
fn a_pause_that_was_lifted_does_not_come_back_from_old_status_after_a_restart() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let mut host = ns.host().start();
    ns.deployment("web", 3);
    bound_web(&ns, "");
    ns.annotate(WEB, PAUSED_REPLICAS, "0");
    ns.wait_until("scaler/web", |scaler| {
        is_paused(scaler) && scaler["status"]["currentReplicas"] == 0
    });

    host.kill();
    ns.release_lease();
    ns.annotate(WEB, PAUSED_REPLICAS, None);
    ns.scale(WEB, 3);
    let _host = ns.host().through(&proxy).start();

    ns.wait_until("scaler/web", |scaler| {
        !is_paused(scaler) && scaler["status"]["currentReplicas"] == 3
    });
    assert_eq!(proxy.count(Request::is_scale_write), 0);
}

#[test]
fn a_pause_that_cannot_be_read_holds_the_count_and_is_reported() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);
    ns.annotate(WEB, PAUSED_REPLICAS, "a few");

    bound_web(&ns, "replicas: 5");

    let message = ns.wait_until_not_ready("web", "InvalidPause");
    assert!(
        message.contains(PAUSED_REPLICAS) && message.contains("a few"),
        "{message}"
    );
    assert_eq!(ns.replicas(WEB), 3);
}
