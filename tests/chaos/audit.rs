//! What the hosts really wrote, according to the API server.

use jiff::Timestamp;
use serde_json::Value;
use trimsail_tests::Namespace;

/// A write by a host that the API server accepted.
pub struct Write {
    /// Such as `deployments/scale`.
    pub resource: String,
    pub name: String,
    pub request: Value,
    is_creation: bool,
    /// The version that it made, which orders the writes as etcd did.
    version: u64,
}

impl Write {
    /// The holder that a write of the Lease names, and the time on that host's clock.
    pub fn renewal(&self) -> Option<(&str, Timestamp)> {
        let spec = &self.request["spec"];
        Some((
            spec["holderIdentity"].as_str()?,
            spec["renewTime"].as_str()?.parse().ok()?,
        ))
    }
}

/// Oldest first.
pub fn writes(ns: &Namespace) -> Vec<Write> {
    let log = ns
        .plane()
        .audit_log_with(&format!("/namespaces/{}/", ns.name()));
    let by_a_host = log.into_iter().filter(|event| {
        let user = event["user"]["username"].as_str();
        user.is_some_and(|user| user.starts_with("system:serviceaccount:"))
    });
    let mut writes: Vec<Write> = by_a_host
        .filter_map(|mut event| {
            // Reads are logged without a body, and a refusal has no version.
            let version = event["responseObject"]["metadata"]["resourceVersion"]
                .as_str()?
                .parse()
                .ok()?;
            let object = &event["objectRef"];
            let parts: Vec<&str> = ["resource", "subresource"]
                .iter()
                .filter_map(|part| object[part].as_str())
                .collect();
            let (resource, name) = (
                parts.join("/"),
                object["name"].as_str().unwrap_or_default().into(),
            );
            Some(Write {
                resource,
                name,
                version,
                is_creation: event["verb"] == "create",
                request: event["requestObject"].take(),
            })
        })
        .collect();
    writes.sort_by_key(|write| write.version);
    writes
}

/// Each count that the hosts gave a Deployment, oldest first.
pub fn counts(writes: &[Write], name: &str) -> Vec<u32> {
    let scales = writes
        .iter()
        .filter(|write| write.resource == "deployments/scale" && write.name == name);
    scales
        .map(|write| {
            write.request["spec"]["replicas"]
                .as_u64()
                .expect("the count is explicit") as u32
        })
        .collect()
}

/// No host may change an object without naming the version that it decided on.
pub fn check_versions(ns: &Namespace) {
    let writes = writes(ns);
    assert!(
        !writes.is_empty(),
        "the audit log shows no write, so nothing was checked"
    );
    for write in writes
        .iter()
        .filter(|write| !write.is_creation && write.resource != "leases")
    {
        let Write {
            resource,
            name,
            request,
            ..
        } = write;
        assert!(
            request["metadata"]["resourceVersion"].is_string(),
            "a blind write to {resource} {name}: {request}"
        );
    }
}
