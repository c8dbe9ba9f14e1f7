//! Who set an object's count, as its `managedFields` tell.

use serde::{Deserialize, de::IgnoredAny};

use crate::cluster::FIELD_MANAGER;

/// Tools that write a whole manifest by an update. Any server-side apply does the same.
const MANIFEST_MANAGERS: [&str; 8] = [
    "helm",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-replace",
    "argocd",
    "kustomize-controller",
    "flux",
    "terraform",
];

/// The managers, other than trimsail, of `spec.replicas` or of an HPA's `spec.minReplicas`.
pub(super) struct CountOwners<'a>(Vec<Entry<'a>>);

#[derive(Deserialize)]
struct Entry<'a> {
    manager: Box<str>,
    operation: Option<&'a str>,
    subresource: Option<&'a str>,
    time: Option<&'a str>,
    #[serde(rename = "fieldsV1")]
    fields: Fields,
}

#[derive(Deserialize)]
struct Fields {
    #[serde(rename = "f:spec", default)]
    spec: SpecFields,
}

#[derive(Default, Deserialize)]
struct SpecFields {
    #[serde(rename = "f:replicas")]
    replicas: Option<IgnoredAny>,
    #[serde(rename = "f:minReplicas")]
    min_replicas: Option<IgnoredAny>,
}

impl<'a> CountOwners<'a> {
    pub fn read(managed_fields: &'a str) -> Self {
        let mut entries: Vec<Entry<'_>> = serde_json::from_str(managed_fields).unwrap_or_default();
        entries.retain(|entry| {
            let spec = &entry.fields.spec;
            let owns_count = spec.replicas.is_some() || spec.min_replicas.is_some();
            owns_count && &*entry.manager != FIELD_MANAGER
        });
        Self(entries)
    }

    pub fn latest_other(&self) -> Option<Box<str>> {
        let latest = self.0.iter().max_by_key(|entry| entry.time)?;
        Some(latest.manager.clone())
    }

    /// Whether a manifest declares the count, as opposed to `/scale`, `kubectl edit` or a patch.
    pub fn has_manifest(&self) -> bool {
        self.0.iter().any(|entry| {
            let manager = entry.manager.to_ascii_lowercase();
            let writes_manifests = entry.operation == Some("Apply")
                || MANIFEST_MANAGERS.iter().any(|it| manager.starts_with(it));
            writes_manifests && entry.subresource.is_none() && entry.fields.spec.replicas.is_some()
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_manifest_written_to_the_object_itself_declares_its_count() {
        for (manager, operation, subresource, is_declared) in [
            ("helm", "Update", None, true),
            ("argocd-controller", "Update", None, true),
            ("kubectl-client-side-apply", "Update", None, true),
            ("anything", "Apply", None, true),
            ("kubectl", "Update", Some("scale"), false),
            ("kubectl", "Apply", Some("scale"), false),
            ("kubectl-edit", "Update", None, false),
            ("kubectl-patch", "Update", None, false),
        ] {
            let entries = json!([{
                "manager": manager, "operation": operation, "subresource": subresource,
                "fieldsV1": {"f:spec": {"f:replicas": {}}},
            }]);
            let entries = entries.to_string();
            let owners = CountOwners::read(&entries);
            assert_eq!(owners.has_manifest(), is_declared, "{entries}");
        }
    }
}
