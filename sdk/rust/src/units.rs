//! Kubernetes' ways to write amounts, as functions and as types for a config's fields.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Invalid, glue::host::units as host};

/// Reads a quantity such as `500m`, `2Gi` or `1e3` as the nearest number in base units.
pub fn parse_quantity(text: &str) -> Result<f64, Invalid> {
    host::parse_quantity(text).map_err(Invalid)
}

/// Reads a duration such as `90s` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, Invalid> {
    host::parse_duration(text).map(Duration).map_err(Invalid)
}

/// An amount that a config writes as a number, or as text such as `500m` or `2Gi`. It displays as it was written.
#[derive(Clone, Debug)]
pub struct Quantity {
    value: f64,
    text: Option<String>,
}

impl Quantity {
    /// The amount in base units.
    pub fn value(&self) -> f64 {
        self.value
    }
}

impl From<f64> for Quantity {
    fn from(value: f64) -> Self {
        Self { value, text: None }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.text {
            Some(text) => text.fmt(f),
            None => self.value.fmt(f),
        }
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.value)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => Ok(Self {
                value: parse_quantity(text.trim()).map_err(de::Error::custom)?,
                text: Some(text),
            }),
            other => other
                .as_f64()
                .map(Self::from)
                .ok_or_else(|| de::Error::custom("write an amount such as 250, 500m or 2Gi")),
        }
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["number", "string"]})
    }
}

/// A length of time in whole milliseconds, which a config writes as `90s` or `1h30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(u64);

impl Duration {
    /// That many milliseconds.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    /// That many seconds.
    pub const fn from_secs(seconds: u64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    /// The length in milliseconds.
    pub const fn as_millis(self) -> u64 {
        self.0
    }

    /// The length in seconds.
    pub fn as_secs_f64(self) -> f64 {
        self.0 as f64 / 1000.0
    }
}

impl From<Duration> for std::time::Duration {
    fn from(duration: Duration) -> Self {
        Self::from_millis(duration.0)
    }
}

/// In the largest unit that writes it whole.
impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(3_600_000, "h"), (60_000, "m"), (1000, "s")];
        let (size, unit) = units
            .into_iter()
            .find(|(size, _)| self.0.is_multiple_of(*size))
            .unwrap_or((1, "ms"));
        write!(
            f,
            "{}{}",
            self.0 / size,
            if self.0 == 0 { "s" } else { unit }
        )
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_duration(String::deserialize(deserializer)?.trim()).map_err(de::Error::custom)
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_shown_in_its_largest_whole_unit() {
        let shown =
            [0, 1500, 90_000, 120_000, 7_200_000].map(|millis| Duration(millis).to_string());
        assert_eq!(shown, ["0s", "1500ms", "90s", "2m", "2h"]);
    }
}
