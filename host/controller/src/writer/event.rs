//! Kubernetes Events. Each is its own object, as kube's recorder would merge later changes into the
//! first one's note.

use http::Method;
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

impl Writer {
    /// Records an Event when nothing more urgent waits. It is tried once.
    pub fn record(&self, term: &Term, event: Event) {
        if self.0.state.lock().queue.waiting_events() >= MOST_QUEUED {
            return;
        }
        let namespace = event.regarding.namespace.clone().unwrap_or_default();
        let name = event.regarding.name.as_deref().unwrap_or_default();
        let prefix = name[..name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        let body = json!({
            "metadata": {"name": format!("{prefix}.{:016x}", rand::random::<u64>())},
            "eventTime": MicroTime(jiff::Timestamp::now()),
            "reportingController": "trimsail.dev/trimsail",
            "reportingInstance": self.0.identity,
            "action": "Scale",
            "type": if event.warning { "Warning" } else { "Normal" },
            "reason": event.reason,
            "note": event.note[..event.note.floor_char_boundary(NOTE_BYTES)],
            "regarding": event.regarding,
            "related": event.related,
        });
        let change = self.request(
            Method::POST,
            &format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events"),
            &body,
        );
        self.enqueue(
            term,
            &namespace,
            Priority::Event,
            change,
            &Notify::default(),
        );
    }
}
