//! Kubernetes Events. Each is its own object, as kube's recorder would merge later changes into the
//! first one's note.

use http::Method;
use jiff::Timestamp;
use k8s_openapi::{api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::MicroTime};
use serde_json::json;

use super::{Priority, Writer};
use crate::{lease::Term, notify::Notify};

/// Past this many waiting, Events are dropped. The log has each of them too.
const MOST_QUEUED: usize = 20_000;
/// The API server's limit.
const NOTE_BYTES: usize = 1024;

/// Something that happened to an object.
#[derive(Clone, Debug, Default)]
pub struct Event {
    pub regarding: ObjectReference,
    pub related: Option<ObjectReference>,
    pub warning: bool,
    /// One word in UpperCamelCase.
    pub reason: String,
    pub note: String,
}

impl Event {
    fn to_json(&self, at: Timestamp, instance: &str) -> String {
        let name = self.regarding.name.as_deref().unwrap_or_default();
        let prefix = name[..name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        json!({
            "metadata": {"name": format!("{prefix}.{:016x}", rand::random::<u64>())},
            "eventTime": MicroTime(at),
            "reportingController": "trimsail.dev/trimsail",
            "reportingInstance": instance,
            "action": "Scale",
            "type": if self.warning { "Warning" } else { "Normal" },
            "reason": self.reason,
            "note": self.note[..self.note.floor_char_boundary(NOTE_BYTES)],
            "regarding": self.regarding,
            "related": self.related,
        })
        .to_string()
    }
}

impl Writer {
    /// Records an Event when nothing more urgent waits. It is tried once.
    pub fn record(&self, term: &Term, event: Event) {
        if self.0.state.lock().queue.waiting_events() >= MOST_QUEUED {
            return;
        }
        let namespace = event.regarding.namespace.clone().unwrap_or_default();
        let path = format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events");
        // Serialised later, so that a burst of counts does not wait for it.
        let (at, instance) = (Timestamp::now(), self.0.identity.clone());
        let change = self.request_with(Method::POST, &path, move || event.to_json(at, &instance));
        self.enqueue(
            term,
            &namespace,
            Priority::Event,
            change,
            &Notify::default(),
        );
    }
}
