//! What a host remembers of its targets.

use serde_json::Value;

use crate::client::items;
use crate::{Namespace, eventually, wait_for};

/// The state that the first of a checkpoint's policies to have one has saved.
pub fn saved_state(spec: &Value) -> Option<&str> {
    items(&spec["rules"])
        .iter()
        .flat_map(|rule| items(&rule["policies"]))
        .find_map(|policy| policy["state"].as_str())
}

impl Namespace {
    #[track_caller]
    pub fn checkpoints(&self) -> Vec<Value> {
        self.list("scalercheckpoints")
    }

    /// Waits until the workload with this name has a checkpoint whose spec satisfies `holds`, and
    /// returns the object.
    #[track_caller]
    pub fn wait_for_checkpoint(&self, workload: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("the expected checkpoint of {workload}"), || {
            self.checkpoints().into_iter().find(|checkpoint| {
                checkpoint["spec"]["target"]["name"] == workload && holds(&checkpoint["spec"])
            })
        })
    }

    #[track_caller]
    pub fn wait_for_no_checkpoint(&self) {
        eventually("no checkpoint is left", || self.checkpoints().is_empty());
    }
}
