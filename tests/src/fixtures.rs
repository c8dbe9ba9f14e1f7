//! Objects that an earlier release left in a cluster, put back with their status.

use std::fs;

use http::Method;
use serde_json::{Value, json};

use crate::{Namespace, checkout, documents};

/// The namespace that the objects of a fixture were read from.
const ORIGINAL_NAMESPACE: &str = "captured";

impl Namespace {
    /// Creates the objects of a file in `tests/fixtures`, in order. Their status refers to this
    /// namespace and to the new UIDs.
    #[track_caller]
    pub fn load_fixture(&self, name: &str) {
        let text = fs::read_to_string(checkout("tests/fixtures").join(name)).expect("the fixture");
        let mut new_uids: Vec<(String, String)> = Vec::new();

        for mut object in documents(&text.replace(ORIGINAL_NAMESPACE, self.name())) {
            let (old_uid, status) = (object["metadata"]["uid"].take(), object["status"].take());
            let home = self.home_of(&object);
            let created = self.call(Method::POST, &home, Some(&object));
            let metadata = created.expect("the object is accepted")["metadata"].take();
            new_uids.push((old_uid.to_string(), metadata["uid"].to_string()));
            if status.is_null() {
                continue;
            }

            let renamed = new_uids
                .iter()
                .fold(status.to_string(), |text, (old, new)| {
                    text.replace(old, new)
                });
            let mut status: Value = serde_json::from_str(&renamed).expect("it is still JSON");
            status["observedGeneration"] = metadata["generation"].clone();
            let name = metadata["name"].as_str().expect("it has a name");
            let stored = self.call(
                Method::PATCH,
                &format!("{home}/{name}/status"),
                Some(&json!({"status": status})),
            );
            assert_eq!(
                stored.expect("the status is accepted")["status"],
                status,
                "the CRD prunes what the release stored"
            );
        }
    }
}
