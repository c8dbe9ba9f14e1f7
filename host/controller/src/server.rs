//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;

use axum::{Router, routing::get};
use http::{StatusCode, header};
use tokio::net::TcpListener;

use crate::{metrics::Metrics, notify::Observable};

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A standby is ready too, or a rollout would never get past it.
pub(crate) async fn serve(
    listener: TcpListener,
    metrics: Arc<Metrics>,
    obstacle: Observable<Option<String>>,
) {
    let readiness = async move || match obstacle.get() {
        None => (StatusCode::OK, "ok\n".into()),
        Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, format!("{obstacle}\n")),
    };
    let page = async move || {
        // A large fleet's page takes long enough to delay a decision.
        match tokio::task::spawn_blocking(move || metrics.render()).await {
            Ok(Ok(page)) => Ok(([(header::CONTENT_TYPE, OPENMETRICS)], page)),
            _ => Err(StatusCode::INTERNAL_SERVER_ERROR),
        }
    };
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(page));
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!(%error, "cannot serve probes and metrics");
    }
}
