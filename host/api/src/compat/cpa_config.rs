//! The parts of a CustomPodAutoscaler that both a plugin and a pod need.

use super::reader::Field;

/// Names the plugin that replaces the image.
pub const PLUGIN: &str = "trimsail.dev/plugin";

/// The name and the value's field of each entry of `spec.config`, in order.
pub(super) fn entries<'a>(spec: &Field<'a>) -> Vec<(String, Field<'a>)> {
    let entry = |entry: &Field<'a>| {
        Some((
            entry.get("name").required_text("name the setting")?,
            entry.get("value"),
        ))
    };
    spec.get("config")
        .items()
        .iter()
        .filter_map(entry)
        .collect()
}
