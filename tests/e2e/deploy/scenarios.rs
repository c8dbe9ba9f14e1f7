//! One use of each rule in the host's role, and of each volume in its pod.

use http::header::AUTHORIZATION;
use http::{HeaderMap, StatusCode};
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use trimsail_tests::schedules::{always, schedule};
use trimsail_tests::*;

use super::helm::Release;

/// What an operator has set up before the install: a server that wants a token, its Secret, and a
/// folder of plugins.
pub struct World {
    queue: Endpoint,
}

impl World {
    pub fn around(admin: &Namespace) -> Self {
        let certificate = Certificate::generate();
        let queue = Endpoint::served_by(|router| Server::https(router, &certificate));
        queue.set_with("/depth", |headers: &HeaderMap| {
            let is_known = headers
                .get(AUTHORIZATION)
                .is_some_and(|login| login == "Bearer sesame");
            if is_known {
                Ok("7")
            } else {
                Err(StatusCode::UNAUTHORIZED)
            }
        });
        let login = json!({"token": "sesame", "ca.crt": certificate.pem});
        admin.apply_object(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "queue"}, "stringData": login}),
        );
        store_plugin(admin, "folder", 6);
        Self { queue }
    }

    pub fn values(&self) -> Value {
        json!({
            "config": {"endpoints": {"queue": {
                "url": format!("https://localhost:{}", self.queue.port()),
                "caFile": "/etc/trimsail/credentials/queue/ca.crt",
                "tokenFile": "/etc/trimsail/credentials/queue/token",
            }}},
            "credentials": {"queue": {"secret": {"secretName": "queue"}}},
            "pluginVolume": {"configMap": {"name": "folder"}},
        })
    }

    pub fn play(&self, release: &Release, ns: &Namespace) {
        schedules(ns);
        inputs(ns);
        plugins(&release.ns, ns);
        other_autoscalers(ns);
        for scaler in ns.list("scalers") {
            ns.wait_until_ready(super::text(&scaler["metadata"]["name"]));
        }
    }
}

/// A ConfigMap `NAME` holding `NAME.wasm`, which pins its target to `count`.
fn store_plugin(ns: &Namespace, name: &str, count: u32) {
    let data = json!({format!("{name}.wasm"): ByteString(guest::pinning(count))});
    ns.apply_object(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "binaryData": data}));
}

/// Applies a Deployment of one replica, and a Scaler for it with the same name.
fn scaled(ns: &Namespace, name: &str, fields: &str) -> String {
    ns.deployment(name, 1);
    ns.scaler(
        name,
        &format!("{{target: {{kind: Deployment, name: {name}}}, behavior: {{immediate: true}}, {fields}}}"),
    );
    format!("deployment/{name}")
}

fn schedules(ns: &Namespace) {
    ns.stateful_set("database", 2);
    schedule(
        ns,
        "database",
        "target: {kind: StatefulSet, name: database}",
        &always("replicas: 3"),
    );
    ns.wait_for_replicas("statefulset/database", 3);
    ns.wait_for_event("statefulset/database", "3");
    ns.delete("scaler/database");
    ns.wait_until_gone("scaler/database");
    assert_eq!(ns.replicas("statefulset/database"), 2);

    ns.deployment("ranged", 3);
    ns.hpa("ranged", 2, 8);
    schedule(
        ns,
        "ranged",
        "target: {kind: HorizontalPodAutoscaler, name: ranged}",
        &always("min: 6, max: 30"),
    );
    ns.wait_for_range("ranged", 6, 30);

    schedule(
        ns,
        "selected",
        "target: {selector: {matchLabels: {app: database}}}",
        &always("replicas: 0"),
    );
    ns.wait_for_replicas("statefulset/database", 0);
}

fn inputs(ns: &Namespace) {
    ns.deployment("loaded", 1);
    let (metrics, pods) = (ns.metrics_api(), ns.ready_pods("loaded", 1));
    metrics.set_usage(&pods[0], "100m", "1Mi");
    metrics.set_pod_metric(&pods[0], "sessions", "1");
    metrics.set_object_metric("services/front", "hits", "1");
    metrics.set_external("lag", &[], "1");
    ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: floor}, data: {count: '1'}}");
    let loaded = scaled(
        ns,
        "loaded",
        "interval: 1s,
        inputs: {
          cpu: {resource: {name: cpu}},
          sessions: {podsMetric: {metric: {name: sessions}}},
          hits: {objectMetric: {describedObject: {apiVersion: v1, kind: Service, name: front}, metric: {name: hits}}},
          lag: {externalMetric: {metric: {name: lag}}},
          floor: {watch: {apiVersion: v1, kind: ConfigMap, name: floor, pointer: /data/count}},
          depth: {http: {endpoint: queue, path: /depth}}},
        policies: [{plugin: hpa, config: {metrics: [
          {input: cpu, averageUtilization: 100}, {input: sessions, averageValue: 1}, {input: hits, averageValue: 1},
          {input: lag, averageValue: 1}, {input: floor, averageValue: 1}, {input: depth, averageValue: 1}]}}]",
    );
    ns.wait_for_replicas(&loaded, 7);
}

fn plugins(admin: &Namespace, ns: &Namespace) {
    ns.wait_for_replicas(&scaled(ns, "folder", "policies: [{plugin: folder}]"), 6);
    for (home, name) in [(ns, "own"), (admin, "common")] {
        store_plugin(home, name, 4);
        home.apply(&format!(
            "
            apiVersion: trimsail.dev/v1alpha1
            kind: Plugin
            metadata: {{name: {name}}}
            spec: {{source: {{configMap: {{name: {name}, key: {name}.wasm}}}}}}
            "
        ));
        let workload = scaled(ns, name, &format!("policies: [{{plugin: {name}}}]"));
        ns.wait_for_replicas(&workload, 4);
        store_plugin(home, name, 5);
        ns.wait_for_replicas(&workload, 5);
        home.wait_until(&format!("plugin/{name}"), is_ready);
    }
}

fn other_autoscalers(ns: &Namespace) {
    ns.deployment("stepped", 1);
    ns.hpa("stepped", 1, 2);
    ns.deployment("custom", 1);
    ns.apply(
        "
        apiVersion: scaling.k8s.restdev.com/v1alpha1
        kind: ScheduledScaler
        metadata: {name: stepped}
        spec:
          target: {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, name: stepped}
          steps: [{runat: '0 0 0 1 1 *', mode: range, minReplicas: 3, maxReplicas: 9}]
        ---
        apiVersion: custompodautoscaler.com/v1
        kind: CustomPodAutoscaler
        metadata: {name: custom, annotations: {trimsail.dev/plugin: folder}}
        spec:
          template: {spec: {containers: [{name: scaler, image: registry.example/scaler}]}}
          scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: custom}
        ",
    );
    ns.wait_for_range("stepped", 3, 9);
    ns.wait_until("scheduledscaler/stepped", |stepped| {
        stepped["status"]["maxReplicas"] == 9
    });
    ns.wait_for_replicas("deployment/custom", 6);
}

/// Also shows that a selector spares the host's own Deployment.
pub fn select_across_namespaces(release: &Release) {
    let (admin, preview) = (&release.ns, release.ns.plane().namespace());
    preview.deployment("site", 2);
    let namespaces = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": [admin.name(), preview.name()]});
    let target = format!(
        "target: {{selector: {{}}, namespaceSelector: {{matchExpressions: [{namespaces}]}}}}"
    );
    schedule(admin, "previews", &target, &always("replicas: 0"));
    preview.wait_for_replicas("deployment/site", 0);
    admin.wait_until_ready("previews");
    assert_eq!(admin.replicas("deployment/trimsail"), 2);
}
