//! The plugins that manifests bring with them: a Plugin, and the ConfigMap that holds its component.

use k8s_openapi::api::core::v1::ConfigMap;
use trimsail_api::Plugin;
use trimsail_sandbox::Library;

use crate::manifests::Manifest;

/// Adds them to `library`. A built-in plugin or a file in `--plugin-dir` keeps its name.
pub fn add_to<'a>(library: &mut Library, manifests: impl Iterator<Item = &'a Manifest> + Clone) {
    for manifest in manifests
        .clone()
        .filter(|manifest| manifest.kind() == "Plugin")
    {
        let component = || {
            let entry = manifest.decode::<Plugin>().ok()?.spec.source.config_map?;
            let is_source = |map: &&Manifest| {
                (map.kind(), map.name(), map.namespace())
                    == ("ConfigMap", entry.name.as_str(), manifest.namespace())
            };
            manifests
                .clone()
                .find(is_source)?
                .decode::<ConfigMap>()
                .ok()?
                .binary_data?
                .remove(&entry.key)
        };
        if let Some(component) = component().filter(|_| !library.names().contains(&manifest.name()))
        {
            library.insert(manifest.name(), component.0);
        }
    }
}
