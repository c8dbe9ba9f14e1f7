//! The one Scaler that an object owns.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::json;
use sha2::{Digest, Sha256};
use trimsail_api::{
    Scaler,
    compat::{Foreign, Wish, carried_annotations},
};

use super::{
    Served,
    keeper::Version,
    owner::{Owner, Setback, listed},
    report::Ready,
};
use crate::{
    discovery::Kind,
    notify::Notify,
    watches::{Interest, Key, Meta, Object, Scope, Watch},
};

/// A label with the owner's kind. It outlasts the owner reference, which restoring a backup can drop.
const KEPT_FOR: &str = "trimsail.dev/kept-for";
/// Lists the annotations that came from the owner, so that a pause put on the Scaler itself is left there.
const COPIED: &str = "trimsail.dev/copied-annotations";
const MAX_NAME_BYTES: usize = 253;

pub(super) struct OwnedScaler {
    key: Key,
    watch: Watch,
}

impl OwnedScaler {
    pub fn new(served: &Served, owner: &Key, notify: &Notify) -> Self {
        let key = Key::new(&owner.namespace, &name(served.foreign, &owner.name));
        let interest = Interest::Object(key.clone());
        Self {
            watch: served.context.watches.subscribe(
                &Kind::of::<Scaler>(),
                Scope::Served,
                interest,
                notify,
            ),
            key,
        }
    }

    pub fn exists(&self) -> bool {
        self.watch
            .get(&self.key)
            .is_some_and(|held| held.meta().labels.contains_key(KEPT_FOR))
    }

    /// Makes the Scaler what `version` asks for, and returns it if there is one.
    pub async fn keep(
        &self,
        owner: &Owner<'_>,
        version: &Version,
    ) -> Result<Option<Arc<Object>>, Setback> {
        listed(&self.watch)?;
        match (self.watch.get(&self.key), &version.intent.scaler) {
            (None, Wish::Present(spec)) => {
                let metadata = json!({
                    "name": self.key.name,
                    "labels": {KEPT_FOR: owner.served.foreign.kind()},
                    "annotations": annotations(&BTreeMap::new(), carried_annotations(&version.json)),
                });
                owner
                    .create(&self.watch, json!({"metadata": metadata, "spec": spec}))
                    .await?;
            }
            (None, _) => {}
            (Some(held), Wish::Present(_)) if !is_kept_for(owner, held.meta()) => {
                let message = format!(
                    "the name of its Scaler, {}, is taken; delete or rename that one",
                    self.key.name
                );
                return Err(Setback::Blocked(Ready::no("Conflict", message)));
            }
            (Some(held), _) if !is_kept_for(owner, held.meta()) => return Ok(None),
            (Some(held), wish)
                if *wish == Wish::Absent || held.meta().deletion_timestamp.is_some() =>
            {
                owner.delete(self.watch.kind(), held.meta()).await?;
                return Err(Setback::Waiting);
            }
            (Some(held), _) => self.update(owner, &held, version).await?,
        }
        Ok(self.watch.get(&self.key))
    }

    /// A pause reaches the Scaler even while the owner's spec has a fault.
    async fn update(
        &self,
        owner: &Owner<'_>,
        held: &Object,
        version: &Version,
    ) -> Result<(), Setback> {
        let Meta {
            annotations: present,
            owner_references: owners,
            ..
        } = held.meta();
        let mut before = json!({"metadata": {"annotations": present, "ownerReferences": owners}});
        let wanted = annotations(present, carried_annotations(&version.json));
        let mut after = json!({"metadata": {"annotations": wanted, "ownerReferences": owner.join(owners, true)}});
        if let Wish::Present(spec) = &version.intent.scaler {
            (before["spec"], after["spec"]) = (
                json!(held.parse::<Scaler>().ok().map(|held| held.spec)),
                json!(spec),
            );
        }
        owner
            .update(&self.watch, held.meta(), &before, &after)
            .await
    }
}

fn is_kept_for(owner: &Owner<'_>, held: &Meta) -> bool {
    let is_labelled = held
        .labels
        .get(KEPT_FOR)
        .is_some_and(|kind| kind == owner.served.foreign.kind());
    owner.controls(held) || (is_labelled && held.owner_references.is_empty())
}

fn name(foreign: Foreign, owner: &str) -> String {
    let name = format!("{}-{owner}", foreign.short_name());
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    let start = name[..name.floor_char_boundary(MAX_NAME_BYTES - 9)].trim_end_matches(['.', '-']);
    format!("{start}-{}", hex::encode(&Sha256::digest(owner)[..4]))
}

/// `present`, with `carried` in place of what was copied before.
fn annotations(
    present: &BTreeMap<String, String>,
    carried: BTreeMap<String, String>,
) -> BTreeMap<String, String> {
    let mut all = present.clone();
    for key in all.remove(COPIED).unwrap_or_default().split(',') {
        all.remove(key);
    }
    let list = carried
        .keys()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(",");
    all.extend(carried);
    all.extend((!list.is_empty()).then(|| (COPIED.into(), list)));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_names_stay_valid_and_apart() {
        let [one, other] = ["a", "b"].map(|end| {
            name(
                Foreign::ScheduledScaler,
                &format!("{}{end}", "x.".repeat(126)),
            )
        });
        assert!(
            one != other && one.len() <= MAX_NAME_BYTES && !one.contains(".-"),
            "{one}"
        );
        assert_eq!(name(Foreign::CustomPodAutoscaler, "web"), "cpa-web");
    }

    #[test]
    fn a_copied_annotation_goes_with_its_original_and_the_scalers_own_stays() {
        let one = |key: &str| BTreeMap::from([(key.to_owned(), "true".to_owned())]);
        let both = annotations(&one("own"), one("copy"));
        assert_eq!(both.keys().collect::<Vec<_>>(), ["copy", "own", COPIED]);
        assert_eq!(annotations(&both, BTreeMap::new()), one("own"));
    }
}
