//! A kubeconfig and an environment that work for kubectl work for trimsail.

mod proxies;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::{Json, Router, http::StatusCode, routing};
use parking_lot::Mutex;

use super::*;

/// Nothing can listen on port 0.
const DEAD_PROXY: &str = "http://127.0.0.1:0";
/// A JWT whose claims are `{"exp":0}`.
const EXPIRED_TOKEN: &str = "e30.eyJleHAiOjB9.x";

/// A namespace with the Deployment `web`, and a copy of the administrator's kubeconfig to change.
struct Setup {
    ns: Namespace,
    files: Scratch,
    kubeconfig: Value,
}

impl Setup {
    fn new() -> Self {
        let ns = Namespace::new();
        ns.deployment("web", 2);
        let kubeconfig = read(&ns.plane().kubeconfig());
        Self {
            ns,
            files: Scratch::new(),
            kubeconfig,
        }
    }

    fn user(&mut self) -> &mut Value {
        &mut self.kubeconfig["users"][0]["user"]
    }

    fn save(&self) -> PathBuf {
        self.files.write("config", self.kubeconfig.to_string())
    }

    /// Checks that trimsail, and then kubectl, find `web`.
    #[track_caller]
    fn assert_both_work(&self, variables: &[(&str, &str)]) {
        let kubeconfig = self.save();
        for (mut program, args) in [
            (trimsail(), &["targets"][..]),
            (command("kubectl"), &["get", "deployments"]),
        ] {
            program
                .args(args)
                .args(["-n", self.ns.name()])
                .env("KUBECONFIG", &kubeconfig)
                .envs(variables.iter().copied());
            assert_says(&succeed(&mut program), &["web"]);
        }
    }
}

fn read(path: &Path) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

#[test]
fn a_loopback_server_is_never_proxied_and_no_proxy_may_be_untidy() {
    let variables = [("HTTPS_PROXY", DEAD_PROXY), ("NO_PROXY", ",<local>,a b,")];
    Setup::new().assert_both_work(&variables);
}

#[test]
fn an_exec_plugin_supplies_the_token() {
    let mut setup = Setup::new();
    let version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": setup.user()["token"]}});
    *setup.user() = json!({"exec": {"apiVersion": version, "interactiveMode": "Never", "command": "echo", "args": [credential.to_string()]}});
    setup.assert_both_work(&[]);
}

/// An issuer of `id_token` for a public client. It takes each refresh token once.
fn rotating_issuer(id_token: String, certificate: &Certificate) -> Server {
    let discovery = |headers: http::HeaderMap| async move {
        let host = headers["host"].to_str().unwrap();
        Json(json!({"token_endpoint": format!("https://{host}/token")}))
    };
    let issued = Arc::new(Mutex::new(0));
    let token = move |form: String| async move {
        let mut issued = issued.lock();
        let fields: Vec<&str> = form.split('&').collect();
        let expected = [&format!("refresh_token=r{issued}"), "client_id=cli"];
        if !expected.iter().all(|field| fields.contains(field)) {
            return Err(StatusCode::BAD_REQUEST);
        }
        *issued += 1;
        let refresh_token = format!("r{issued}");
        Ok(Json(
            json!({"id_token": id_token, "refresh_token": refresh_token}),
        ))
    };
    let router = Router::new()
        .route("/.well-known/openid-configuration", routing::get(discovery))
        .route("/token", routing::post(token));
    Server::https(router, certificate)
}

#[test]
fn an_expired_oidc_token_is_refreshed_and_saved_for_kubectl() {
    let mut setup = Setup::new();
    // A ServiceAccount's token is a JWT that the API server accepts.
    let account = read(&setup.ns.reader_kubeconfig());
    let id_token = account["users"][0]["user"]["token"].as_str().unwrap();
    let certificate = Certificate::generate();
    let issuer = rotating_issuer(id_token.into(), &certificate);
    let authority = setup.files.write("issuer.pem", &certificate.pem);
    *setup.user() = json!({"auth-provider": {"name": "oidc", "config": {
        "idp-issuer-url": issuer.url(), "idp-certificate-authority": authority, "client-id": "cli",
        "id-token": EXPIRED_TOKEN, "refresh-token": "r0",
    }}});

    setup.assert_both_work(&[]);
    let mut expected = setup.kubeconfig.clone();
    let settings = &mut expected["users"][0]["user"]["auth-provider"]["config"];
    (settings["id-token"], settings["refresh-token"]) = (id_token.into(), "r1".into());
    assert_eq!(read(&setup.files.path().join("config")), expected);

    let mut with_spent_token = trimsail();
    with_spent_token
        .arg("targets")
        .env("KUBECONFIG", setup.save());
    assert_says(&failure(1, &mut with_spent_token), &["log in again"]);
}
