//! Plugins from a real OCI registry.

use axum::Router;
use axum::routing::get;
use trimsail_guest::pinning;

use super::*;

fn pull(ns: &Namespace, name: &str, reference: &str) {
    plugin(
        ns,
        name,
        json!({"source": {"oci": reference}, "interval": "1s"}),
    );
}

#[test]
fn a_moved_tag_is_followed_and_the_last_good_version_outlives_the_registry_and_the_host() {
    let (ns, registry) = (Namespace::new(), Registry::start());
    let builder = ns.host().config(&format!(
        "registries: [{{prefix: '{}/team', plainHttp: true}}]",
        registry.host()
    ));
    let mut host = builder.start();
    pull(&ns, "rule", &format!("{}/team/rule:1", registry.host()));
    wait_for_plugin_failure(&ns, "rule", "SourceUnavailable", "no such artifact");
    registry.push("team/rule:1", &pinning(3));
    assert_pins(&ns, "web", "rule", 3);
    let reference = registry.push_as("team/rule:1", "rule.wasm", &pinning(4));
    ns.wait_for_replicas("deployment/web", 4);
    plugin(
        &ns,
        "pinned",
        json!({"source": {"oci": reference, "sha256": digest(&pinning(4))}}),
    );
    wait_until_running(&ns, "pinned", &pinning(4));

    registry.push_as("team/rule:1", "notes.txt", b"not a plugin");
    wait_for_plugin_failure(
        &ns,
        "rule",
        "SourceUnavailable",
        "no application/wasm layer",
    );
    drop(registry);
    host.kill();
    ns.release_lease();
    let _host = builder.start();
    let status = wait_for_plugin_failure(
        &ns,
        "rule",
        "SourceUnavailable",
        "cannot reach the registry",
    );
    assert_eq!(status["digest"], digest(&pinning(4)));
    assert_pins(&ns, "api", "rule", 4);
    assert_pins(&ns, "jobs", "pinned", 4);
    assert!(is_ready(&ns.get("plugin/pinned")));
}

#[test]
fn a_login_and_an_authority_come_from_the_operators_grant_and_only_for_what_it_covers() {
    let (ns, other, registry, files) = (
        Namespace::new(),
        Namespace::new(),
        Registry::start(),
        Scratch::new(),
    );
    let certificate = Certificate::generate();
    let front = registry.guarded(Some(&certificate));
    let address = format!("127.0.0.1:{}", front.port());
    let log_in = |login: &str| {
        files.write(
            "config.json",
            json!({"auths": {&address: {"auth": login}}}).to_string(),
        )
    };
    const WRONG_LOGIN: &str = "dXNlcjp3cm9uZw==";
    let grants = json!({"registries": [{
        "prefix": format!("{address}/team"),
        "namespaces": [ns.name()],
        "dockerConfigFile": log_in(WRONG_LOGIN),
        "caFile": files.write("ca.pem", &certificate.pem),
    }, {"prefix": format!("{address}/untrusted")}]});
    let host = ns
        .host()
        .args(["--watch-namespace", other.name()])
        .config(&grants.to_string())
        .start();
    registry.push("team/rule:1", &pinning(3));

    pull(&ns, "rule", &format!("{address}/team/rule:1"));
    wait_for_plugin_failure(&ns, "rule", "SourceUnavailable", "denies access");
    log_in(REGISTRY_LOGIN);
    assert_pins(&ns, "web", "rule", 3);

    pull(&other, "rule", &format!("{address}/team/rule:1"));
    wait_for_plugin_failure(
        &other,
        "rule",
        "Forbidden",
        "is not granted to the namespace",
    );
    pull(&ns, "beside", &format!("{address}/teammate/rule:1"));
    wait_for_plugin_failure(
        &ns,
        "beside",
        "Forbidden",
        "registries in the host's --config",
    );
    pull(&ns, "untrusted", &format!("{address}/untrusted/rule:1"));
    wait_for_plugin_failure(
        &ns,
        "untrusted",
        "SourceUnavailable",
        "invalid peer certificate",
    );
    assert!(
        ![WRONG_LOGIN, REGISTRY_LOGIN, "granted\""]
            .iter()
            .any(|secret| host.log().contains(secret))
    );
}

#[test]
fn a_blob_that_is_too_large_or_not_what_its_manifest_says_is_refused() {
    let ns = Namespace::new();
    let (wanted, served) = (pinning(3), pinning(4));
    let manifest = |component: &[u8], size: usize| {
        let layer =
            json!({"mediaType": "application/wasm", "digest": digest(component), "size": size});
        get(json!({"schemaVersion": 2, "layers": [layer]}).to_string())
    };
    // A real registry would not accept these.
    let router = Router::new()
        .route("/v2/rule/manifests/good", manifest(&served, served.len()))
        .route("/v2/rule/manifests/huge", manifest(&wanted, (64 << 20) + 1))
        .route("/v2/rule/manifests/longer", manifest(&wanted, 10))
        .route(
            "/v2/rule/manifests/altered",
            manifest(&wanted, served.len()),
        )
        .route("/v2/rule/blobs/{digest}", get(served.clone()));
    let server = Server::http(router);
    let address = format!("127.0.0.1:{}", server.port());
    let _host = ns
        .host()
        .config(&format!(
            "registries: [{{prefix: '{address}', plainHttp: true}}]"
        ))
        .start();
    pull(&ns, "rule", &format!("{address}/rule:good"));
    wait_until_running(&ns, "rule", &served);
    for (tag, reason, words) in [
        ("huge", "Refused", "larger than 64 MiB"),
        (
            "longer",
            "SourceUnavailable",
            "larger than its manifest says",
        ),
        ("altered", "SourceUnavailable", "does not match its digest"),
    ] {
        pull(&ns, "rule", &format!("{address}/rule:{tag}"));
        assert_eq!(
            wait_for_plugin_failure(&ns, "rule", reason, words)["digest"],
            digest(&served)
        );
    }
    assert_pins(&ns, "web", "rule", 4);
}
