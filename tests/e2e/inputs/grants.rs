//! A Scaler reaches the endpoints that the operator has granted, and nothing beside or behind them.

use std::sync::Arc;

use http::{HeaderMap, StatusCode, header::AUTHORIZATION};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::server::WebPkiClientVerifier;

use super::*;

#[test]
fn an_endpoint_serves_its_namespaces_below_its_prefix_and_no_others() {
    let (ns, other, api) = (Namespace::new(), Namespace::new(), Endpoint::start());
    let config = format!(
        "endpoints: {{api: {{url: '{}/queues', namespaces: [{}]}}}}",
        api.url(),
        ns.name()
    );
    let _host = ns
        .host()
        .args(["--watch-namespace", other.name()])
        .config(&config)
        .start();
    api.set("/queues/mail", "50");
    api.set("/admin", "90");
    let granted = "{http: {endpoint: api, path: /mail}}";
    follow(&ns, "web", granted);
    reaches(&ns, "web", 5);

    // The same input is being fetched already, and must not be shared.
    follow(&other, "web", granted);
    follow(&ns, "unknown", "{prometheus: {endpoint: typo, query: up}}");
    follow(&ns, "dots", "{http: {endpoint: api, path: /../admin}}");
    follow(
        &ns,
        "encoded",
        "{http: {endpoint: api, path: '%2e%2e%2fadmin'}}",
    );
    is_refused(&other, "web", "is not granted to the namespace");
    is_refused(
        &ns,
        "unknown",
        "no endpoint named \"typo\" (this namespace may use: api)",
    );
    is_refused(&ns, "dots", "could leave its prefix");
    is_refused(&ns, "encoded", "could leave its prefix");
    assert!(
        api.requests()
            .iter()
            .all(|(uri, _)| uri.path() == "/queues/mail")
    );
}

#[test]
fn credentials_are_sent_follow_their_file_and_show_nowhere() {
    let (ns, api, files) = (Namespace::new(), Endpoint::start(), Scratch::new());
    let token = files.write("token", "first-s3cret\n");
    let config = json!({"endpoints": {
        "api": {"url": api.url(), "tokenFile": token, "headers": {"X-Api-Key": "header-s3cret"}},
        "basic": {"url": api.url(), "username": "me", "passwordFile": files.write("password", "s3cret")},
    }});
    let host = ns
        .host()
        .config(&config.to_string())
        .env("RUST_LOG", "debug")
        .start();
    let require = |path: &str, login: &'static str, load: &'static str| {
        let check = move |headers: &HeaderMap| {
            headers
                .get(AUTHORIZATION)
                .is_some_and(|value| value == login)
        };
        api.set_with(path, move |headers| {
            if check(headers) {
                Ok(load)
            } else {
                Err(StatusCode::UNAUTHORIZED)
            }
        });
    };
    require("/load", "Bearer first-s3cret", "50");
    require("/basic", "Basic bWU6czNjcmV0", "40");
    let echo =
        |headers: &HeaderMap| format!("{:?} {:?}", headers[AUTHORIZATION], headers["x-api-key"]);
    api.set_with("/api/v1/query", move |headers| {
        (
            StatusCode::BAD_REQUEST,
            json!({"status": "error", "error": echo(headers)}).to_string(),
        )
    });
    follow(&ns, "web", "{http: {endpoint: api, path: /load}}");
    follow(&ns, "basic", "{http: {endpoint: basic, path: /basic}}");
    follow(&ns, "echo", "{prometheus: {endpoint: api, query: up}}");
    reaches(&ns, "web", 5);
    reaches(&ns, "basic", 4);
    is_refused(&ns, "echo", r#""Bearer [redacted]" "[redacted]""#);

    require("/load", "Bearer second-s3cret", "70");
    fails_with(&ns, "web", "401");
    files.write("token", "second-s3cret");
    reaches(&ns, "web", 7);
    for shown in [
        host.log(),
        host.metrics().0,
        json!([ns.list("scalers"), ns.list("events")]).to_string(),
    ] {
        assert!(
            !shown.contains("s3cret") && !shown.contains("bWU6czNjcmV0"),
            "{shown}"
        );
    }
}

#[test]
fn tls_needs_the_right_authority_and_client_certificate_and_follows_their_files() {
    let (ns, files) = (Namespace::new(), Scratch::new());
    let [server, client, stranger] = [(); 3].map(|()| Certificate::generate());
    let api = Endpoint::served_by(|router| Server::with_tls(router, mutual_tls(&server, &client)));
    api.set("/load", "50");
    let endpoint = |name: &str, authority: &Certificate, identity: &Certificate| {
        let file = |suffix: &str, pem: &str| files.write(&format!("{name}.{suffix}"), pem);
        let (ca, certificate, key) = (
            file("ca", &authority.pem),
            file("crt", &identity.pem),
            file("key", &identity.key_pem),
        );
        json!({"url": api.url(), "caFile": ca, "certFile": certificate, "keyFile": key})
    };
    let endpoints = json!({
        "right": endpoint("right", &server, &client),
        "wrong-ca": endpoint("wrong-ca", &stranger, &client),
        "wrong-client": endpoint("wrong-client", &server, &stranger),
    });
    let _host = ns
        .host()
        .config(&json!({"endpoints": endpoints}).to_string())
        .start();
    for name in ["right", "wrong-ca", "wrong-client"] {
        follow(
            &ns,
            name,
            &format!("{{http: {{endpoint: {name}, path: /load}}}}"),
        );
    }
    reaches(&ns, "right", 5);
    is_refused(&ns, "wrong-ca", "invalid peer certificate");
    is_refused(
        &ns,
        "wrong-client",
        "endpoint wrong-client: the request failed",
    );

    for name in ["wrong-ca", "wrong-client"] {
        endpoint(name, &server, &client);
        reaches(&ns, name, 5);
    }
}

fn mutual_tls(server: &Certificate, client: &Certificate) -> rustls::ServerConfig {
    let der = |certificate: &Certificate| {
        CertificateDer::from_pem_slice(certificate.pem.as_bytes()).unwrap()
    };
    let mut roots = rustls::RootCertStore::empty();
    roots.add(der(client)).unwrap();
    let verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), tls_provider())
        .build()
        .unwrap();
    let key = PrivateKeyDer::from_pem_slice(server.key_pem.as_bytes()).unwrap();
    rustls::ServerConfig::builder_with_provider(tls_provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![der(server)], key)
        .unwrap()
}

#[test]
fn a_config_with_a_mistake_stops_the_host_and_names_the_line() {
    let ns = Namespace::new();
    let mut host = ns
        .host()
        .config("endpoints:\n  api:\n    uri: http://127.0.0.1:0")
        .spawn();
    assert_eq!(host.wait_for_exit().code(), Some(1));
    assert!(
        host.log().contains("`uri`") && host.log().contains("line 3"),
        "{}",
        host.log()
    );
}
