//! Helm, on the checkout's chart.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use http::Method;
use serde_json::{Value, json};
use trimsail_tests::*;

/// Runs Helm with these values. It can reach no cluster but that of `kubeconfig`.
fn helm(
    kubeconfig: &Path,
    values: &Value,
    complete: impl FnOnce(&mut Command) -> &mut Command,
) -> Result<String, String> {
    let files = Scratch::new();
    let mut helm = command("helm");
    complete(helm.arg("--kubeconfig").arg(kubeconfig));
    match run(helm
        .arg("--values")
        .arg(files.write("values.json", values.to_string())))
    {
        (0, output, _) => Ok(output),
        (_, _, complaint) => Err(complaint),
    }
}

/// The objects that these values give, or Helm's complaint.
pub fn render(chart: &Path, values: &Value) -> Result<Vec<Value>, String> {
    let output = helm(Path::new("/dev/null"), values, |helm| {
        helm.args(["template", "trimsail"]).arg(chart)
    })?;
    Ok(documents(&output))
}

/// The values of a release that serves one namespace, and makes nothing cluster-wide.
pub fn serving_only(ns: &Namespace) -> Value {
    json!({"watchNamespaces": [ns.name()], "crds": {"install": false}})
}

/// The chart as installed in one namespace, under the name `trimsail`.
pub struct Release {
    pub ns: Namespace,
}

impl Release {
    #[track_caller]
    pub fn install(ns: Namespace, values: &Value) -> Self {
        let release = Self { ns };
        release.upgrade(&checkout("deploy/chart"), values);
        release
    }

    #[track_caller]
    pub fn upgrade(&self, chart: &Path, values: &Value) {
        let upgraded = helm(&self.ns.plane().kubeconfig(), values, |helm| {
            helm.args(["upgrade", "--install", "trimsail"])
                .arg(chart)
                .args(["--namespace", self.ns.name()])
        });
        assert_eq!(upgraded.err(), None);
    }

    #[track_caller]
    pub fn uninstall(&self) {
        let mut helm = command("helm");
        helm.arg("--kubeconfig").arg(self.ns.plane().kubeconfig());
        succeed(helm.args(["uninstall", "trimsail", "--namespace", self.ns.name()]));
    }

    /// The user that its hosts are to the API server.
    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}:trimsail", self.ns.name())
    }

    /// Whether its hosts may do something such as `patch apps deployments/scale`, in a namespace or
    /// with `""` in all.
    pub fn may(&self, action: &str, namespace: &str) -> bool {
        may(&self.ns, &self.user(), action, namespace)
    }

    /// The requests of its hosts, from the audit log.
    pub fn requests(&self) -> Vec<Value> {
        let user = self.user();
        self.ns
            .plane()
            .audit_log()
            .into_iter()
            .filter(|event| event["user"]["username"] == user)
            .collect()
    }

    #[track_caller]
    pub fn assert_nothing_was_denied(&self) {
        let requests = self.requests();
        assert!(
            requests.iter().any(|event| event["verb"] == "patch"),
            "the audit log shows no write of the host's"
        );
        let denied = requests
            .iter()
            .filter(|event| event["responseStatus"]["code"] == 403);
        let denied: BTreeSet<_> = denied
            .map(|event| event["responseStatus"]["message"].to_string())
            .collect();
        assert!(denied.is_empty(), "{denied:#?}");
    }
}

/// Asks RBAC about `VERB GROUP RESOURCE[/SUBRESOURCE]`, where the core group is `core`.
pub fn may(client: &Client, user: &str, action: &str, namespace: &str) -> bool {
    let [verb, group, resource] = action
        .split(' ')
        .collect::<Vec<_>>()
        .try_into()
        .expect("three words");
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let group = if group == "core" { "" } else { group };
    let attributes = json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace});
    let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
    let reply = client.call(
        Method::POST,
        "/apis/authorization.k8s.io/v1/subjectaccessreviews",
        Some(&review),
    );
    reply.expect("a review")["status"]["allowed"] == true
}
