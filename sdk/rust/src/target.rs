//! The workload being decided. A change of its counts does not run a policy again.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

pub use crate::glue::host::target::{
    Reference, actual_replicas, identity, json, ready_replicas, replicas,
};
use crate::{Failure, Result, glue::host::target as host};

/// Its labels.
pub fn labels() -> BTreeMap<String, String> {
    host::labels().into_iter().collect()
}

/// The whole object, read into a type that has the fields you need.
pub fn object<T: DeserializeOwned>() -> Result<T> {
    serde_json::from_str(&json())
        .map_err(|error| Failure::other(format!("the target cannot be read: {error}")))
}
