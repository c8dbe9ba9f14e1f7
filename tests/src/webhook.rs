//! An admission webhook on loopback that denies, mutates or hangs a host's writes in one namespace.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::extract::State;
use axum::{Json, Router};
use http::Method;
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::wait::poll;
use crate::{Certificate, Client, Namespace, PATIENCE, Server, eventually};

#[derive(Clone, Copy, Debug)]
pub enum Admission {
    /// Refuse with [`Webhook::REFUSAL`].
    Deny,
    /// Set the field at this JSON pointer.
    Set(&'static str, u32),
    /// Give no answer until the webhook is dropped.
    Hang,
}

struct Shared {
    admission: Admission,
    hits: AtomicUsize,
    probes: AtomicUsize,
    is_lifted: watch::Sender<bool>,
}

/// A webhook in force. Dropping this removes it.
#[must_use = "the webhook is removed when this is dropped"]
pub struct Webhook {
    client: Client,
    path: String,
    probe_path: String,
    shared: Arc<Shared>,
    _server: Server,
}

impl Namespace {
    /// Intercepts the writes to resources such as `deployments/scale`, except the test's own.
    #[track_caller]
    pub fn webhook(&self, resources: &[&str], admission: Admission) -> Webhook {
        let shared = Arc::new(Shared {
            admission,
            hits: 0.into(),
            probes: 0.into(),
            is_lifted: watch::Sender::new(false),
        });
        let certificate = Certificate::generate();
        let router = Router::new().fallback(review).with_state(shared.clone());
        let server = Server::https(router, &certificate);

        let name = format!("{}-{}.example.com", self.name(), server.port());
        let resources = [resources, &["configmaps"]].concat();
        self.apply_object(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": name},
            "webhooks": [{
                "name": name,
                "clientConfig": {"url": server.url(), "caBundle": ByteString(certificate.pem.into())},
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.name()}},
                "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": resources}],
                "matchConditions": [{
                    "name": "a-host-or-the-probe",
                    "expression": "request.userInfo.username != 'admin' || request.dryRun",
                }],
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "timeoutSeconds": 30,
            }],
        }));

        let webhook = Webhook {
            client: Client::clone(self),
            path: self.path(&format!("mutatingwebhookconfiguration/{name}")),
            probe_path: format!("{}?dryRun=All", self.path("configmaps")),
            shared,
            _server: server,
        };
        eventually("the webhook is in force", || webhook.is_called());
        webhook
    }
}

impl Webhook {
    pub const REFUSAL: &str = "refused by the test's webhook";

    /// How many writes it has intercepted.
    pub fn hits(&self) -> usize {
        self.shared.hits.load(Ordering::SeqCst)
    }

    /// The API server takes up a configuration some time after storing it, so this asks with a dry
    /// run.
    fn is_called(&self) -> bool {
        let before = self.shared.probes.load(Ordering::SeqCst);
        let probe = json!({"metadata": {"name": "probe"}});
        let _ = self
            .client
            .call(Method::POST, &self.probe_path, Some(&probe));
        self.shared.probes.load(Ordering::SeqCst) > before
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        self.shared.is_lifted.send_replace(true);
        let _ = self.client.call(Method::DELETE, &self.path, None);
        // While the API server still calls it, a closed port would refuse every write.
        poll(PATIENCE, || (!self.is_called()).then_some(()));
    }
}

async fn review(State(shared): State<Arc<Shared>>, Json(review): Json<Value>) -> Json<Value> {
    let request = &review["request"];
    let mut response = json!({"uid": request["uid"], "allowed": true});
    if request["userInfo"]["username"] == "admin" {
        shared.probes.fetch_add(1, Ordering::SeqCst);
    } else if !*shared.is_lifted.borrow() {
        shared.hits.fetch_add(1, Ordering::SeqCst);
        match shared.admission {
            Admission::Deny => {
                response["allowed"] = false.into();
                response["status"] = json!({"code": 403, "message": Webhook::REFUSAL});
            }
            Admission::Set(path, value) => {
                let patch = json!([{"op": "add", "path": path, "value": value}]);
                response["patchType"] = "JSONPatch".into();
                response["patch"] = json!(ByteString(patch.to_string().into()));
            }
            Admission::Hang => {
                let _ = shared
                    .is_lifted
                    .subscribe()
                    .wait_for(|is_lifted| *is_lifted)
                    .await;
            }
        }
    }
    Json(
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
    )
}
