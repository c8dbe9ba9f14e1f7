//! Writes on behalf of one object, to the objects that it owns.

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::{Map, Value, json};

use super::{error::ReconcileError, served::ServedKind};
use crate::{
    discovery::Kind,
    lease::Term,
    watches::{Meta, Object, Stored, Watch},
    writer::{Change, Priority, Written},
};

/// A ScheduledScaler or a CustomPodAutoscaler, in one term.
pub(super) struct Owner<'a> {
    pub served: &'a ServedKind,
    pub object: &'a Object,
    pub term: Term,
}

impl Owner<'_> {
    pub fn meta(&self) -> &Meta {
        self.object.meta()
    }

    /// Whether the reference is to this object, or to an earlier one of its name that garbage
    /// collection has yet to clear up after.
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

    /// `existing`, with this object among the owners.
    pub fn add_to(&self, existing: &[OwnerReference], as_controller: bool) -> Vec<OwnerReference> {
        let Meta { name, uid, .. } = self.meta();
        if existing.iter().any(|existing| {
            existing.uid == *uid && (!as_controller || existing.controller == Some(true))
        }) {
            return existing.to_vec();
        }
        let own = OwnerReference {
            api_version: self.served.kind.resource.api_version.clone(),
            kind: self.served.foreign.kind().into(),
            name: name.clone(),
            uid: uid.clone(),
            controller: as_controller.then_some(true),
            block_owner_deletion: None,
        };
        existing
            .iter()
            .filter(|existing| !self.is(existing))
            .cloned()
            .chain([own])
            .collect()
    }

    /// Creates `object` in this object's namespace and under its control.
    pub async fn create<T: Stored>(
        &self,
        watch: &Watch<T>,
        mut object: Value,
    ) -> Result<(), ReconcileError> {
        let kind = watch.kind();
        object["apiVersion"] = kind.resource.api_version.as_str().into();
        object["kind"] = kind.resource.kind.as_str().into();
        object["metadata"]["ownerReferences"] = json!(self.add_to(&[], true));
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

    /// Sends the patch that turns `before` into `after`, which are the same parts of `existing`, if
    /// they differ.
    pub async fn update<T: Stored>(
        &self,
        watch: &Watch<T>,
        existing: &Meta,
        before: &Value,
        after: &Value,
    ) -> Result<(), ReconcileError> {
        let Some(patch) = merge_patch(before, after) else {
            return Ok(());
        };
        let path = watch.kind().path(&existing.namespace, &existing.name);
        let change = self
            .served
            .context
            .writer
            .patch(&path, &existing.resource_version, patch);
        self.change(watch.kind(), "patch", &existing.name, change)
            .await
            .map(|reply| watch.offer(&reply))
    }

    /// Adds an owner reference to an object that the user supplied, so that it is deleted with this
    /// one.
    pub async fn adopt<T: Stored>(
        &self,
        watch: &Watch<T>,
        existing: &Meta,
    ) -> Result<(), ReconcileError> {
        let owned_by = |owners: &[OwnerReference]| json!({"metadata": {"ownerReferences": owners}});
        let owners = &existing.owner_references;
        self.update(
            watch,
            existing,
            &owned_by(owners),
            &owned_by(&self.add_to(owners, false)),
        )
        .await
    }

    pub async fn delete(&self, kind: &Kind, existing: &Meta) -> Result<(), ReconcileError> {
        if existing.deletion_timestamp.is_some() {
            return Ok(());
        }
        let options = json!({"preconditions": {"uid": existing.uid}});
        let change = self.served.context.writer.request(
            Method::DELETE,
            &kind.path(&existing.namespace, &existing.name),
            &options,
        );
        self.change(kind, "delete", &existing.name, change)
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
    ) -> Result<String, ReconcileError> {
        self.confirm_exists().await?;
        let reply = self
            .write(change)
            .await
            .map_err(|error| ReconcileError::of(&error, kind, verb, name))?;
        tracing::info!(
            kind = self.served.foreign.kind(),
            object = %self.meta().key(),
            verb,
            owned = format!("{}/{name}", kind.resource.kind),
            "changed an owned object"
        );
        Ok(reply)
    }

    /// Reads the owner afresh. An owned object's garbage collection can be seen before the owner's
    /// deletion, and the object must not be created again then.
    async fn confirm_exists(&self) -> Result<(), ReconcileError> {
        let (
            ServedKind { context, kind, .. },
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
            &json.map_err(|error| ReconcileError::of(&error, kind, "get", name))?,
        );
        let is_alive = fresh.is_some_and(|fresh| {
            fresh.meta().uid == *uid && fresh.meta().deletion_timestamp.is_none()
        });
        if is_alive {
            Ok(())
        } else {
            Err(ReconcileError::Waiting)
        }
    }
}

/// The JSON merge patch that turns `before` into `after`.
fn merge_patch(before: &Value, after: &Value) -> Option<Value> {
    let (Value::Object(old), Value::Object(new)) = (before, after) else {
        return (before != after).then(|| after.clone());
    };
    let removed = old
        .keys()
        .filter(|key| !new.contains_key(*key))
        .map(|key| (key.clone(), Value::Null));
    let changed = new
        .iter()
        .filter_map(|(key, value)| Some((key.clone(), merge_patch(&before[key], value)?)));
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
            merge_patch(&before, &after),
            Some(json!({"spec": {"gone": null, "list": [1], "new": {}}}))
        );
        assert_eq!(merge_patch(&after, &after), None);
    }
}
