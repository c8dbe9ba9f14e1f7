//! Moves what a status in format 1 stores into checkpoints, and then marks the status as format 2.
//!
//! No count is written for a target while status still stores it, so a host that is killed halfway
//! starts over from the same data.

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::json;
use tokio::time::Instant;
use trimsail_api::{
    ScalerStatus,
    checkpoint::ScalerCheckpointSpec,
    scaler::status::{FORMAT_VERSION, TargetStatus},
};
use trimsail_engine::SavedRule;

use super::{StatusTask, summary};
use crate::{
    cluster::CallError,
    index::{Index, IndexedScaler, Membership},
    lease::Term,
    not_ready::NotReady,
    targets::TargetId,
    watches::{Key, Object},
    writer::Priority,
};

const RETRY_AFTER: Duration = Duration::from_secs(2);
/// The writer sets the pace. This only bounds how many requests are held in memory.
const MOST_QUEUED: usize = 64;

impl StatusTask {
    /// Returns when to try again, if it did not succeed.
    pub(super) async fn migrate(
        &mut self,
        membership: &Membership,
        object: &Object,
        stored: &ScalerStatus,
        term: &Term,
    ) -> Option<Instant> {
        let failures = match &membership.obstacle {
            Some(obstacle) if obstacle.is_starting() => return None,
            Some(obstacle) => Failures::of_all(obstacle.clone()),
            None => save_checkpoints(&membership.scaler, stored, &self.index, term).await,
        };
        let patch = match &failures.problem {
            None => {
                json!({"status": {"formatVersion": FORMAT_VERSION, "host": summary::host(self.context())}})
            }
            Some(problem) if problem.message == stored.reason && failures.remaining.is_none() => {
                return Some(Instant::now() + RETRY_AFTER);
            }
            Some(problem) => {
                tracing::warn!(error = problem.message, "cannot migrate a Scaler's status");
                let mut patch = summary::not_ready_patch(problem, &membership.scaler, stored);
                if let Some(remaining) = &failures.remaining {
                    patch["status"]["targets"] = json!(remaining);
                }
                patch
            }
        };

        let (writer, meta) = (&self.context().writer, object.meta());
        let path = self.path() + "/status";
        let change = writer.patch(&path, &meta.resource_version, patch);
        let reply = writer
            .write(term, &meta.namespace, Priority::Scale, change)
            .await;
        self.take_reply(&reply);
        self.health.note(&meta.namespace, &reply);
        match (failures.problem, reply) {
            (None, Ok(_)) => {
                tracing::info!(
                    targets = stored.targets.len(),
                    "moved a Scaler's baselines into checkpoints"
                );
                return None;
            }
            (_, Err(error)) => tracing::warn!(%error, "cannot write a Scaler"),
            _ => {}
        }
        Some(Instant::now() + RETRY_AFTER)
    }
}

/// What went wrong in one attempt.
#[derive(Default)]
struct Failures<'a> {
    problem: Option<NotReady>,
    /// Set when some namespaces refuse checkpoints and others do not: the entries of the former.
    /// Status then keeps only those, so that the other targets need not wait.
    remaining: Option<Vec<&'a TargetStatus>>,
}

impl Failures<'_> {
    fn of_all(problem: NotReady) -> Self {
        Self {
            problem: Some(problem),
            remaining: None,
        }
    }
}

async fn save_checkpoints<'a>(
    scaler: &IndexedScaler,
    stored: &'a ScalerStatus,
    index: &Index,
    term: &Term,
) -> Failures<'a> {
    let entries = stored.targets.iter();
    let saves: Vec<_> = entries
        .map(|it| save_checkpoint(scaler, it, index, term))
        .collect();
    let results: Vec<_> = stream::iter(saves).buffered(MOST_QUEUED).collect().await;
    let Some(error) = results.iter().find_map(|result| result.as_ref().err()) else {
        return Failures::default();
    };

    let outcomes = stored.targets.iter().zip(&results);
    let failed = outcomes.filter(|(_, result)| result.is_err());
    let failing: BTreeSet<&str> = failed.map(|(entry, _)| entry.namespace.as_str()).collect();
    let mut remaining: Vec<_> = stored.targets.iter().collect();
    remaining.retain(|entry| failing.contains(entry.namespace.as_str()));

    let what = "move the baselines in status into ScalerCheckpoints";
    Failures {
        problem: Some(NotReady::of_write(
            what,
            error,
            &index.checkpoints.missing_rule(),
        )),
        remaining: Some(remaining).filter(|it| it.len() < stored.targets.len()),
    }
}

async fn save_checkpoint(
    scaler: &IndexedScaler,
    entry: &TargetStatus,
    index: &Index,
    term: &Term,
) -> Result<(), CallError> {
    let context = &index.services.context;
    let (settings, target) = (&context.settings, entry.checkpoint_target());
    let id = TargetId::of_checkpoint(&entry.namespace, &target);
    // Whoever may write a Scaler's status must not reach further by it than by its spec.
    let is_in_reach = match &id {
        TargetId::Workload(_) => settings.may_reach(&scaler.id().namespace, id.namespace()),
        TargetId::Group(group) => group
            .check_grant(&settings.config.gce, &scaler.id().namespace)
            .is_ok(),
    };
    let is_owed = entry.is_owed_its_baseline();
    if !is_in_reach || (scaler.spec.is_dry_run && !is_owed) {
        return Ok(());
    }

    let checkpoint = entry.migrated(SavedRule {
        id: scaler.id().clone(),
        keeps_on_delete: scaler.rule.keeps_on_delete,
        limits: scaler.rule.plan.limits,
        ..SavedRule::default()
    });
    let namespace = id.namespace().unwrap_or(&settings.admin_namespace);
    let key = Key::new(namespace, &target.checkpoint_name());
    let existing = index.checkpoints.get(&key);
    if let Some(content) = existing.as_ref().and_then(|it| it.content.as_ref()) {
        // Two Scalers may list one target, as when one was made a dry run. What is owed comes
        // first.
        let is_anothers = content.rules.iter().all(|rule| rule.id != *scaler.id());
        let is_outranked = is_anothers && (!is_owed || content.is_owed(Timestamp::now()));
        if is_outranked || content.is_equivalent(&checkpoint) {
            return Ok(());
        }
    }

    let spec = ScalerCheckpointSpec::new(target, &settings.lease(), &checkpoint);
    let version = existing.as_ref().map(|existing| &*existing.version);
    let change = index.checkpoints.save(&context.writer, &key, version, spec);
    match context
        .writer
        .write(term, namespace, Priority::Scale, change)
        .await
    {
        Ok(reply) => index.checkpoints.watch(namespace).offer(&reply),
        // The target has gone, or is going, with its namespace.
        Err(error) if matches!(error.code(), Some(403 | 404)) && is_going(namespace, index) => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

fn is_going(namespace: &str, index: &Index) -> bool {
    let is_watched = index.services.context.settings.watches(namespace);
    let object = index.namespace(namespace);
    object.map_or(is_watched, |it| it.meta().deletion_timestamp.is_some())
}
