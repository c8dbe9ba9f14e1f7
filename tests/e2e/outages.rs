//! A failed or missing reading never shrinks a workload, and never makes it run away.

use http::StatusCode;
use serde_json::json;
use trimsail_tests::schedules::*;
use trimsail_tests::*;

const UNDAMPED: &str = "interval: 1s, behavior: {immediate: true}";

/// The Deployment `web` at 2, and a host that may poll the endpoint.
fn polled() -> (Namespace, Endpoint, Host) {
    let (ns, api) = (Namespace::new(), Endpoint::start());
    let host = ns
        .host()
        .arg(format!("--endpoint=api={}", api.url()))
        .start();
    ns.deployment("web", 2);
    (ns, api, host)
}

/// The `inputs` of a Scaler that polls each of these paths under its name.
fn inputs(names: &[&str]) -> String {
    let input = |name| format!("{name}: {{http: {{endpoint: api, path: /{name}}}}}");
    format!(
        "inputs: {{{}}}",
        names.iter().map(input).collect::<Vec<_>>().join(", ")
    )
}

/// Applies the Scaler `web`, which wants a replica for each unit of its largest input, under a
/// schedule's bound.
fn follow(ns: &Namespace, names: &[&str], bound: &str) {
    let metrics = names
        .iter()
        .map(|name| json!({"input": name, "averageValue": 1}));
    let hpa = json!({"plugin": "hpa", "config": {"metrics": metrics.collect::<Vec<_>>()}});
    let policies = format!(
        "[{hpa}, {{plugin: schedule, config: {{{}}}}}]",
        always(bound)
    );
    ns.scaler(
        "web",
        &format!(
            "{{{WEB_TARGET}, {UNDAMPED}, {}, policies: {policies}}}",
            inputs(names)
        ),
    );
}

/// By the third poll, the answer to the first has been acted on.
fn wait_for_polls(api: &Endpoint, path: &str) {
    let before = api.hits(path);
    eventually("there have been three more polls", || {
        api.hits(path) >= before + 3
    });
}

const BOTH: &[&str] = &["large", "small"];

/// `web` is at 20 for a metric that now fails, while the other needs 2.
fn with_the_larger_metric_down() -> (Namespace, Endpoint, Host) {
    let (ns, api, host) = polled();
    api.set("/large", "20");
    api.set("/small", "2");
    follow(&ns, BOTH, "");
    ns.wait_for_replicas(WEB, 20);

    api.set("/large", StatusCode::BAD_GATEWAY);
    wait_for_polls(&api, "/large");
    (ns, api, host)
}

#[test]
fn deleting_a_scaler_whose_larger_metric_is_down_leaves_the_count() {
    let (ns, _api, _host) = with_the_larger_metric_down();

    ns.delete("scaler/web");

    ns.wait_until_gone("scaler/web");
    assert_eq!(ns.replicas(WEB), 20);
}

#[test]
fn a_pause_or_a_sleep_applies_while_the_larger_metric_is_down_and_ends_at_the_old_size() {
    let (ns, api, _host) = with_the_larger_metric_down();

    ns.annotate(WEB, "trimsail.dev/paused-replicas", "1");
    ns.wait_for_replicas(WEB, 1);
    ns.annotate(WEB, "trimsail.dev/paused-replicas", None);
    ns.wait_for_replicas(WEB, 20);

    follow(&ns, BOTH, "replicas: 0");
    ns.wait_for_replicas(WEB, 0);
    follow(&ns, BOTH, "");
    ns.wait_for_replicas(WEB, 20);

    api.set("/large", "1");
    ns.wait_for_replicas(WEB, 2);
}

#[test]
fn a_floor_that_ends_while_the_source_is_down_stays_until_there_is_a_reading() {
    let (ns, api, _host) = polled();
    api.set("/load", "2");
    follow(&ns, &["load"], "min: 20");
    wait_for_baseline(&ns, "web", 20, 2);
    api.set("/load", StatusCode::BAD_GATEWAY);
    ns.wait_until_not_ready("web", "InputFailed");

    follow(&ns, &["load"], "");
    ns.wait_until_not_ready("web", "InputFailed");
    stays_at(&ns, WEB, 20);

    api.set("/load", "2");
    ns.wait_for_replicas(WEB, 2);
}

#[test]
fn a_policy_with_three_polled_inputs_takes_one_step_an_interval() {
    let (ns, api, _host) = polled();
    let names = ["a", "b", "c"];
    for name in names {
        api.set(&format!("/{name}"), "0");
    }
    let policy = "{plugin: formula, config: {expression: 'a + b + c + replicas + 1'}}";

    ns.scaler(
        "web",
        &format!(
            "{{{WEB_TARGET}, {UNDAMPED}, {}, policies: [{policy}]}}",
            inputs(&names)
        ),
    );

    eventually("it has taken six steps", || {
        let steps = ns.replicas(WEB) as usize - 2;
        let intervals = names
            .map(|name| api.hits(&format!("/{name}")))
            .into_iter()
            .max()
            .unwrap();
        assert!(
            steps <= intervals + 1,
            "{steps} steps in {intervals} intervals"
        );
        steps >= 6
    });
}

#[test]
fn a_kind_that_omits_ready_replicas_when_none_is_ready_has_none_ready() {
    let ns = Namespace::new();
    let mut crd = open_crd("leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet");
    let (version, count) = (&mut crd["spec"]["versions"][0], json!({"type": "integer"}));
    let scale =
        json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"});
    version["subresources"] = json!({"status": {}, "scale": scale});
    version["schema"]["openAPIV3Schema"]["properties"] = json!({"status": {"type": "object", "properties": {"replicas": count, "readyReplicas": count}}});
    ns.apply_object(&crd);
    ns.apply("{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, metadata: {name: model}, spec: {replicas: 4}}");
    ns.patch(
        "leaderworkerset/model/status",
        json!({"status": {"replicas": 4}}),
    );
    let _host = ns.host().start();

    let policy = "{plugin: formula, config: {expression: '10 + readyReplicas'}}";
    ns.scaler(
        "model",
        &format!(
            "{{target: {{kind: LeaderWorkerSet, name: model}}, {UNDAMPED}, policies: [{policy}]}}"
        ),
    );
    ns.wait_for_replicas("leaderworkerset/model", 10);

    ns.report_replicas("leaderworkerset/model", 3);
    ns.wait_for_replicas("leaderworkerset/model", 13);
}
