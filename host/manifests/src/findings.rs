//! The result of checking one manifest.

use serde::de::DeserializeOwned;
use serde_json::Value;
use trimsail_api::{Fault, Faults, Scaler};

#[derive(Default)]
pub struct Findings {
    /// The manifest's Scaler, less the fields that the schema refuses. `None` if the rest is no
    /// Scaler.
    pub scaler: Option<Scaler>,
    pub faults: Vec<Fault>,
    pub warnings: Vec<Fault>,
}

impl Findings {
    /// Adds a fault, unless it only follows from one in the same field or in a field within it.
    pub fn add(&mut self, fault: Fault) {
        if !self
            .faults
            .iter()
            .any(|known| is_within(&known.field, &fault.field))
        {
            self.faults.push(fault);
        }
    }

    pub(crate) fn add_all(&mut self, faults: Option<Faults>) {
        faults
            .into_iter()
            .flat_map(|faults| faults.0)
            .for_each(|fault| self.add(fault));
    }

    pub(crate) fn decode<T: DeserializeOwned>(&mut self, object: Value) -> Option<T> {
        let decoded = serde_path_to_error::deserialize(object);
        decoded
            .map_err(|error| {
                self.add(Fault::new(
                    error.path().to_string().trim_start_matches('.'),
                    error.inner().to_string(),
                ))
            })
            .ok()
    }
}

fn is_within(field: &str, outer: &str) -> bool {
    outer.is_empty()
        || field
            .strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
