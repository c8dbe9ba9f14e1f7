//! The resource, custom and external metrics APIs, served behind the real aggregation layer with
//! what a test sets.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, OnceLock};

use axum::extract::{Path, Query, State};
use axum::routing::get;
use axum::{Json, Router};
use http::{Method, StatusCode};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Certificate, Client, ControlPlane, Namespace, Server, eventually};

const RESOURCE: &str = "metrics.k8s.io";
const CUSTOM: &str = "custom.metrics.k8s.io";
const EXTERNAL: &str = "external.metrics.k8s.io";

/// What each namespace has.
type MetricsStore = Arc<Mutex<HashMap<String, NamespaceMetrics>>>;

#[derive(Default)]
struct NamespaceMetrics {
    /// By group, the path below the namespace, and the item's own name.
    entries: BTreeMap<(&'static str, String, String), Entry>,
    failure: Option<StatusCode>,
    requests: usize,
}

struct Entry {
    /// What `labelSelector` is matched against.
    labels: Value,
    item: Value,
}

/// The metrics of one namespace. Values are quantities, and a sample's time is that of the request
/// unless it is set.
pub struct MetricsApi {
    client: Client,
    namespace: String,
    store: MetricsStore,
    at: Option<Timestamp>,
}

impl ControlPlane {
    /// Registers the three APIs, the custom one in this version, unless they are registered
    /// already.
    #[track_caller]
    pub fn serve_metrics(&self, custom_version: &str) {
        self.metrics_store(custom_version);
    }

    #[track_caller]
    fn metrics_store(&self, custom_version: &str) -> MetricsStore {
        type Installed = Arc<OnceLock<(Server, MetricsStore)>>;
        static BY_PLANE: LazyLock<Mutex<HashMap<String, Installed>>> =
            LazyLock::new(Mutex::default);
        let installed = BY_PLANE.lock().entry(self.url.clone()).or_default().clone();
        let (_, store) = installed.get_or_init(|| {
            let store = MetricsStore::default();
            let router = Router::new()
                .route("/apis/{group}/{version}", get(describe))
                .route(
                    "/apis/{group}/{version}/namespaces/{namespace}/{*path}",
                    get(list),
                );
            let server = Server::https(router.with_state(store.clone()), &Certificate::generate());
            let apis = [
                (RESOURCE, "v1beta1"),
                (CUSTOM, custom_version),
                (EXTERNAL, "v1beta1"),
            ];
            for (group, version) in apis {
                self.register_api(group, version, server.port());
            }
            let is_served = |(group, version)| {
                self.call(Method::GET, &format!("/apis/{group}/{version}"), None)
                    .is_ok()
            };
            eventually("the metrics APIs are served", || {
                apis.into_iter().all(is_served)
            });
            (server, store)
        });
        store.clone()
    }
}

impl Namespace {
    /// This namespace's part of the metrics APIs, which the first call on a control plane
    /// registers.
    #[track_caller]
    pub fn metrics_api(&self) -> MetricsApi {
        let store = self.plane().metrics_store("v1beta2");
        MetricsApi {
            client: Client::clone(self),
            namespace: self.name().into(),
            store,
            at: None,
        }
    }

    /// Makes `count` ready pods, `APP-0` onwards, and reports them in the status of the Deployment
    /// `app`.
    #[track_caller]
    pub fn ready_pods(&self, app: &str, count: u32) -> Vec<String> {
        let pods: Vec<String> = (0..count).map(|index| format!("{app}-{index}")).collect();
        for pod in &pods {
            self.pod(pod, app);
            self.mark_ready(pod);
        }
        self.report_replicas(&format!("deployment/{app}"), count);
        pods
    }
}

impl MetricsApi {
    /// A handle whose samples were all taken at `at`.
    pub fn taken_at(&self, at: Timestamp) -> Self {
        Self {
            client: self.client.clone(),
            namespace: self.namespace.clone(),
            store: self.store.clone(),
            at: Some(at),
        }
    }

    /// What the container `app` of an existing pod uses.
    #[track_caller]
    pub fn set_usage(&self, pod: &str, cpu: &str, memory: &str) {
        self.set_containers(
            pod,
            json!([{"name": "app", "usage": {"cpu": cpu, "memory": memory}}]),
        );
    }

    /// The `containers` of an existing pod's PodMetrics.
    #[track_caller]
    pub fn set_containers(&self, pod: &str, containers: Value) {
        let item = json!({"metadata": {"name": pod, "namespace": self.namespace}, "window": "15s", "containers": containers});
        self.put(
            (RESOURCE, "pods".into(), pod.into()),
            self.labels_of(pod),
            item,
        );
    }

    /// A custom metric of an existing pod.
    #[track_caller]
    pub fn set_pod_metric(&self, pod: &str, metric: &str, value: &str) {
        let item = json!({"describedObject": {"kind": "Pod", "name": pod}, "value": value});
        self.put(
            (CUSTOM, format!("pods/*/{metric}"), pod.into()),
            self.labels_of(pod),
            item,
        );
    }

    /// A custom metric of an object such as `services/web` or `deployments.apps/web`, or `metrics`
    /// for the namespace.
    pub fn set_object_metric(&self, object: &str, metric: &str, value: &str) {
        let item = json!({"describedObject": {"name": object.rsplit('/').next()}, "value": value});
        self.put(
            (CUSTOM, format!("{object}/{metric}"), String::new()),
            Value::Null,
            item,
        );
    }

    /// One series of an external metric.
    pub fn set_external(&self, metric: &str, labels: &[(&str, &str)], value: &str) {
        let labels = json!(labels.iter().copied().collect::<BTreeMap<_, _>>());
        let item = json!({"metricName": metric, "metricLabels": labels, "value": value});
        self.put((EXTERNAL, metric.into(), labels.to_string()), labels, item);
    }

    /// Removes every sample, so that every list is empty.
    pub fn clear(&self) {
        self.with_namespace(|metrics| metrics.entries.clear());
    }

    /// Answers every request with this status, or with `None` works again. A 404 says that there is
    /// no such series.
    pub fn fail(&self, status: Option<StatusCode>) {
        self.with_namespace(|metrics| metrics.failure = status);
    }

    /// How many requests there have been for this namespace.
    pub fn requests(&self) -> usize {
        self.with_namespace(|metrics| metrics.requests)
    }

    #[track_caller]
    fn labels_of(&self, pod: &str) -> Value {
        self.client.get(&format!("pod/{pod}"))["metadata"]["labels"].take()
    }

    fn put(&self, key: (&'static str, String, String), labels: Value, mut item: Value) {
        item["timestamp"] = json!(self.at);
        self.with_namespace(|metrics| metrics.entries.insert(key, Entry { labels, item }));
    }

    fn with_namespace<T>(&self, work: impl FnOnce(&mut NamespaceMetrics) -> T) -> T {
        work(self.store.lock().entry(self.namespace.clone()).or_default())
    }
}

fn list_kind(group: &str) -> &'static str {
    match group {
        RESOURCE => "PodMetricsList",
        CUSTOM => "MetricValueList",
        _ => "ExternalMetricValueList",
    }
}

/// kubectl complains of a group with no resource, so each has one.
async fn describe(Path((group, version)): Path<(String, String)>) -> Json<Value> {
    let (name, kind) = if group == RESOURCE {
        ("pods", "PodMetrics")
    } else {
        ("load", list_kind(&group))
    };
    let resource = json!({"name": name, "singularName": "", "namespaced": true, "kind": kind, "verbs": ["get"]});
    Json(
        json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": format!("{group}/{version}"), "resources": [resource]}),
    )
}

async fn list(
    State(store): State<MetricsStore>,
    Path((group, version, namespace, path)): Path<(String, String, String, String)>,
    Query(query): Query<HashMap<String, String>>,
) -> (StatusCode, Json<Value>) {
    let mut store = store.lock();
    let metrics = store.entry(namespace).or_default();
    metrics.requests += 1;
    if let Some(status) = metrics.failure {
        let mut body = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status.as_u16()});
        body["message"] = "the adapter is out of order".into();
        if status == StatusCode::NOT_FOUND {
            body["reason"] = "NotFound".into();
            body["message"] = format!("the server could not find the metric {path}").into();
        }
        return (status, Json(body));
    }
    // Only `key=value` terms are understood.
    let terms: Vec<_> = query
        .get("labelSelector")
        .iter()
        .flat_map(|all| all.split(','))
        .filter_map(|term| term.split_once('='))
        .collect();
    let entries = metrics
        .entries
        .iter()
        .filter(|((its_group, its_path, _), entry)| {
            *its_group == group
                && *its_path == path
                && terms.iter().all(|&(key, value)| entry.labels[key] == value)
        });
    let stamped = |(_, entry): (_, &Entry)| {
        let mut item = entry.item.clone();
        if item["timestamp"].is_null() {
            item["timestamp"] = json!(Timestamp::now());
        }
        item
    };
    let items: Vec<Value> = entries.map(stamped).collect();
    (
        StatusCode::OK,
        Json(
            json!({"apiVersion": format!("{group}/{version}"), "kind": list_kind(&group), "items": items}),
        ),
    )
}
