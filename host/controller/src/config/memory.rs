//! How much memory the Plugins of one namespace may take.

use serde::Deserialize;
use trimsail_engine::units::parse_quantity;

/// `pluginMemoryPerNamespace`, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct PluginMemory(pub u64);

#[derive(Debug, thiserror::Error)]
#[error("write a quantity of at least 1Mi, such as 512Mi or 2Gi")]
pub struct InvalidMemory;

impl Default for PluginMemory {
    /// Room for several Python or JavaScript plugins, or for hundreds in Rust or C.
    fn default() -> Self {
        Self(512 << 20)
    }
}

impl TryFrom<String> for PluginMemory {
    type Error = InvalidMemory;

    fn try_from(text: String) -> Result<Self, InvalidMemory> {
        let bytes = parse_quantity(&text).map_err(|_| InvalidMemory)? as u64;
        (bytes >= 1 << 20)
            .then_some(Self(bytes))
            .ok_or(InvalidMemory)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::config::HostConfig;

    #[test]
    fn the_budget_is_a_quantity_of_at_least_a_mebibyte() {
        let read = |value: &str| {
            let text = format!("pluginMemoryPerNamespace: {value}");
            HostConfig::parse(&text, Path::new(".")).map(|it| it.plugin_memory_per_namespace.0)
        };
        assert_eq!(read("2Gi").unwrap(), 2 << 30);
        assert_eq!(read("").unwrap(), 512 << 20);

        for wrong in ["512m", "-1Gi", "lots"] {
            let message = format!("{:#}", read(wrong).unwrap_err());
            assert!(message.contains("pluginMemoryPerNamespace"), "{message}");
            assert!(message.contains("such as 512Mi"), "{message}");
        }
    }
}
