//! Tells an object's author how it is doing: in its status, in Events and in the log, each only
//! when that changes.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trimsail_api::{
    Scaler,
    compat::{ForeignKind, Severity, scheduled},
    scaler::status::READY,
};

use super::{
    condition::{INVALID_SPEC, Ready},
    owner::Owner,
    served::ParsedObject,
};
use crate::{
    cluster::CallError,
    watches::{Object, Watch},
    writer::Event,
};

/// The reason given for a CustomPodAutoscaler that is left alone.
pub(super) const NO_PLUGIN: &str = "NoPlugin";
/// The most findings of one object that become Events.
const MAX_WARNINGS: usize = 10;

/// What an object's status should say.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Status {
    pub ready: Ready,
    /// The ScheduledScaler's step in force. `None` leaves the stored one as it is.
    step: Option<scheduled::Applied>,
}

#[derive(Default)]
pub(super) struct StatusWriter {
    /// The UID of the object that the rest is about.
    uid: String,
    warned_of: BTreeSet<String>,
    unready_for: Option<String>,
    /// What was written last, if the CRD dropped it. The originals' last versions declare no
    /// status.
    dropped: Option<Status>,
}

impl From<Ready> for Status {
    fn from(ready: Ready) -> Self {
        Self { ready, step: None }
    }
}

impl Status {
    /// What an owned Scaler's status says, once it is about the present spec.
    pub fn of(scaler: &Object, foreign: ForeignKind) -> Option<Self> {
        let (meta, Scaler { spec, status, .. }) = (scaler.meta(), scaler.parse().ok()?);
        let status = status.filter(|status| status.observed_generation == Some(meta.generation))?;
        let condition = status
            .condition(READY)
            .filter(|condition| condition.reason != "Starting")?;
        let ready = match condition.status.as_str() {
            "True" => Ready::yes("Served", format!("the Scaler {} does its work", meta.name)),
            _ => Ready::no(
                &condition.reason,
                format!("the Scaler {}: {}", meta.name, condition.message),
            ),
        };
        Some(Self {
            ready,
            step: scheduled::applied(&spec, &status)
                .filter(|_| foreign == ForeignKind::ScheduledScaler),
        })
    }
}

impl StatusWriter {
    pub async fn write(
        &mut self,
        owner: &Owner<'_>,
        objects: &Watch,
        parsed: &ParsedObject,
        report: Option<Status>,
    ) -> Result<(), CallError> {
        if self.uid != owner.meta().uid {
            *self = Self {
                uid: owner.meta().uid.clone(),
                ..Self::default()
            };
        }
        let findings = parsed
            .desired
            .findings
            .iter()
            .filter(|finding| finding.severity > Severity::Note);
        let earlier = std::mem::take(&mut self.warned_of);
        for finding in findings.take(MAX_WARNINGS) {
            let note = finding.to_string();
            if !earlier.contains(&note) {
                warn(
                    owner,
                    if finding.severity == Severity::Fault {
                        INVALID_SPEC
                    } else {
                        "NotHonoured"
                    },
                    &note,
                );
            }
            self.warned_of.insert(note);
        }

        let Some(report) = report.filter(|_| !owner.served.context.settings.dry_run) else {
            return Ok(());
        };
        let Ready {
            is_true,
            reason,
            message,
        } = &report.ready;
        let earlier = std::mem::replace(&mut self.unready_for, (!is_true).then(|| reason.clone()));
        if !is_true
            && earlier != self.unready_for
            && !self.warned_of.iter().any(|note| message.starts_with(note))
        {
            warn(owner, reason, message);
        }
        self.write_status(owner, objects, &parsed.json["status"], report)
            .await
    }

    async fn write_status(
        &mut self,
        owner: &Owner<'_>,
        objects: &Watch,
        existing: &Value,
        report: Status,
    ) -> Result<(), CallError> {
        let mut status = report.step.map_or_else(|| json!({}), |step| json!(step));
        status["conditions"] = json!([report.ready.condition(&existing["conditions"][0])]);
        let is_in = |stored: &Value| {
            status
                .as_object()
                .into_iter()
                .flatten()
                .all(|(key, value)| stored[key] == *value)
        };
        // The operator may still run this object, and restarts its pod at any change.
        let is_left_alone = report.ready.reason == NO_PLUGIN && existing["conditions"].is_null();
        if is_in(existing) || is_left_alone || self.dropped.as_ref() == Some(&report) {
            return Ok(());
        }

        let (served, meta) = (owner.served, owner.meta());
        let subresource = if served.foreign == ForeignKind::ScheduledScaler {
            ""
        } else {
            "/status"
        };
        let path = served.kind.path(&meta.namespace, &meta.name) + subresource;
        let change =
            served
                .context
                .writer
                .patch(&path, &meta.resource_version, json!({"status": status}));
        let reply = owner.write(change).await.inspect_err(|error| {
            if !matches!(error.code(), Some(404 | 409)) {
                let error = served.kind.explain(error, subresource, "patch");
                tracing::warn!(kind = served.foreign.kind(), object = %meta.key(), error, "cannot write status");
            }
        })?;
        objects.offer(&reply);

        let is_stored =
            serde_json::from_str::<Value>(&reply).is_ok_and(|stored| is_in(&stored["status"]));
        if std::mem::replace(&mut self.dropped, (!is_stored).then_some(report)).is_none()
            && !is_stored
        {
            let note = "its CRD has no room for status, though all else works; \
                        apply the output of trimsail crds --compat";
            warn(owner, "StatusDropped", note);
        }
        Ok(())
    }
}

fn warn(owner: &Owner<'_>, reason: &str, note: &str) {
    let served = owner.served;
    tracing::warn!(kind = served.foreign.kind(), object = %owner.meta().key(), reason, "{note}");
    if !served.context.settings.dry_run {
        let regarding = owner.object.reference(&served.kind);
        let event = Event {
            regarding,
            related: None,
            warning: true,
            reason: reason.into(),
            note: note.into(),
        };
        served.context.writer.record(&owner.term, event);
    }
}
