//! Writes on behalf of one object, to the objects that it owns.

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::{Map, Value, json};

use super::{Served, report::Ready};
use crate::{
    cluster::CallError,
    discovery::Kind,
    lease::Term,
    watches::{Freshness, Meta, Object, Stored, Watch},
    writer::{Change, Priority, Written},
};

/// A ScheduledScaler or a CustomPodAutoscaler, in one term.
pub(super) struct Owner<'a> {
    pub served: &'a Served,
    pub object: &'a Object,
    pub term: Term,
}

/// Why a pass stopped short.
pub(super) enum Setback {
    /// A watch will say when to go on.
    Waiting,
    /// As `Waiting`, but a person must act.
    Blocked(Ready),
    /// Something changed meanwhile, so another try is due.
    Raced,
    /// Worth both reporting and another try.
    Failed(Ready),
}

impl Owner<'_> {
    pub fn meta(&self) -> &Meta {
        self.object.meta()
    }

    /// Whether the reference is to this object, or to an earlier one of its name that garbage collection has yet to
    /// clear up after.
    pub fn is(&self, reference: &OwnerReference) -> bool {
        reference.kind == self.served.foreign.kind()
            && reference.api_version.split('/').next() == Some(self.served.foreign.group())
            && reference.name == self.meta().name
    }

    pub fn controls(&self, other: &Meta) -> bool {
        other
            .owner_references
            .iter()
            .any(|reference| self.is(reference) && reference.controller == Some(true))
    }

    /// `held`, with this object among the owners.
    pub fn join(&self, held: &[OwnerReference], as_controller: bool) -> Vec<OwnerReference> {
        let Meta { name, uid, .. } = self.meta();
        if held
            .iter()
            .any(|held| held.uid == *uid && (!as_controller || held.controller == Some(true)))
        {
            return held.to_vec();
        }
        let own = OwnerReference {
            api_version: self.served.kind.resource.api_version.clone(),
            kind: self.served.foreign.kind().into(),
            name: name.clone(),
            uid: uid.clone(),
            controller: as_controller.then_some(true),
            block_owner_deletion: None,
        };
        held.iter()
            .filter(|held| !self.is(held))
            .cloned()
            .chain([own])
            .collect()
    }

    /// Creates `object` in this object's namespace and under its control.
    pub async fn create<T: Stored>(
        &self,
        watch: &Watch<T>,
        mut object: Value,
    ) -> Result<(), Setback> {
        let kind = watch.kind();
        object["apiVersion"] = kind.resource.api_version.as_str().into();
        object["kind"] = kind.resource.kind.as_str().into();
        object["metadata"]["ownerReferences"] = json!(self.join(&[], true));
        let change = self.served.context.writer.request(
            Method::POST,
            &kind.collection(&self.meta().namespace),
            &object,
        );
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        self.change(kind, "create", name, change)
            .await
            .map(|reply| watch.offer(&reply))
    }

    /// Sends the patch that turns `before` into `after`, which are the same parts of `held`, if they differ.
    pub async fn update<T: Stored>(
        &self,
        watch: &Watch<T>,
        held: &Meta,
        before: &Value,
        after: &Value,
    ) -> Result<(), Setback> {
        let Some(patch) = difference(before, after) else {
            return Ok(());
        };
        let path = watch.kind().path(&held.namespace, &held.name);
        let change = self
            .served
            .context
            .writer
            .patch(&path, &held.resource_version, patch);
        self.change(watch.kind(), "patch", &held.name, change)
            .await
            .map(|reply| watch.offer(&reply))
    }

    /// Has an object that the user supplied go when this one does.
    pub async fn adopt<T: Stored>(&self, watch: &Watch<T>, held: &Meta) -> Result<(), Setback> {
        let owned_by = |owners: &[OwnerReference]| json!({"metadata": {"ownerReferences": owners}});
        let owners = &held.owner_references;
        self.update(
            watch,
            held,
            &owned_by(owners),
            &owned_by(&self.join(owners, false)),
        )
        .await
    }

    pub async fn delete(&self, kind: &Kind, held: &Meta) -> Result<(), Setback> {
        if held.deletion_timestamp.is_some() {
            return Ok(());
        }
        let options = json!({"preconditions": {"uid": held.uid}});
        let change = self.served.context.writer.request(
            Method::DELETE,
            &kind.path(&held.namespace, &held.name),
            &options,
        );
        self.change(kind, "delete", &held.name, change)
            .await
            .map(drop)
    }

    pub async fn write(&self, change: Change) -> Written {
        self.served
            .context
            .writer
            .write(&self.term, &self.meta().namespace, Priority::Report, change)
            .await
    }

    async fn change(
        &self,
        kind: &Kind,
        verb: &str,
        name: &str,
        change: Change,
    ) -> Result<String, Setback> {
        self.confirm().await?;
        let reply = self
            .write(change)
            .await
            .map_err(|error| Setback::of(&error, kind, verb, name))?;
        tracing::info!(
            kind = self.served.foreign.kind(),
            object = %self.meta().key(),
            verb,
            owned = format!("{}/{name}", kind.resource.kind),
            "changed an owned object"
        );
        Ok(reply)
    }

    /// The garbage collector's work can be seen before the deletion that caused it, and must not be undone.
    async fn confirm(&self) -> Result<(), Setback> {
        let (
            Served { context, kind, .. },
            Meta {
                namespace,
                name,
                uid,
                ..
            },
        ) = (self.served, self.meta());
        let json = context.cluster.get(&kind.path(namespace, name)).await;
        let fresh = Object::trim(
            kind,
            &json.map_err(|error| Setback::of(&error, kind, "get", name))?,
        );
        let is_alive = fresh.is_some_and(|fresh| {
            fresh.meta().uid == *uid && fresh.meta().deletion_timestamp.is_none()
        });
        if is_alive {
            Ok(())
        } else {
            Err(Setback::Waiting)
        }
    }
}

impl Setback {
    pub fn of(error: &CallError, kind: &Kind, verb: &str, name: &str) -> Self {
        if matches!(error.code(), None | Some(404 | 409 | 429)) {
            tracing::debug!(kind = kind.resource.kind, name, verb, %error, "a call will be repeated");
            return Self::Raced;
        }
        let reason = if error.is_denied() {
            "Forbidden"
        } else {
            "WriteFailed"
        };
        let message = format!(
            "cannot {verb} the {} {name}: {}",
            kind.resource.kind,
            kind.explain(error, "", verb)
        );
        Self::Failed(Ready::no(reason, message))
    }
}

/// Goes on only when what the watch lacks does not exist.
pub(super) fn listed<T: Stored>(watch: &Watch<T>) -> Result<(), Setback> {
    match watch.freshness() {
        Freshness::Current => Ok(()),
        Freshness::Failed(error) if error.is_denied() => Err(Setback::Blocked(Ready::no(
            "Forbidden",
            watch.explain(&error),
        ))),
        _ => Err(Setback::Waiting),
    }
}

/// The JSON merge patch that turns `before` into `after`.
fn difference(before: &Value, after: &Value) -> Option<Value> {
    let (Value::Object(old), Value::Object(new)) = (before, after) else {
        return (before != after).then(|| after.clone());
    };
    let removed = old
        .keys()
        .filter(|key| !new.contains_key(*key))
        .map(|key| (key.clone(), Value::Null));
    let changed = new
        .iter()
        .filter_map(|(key, value)| Some((key.clone(), difference(&before[key], value)?)));
    Some(removed.chain(changed).collect::<Map<_, _>>())
        .filter(|patch| !patch.is_empty())
        .map(Value::Object)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_holds_only_what_changed_and_removes_what_went() {
        let before = json!({"same": {"a": 1}, "spec": {"gone": 1, "list": [1, 2], "kept": true}});
        let after = json!({"same": {"a": 1}, "spec": {"list": [1], "kept": true, "new": {}}});
        assert_eq!(
            difference(&before, &after),
            Some(json!({"spec": {"gone": null, "list": [1], "new": {}}}))
        );
        assert_eq!(difference(&after, &after), None);
    }
}
