//! The situations that have hurt the users of other autoscalers: outages, zero, rollouts and
//! restarts.

use http::StatusCode;

use super::*;

const LOAD: &str = "load: {http: {endpoint: api, path: /load}}";

/// The fields of a Scaler that wants one replica for every 10 of [`LOAD`].
fn on_load(more: Value, metric: Value, fallback: Value) -> Value {
    let mut fields = more;
    let mut metric = metric;
    (metric["input"], metric["averageValue"]) = ("load".into(), 10.into());
    fields["inputs"] = yaml(LOAD);
    fields["policies"] =
        json!([{"plugin": "hpa", "config": {"metrics": [metric]}, "fallback": fallback}]);
    fields
}

#[test]
fn a_fallback_waits_for_its_failures_in_a_row_and_a_success_resets_them() {
    let (ns, api) = (Namespace::new(), Endpoint::start());
    let _host = host_with(&ns, &api).start();
    // Three failures and a success, over and over.
    let polls = std::sync::atomic::AtomicUsize::new(0);
    api.set_with("/load", move |_| {
        match polls.fetch_add(1, std::sync::atomic::Ordering::Relaxed) % 4 {
            3 => Ok("20"),
            _ => Err(StatusCode::BAD_GATEWAY),
        }
    });
    ns.deployment("web", 2);
    autoscale(
        &ns,
        "web",
        on_load(json!({}), json!({}), json!({"after": 7, "replicas": 5})),
    );
    eventually("nine polls have failed", || {
        assert_eq!(replicas(&ns, "web"), 2);
        api.hits("/load") >= 12
    });

    api.set("/load", StatusCode::BAD_GATEWAY);
    reaches(&ns, "web", 5);
    ns.wait_until("scaler/web", |scaler| {
        scaler["status"]["targets"][0]["policies"][0]["failures"] == 7
    });
    api.set("/load", "20");
    reaches(&ns, "web", 2);
    ns.wait_until_ready("web");
}

#[test]
fn a_fallback_never_shrinks_and_what_cpu_wants_beats_it() {
    let (ns, api) = (Namespace::new(), Endpoint::start());
    let (metrics, _host) = (ns.metrics_api(), host_with(&ns, &api).start());
    let policies = "
        - {name: cpu, plugin: hpa, config: {metrics: [{input: cpu, averageUtilization: 50}]}}
        - {name: rps, plugin: hpa, config: {metrics: [{input: rps, averageValue: 10}]}, fallback: {after: 1, replicas: 5}}
    ";
    workload(
        &ns,
        "web",
        "{cpu: {resource: {name: cpu}}, rps: {prometheus: {endpoint: api, query: rps}}}",
        policies,
    );
    reaches(&ns, "web", 5);
    let pods = ns.ready_pods("web", START);
    pods.iter()
        .for_each(|pod| metrics.set_usage(pod, "150m", "1Mi"));
    reaches(&ns, "web", 9);
    pods.iter()
        .for_each(|pod| metrics.set_usage(pod, "1m", "1Mi"));
    after_polls(|| metrics.requests());
    assert_eq!(replicas(&ns, "web"), 9);
}

#[test]
fn a_queue_scales_to_zero_and_back_and_an_outage_wakes_it_to_the_fallback() {
    let (ns, api) = (Namespace::new(), Endpoint::start());
    let _host = host_with(&ns, &api).start();
    api.set("/load", "0");
    ns.deployment("worker", START);
    autoscale(
        &ns,
        "worker",
        on_load(
            json!({"minReplicas": 0}),
            json!({"activation": 5}),
            json!({"after": 2, "replicas": 2}),
        ),
    );
    reaches(&ns, "worker", 0);
    api.set("/load", "5");
    after_polls(|| api.hits("/load"));
    assert_eq!(replicas(&ns, "worker"), 0);
    for (load, count) in [("6", 1), ("40", 4), ("0", 0), ("down", 2)] {
        api.set("/load", load);
        reaches(&ns, "worker", count);
    }
}

#[test]
fn a_rollouts_surge_and_a_jobs_finished_pods_do_not_move_the_count() {
    let ns = Namespace::new();
    let (api, _host) = (ns.metrics_api(), ns.host().start());
    let cpu = json!({
        "inputs": {"cpu": {"resource": {"name": "cpu"}}},
        "policies": [{"plugin": "hpa", "config": {"metrics": [{"input": "cpu", "averageUtilization": 50}]}}],
    });
    // Within tolerance, with a spec of 10 and 11 running.
    ns.deployment("total", 10);
    ns.report_replicas("deployment/total", 11);
    api.set_external("depth", &[], "108");
    let policies = yaml("[{plugin: hpa, config: {metrics: [{input: depth, averageValue: 10}]}}]");
    autoscale(
        &ns,
        "total",
        json!({"inputs": yaml("depth: {externalMetric: {metric: {name: depth}}}"), "policies": policies}),
    );
    // Under the target, with a surge pod that has no sample yet.
    ns.deployment("surge", 4);
    ns.ready_pods("surge", 5)[..4]
        .iter()
        .for_each(|pod| api.set_usage(pod, "30m", "1Mi"));
    autoscale(&ns, "surge", cpu.clone());
    // A Job's pod has the Deployment's labels, and no request.
    ns.deployment("shared", START);
    ns.ready_pods("shared", START)
        .iter()
        .for_each(|pod| api.set_usage(pod, "100m", "1Mi"));
    ns.apply(
        "
        apiVersion: v1
        kind: Pod
        metadata: {name: migration, labels: {app: shared}}
        spec: {restartPolicy: Never, containers: [{name: job, image: registry.example/job}]}
        ",
    );
    ns.mark_ready("migration");
    autoscale(&ns, "shared", cpu);

    is_refused(&ns, "shared", "pod migration has no cpu request");
    ns.patch(
        "pod/migration/status",
        json!({"status": {"phase": "Succeeded"}}),
    );
    reaches(&ns, "shared", 6);
    for (name, count) in [("total", 10), ("surge", 4)] {
        assert_eq!(
            ns.wait_until_ready(name)["status"]["desiredReplicas"],
            count,
            "{name}"
        );
        assert_eq!(replicas(&ns, name), count);
    }
}

#[test]
fn a_selector_measures_each_workload_by_its_own_pods() {
    let ns = Namespace::new();
    let (api, _host) = (ns.metrics_api(), ns.host().start());
    for (name, cpu) in [("busy", "100m"), ("quiet", "10m")] {
        ns.deployment(name, START);
        ns.ready_pods(name, START)
            .iter()
            .for_each(|pod| api.set_usage(pod, cpu, "1Mi"));
    }
    let fields = "
        target: {selector: {matchExpressions: [{key: app, operator: Exists}]}}
        inputs: {cpu: {resource: {name: cpu}}}
        policies: [{plugin: hpa, config: {metrics: [{input: cpu, averageUtilization: 50}]}}]
    ";
    autoscale(&ns, "all", yaml(fields));
    reaches(&ns, "busy", 6);
    reaches(&ns, "quiet", 1);
}

#[test]
fn a_new_leader_shrinks_nothing_at_once_and_carries_on_from_a_policys_saved_state() {
    let (ns, api) = (Namespace::new(), Endpoint::start());
    let mut leader = host_with(&ns, &api).start();
    api.set("/load", "100");
    let damped = |seconds: u32| {
        let behavior = json!({"scaleDown": {"stabilizationWindowSeconds": seconds}});
        autoscale(
            &ns,
            "damped",
            on_load(json!({"behavior": behavior}), json!({}), Value::Null),
        );
    };
    let cooling = |cooldown: &str| {
        let signals = json!([{"input": "load", "setpoint": 50}]);
        let config = json!({
            "scaleOut": {"signals": signals, "maxPercent": 100, "cooldown": cooldown},
            "scaleIn": {"signals": signals, "maxPercent": 100},
        });
        autoscale(
            &ns,
            "cooling",
            json!({"inputs": yaml(LOAD), "policies": [{"plugin": "gradient", "config": config}]}),
        );
    };
    ns.deployment("damped", 6);
    ns.deployment("cooling", 4);
    ns.report_replicas("deployment/cooling", 4);
    damped(3600);
    cooling("1h");
    reaches(&ns, "damped", 10);
    reaches(&ns, "cooling", 8);
    ns.wait_for_checkpoint("cooling", |spec| saved_state(spec).is_some());

    let standby = host_with(&ns, &api).start();
    eventually("the standby polls", || {
        standby.metrics().get("trimsail_input_polls_total", &[]) > Some(0.0)
    });
    leader.kill();
    api.set("/load", "10");
    ns.release_lease();
    eventually("the standby leads", || {
        standby.metrics().get("trimsail_leader", &[]) == Some(1.0)
    });
    after_polls(|| api.hits("/load"));
    assert_eq!((replicas(&ns, "damped"), replicas(&ns, "cooling")), (10, 8));

    // Only the window and the cooldown held them.
    damped(0);
    cooling("1s");
    reaches(&ns, "damped", 1);
    reaches(&ns, "cooling", 1);
}

#[test]
fn a_pause_applies_while_the_source_is_down() {
    let (ns, api) = (Namespace::new(), Endpoint::start());
    let _host = host_with(&ns, &api).start();
    api.hang("/load");
    ns.deployment("web", START);
    autoscale(
        &ns,
        "web",
        on_load(json!({}), json!({}), json!({"after": 1, "replicas": 5})),
    );
    ns.annotate("scaler/web", "trimsail.dev/paused-replicas", "1");
    reaches(&ns, "web", 1);
}
