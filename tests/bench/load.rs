//! A number that a benchmark turns up, served as an external metric or as Prometheus would, with a
//! note of each poll.

use std::sync::Arc;

use axum::routing::{any, get};
use axum::{Json, Router};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use trimsail_tests::*;

/// The load that one replica is meant to carry.
pub const PER_REPLICA: u32 = 100;

#[derive(Default)]
struct State {
    value: u32,
    polls: Vec<Timestamp>,
}

pub struct Load {
    state: Arc<Mutex<State>>,
    server: Server,
}

impl Load {
    /// The external metric `load`, behind the API server's aggregation layer.
    pub fn external(plane: &ControlPlane, replicas: u32) -> Self {
        let (state, read) = reader(replicas);
        let list = move || async move {
            let item = json!({"metricName": "load", "timestamp": Timestamp::now(), "value": read().to_string()});
            Json(
                json!({"apiVersion": "external.metrics.k8s.io/v1beta1", "kind": "ExternalMetricValueList", "items": [item]}),
            )
        };
        let resources = json!({"kind": "APIResourceList", "groupVersion": "external.metrics.k8s.io/v1beta1", "resources": []});
        let routes = Router::new()
            .route("/", get(Json(resources)))
            .route("/namespaces/{namespace}/load", get(list));
        let router = Router::new().nest("/apis/external.metrics.k8s.io/v1beta1", routes);
        let server = Server::https(router, &Certificate::generate());
        plane.register_api("external.metrics.k8s.io", "v1beta1", server.port());
        Self { state, server }
    }

    /// The answer to any instant query.
    pub fn prometheus(replicas: u32) -> Self {
        let (state, read) = reader(replicas);
        let query = move || async move {
            let sample =
                json!({"metric": {}, "value": [Timestamp::now().as_second(), read().to_string()]});
            Json(json!({"status": "success", "data": {"resultType": "vector", "result": [sample]}}))
        };
        Self {
            state,
            server: Server::http(Router::new().route("/api/v1/query", any(query))),
        }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Sets the load to what needs this many replicas, and forgets the polls so far.
    pub fn need(&self, replicas: u32) {
        *self.state.lock() = State {
            value: replicas * PER_REPLICA,
            polls: Vec::new(),
        };
    }

    pub fn polls(&self) -> Vec<Timestamp> {
        self.state.lock().polls.clone()
    }
}

fn reader(
    replicas: u32,
) -> (
    Arc<Mutex<State>>,
    impl Fn() -> u32 + Clone + Send + Sync + 'static,
) {
    let state = Arc::new(Mutex::new(State {
        value: replicas * PER_REPLICA,
        polls: Vec::new(),
    }));
    (state.clone(), move || {
        let mut state = state.lock();
        state.polls.push(Timestamp::now());
        // A real reading never repeats. These all need the same count.
        state.value - 1 - state.polls.len() as u32 % 5
    })
}

/// The spec of a Scaler that follows an input, given as YAML, with no damping.
pub fn on_load(input: &str, interval_seconds: u32) -> Value {
    yaml(&format!(
        "
        interval: {interval_seconds}s
        behavior: {{immediate: true}}
        inputs: {{load: {input}}}
        policies: [{{plugin: hpa, config: {{tolerance: 0, metrics: [{{input: load, averageValue: {PER_REPLICA}}}]}}}}]
        "
    ))
}
