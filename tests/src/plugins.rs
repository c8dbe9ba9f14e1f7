//! Plugin objects, and the ConfigMaps that hold their components.

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::Namespace;

/// Applies a Plugin with this spec.
#[track_caller]
pub fn plugin(ns: &Namespace, name: &str, spec: Value) {
    ns.apply_object(
        &json!({"apiVersion": "trimsail.dev/v1alpha1", "kind": "Plugin", "metadata": {"name": name}, "spec": spec}),
    );
}

/// Stores a component in the ConfigMap `name`, and returns the source that names it.
#[track_caller]
pub fn store(ns: &Namespace, name: &str, component: &[u8]) -> Value {
    let data = json!({"code.wasm": ByteString(component.to_vec())});
    ns.apply_object(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "binaryData": data}));
    json!({"configMap": {"name": name, "key": "code.wasm"}})
}

/// Makes or replaces a Plugin from a ConfigMap of the same name.
#[track_caller]
pub fn install(ns: &Namespace, name: &str, component: &[u8]) {
    plugin(ns, name, json!({"source": store(ns, name, component)}));
}
