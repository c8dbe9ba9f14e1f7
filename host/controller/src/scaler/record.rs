//! The Scaler object as the API server holds it, and the writes of its finalizer and its status.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;
use trimsail_api::{
    ScalerStatus,
    scaler::{
        FINALIZER,
        status::{FORMAT_VERSION, NotReadyReason, READY},
    },
};

use super::{report::says_the_same, services::Shift};
use crate::{
    cluster::CallError,
    lease::Term,
    notify::Notify,
    watches::{Key, Object, Watch},
    writer::{Event, PendingWrite, Priority},
};

pub(super) struct Record {
    pub key: Key,
    pub object: Arc<Object>,
    pub status: ScalerStatus,
    watch: Watch,
    /// False for a status that this version must not overwrite.
    is_readable: bool,
    lane: PendingWrite<(Edit, Priority)>,
    /// A write that got no answer may yet replace `status`.
    in_doubt: bool,
}

#[derive(Clone)]
enum Edit {
    Finalizer(bool),
    Status(Arc<ScalerStatus>),
}

impl PartialEq for Edit {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Finalizer(one), Self::Finalizer(other)) => one == other,
            (Self::Status(one), Self::Status(other)) => says_the_same(one, other),
            _ => false,
        }
    }
}

impl Record {
    pub fn new(watch: Watch, key: &Key) -> Option<Self> {
        let mut record = Self {
            key: key.clone(),
            object: watch.get(key)?,
            status: ScalerStatus::default(),
            watch,
            is_readable: true,
            lane: PendingWrite::default(),
            in_doubt: false,
        };
        record.read_status();
        Some(record)
    }

    /// Takes the result of the last write, and the latest object. False if there is nothing to act on.
    pub fn catch_up(&mut self, shift: &Shift) -> bool {
        match self.lane.take_result() {
            Some((_, Ok(reply))) => {
                self.in_doubt = false;
                self.watch.offer(&reply);
            }
            Some(((edit, _), Err(error))) => self.note_failure(&edit, &error, shift),
            None => {}
        }
        let Some(latest) = self
            .watch
            .get(&self.key)
            .filter(|it| it.meta().uid == self.object.meta().uid)
        else {
            return false;
        };
        if !Arc::ptr_eq(&latest, &self.object) {
            (self.object, self.in_doubt) = (latest, false);
            let known = self
                .status
                .condition(READY)
                .map(|ready| ready.reason.clone());
            self.read_status();
            if let Some(term) = &shift.term {
                self.announce_trouble(known, shift, term);
            }
        }
        self.is_readable
    }

    fn read_status(&mut self) {
        let read = self
            .object
            .parse()
            .map_err(|error| error.to_string())
            .and_then(|Envelope { status }| {
                let is_newer = status.format_version > Some(FORMAT_VERSION);
                if is_newer {
                    Err("a newer trimsail wrote it".into())
                } else {
                    Ok(status)
                }
            });
        let was_readable = std::mem::replace(&mut self.is_readable, read.is_ok());
        match read {
            // The parser leaves each list with room for four, which a copy has not. That is 2 KiB for each Scaler.
            Ok(status) => self.status = ScalerStatus::clone(&status),
            Err(cause) if was_readable => {
                let fix = "upgrade the host, or clear the status and restart it";
                tracing::error!(scaler = %self.key, cause, fix, "cannot read a Scaler's status, so it is left alone");
            }
            Err(_) => {}
        }
    }

    fn note_failure(&mut self, edit: &Edit, error: &CallError, shift: &Shift) {
        self.in_doubt |= error.may_have_landed();
        match error {
            CallError::Refused { code: 409, .. } => {
                self.watch.reread(&shift.services.context.cluster)
            }
            CallError::Refused { code: 404, .. } | CallError::NotLeader => {}
            error if self.lane.trouble().is_some() => {
                let subresource = if matches!(edit, Edit::Status(_)) {
                    "/status"
                } else {
                    ""
                };
                let error = self.watch.kind().explain(error, subresource, "patch");
                tracing::warn!(scaler = %self.key, error, "cannot write a Scaler");
            }
            _ => {}
        }
    }

    /// Whether the spec or the annotations have changed since [`Record::catch_up`].
    pub fn is_superseded(&self) -> bool {
        let held = self.object.meta();
        self.watch.get(&self.key).is_none_or(|latest| {
            latest.meta().generation != held.generation
                || latest.meta().annotations != held.annotations
        })
    }

    /// The status that a successor would find, unless a write may be about to replace it.
    pub fn status_in_force(&self) -> Option<&ScalerStatus> {
        Some(&self.status).filter(|_| !self.lane.is_busy() && !self.in_doubt)
    }

    /// Whether a write is queued or under way.
    pub fn is_busy(&self) -> bool {
        self.lane.is_busy()
    }

    pub fn has_finalizer(&self) -> bool {
        self.object
            .meta()
            .finalizers
            .iter()
            .any(|finalizer| finalizer == FINALIZER)
    }

    pub fn set_finalizer(
        &mut self,
        wanted: bool,
        priority: Priority,
        shift: &Shift,
        term: &Term,
        notify: &Notify,
    ) {
        self.pursue(Edit::Finalizer(wanted), priority, shift, term, notify);
    }

    /// Writes `status` if it is news, or if what is stored is in doubt.
    pub fn set_status(
        &mut self,
        status: ScalerStatus,
        priority: Priority,
        shift: &Shift,
        term: &Term,
        notify: &Notify,
    ) {
        if self.in_doubt || !says_the_same(&status, &self.status) {
            return self.pursue(
                Edit::Status(Arc::new(status)),
                priority,
                shift,
                term,
                notify,
            );
        }
        let was_busy = self.lane.is_busy();
        self.lane.rest();
        // A count was waiting only for the write that has just been taken back.
        if was_busy && !self.lane.is_busy() && priority != Priority::Report {
            notify.notify();
        }
    }

    pub fn retry_at(&self, after: Instant) -> Option<Instant> {
        self.lane.retry_at(after)
    }

    fn pursue(
        &mut self,
        edit: Edit,
        priority: Priority,
        shift: &Shift,
        term: &Term,
        notify: &Notify,
    ) {
        let Self {
            key,
            object,
            status: stored,
            watch,
            lane,
            ..
        } = self;
        let (writer, meta) = (&shift.services.context.writer, object.meta());
        lane.pursue((edit, priority), &meta.resource_version, |(edit, _)| {
            let path = watch.kind().path(&key.namespace, &key.name);
            let (path, patch) = match edit {
                Edit::Finalizer(wanted) => {
                    let others = meta
                        .finalizers
                        .iter()
                        .map(String::as_str)
                        .filter(|&other| other != FINALIZER);
                    let finalizers: Vec<&str> = others.chain(wanted.then_some(FINALIZER)).collect();
                    (path, json!({"metadata": {"finalizers": finalizers}}))
                }
                Edit::Status(status) => (
                    format!("{path}/status"),
                    json!({"status": replacing(stored, status)}),
                ),
            };
            writer.submit(
                term,
                &key.namespace,
                priority,
                writer.patch(&path, &meta.resource_version, patch),
                notify,
            )
        });
    }

    /// Tells of a fault when status first shows it.
    fn announce_trouble(&self, known_reason: Option<String>, shift: &Shift, term: &Term) {
        let Some(ready) = self
            .status
            .condition(READY)
            .filter(|ready| ready.status != "True")
        else {
            return;
        };
        if known_reason.as_ref() == Some(&ready.reason)
            || ready.reason == format!("{:?}", NotReadyReason::Starting)
        {
            return;
        }
        tracing::warn!(scaler = %self.key, reason = ready.reason, cause = ready.message, "not ready");
        let (regarding, reason, note) = (
            self.object.reference(self.watch.kind()),
            &ready.reason,
            &ready.message,
        );
        let event = Event {
            regarding,
            related: None,
            warning: true,
            reason: reason.clone(),
            note: note.clone(),
        };
        shift.services.context.writer.record(term, event);
    }
}

#[derive(Deserialize)]
struct Envelope {
    #[serde(default)]
    status: ScalerStatus,
}

/// A merge patch keeps what it does not name, so the fields that `status` no longer has are set to null.
fn replacing(stored: &ScalerStatus, status: &ScalerStatus) -> Value {
    let (Value::Object(mut patch), Value::Object(stored)) = (json!(status), json!(stored)) else {
        return json!(status);
    };
    stored
        .into_iter()
        .for_each(|(field, _)| _ = patch.entry(field).or_insert(Value::Null));
    patch.into()
}
