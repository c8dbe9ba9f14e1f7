//! Each polled source moves a workload.

use http::StatusCode;

use super::*;

#[test]
fn cpu_and_memory_come_from_the_resource_api_and_pods_are_watched_only_meanwhile() {
    let ns = Namespace::new();
    let (api, host) = (ns.metrics_api(), ns.host().start());
    let watched_pods = || {
        host.metrics()
            .get("trimsail_watch_objects", &[("kind", "Pod")])
    };
    ns.deployment("web", START);
    for pod in ns.ready_pods("web", START) {
        let app = json!({"name": "app", "usage": {"cpu": "60000000n", "memory": "300Mi"}});
        api.set_containers(
            &pod,
            json!([app, {"name": "proxy", "usage": {"cpu": "40m", "memory": "1Gi"}}]),
        );
    }
    assert_eq!(watched_pods(), None);

    let on = |resource: Value, metric: Value| {
        let policies = json!([{"plugin": "hpa", "config": {"metrics": [metric]}}]);
        autoscale(
            &ns,
            "web",
            json!({"inputs": {"use": {"resource": resource}}, "policies": policies}),
        );
    };
    on(
        json!({"name": "cpu"}),
        json!({"input": "use", "averageUtilization": 50}),
    );
    reaches(&ns, "web", 6);
    on(
        json!({"name": "memory", "container": "app"}),
        json!({"input": "use", "averageValue": "100Mi"}),
    );
    reaches(&ns, "web", 9);
    on(
        json!({"name": "cpu", "container": "typo"}),
        json!({"input": "use", "averageUtilization": 50}),
    );
    fails_with(
        &ns,
        "web",
        "no pod of the target has a container named \"typo\"",
    );
    assert_eq!(watched_pods(), Some(3.0));

    ns.delete("scaler/web");
    eventually("pods are no longer watched", || watched_pods().is_none());
}

#[test]
fn custom_and_external_metrics_come_through_the_aggregation_layer() {
    let ns = Namespace::new();
    let (api, _host) = (ns.metrics_api(), ns.host().start());
    api.set_object_metric("ingresses.networking.k8s.io/main", "rps", "40");
    api.set_object_metric("metrics", "rps", "50");
    for (queue, shard, depth) in [
        ("mail", "a", "25"),
        ("mail", "b", "44500m"),
        ("other", "a", "1k"),
    ] {
        api.set_external("broker|depth", &[("queue", queue), ("shard", shard)], depth);
    }
    let of = |object: &str| {
        format!("{{objectMetric: {{describedObject: {{{object}}}, metric: {{name: rps}}}}}}")
    };
    follow(
        &ns,
        "object",
        &of("apiVersion: networking.k8s.io/v1, kind: Ingress, name: main"),
    );
    follow(
        &ns,
        "namespace",
        &of("apiVersion: v1, kind: Namespace, name: kube-system"),
    );
    follow(
        &ns,
        "external",
        "{externalMetric: {metric: {name: 'Broker|Depth', selector: {matchLabels: {queue: mail}}}}}",
    );
    follow(&ns, "pods", "{podsMetric: {metric: {name: sessions}}}");
    ns.ready_pods("pods", START)
        .iter()
        .for_each(|pod| api.set_pod_metric(pod, "sessions", "20"));
    follow(
        &ns,
        "climbing",
        "{externalMetric: {metric: {name: ../other/depth}}}",
    );

    for (name, count) in [
        ("object", 4),
        ("namespace", 5),
        ("pods", 6),
        ("external", 7),
    ] {
        reaches(&ns, name, count);
    }
    is_refused(&ns, "climbing", "metric.name must be a name");

    api.fail(Some(StatusCode::INTERNAL_SERVER_ERROR));
    for name in ["object", "pods", "external"] {
        fails_with(&ns, name, "the adapter is out of order");
    }
    api.clear();
    api.fail(None);
    for (name, count) in [("object", 4), ("pods", 6), ("external", 7)] {
        fails_with(&ns, name, "the result is empty");
        assert_eq!(replicas(&ns, name), count);
    }
}

#[test]
fn a_missing_adapter_or_permission_is_named_and_an_adapter_of_the_older_version_serves() {
    let plane = ControlPlane::start(Options::default());
    let ns = plane.namespace();
    let grant = |more: &str| {
        ns.apply(&format!(
            "
            apiVersion: v1
            kind: ServiceAccount
            metadata: {{name: host}}
            ---
            apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRole
            metadata: {{name: host}}
            rules:
              - {{apiGroups: ['', apps, autoscaling, coordination.k8s.io, events.k8s.io, trimsail.dev], resources: ['*'], verbs: ['*']}}
              - {{apiGroups: [{more}], resources: ['*'], verbs: [get, list]}}
            ---
            apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRoleBinding
            metadata: {{name: host}}
            roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: host}}
            subjects: [{{kind: ServiceAccount, name: host, namespace: {}}}]
            ",
            ns.name()
        ))
    };
    grant("batch");
    let _host = ns
        .host()
        .kubeconfig(&plane.service_account_kubeconfig(ns.name(), "host"))
        .start();
    follow(
        &ns,
        "web",
        "{objectMetric: {describedObject: {kind: Service, name: web}, metric: {name: rps}}}",
    );
    is_refused(&ns, "web", "check that an adapter is installed");

    plane.serve_metrics("v1beta1");
    ns.metrics_api()
        .set_object_metric("services/web", "rps", "50");
    is_refused(
        &ns,
        "web",
        r#"add the rule {apiGroups: ["custom.metrics.k8s.io"]"#,
    );
    grant("custom.metrics.k8s.io");
    reaches(&ns, "web", 5);
}

#[test]
fn a_real_prometheus_is_queried_and_its_odd_results_are_failures() {
    let (ns, prometheus) = (Namespace::new(), Prometheus::shared());
    let _host = ns
        .host()
        .args(["--endpoint", &format!("prometheus={}", prometheus.url())])
        .start();
    let series = |shard: &str| format!("sources_depth{{shard=\"{shard}&+\"}}");
    prometheus.set(&series("a"), 20.0);
    prometheus.set(&series("b"), 40.0);
    let query = |name: &str, query: &str, default: Option<u32>| {
        follow(
            &ns,
            name,
            &json!({"prometheus": {"endpoint": "prometheus", "query": query}, "default": default})
                .to_string(),
        );
    };
    query("sum", "sum(sources_depth)", None);
    query("escaped", &format!("{} + 10", series("b")), None);
    query("scalar", "7 * 10", None);
    query("defaulted", "sources_absent", Some(10));
    let odd = [
        ("nan", "sum(sources_depth) * 0 / 0", "the value is NaN"),
        ("infinite", "sum(sources_depth) / 0", "the value is inf"),
        (
            "several",
            "sources_depth",
            "several series where one is needed",
        ),
        ("range", "sources_depth[1m]", "the result is a matrix"),
        ("syntax", "sum(", "parse error"),
    ];
    odd.iter()
        .for_each(|(name, text, _)| query(name, text, Some(0)));

    for (name, count) in [("sum", 6), ("escaped", 5), ("scalar", 7), ("defaulted", 1)] {
        reaches(&ns, name, count);
    }
    odd.iter()
        .for_each(|(name, _, cause)| is_refused(&ns, name, cause));
    prometheus.remove(&series("b"));
    reaches(&ns, "sum", 2);
    fails_with(&ns, "escaped", "the result is empty");
    assert_eq!(replicas(&ns, "escaped"), 5);
}

#[test]
fn identical_inputs_share_one_fetch_which_ends_with_the_last() {
    let (ns, api) = (Namespace::new(), Endpoint::start());
    let host = host_with(&ns, &api).start();
    api.set("/queue", r#"{"queue": {"depth": 50}}"#);
    let names = ["a", "b", "c", "d", "e"];
    let began = std::time::Instant::now();
    names.iter().for_each(|name| {
        follow(
            &ns,
            name,
            "{http: {endpoint: api, path: '/queue?name=mail', pointer: /queue/depth}}",
        )
    });
    names.iter().for_each(|name| reaches(&ns, name, 5));
    after_polls(|| api.hits("/queue"));
    api.set("/queue", r#"{"queue": {"depth": "70"}}"#);
    names.iter().for_each(|name| reaches(&ns, name, 7));
    assert!(api.hits("/queue") as u64 <= began.elapsed().as_secs() + 2);
    assert_eq!(api.requests()[0].0.query(), Some("name=mail"));

    let running = || host.metrics().get("trimsail_inputs", &[("source", "http")]);
    assert_eq!(running(), Some(1.0));
    names
        .iter()
        .for_each(|name| ns.delete(&format!("scaler/{name}")));
    eventually("the fetch has ended", || running() == Some(0.0));
}

#[test]
fn ready_pods_are_asked_and_those_on_the_hosts_network_never_are() {
    let (ns, port) = (Namespace::new(), Endpoint::start());
    let _host = ns.host().config("podNetworks: [127.0.0.1/32]").start();
    let ask = |name: &str| {
        follow(
            &ns,
            name,
            &format!(
                "{{http: {{pods: {{port: {}}}, path: /{name}, pointer: /busy}}}}",
                port.port()
            ),
        );
        port.set(&format!("/{name}"), r#"{"busy": 20}"#);
    };
    ask("web");
    ns.ready_pods("web", START);
    ask("unready");
    ns.pod("unready-0", "unready");
    ns.patch(
        "pod/unready-0/status",
        json!({"status": {"phase": "Running", "podIP": "127.0.0.1"}}),
    );
    ask("node");
    ns.apply(
        "
        apiVersion: v1
        kind: Pod
        metadata: {name: node-0, labels: {app: node}}
        spec: {hostNetwork: true, containers: [{name: app, image: registry.example/app}]}
        ",
    );
    ns.mark_ready("node-0");

    reaches(&ns, "web", 6);
    is_refused(&ns, "node", "pod node-0: it uses hostNetwork");
    port.set("/web", StatusCode::SERVICE_UNAVAILABLE);
    fails_with(
        &ns,
        "web",
        "no pod gave a value; pod web-0: it answered 503",
    );
    assert_eq!(
        (
            port.hits("/node"),
            port.hits("/unready"),
            replicas(&ns, "web")
        ),
        (0, 0, 6)
    );
}

#[test]
fn a_pod_that_claims_a_loopback_address_is_not_asked_by_default() {
    let (ns, port) = (Namespace::new(), Endpoint::start());
    let _host = ns.host().start();
    port.set("/busy", "20");
    let input = format!("{{http: {{pods: {{port: {}}}, path: /busy}}}}", port.port());
    follow(&ns, "web", &input);
    ns.ready_pods("web", START);

    is_refused(&ns, "web", "127.0.0.1 is a loopback address");
    assert_eq!(port.hits("/busy"), 0);
}

#[test]
fn a_pods_input_lists_the_targets_own_pods_ready_or_not_and_needs_their_selector() {
    // The answer is laid out at 2048: an error's text is at 8, and the length of the list at 20.
    let one_for_each_pod = guest::Guest::new(
        "(call $inputs/pods (i32.const 1024) (i32.const 4) (i32.const 2048))
         (if (result i32) (i32.load8_u (i32.const 2048))
           (then (call $fail (i32.load (i32.const 2056)) (i32.load (i32.const 2060))))
           (else (call $want (i32.load (i32.const 2068)))))",
    );
    let one_for_each_pod = one_for_each_pod
        .import("inputs/pods", "(param i32 i32 i32)")
        .text(1024, "mine");
    let (ns, folder) = (Namespace::new(), Scratch::new());
    folder.write("census.wasm", one_for_each_pod.build());
    ns.define_pools();
    let pool = ns.pool(json!({"size": START}));
    ns.deployment("web", START);
    ns.ready_pods("web", 4);
    ns.pod("web-pending", "web");
    ns.pod("stranger", "other");
    let _host = ns.host().plugin_dir(folder.path()).start();

    let mut fields = json!({"inputs": {"mine": {"pods": {}}}, "policies": [{"plugin": "census"}]});
    autoscale(&ns, "web", fields.clone());
    fields["target"] = yaml(&ns.pool_target())["target"].take();
    autoscale(&ns, "pool", fields);

    reaches(&ns, "web", 5);
    ns.delete("pod/web-pending");
    reaches(&ns, "web", 4);
    fails_with(
        &ns,
        "pool",
        "the target does not say which pods are its own",
    );
    assert_eq!(ns.replicas(&pool), START);
}
