//! A real OCI registry on loopback, and a front for it with TLS and a login.

use std::path::Path;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};

use crate::server::http_client;
use crate::{
    Certificate, Process, Scratch, Server, command, eventually, free_port, http_get, succeed,
};

/// `user:password` in base64, as Docker's `config.json` holds it. [`Registry::guarded`] takes no
/// other.
pub const REGISTRY_LOGIN: &str = "dXNlcjpwYXNzd29yZA==";

/// crane's registry, over plain HTTP. It keeps what it is given until it is dropped.
pub struct Registry {
    host: String,
    _process: Process,
}

impl Registry {
    pub fn start() -> Self {
        let host = format!("127.0.0.1:{}", free_port());
        let mut process =
            Process::spawn(command("crane").args(["registry", "serve", "--address", &host]));
        eventually("the registry answers", || {
            process.assert_running();
            http_get(&format!("http://{host}/v2/")).is_some()
        });
        Self {
            host,
            _process: process,
        }
    }

    /// As `127.0.0.1:PORT`.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Pushes a component to `name`, such as `team/rule:1`, with oras. Returns the whole reference.
    #[track_caller]
    pub fn push(&self, name: &str, component: &[u8]) -> String {
        self.push_as(name, "component:application/wasm", component)
    }

    /// `file` is as oras takes it: a name, and optionally a colon and a media type.
    #[track_caller]
    pub fn push_as(&self, name: &str, file: &str, content: &[u8]) -> String {
        let (files, reference) = (Scratch::new(), format!("{}/{name}", self.host));
        let path = files.write(file.split_once(':').map_or(file, |(name, _)| name), content);
        let folder = path.parent().unwrap_or(Path::new("."));
        succeed(command("oras").current_dir(folder).args([
            "push",
            "--plain-http",
            &reference,
            file,
        ]));
        reference
    }

    /// The same registry behind Docker's token login, over TLS if there is a certificate.
    pub fn guarded(&self, certificate: Option<&Certificate>) -> Server {
        let (upstream, client) = (format!("http://{}", self.host), http_client(&[]));
        let scheme = if certificate.is_some() {
            "https"
        } else {
            "http"
        };
        let issue = async |headers: HeaderMap| match headers.get(AUTHORIZATION) {
            Some(login) if *login == format!("Basic {REGISTRY_LOGIN}") => {
                r#"{"token": "granted"}"#.into_response()
            }
            _ => StatusCode::UNAUTHORIZED.into_response(),
        };
        let pass_on =
            move |request: Request| forward(client.clone(), upstream.clone(), scheme, request);
        let router = Router::new().route("/token", get(issue)).fallback(pass_on);
        match certificate {
            Some(certificate) => Server::https(router, certificate),
            None => Server::http(router),
        }
    }
}

async fn forward(
    client: reqwest::Client,
    upstream: String,
    scheme: &str,
    request: Request,
) -> Response {
    let (head, body) = request.into_parts();
    if head
        .headers
        .get(AUTHORIZATION)
        .is_none_or(|token| token != "Bearer granted")
    {
        let host = head.headers[HOST].to_str().expect("a host is text");
        let challenge = format!(r#"Bearer realm="{scheme}://{host}/token",service="registry""#);
        return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, challenge)]).into_response();
    }
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    match client
        .request(head.method, format!("{upstream}{}", head.uri))
        .headers(head.headers)
        .body(body)
        .send()
        .await
    {
        Ok(reply) => (
            reply.status(),
            reply.headers().clone(),
            Body::from_stream(reply.bytes_stream()),
        )
            .into_response(),
        Err(_) => StatusCode::BAD_GATEWAY.into_response(),
    }
}
