//! The `Ready` condition of a ScheduledScaler or a CustomPodAutoscaler.

use jiff::Timestamp;
use serde_json::{Value, json};
use trimsail_api::scaler::status::{READY, stored_time};

pub(super) const INVALID_SPEC: &str = "InvalidSpec";
const MAX_MESSAGE_BYTES: usize = 2048;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Ready {
    pub is_true: bool,
    pub reason: String,
    pub message: String,
}

impl Ready {
    pub fn yes(reason: &str, message: String) -> Self {
        Self {
            is_true: true,
            ..Self::no(reason, message)
        }
    }

    pub fn no(reason: &str, mut message: String) -> Self {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Self {
            is_true: false,
            reason: reason.into(),
            message,
        }
    }

    pub fn invalid(message: String) -> Self {
        Self::no(INVALID_SPEC, message)
    }

    /// The condition as JSON. It keeps the transition time of `old` if its status is the same.
    pub fn condition(&self, old: &Value) -> Value {
        let status = if self.is_true { "True" } else { "False" };
        let since = Some(&old["lastTransitionTime"])
            .filter(|since| since.is_string() && old["status"] == status);
        let since = since
            .cloned()
            .unwrap_or_else(|| json!(stored_time(Timestamp::now())));
        json!({
            "type": READY,
            "status": status,
            "reason": self.reason,
            "message": self.message,
            "lastTransitionTime": since,
        })
    }
}
