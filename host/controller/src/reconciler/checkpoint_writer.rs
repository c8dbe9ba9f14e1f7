//! Writes and deletes one target's checkpoints, one request at a time.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use trimsail_api::{
    checkpoint::{CheckpointTarget, ScalerCheckpointSpec},
    scaler::status::stored_time,
};
use trimsail_engine::{Checkpoint, RETENTION, Stored};

use super::{Submission, snapshot::Snapshot};
use crate::{
    index::{Assignment, Index, StoredCheckpoint},
    not_ready::NotReady,
    targets::TargetId,
    watches::Key,
    writer::{PendingWrite, Priority},
};

#[derive(Default)]
pub(super) struct CheckpointWriter {
    pending: PendingWrite<Arc<Edit>>,
    /// A save got no answer, and may yet replace what is stored.
    is_in_doubt: bool,
    has_saved: bool,
    rereading: Option<AbortOnDropHandle<()>>,
}

struct Edit {
    key: Key,
    /// The version that it replaces or deletes, if there is one.
    version: Option<Box<str>>,
    /// `None` to delete.
    content: Option<Box<Checkpoint>>,
    priority: Priority,
}

/// A new reason alone is not worth replacing a queued save.
impl PartialEq for Edit {
    fn eq(&self, other: &Self) -> bool {
        let is_same_content = match (&self.content, &other.content) {
            (Some(one), Some(other)) => one.is_equivalent(other),
            (one, other) => one.is_none() && other.is_none(),
        };
        self.key == other.key && self.priority == other.priority && is_same_content
    }
}

impl CheckpointWriter {
    /// Passes the reply to a write that has ended on to the watch, so that the next read is no
    /// older.
    pub fn take_reply(&mut self, index: &Index) {
        let Some((edit, reply)) = self.pending.take_result() else {
            return;
        };
        let watch = index.checkpoints.watch(&edit.key.namespace);
        let is_save = edit.content.is_some();
        let code = reply.as_ref().err().and_then(|error| error.code());
        match (reply, code) {
            (Ok(json), _) if is_save => {
                self.is_in_doubt = false;
                watch.offer(&json);
            }
            (Ok(_), _) | (_, Some(404)) => {
                if let Some(version) = &edit.version {
                    watch.offer_deletion(&edit.key, version);
                }
                if !is_save {
                    self.is_in_doubt = false;
                    self.pending.reset();
                }
            }
            (_, Some(409)) => {
                let cluster = &index.services.context.cluster;
                self.rereading = Some(watch.reread_object(&edit.key, cluster));
            }
            (Err(error), _) => self.is_in_doubt |= error.may_have_landed(),
        }
    }

    /// The target's own checkpoint, as a successor would find it.
    pub fn stored<'a>(&self, snapshot: &'a Snapshot, index: &Index) -> Stored<'a> {
        let settings = &index.services.context.settings;
        match snapshot.own.as_deref() {
            _ if self.is_in_doubt => Stored::Unknown,
            None => Stored::Absent,
            Some(StoredCheckpoint {
                content: Some(content),
                target_gone_at: None,
                lease,
                ..
            }) if settings.is_own_lease(lease) => Stored::Present(content),
            // It must be written again, to take it over or to say that its target is back.
            Some(_) => Stored::Unknown,
        }
    }

    pub fn save(
        &mut self,
        content: Box<Checkpoint>,
        snapshot: &Snapshot,
        submission: Submission<'_>,
    ) {
        self.has_saved = true;
        let edit = Edit::of_own(Some(content), snapshot, submission);
        self.pursue(
            edit,
            || (snapshot.view.checkpoint_target(), None),
            submission,
        );
    }

    pub fn delete_own(&mut self, snapshot: &Snapshot, submission: Submission<'_>) {
        let edit = Edit::of_own(None, snapshot, submission);
        self.pursue(edit, Default::default, submission);
    }

    /// Returns whether none is left.
    pub fn delete_predecessors(&mut self, snapshot: &Snapshot, submission: Submission<'_>) -> bool {
        match snapshot.predecessors.first() {
            Some(stored) => self.pursue(Edit::of(stored, None), Default::default, submission),
            None => self.finish(),
        }
        snapshot.predecessors.is_empty() && !self.is_busy()
    }

    /// Keeps the checkpoints of a target that is gone for [`RETENTION`], in case it is made again
    /// or restored. Returns when the first of them expires.
    pub fn retain_for_gone(
        &mut self,
        assignment: &Assignment,
        submission: Submission<'_>,
    ) -> Option<Timestamp> {
        let now = Timestamp::now();
        let mut expiries = Vec::new();
        for key in &assignment.checkpoints {
            let Some(stored) = submission.index.checkpoints.get(key) else {
                continue;
            };
            let Some(content) = &stored.content else {
                continue;
            };
            let expiry = stored
                .target_gone_at
                .and_then(|at| at.checked_add(RETENTION).ok());
            let is_our_zero = content.count.present == 0 && !content.switched_off;
            let is_of_use = content.is_owed(now) || content.has_policy_state() || is_our_zero;

            let kept = match expiry {
                Some(expiry) if now < expiry && is_of_use => {
                    expiries.push(expiry);
                    continue;
                }
                None if is_of_use => Some(Box::new(content.clone())),
                _ => None,
            };
            let about = || (stored.target.clone(), Some(now));
            self.pursue(Edit::of(&stored, kept), about, submission);
            return None;
        }
        self.finish();
        expiries.into_iter().min()
    }

    /// `about` gives the target of a save, and when it was found to be gone.
    fn pursue(
        &mut self,
        edit: Edit,
        about: impl FnOnce() -> (CheckpointTarget, Option<Timestamp>),
        submission: Submission<'_>,
    ) {
        let (checkpoints, context) = (
            &submission.index.checkpoints,
            &submission.index.services.context,
        );
        let version = edit.version.clone().unwrap_or_default();
        self.pending.pursue(Arc::new(edit), &version, |edit| {
            let (key, version) = (&edit.key, edit.version.as_deref());
            submission.submit(match &edit.content {
                None => checkpoints.delete(&context.writer, key, version),
                Some(content) => {
                    let (target, gone_at) = about();
                    let spec = ScalerCheckpointSpec {
                        target_gone_at: gone_at.map(stored_time),
                        ..ScalerCheckpointSpec::new(target, &context.settings.lease(), content)
                    };
                    checkpoints.save(&context.writer, key, version, spec)
                }
            })
        });
    }

    /// Takes back a write that has not started. Its failures still count if it is made again.
    pub fn withdraw(&mut self) {
        self.pending.withdraw();
    }

    /// There is nothing to write any more.
    pub fn finish(&mut self) {
        self.pending.reset();
        self.rereading = None;
    }

    pub fn is_busy(&self) -> bool {
        self.pending.is_busy()
    }

    pub fn has_saved(&self) -> bool {
        self.has_saved
    }

    pub fn retry_at(&self, after: Instant) -> Option<Instant> {
        self.pending.retry_at(after)
    }

    /// Why writes keep failing.
    pub fn failure(&self, target: &TargetId, index: &Index) -> Option<NotReady> {
        let error = self.pending.persistent_error()?;
        let what = format!("write the ScalerCheckpoint of {target}");
        Some(NotReady::of_write(
            &what,
            error,
            &index.checkpoints.missing_rule(),
        ))
    }
}

impl Edit {
    fn of_own(
        content: Option<Box<Checkpoint>>,
        snapshot: &Snapshot,
        submission: Submission<'_>,
    ) -> Self {
        Self {
            key: snapshot.own_key.clone(),
            version: snapshot.own.as_ref().map(|own| own.version.clone()),
            content,
            priority: submission.priority,
        }
    }

    fn of(stored: &StoredCheckpoint, content: Option<Box<Checkpoint>>) -> Self {
        Self {
            key: stored.key.clone(),
            version: Some(stored.version.clone()),
            content,
            priority: Priority::Report,
        }
    }
}
