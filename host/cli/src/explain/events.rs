//! A Scaler's latest changes, from its `Scaled` Events.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{Event, ObjectReference};
use trimsail_api::{Scaler, scaler::target::INSTANCE_GROUP_API_VERSION};
use trimsail_controller::discovery::Kind;
use trimsail_engine::RuleId;

use super::report::{Entry, PastChange};
use crate::{autoscalers::objects_of, cluster::ClusterReader};

pub const RECENT_CHANGES: usize = 5;

/// The latest changes to `entries`, oldest first. `scaler` is absent if the user cannot read it.
pub async fn recent(
    reader: &ClusterReader,
    id: &RuleId,
    scaler: Option<&Scaler>,
    entries: &[Entry],
) -> Vec<PastChange> {
    // An Event is in its workload's namespace. A GCE autoscaler has none, so it uses the Scaler's.
    let reaches_out = scaler.is_some_and(|it| it.spec.target.namespace_selector.is_some());
    let namespace = match entries {
        [only] if only.status.api_version != INSTANCE_GROUP_API_VERSION => {
            Some(only.status.namespace.as_str())
        }
        _ => Some(&*id.namespace).filter(|_| !reaches_out),
    };
    let events = reader
        .list_or_note(&Kind::of::<Event>(), namespace, "reason=Scaled")
        .await;

    let is_the_scaler = |object: &ObjectReference| match scaler {
        Some(scaler) => object.uid == scaler.metadata.uid,
        None => {
            let names = [&object.kind, &object.namespace, &object.name].map(Option::as_deref);
            names == ["Scaler", &id.namespace, &id.name].map(Some)
        }
    };
    let targets: HashSet<(String, String)> = (entries.iter())
        .flat_map(|entry| objects_of(&entry.status))
        .map(|(kind, name)| (kind.kind, name.into()))
        .collect();

    let changes = events.into_iter().filter_map(|event| {
        let event: Event = event.try_parse().ok()?;
        let (regarding, related) = (event.involved_object, event.related.unwrap_or_default());
        let object = (regarding.kind.clone()?, regarding.name.clone()?);
        let is_ours =
            is_the_scaler(&regarding) || is_the_scaler(&related) && targets.contains(&object);
        is_ours.then_some(PastChange {
            at: event.event_time?.0,
            object: format!("{}/{}", object.0, object.1),
            message: event.message?,
        })
    });
    let mut changes: Vec<PastChange> = changes.collect();
    changes.sort_by_key(|change| change.at);
    changes.split_off(changes.len().saturating_sub(RECENT_CHANGES))
}
