//! A loopback server whose answers a test sets: a queue's API, an exporter, or a pod's own port.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode, Uri};
use parking_lot::Mutex;

use crate::Server;

type Answer = Arc<dyn Fn(&HeaderMap) -> Option<Response> + Send + Sync>;

#[derive(Default)]
struct Script {
    answers: HashMap<String, Answer>,
    requests: Vec<(Uri, HeaderMap)>,
}

/// Answers 404 to every path that has not been set.
pub struct Endpoint {
    server: Server,
    script: Arc<Mutex<Script>>,
}

impl Endpoint {
    pub fn start() -> Self {
        Self::served_by(Server::http)
    }

    /// For one with TLS.
    pub fn served_by(serve: impl FnOnce(Router) -> Server) -> Self {
        let script = Arc::<Mutex<Script>>::default();
        Self {
            server: serve(Router::new().fallback(answer).with_state(script.clone())),
            script,
        }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn port(&self) -> u16 {
        self.server.port()
    }

    /// From now on `path` answers with anything that axum can send: a string, or a status and a
    /// string, say.
    pub fn set(&self, path: &str, response: impl IntoResponse + Clone + Send + Sync + 'static) {
        self.set_with(path, move |_| response.clone());
    }

    /// [`Self::set`] for an answer that depends on the request's headers.
    pub fn set_with<R: IntoResponse>(
        &self,
        path: &str,
        answer: impl Fn(&HeaderMap) -> R + Send + Sync + 'static,
    ) {
        self.script.lock().answers.insert(
            path.into(),
            Arc::new(move |headers| Some(answer(headers).into_response())),
        );
    }

    /// From now on `path` accepts requests and never answers.
    pub fn hang(&self, path: &str) {
        self.script
            .lock()
            .answers
            .insert(path.into(), Arc::new(|_| None));
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<(Uri, HeaderMap)> {
        self.script.lock().requests.clone()
    }

    /// How often `path` has been asked for.
    pub fn hits(&self, path: &str) -> usize {
        self.script
            .lock()
            .requests
            .iter()
            .filter(|(uri, _)| uri.path() == path)
            .count()
    }
}

async fn answer(State(script): State<Arc<Mutex<Script>>>, request: Request) -> Response {
    let (head, _) = request.into_parts();
    let answer = {
        let mut script = script.lock();
        script
            .requests
            .push((head.uri.clone(), head.headers.clone()));
        script.answers.get(head.uri.path()).cloned()
    };
    match answer.map(|answer| answer(&head.headers)) {
        Some(Some(response)) => response,
        Some(None) => std::future::pending().await,
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
