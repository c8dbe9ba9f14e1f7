//! Tells an object's author how it is doing: in its status, in Events and in the log, each only when that changes.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};
use trimsail_api::{
    Scaler,
    compat::{Foreign, Weight, scheduled},
    scaler::status::{READY, stored_time},
};

use super::{keeper::Version, owner::Owner};
use crate::{
    cluster::CallError,
    watches::{Object, Watch},
    writer::Event,
};

/// The reason given for a CustomPodAutoscaler that is left alone.
pub(super) const NO_PLUGIN: &str = "NoPlugin";
const INVALID_SPEC: &str = "InvalidSpec";
const MAX_MESSAGE_BYTES: usize = 2048;
/// The most findings of one object that become Events.
const MAX_WARNINGS: usize = 10;

/// The `Ready` condition.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Ready {
    holds: bool,
    reason: String,
    message: String,
}

/// What an object's status should say.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Report {
    pub ready: Ready,
    /// Without one, the step that status names stays.
    step: Option<scheduled::Applied>,
}

#[derive(Default)]
pub(super) struct Reporter {
    /// The UID of the object that the rest is about.
    uid: String,
    warned_of: BTreeSet<String>,
    unready_for: Option<String>,
    /// What was written last, if the CRD dropped it. The originals' last versions declare no status.
    dropped: Option<Report>,
}

impl Ready {
    pub fn yes(reason: &str, message: String) -> Self {
        Self {
            holds: true,
            ..Self::no(reason, message)
        }
    }

    pub fn no(reason: &str, mut message: String) -> Self {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Self {
            holds: false,
            reason: reason.into(),
            message,
        }
    }

    pub fn invalid(message: String) -> Self {
        Self::no(INVALID_SPEC, message)
    }

    /// The condition, in place of `old`.
    fn condition(&self, old: &Value) -> Value {
        let status = if self.holds { "True" } else { "False" };
        let since = Some(&old["lastTransitionTime"])
            .filter(|since| since.is_string() && old["status"] == status);
        let since = since
            .cloned()
            .unwrap_or_else(|| json!(stored_time(Timestamp::now())));
        json!({"type": READY, "status": status, "reason": self.reason, "message": self.message, "lastTransitionTime": since})
    }
}

impl From<Ready> for Report {
    fn from(ready: Ready) -> Self {
        Self { ready, step: None }
    }
}

impl Report {
    /// What an owned Scaler's status says, once it is about the present spec.
    pub fn of(scaler: &Object, foreign: Foreign) -> Option<Self> {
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
                .filter(|_| foreign == Foreign::ScheduledScaler),
        })
    }
}

impl Reporter {
    pub async fn report(
        &mut self,
        owner: &Owner<'_>,
        objects: &Watch,
        version: &Version,
        report: Option<Report>,
    ) -> Result<(), CallError> {
        if self.uid != owner.meta().uid {
            *self = Self {
                uid: owner.meta().uid.clone(),
                ..Self::default()
            };
        }
        let findings = version
            .intent
            .findings
            .iter()
            .filter(|finding| finding.weight > Weight::Note);
        let earlier = std::mem::take(&mut self.warned_of);
        for finding in findings.take(MAX_WARNINGS) {
            let note = finding.to_string();
            if !earlier.contains(&note) {
                warn(
                    owner,
                    if finding.weight == Weight::Fault {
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
            holds,
            reason,
            message,
        } = &report.ready;
        let earlier = std::mem::replace(&mut self.unready_for, (!holds).then(|| reason.clone()));
        if !holds
            && earlier != self.unready_for
            && !self.warned_of.iter().any(|note| message.starts_with(note))
        {
            warn(owner, reason, message);
        }
        self.write_status(owner, objects, &version.json["status"], report)
            .await
    }

    async fn write_status(
        &mut self,
        owner: &Owner<'_>,
        objects: &Watch,
        held: &Value,
        report: Report,
    ) -> Result<(), CallError> {
        let mut status = report.step.map_or_else(|| json!({}), |step| json!(step));
        status["conditions"] = json!([report.ready.condition(&held["conditions"][0])]);
        let is_in = |stored: &Value| {
            status
                .as_object()
                .into_iter()
                .flatten()
                .all(|(key, value)| stored[key] == *value)
        };
        // The operator may still run this object, and restarts its pod at any change.
        let is_left_alone = report.ready.reason == NO_PLUGIN && held["conditions"].is_null();
        if is_in(held) || is_left_alone || self.dropped.as_ref() == Some(&report) {
            return Ok(());
        }

        let (served, meta) = (owner.served, owner.meta());
        let subresource = if served.foreign == Foreign::ScheduledScaler {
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
            let note = "its CRD has no room for status, though all else works; apply the output of trimsail crds --compat";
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
