//! The watch on ScalerCheckpoints, and the requests that change one.

use std::sync::Arc;

use http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use trimsail_api::{
    ScalerCheckpoint,
    checkpoint::{CheckpointTarget, FORMAT_VERSION, ScalerCheckpointSpec},
};
use trimsail_engine::Checkpoint;

use crate::{
    Context,
    discovery::Kind,
    notify::Notify,
    targets::TargetId,
    watches::{Interest, Key, Scope, Stored, Watch},
    writer::{Change, Writer},
};

/// A ScalerCheckpoint as the API server holds it.
#[derive(Debug)]
pub(crate) struct StoredCheckpoint {
    pub key: Key,
    pub uid: Box<str>,
    pub version: Box<str>,
    pub target: CheckpointTarget,
    pub lease: Box<str>,
    pub target_gone_at: Option<Timestamp>,
    /// `None` if this version of trimsail cannot read it.
    pub content: Option<Checkpoint>,
}

pub(crate) struct Checkpoints {
    served: Watch<StoredCheckpoint>,
    /// GCE targets keep theirs in the admin namespace, which need not be a served one.
    admin: Option<(String, Watch<StoredCheckpoint>)>,
}

impl Stored for StoredCheckpoint {
    fn trim(_: &Kind, json: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            metadata: Metadata,
            #[serde(borrow)]
            spec: &'a RawValue,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata {
            namespace: String,
            name: String,
            uid: Box<str>,
            resource_version: Box<str>,
        }
        /// What every format has.
        #[derive(Deserialize)]
        struct Header {
            target: CheckpointTarget,
        }
        let Envelope { metadata, spec } = serde_json::from_str(json).ok()?;
        let whole = serde_json::from_str::<ScalerCheckpointSpec>(spec.get()).ok();
        let whole = whole.filter(|spec| spec.format_version <= FORMAT_VERSION);
        let content = whole.as_ref().map(ScalerCheckpointSpec::checkpoint);
        let spec = match whole {
            Some(spec) => spec,
            None => ScalerCheckpointSpec {
                target: serde_json::from_str::<Header>(spec.get()).ok()?.target,
                ..ScalerCheckpointSpec::default()
            },
        };
        Some(Self {
            key: Key {
                namespace: metadata.namespace,
                name: metadata.name,
            },
            uid: metadata.uid,
            version: metadata.resource_version,
            target: spec.target,
            lease: spec.lease.into(),
            target_gone_at: spec.target_gone_at.map(|at| at.0),
            content,
        })
    }
}

impl StoredCheckpoint {
    pub fn target_id(&self) -> TargetId {
        TargetId::of_checkpoint(&self.key.namespace, &self.target)
    }
}

impl Checkpoints {
    pub(super) fn watch_all(context: &Context, notify: &Notify) -> Self {
        let (settings, kind) = (&context.settings, Kind::of::<ScalerCheckpoint>());
        let watch = |scope| {
            let watch = context
                .watches
                .subscribe(&kind, scope, Interest::All, notify);
            watch.tracking()
        };
        let admin = &settings.admin_namespace;
        let needs_admin = !settings.config.gce.projects.is_empty() && !settings.watches(admin);
        Self {
            served: watch(Scope::Served),
            admin: needs_admin.then(|| (admin.clone(), watch(Scope::Namespace(admin.clone())))),
        }
    }

    pub fn served(&self) -> &Watch<StoredCheckpoint> {
        &self.served
    }

    pub(super) fn watches(&self) -> impl Iterator<Item = &Watch<StoredCheckpoint>> + Clone {
        let admin = self.admin.iter().map(|(_, watch)| watch);
        [&self.served].into_iter().chain(admin)
    }

    /// The watch that covers `namespace`.
    pub fn watch(&self, namespace: &str) -> &Watch<StoredCheckpoint> {
        match &self.admin {
            Some((admin, watch)) if admin == namespace => watch,
            _ => &self.served,
        }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<StoredCheckpoint>> {
        self.watch(&key.namespace).get(key)
    }

    /// Replaces `version` of the checkpoint, or with no version creates it.
    pub fn save(
        &self,
        writer: &Writer,
        key: &Key,
        version: Option<&str>,
        spec: ScalerCheckpointSpec,
    ) -> Change {
        let kind = self.served.kind();
        let mut object = ScalerCheckpoint::new(&key.name, spec);
        object.metadata.resource_version = version.map(String::from);
        let (method, path) = match version {
            Some(_) => (Method::PUT, kind.path(&key.namespace, &key.name)),
            None => (Method::POST, kind.collection(&key.namespace)),
        };
        let change = writer.request(method, &path, &json!(object));
        // Boxed, since a whole fleet's saves may wait at once.
        let written = Box::new(object.spec);
        change.verified(move |reply| {
            let stored = serde_json::from_str::<ScalerCheckpoint>(reply);
            stored.is_ok_and(|stored| stored.spec == *written)
        })
    }

    /// Deletes `version` of the checkpoint, or with no version whichever there is.
    pub fn delete(&self, writer: &Writer, key: &Key, version: Option<&str>) -> Change {
        let path = self.served.kind().path(&key.namespace, &key.name);
        let options = json!({"preconditions": {"resourceVersion": version}});
        writer.request(Method::DELETE, &path, &options)
    }

    pub fn missing_rule(&self) -> String {
        let verbs = "get, list, watch, create, update, delete";
        self.served.kind().missing_rule("", verbs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_in_a_later_format_is_kept_unread_so_that_its_target_is_left_alone() {
        let read = |format: u32| {
            let json = json!({
                "metadata": {"namespace": "shop", "name": "a", "uid": "1", "resourceVersion": "2"},
                "spec": {"formatVersion": format, "baseline": 5, "configured": 0,
                         "target": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}},
            });
            StoredCheckpoint::trim(&Kind::of::<ScalerCheckpoint>(), &json.to_string()).unwrap()
        };
        assert_eq!(read(FORMAT_VERSION).content.unwrap().count.baseline, 5);

        let later = read(FORMAT_VERSION + 1);
        assert_eq!(later.target_id().to_string(), "Deployment shop/web");
        assert_eq!(later.content, None);
    }
}
