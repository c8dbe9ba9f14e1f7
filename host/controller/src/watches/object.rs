//! An object of any kind, kept as compressed JSON and parsed only when someone looks at it.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fmt,
    sync::{Arc, LazyLock, OnceLock},
};

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::core::{Selector, SelectorExt};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::{RawValue, to_raw_value};
use trimsail_api::scaler::{Candidate, Excluded, Exclusions, KindName};
use trimsail_engine::{JsonSource, LabelList, Labels, wake_order};

use super::{Stored, managed_fields::CountOwners};
use crate::{
    discovery::Kind,
    packed::{Dictionary, Json},
};

/// A copy of the whole manifest, which would double each object's size.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Names an object of a known kind. The namespace is empty for a cluster-scoped one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct Key {
    #[serde(default)]
    pub namespace: String,
    pub name: String,
}

/// An object, less `managedFields` and kubectl's last-applied annotation.
#[derive(Debug)]
pub struct Object {
    json: Json,
    /// The field manager that last set `spec.replicas`, or an HPA's `spec.minReplicas`, if that is
    /// not trimsail.
    pub other_writer: Option<Box<str>>,
    /// A manifest owns `spec.replicas`, as after `helm upgrade` or `kubectl apply`.
    pub is_count_declared: bool,
    meta: OnceLock<Box<Meta>>,
}

/// The metadata that trimsail acts on.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Meta {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Timestamp,
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: LabelList,
    pub annotations: Arc<Labels>,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<OwnerReference>,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Meta {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    fn shrink(&mut self) {
        static NONE: LazyLock<Arc<Labels>> = LazyLock::new(Arc::default);
        if self.annotations.is_empty() {
            self.annotations = NONE.clone();
        }
        self.finalizers.shrink_to_fit();
        self.owner_references.shrink_to_fit();
    }

    pub fn matches(&self, selector: &Selector) -> bool {
        selector.selects_all() || selector.matches(&self.labels.to_map())
    }

    /// Why a selector leaves it out, if it does.
    pub fn find_exclusion(&self, exclusions: &Exclusions, kind: &KindName) -> Option<Excluded> {
        exclusions.find(Candidate {
            kind,
            name: &self.name,
            labels: &self.labels.to_map(),
            annotations: &self.annotations,
        })
    }
}

impl Object {
    pub fn meta(&self) -> &Meta {
        self.meta.get_or_init(|| Box::new(self.parse_meta()))
    }

    /// [`Self::meta`] for a reader that seldom comes back, which spares the object from keeping it.
    pub fn parse_meta(&self) -> Meta {
        #[derive(Deserialize)]
        struct Envelope {
            metadata: Meta,
        }
        let meta = self.parse::<Envelope>().map(|object| object.metadata);
        let mut meta = meta.unwrap_or_default();
        meta.shrink();
        meta
    }

    /// Unpacks it afresh.
    pub fn json(&self) -> Cow<'_, str> {
        self.json.text()
    }

    /// Parses it afresh, so keep the result while the object stays the same.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&self.json())
    }

    /// How an Event refers to it.
    pub fn reference(&self, kind: &Kind) -> ObjectReference {
        let Meta {
            namespace,
            name,
            uid,
            ..
        } = self.meta();
        ObjectReference {
            api_version: Some(kind.resource.api_version.clone()),
            kind: Some(kind.resource.kind.clone()),
            namespace: Some(namespace.clone()),
            name: Some(name.clone()),
            uid: Some(uid.clone()),
            ..ObjectReference::default()
        }
    }
}

impl JsonSource for Object {
    fn json(&self) -> Cow<'_, str> {
        self.json.text()
    }
}

impl Stored for Object {
    /// Works on raw fields, so an object nested too deeply to parse is still kept, and fails only
    /// its own reader.
    fn trim(kind: &Kind, json: &str) -> Option<Self> {
        type Fields<'a> = BTreeMap<String, &'a RawValue>;
        let mut object: Fields<'_> = serde_json::from_str(json).ok()?;
        let mut metadata: Fields<'_> = serde_json::from_str(object.get("metadata")?.get()).ok()?;
        let managed_fields = metadata.remove("managedFields");
        let owners = CountOwners::read(managed_fields.map_or("[]", RawValue::get));
        let annotations = metadata
            .remove("annotations")
            .and_then(|all| serde_json::from_str::<Fields<'_>>(all.get()).ok());
        let annotations = annotations.and_then(|mut annotations| {
            annotations.remove(LAST_APPLIED);
            to_raw_value(&annotations).ok()
        });
        metadata.extend(
            annotations
                .as_deref()
                .map(|annotations| ("annotations".into(), annotations)),
        );
        // The items of a list of built-in objects come without a type.
        let replaced = [
            ("apiVersion", to_raw_value(&kind.resource.api_version).ok()?),
            ("kind", to_raw_value(&kind.resource.kind).ok()?),
            ("metadata", to_raw_value(&metadata).ok()?),
        ];
        object.extend(
            replaced
                .iter()
                .map(|(field, value)| (field.to_string(), &**value)),
        );
        Some(Self {
            json: Json::Plain(serde_json::to_string(&object).ok()?),
            other_writer: owners.latest_other(),
            is_count_declared: owners.has_manifest(),
            meta: OnceLock::new(),
        })
    }

    fn pack(&mut self, dictionary: &Dictionary) {
        self.json.pack(dictionary);
    }

    fn references(&self) -> Vec<String> {
        // Nearly every object lacks the annotation, and need not be parsed.
        if !self.json().contains(wake_order::WAKE_AFTER) {
            return Vec::new();
        }
        let entries = wake_order::entries(&self.meta().annotations).flatten();
        entries.map(|entry| entry.name.into()).collect()
    }
}

/// Whether one `resourceVersion` of a kind came before another. Kubernetes keeps them ordered as
/// decimal numbers; where a server does not, neither counts as older.
pub fn is_older(version: &str, other: &str) -> bool {
    matches!((version.parse::<u128>(), other.parse::<u128>()), (Ok(version), Ok(other)) if version < other)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::apps::v1::Deployment;
    use serde_json::{Value, json};

    use super::*;

    fn trim(json: &str) -> Object {
        Object::trim(&Kind::of::<Deployment>(), json).unwrap()
    }

    #[test]
    fn bookkeeping_is_dropped_and_the_other_writer_is_kept() {
        let entry = |manager, time, field: &str| json!({"manager": manager, "time": time, "fieldsV1": {"f:spec": {field: {}}}});
        let managed = [
            entry("helm", "1", "f:replicas"),
            entry("argocd", "2", "f:replicas"),
            entry("trimsail", "3", "f:replicas"),
            entry("kubectl", "4", "f:paused"),
        ];
        let annotations = json!({LAST_APPLIED: "{}", "a": "b"});
        let object = trim(
            &json!({"metadata": {"name": "web", "managedFields": managed, "annotations": annotations}}).to_string(),
        );
        let expected = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "annotations": {"a": "b"}}});
        assert_eq!(object.parse::<Value>().unwrap(), expected);
        assert_eq!(object.other_writer.as_deref(), Some("argocd"));
    }

    #[test]
    fn an_object_nested_too_deeply_to_parse_keeps_its_metadata() {
        let object = trim(&format!(
            r#"{{"metadata": {{"name": "deep"}}, "spec": {}{}}}"#,
            "[".repeat(5000),
            "]".repeat(5000)
        ));
        assert!(object.parse::<Value>().is_err());
        assert_eq!(object.meta().name, "deep");
    }
}
