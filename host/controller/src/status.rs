//! One task for each Scaler. It sums its targets' reports up in status, and holds its finalizer
//! until they have their baselines back.

mod finalizer;
mod migration;
mod ownership;
mod summary;
mod warnings;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde_json::{Value, json};
use summary::{StatusDigest, Summary};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use trimsail_api::{
    ScalerStatus,
    scaler::status::{FORMAT_VERSION, NotReadyReason, READY},
};
use trimsail_engine::RuleId;

use crate::{
    Context,
    health::StatusWrites,
    index::{Index, IndexedScaler, Reports},
    lease::{Term, WARM_UP},
    watches::{Key, Meta},
    writer::{PendingWrite, Priority, Written},
};

/// How long status waits for targets that are being written, since it would only be written again.
const BUSY_PATIENCE: Duration = Duration::from_secs(15);
/// How long a new spec may take to start before status says that it is starting.
const START_PATIENCE: Duration = Duration::from_secs(2);
/// How long a host under `--dry-run` leaves a new Scaler to any real host.
const DRY_RUN_PATIENCE: Duration = Duration::from_secs(3);
/// Status is written whole, so its writes are spaced by this for each entry.
const GAP_PER_ENTRY: Duration = Duration::from_millis(10);
/// Each reconcile reads every report, so a large selector takes its notifications in batches.
const PAUSE_PER_TARGET: Duration = Duration::from_micros(50);

pub(crate) struct StatusTask {
    id: RuleId,
    index: Arc<Index>,
    reports: Arc<Reports>,
    health: Arc<StatusWrites>,
    term: Option<Term>,
    finalizer: PendingWrite<(bool, Priority)>,
    status: PendingWrite<NewStatus>,
    rereading: Option<AbortOnDropHandle<()>>,
    /// Since when status has been held back for a better one.
    held_since: Option<Instant>,
    next_write: Instant,
    /// The warnings that have been given, so that none is repeated.
    told: Vec<String>,
}

/// A status that is being written. A whole fleet's may wait at once, so it is not kept whole.
#[derive(Clone)]
struct NewStatus {
    digest: StatusDigest,
    /// Its `Ready` condition, if it is the first to show that fault. An Event then tells of it.
    new_fault: Option<Box<Condition>>,
}

impl PartialEq for NewStatus {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl StatusTask {
    pub fn new(
        scaler: &IndexedScaler,
        index: &Arc<Index>,
        health: &Arc<StatusWrites>,
    ) -> Box<Self> {
        let is_dry_run = index.services.context.settings.dry_run;
        Box::new(Self {
            id: scaler.id().clone(),
            index: index.clone(),
            reports: scaler.reports.clone(),
            health: health.clone(),
            term: None,
            finalizer: PendingWrite::default(),
            status: PendingWrite::default(),
            rereading: None,
            held_since: None,
            next_write: Instant::now() + DRY_RUN_PATIENCE * u32::from(is_dry_run),
            told: Vec::new(),
        })
    }

    pub async fn run(mut self: Box<Self>) {
        loop {
            // Boxed, since a task spends its life asleep and should not hold room for a reconcile.
            let deadline = Box::pin(self.step()).await;
            self.reports.notify.notified_or(deadline).await;
        }
    }

    /// Reconciles once. Returns when to do so again, or to retry a write.
    async fn step(&mut self) -> Option<Instant> {
        let began = Instant::now();
        let recheck = self.reconcile().await;
        let retries = [self.finalizer.retry_at(began), self.status.retry_at(began)];

        if let Some(pause) = self.batching_pause() {
            tokio::time::sleep(pause).await;
        }
        retries.into_iter().chain([recheck]).flatten().min()
    }

    /// How long to gather notifications, if the Scaler has enough targets for that to pay.
    fn batching_pause(&self) -> Option<Duration> {
        let targets = self.index.count_targets(&self.id);
        let pause = PAUSE_PER_TARGET * u32::try_from(targets).unwrap_or(u32::MAX);
        (pause.as_millis() > 0).then_some(pause)
    }

    /// Returns when to reconcile again if nothing changes.
    #[tracing::instrument(name = "status", skip_all, fields(scaler = %self.id))]
    async fn reconcile(&mut self) -> Option<Instant> {
        self.take_finalizer_reply();
        self.take_status_reply();
        let membership = self.index.membership(&self.id)?;
        self.follow_term(&membership.term);
        let (scaler, term) = (&membership.scaler, membership.term.as_ref()?);
        let object = self.index.scalers.get(&self.key())?;
        let meta = object.parse_meta();
        // If the index is behind the object, it notifies this task once it has caught up.
        let is_indexed = *meta.uid == *self.reports.uid
            && meta.generation == scaler.spec.generation
            && meta.deletion_timestamp.is_some() == scaler.is_deleting;
        if !is_indexed || !self.may_write(scaler, &object, term) {
            self.finalizer.reset();
            self.status.reset();
            return None;
        }

        let stored = IndexedScaler::parse_status(&object.json()).unwrap_or_default();
        if stored.format_version != Some(FORMAT_VERSION) && !stored.targets.is_empty() {
            return self.migrate(&membership, &object, &stored, term).await;
        }

        let index = self.index.clone();
        let mut summary = Summary::new(&membership, &index);
        if self.keep_finalizer(scaler, &summary, &meta, term) {
            return None;
        }
        summary.add_problem(self.finalizer_failure());
        if let Some(recheck) = self.hold(&summary, &stored, scaler) {
            return Some(recheck);
        }

        let status = summary.into_status(&stored, Timestamp::now());
        let gauges = summary::gauges(&status, &self.reports);
        self.context().metrics.set_scaler(&self.key(), Some(gauges));
        self.tell_of_misspellings(scaler, term);
        self.write_status(status, &stored, &meta, term)
    }

    fn key(&self) -> Key {
        Key::new(&self.id.namespace, &self.id.name)
    }

    fn context(&self) -> &Context {
        &self.index.services.context
    }

    fn follow_term(&mut self, term: &Option<Term>) {
        if self.term != *term {
            self.term.clone_from(term);
            (self.finalizer, self.status, self.held_since) = Default::default();
            self.context().metrics.set_scaler(&self.key(), None);
        }
    }

    fn take_status_reply(&mut self) {
        let Some((new, reply)) = self.status.take_result() else {
            return;
        };
        self.take_reply(&reply);
        self.health.note(&self.id.namespace, &reply);
        if let Some(error) = self
            .status
            .persistent_error()
            .filter(|it| !matches!(it.code(), Some(404 | 409)))
        {
            let error = self.index.scalers.kind().explain(error, "/status", "patch");
            tracing::warn!(error, "cannot write a Scaler");
        }
        if reply.is_ok()
            && let Some(ready) = new.new_fault
            && let (Some(membership), Some(term)) = (self.index.membership(&self.id), &self.term)
        {
            tracing::warn!(scaler = %self.id, reason = ready.reason, cause = ready.message, "not ready");
            self.warn(&membership.scaler, term, &ready.reason, &ready.message);
        }
    }

    fn take_reply(&mut self, reply: &Written) {
        let watch = &self.index.scalers;
        match reply {
            Ok(json) => watch.offer(json),
            Err(error) if error.code() == Some(409) => {
                self.rereading = Some(watch.reread_object(&self.key(), &self.context().cluster));
            }
            Err(_) => {}
        }
    }

    /// Until when to hold status back, if a better one is likely to come soon.
    fn hold(
        &mut self,
        summary: &Summary<'_>,
        stored: &ScalerStatus,
        scaler: &IndexedScaler,
    ) -> Option<Instant> {
        let is_resuming = stored.observed_generation == Some(scaler.spec.generation);
        let patience = if summary.is_starting() && is_resuming {
            WARM_UP
        } else if summary.is_busy() {
            BUSY_PATIENCE
        } else if summary.is_starting() {
            START_PATIENCE
        } else {
            Duration::ZERO
        };
        let until = *self.held_since.get_or_insert_with(Instant::now) + patience;
        if Instant::now() < until {
            return Some(until);
        }
        // A Scaler that stays at the start has waited once, and need not again.
        self.held_since.take_if(|_| !summary.is_starting());
        None
    }

    /// Writes `status` if it is news. Returns when to try again, if it is too soon for that.
    fn write_status(
        &mut self,
        status: ScalerStatus,
        stored: &ScalerStatus,
        meta: &Meta,
        term: &Term,
    ) -> Option<Instant> {
        if summary::says_the_same(&status, stored) {
            self.status.reset();
            return None;
        }
        let is_new_spec = stored
            .observed_generation
            .is_some_and(|it| Some(it) != status.observed_generation);
        if Instant::now() < self.next_write && !is_new_spec {
            return Some(self.next_write);
        }

        let fault = |status: &ScalerStatus| {
            let ready = status.condition(READY).filter(|it| it.status != "True")?;
            Some(ready.reason.clone()).filter(|it| *it != format!("{:?}", NotReadyReason::Starting))
        };
        let entries = u32::try_from(status.targets.len()).unwrap_or(u32::MAX);
        let has_new_fault = fault(&status).is_some() && fault(&status) != fault(stored);
        let new_fault = status.condition(READY).filter(|_| has_new_fault);
        let digest = summary::digest(&status);
        let new = NewStatus {
            digest,
            new_fault: new_fault.cloned().map(Box::new),
        };
        let (writer, notify) = (&self.index.services.context.writer, &self.reports.notify);
        let path = self.path() + "/status";
        self.status.pursue(new, &meta.resource_version, |_| {
            self.next_write = Instant::now() + GAP_PER_ENTRY * entries.saturating_sub(1);
            let patch = json!({"status": replacing(json!(stored), json!(status))});
            let change = writer.patch(&path, &meta.resource_version, patch);
            let change = change.verified(move |reply| {
                let stored = IndexedScaler::parse_status(reply);
                stored.is_ok_and(|stored| summary::digest(&stored) == digest)
            });
            writer.submit(term, &meta.namespace, Priority::Report, change, notify)
        });
        None
    }

    fn path(&self) -> String {
        self.index
            .scalers
            .kind()
            .path(&self.id.namespace, &self.id.name)
    }
}

impl Drop for StatusTask {
    fn drop(&mut self) {
        self.context().metrics.set_scaler(&self.key(), None);
    }
}

/// A merge patch keeps what it does not name, so the fields that `new` no longer has are set to
/// null.
fn replacing(stored: Value, mut new: Value) -> Value {
    if let (Value::Object(stored), Value::Object(patch)) = (stored, &mut new) {
        for (field, old) in stored {
            let value = patch.entry(field).or_insert(Value::Null);
            *value = replacing(old, value.take());
        }
    }
    new
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_clears_every_field_that_has_gone_at_any_depth() {
        let stored = json!({"skipped": ["a"], "host": {"lease": "a", "dryRun": true}});
        let patch = replacing(stored, json!({"host": {"lease": "b"}}));
        assert_eq!(
            patch,
            json!({"skipped": null, "host": {"lease": "b", "dryRun": null}})
        );
    }
}
