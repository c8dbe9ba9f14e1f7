//! One written value of a target, a count or a range, and the Event and log line for each change of it.

use std::{fmt, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ObjectReference;
use tokio::time::Instant;
use trimsail_api::scaler::status::NotReadyReason;
use trimsail_engine::Range;

use super::Access;
use crate::{
    cluster::CallError,
    not_ready::NotReady,
    writer::{Change, Event, PendingWrite, Written},
};

/// How long the API server may go on with a request that we gave up on.
const IN_DOUBT: Duration = Duration::from_secs(60);

/// What is behind a change.
pub(crate) struct Cause {
    pub scaler: ObjectReference,
    pub reason: String,
    pub verdicts: String,
    pub readings: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Setting {
    Count(u32),
    Range(Range),
}

/// A change that is to be made.
pub(super) struct Move {
    pub from: Setting,
    pub to: Setting,
    /// What its Event is about.
    pub regarding: ObjectReference,
    pub cause: Cause,
    /// What to say if RBAC denies it.
    pub missing_rule: String,
}

#[derive(Default)]
pub(crate) struct Dial {
    lane: PendingWrite<Arc<Move>>,
    pursued: Option<Arc<Move>>,
    /// A write that got no answer, and until when it may still land.
    unanswered: Option<(Arc<Move>, Instant)>,
}

impl PartialEq for Move {
    fn eq(&self, other: &Self) -> bool {
        (self.from, self.to) == (other.from, other.to)
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Range(Range { min, max }) => write!(f, "{min}..{max}"),
        }
    }
}

impl Dial {
    /// The result of a write that has ended. One that succeeded is announced.
    pub(super) fn take_result(&mut self, access: Access<'_>) -> Option<Written> {
        let (change, result) = self.lane.take_result()?;
        match &result {
            Ok(_) => {
                self.unanswered = None;
                if change.from != change.to {
                    change.announce(access);
                }
            }
            Err(_) if change.from == change.to => {}
            Err(error) if error.may_have_landed() => {
                self.unanswered = Some((change, Instant::now() + IN_DOUBT))
            }
            Err(_) => {}
        }
        Some(result)
    }

    /// Notes what the target holds, which tells whether a write that got no answer has landed.
    pub(super) fn observe(&mut self, present: Setting, access: Access<'_>) {
        let resolved = self
            .unanswered
            .take_if(|(change, _)| change.from != present);
        if let Some((change, _)) = resolved.filter(|(change, _)| change.to == present) {
            change.announce(access);
        }
    }

    /// Works toward `to`, from `from` as seen at `version`.
    pub(super) fn pursue(
        &mut self,
        (from, to): (Setting, Setting),
        version: &str,
        describe: impl FnOnce() -> Move,
        write: impl FnOnce() -> Change,
        access: Access<'_>,
    ) {
        // A silent watch would hide that a write has landed. Writing the same value on the same version finds out.
        let must_check = self
            .unanswered
            .as_ref()
            .is_some_and(|&(_, until)| until <= Instant::now());
        let Some(term) = access.term.filter(|_| from != to || must_check) else {
            return self.rest();
        };
        self.pursued
            .take_if(|change| (change.from, change.to) != (from, to));
        let change = self
            .pursued
            .get_or_insert_with(|| Arc::new(describe()))
            .clone();
        let Access {
            context,
            namespace,
            priority,
            notify,
            ..
        } = access;
        self.lane.pursue(change, version, |_| {
            context
                .writer
                .submit(term, namespace, priority, write(), notify)
        });
    }

    pub(super) fn withdraw(&mut self) {
        self.lane.withdraw();
    }

    pub(super) fn rest(&mut self) {
        self.lane.rest();
        self.pursued = None;
    }

    pub(super) fn is_busy(&self) -> bool {
        self.lane.is_busy()
    }

    pub(super) fn is_settled(&self) -> bool {
        !self.is_busy() && self.pursued.is_none() && self.unanswered.is_none()
    }

    pub(super) fn retry_at(&self, after: Instant) -> Option<Instant> {
        let doubt_ends = self
            .unanswered
            .as_ref()
            .map(|&(_, until)| until)
            .filter(|&until| until > after);
        self.lane
            .retry_at(after)
            .into_iter()
            .chain(doubt_ends)
            .min()
    }

    pub(super) fn trouble(&self) -> Option<NotReady> {
        let (error, change) = self.lane.trouble().zip(self.pursued.as_ref())?;
        let failed =
            |cause: &dyn fmt::Display| format!("cannot scale {}: {cause}", change.target());
        Some(match error {
            error if error.is_denied() => {
                NotReady::new(NotReadyReason::Forbidden, failed(&change.missing_rule))
            }
            CallError::Refused { code: 409, .. } => NotReady::new(
                NotReadyReason::WriteFailed,
                failed(&"something else keeps changing the object first"),
            ),
            error => NotReady::new(NotReadyReason::WriteFailed, failed(error)),
        })
    }
}

impl Move {
    fn target(&self) -> String {
        format!(
            "{} {}",
            self.regarding.kind.as_deref().unwrap_or_default(),
            name_of(&self.regarding)
        )
    }

    fn announce(&self, access: Access<'_>) {
        let Self {
            from,
            to,
            cause:
                Cause {
                    reason,
                    verdicts,
                    readings,
                    ..
                },
            ..
        } = self;
        let (scaler, target) = (name_of(&self.cause.scaler), self.target());
        match (from, to) {
            (Setting::Count(from), Setting::Count(to)) => {
                tracing::info!(
                    scaler, target, from, to, reason, verdicts, readings, "scaled"
                );
            }
            _ => {
                tracing::info!(scaler, target, %from, %to, reason, verdicts, readings, "set the range")
            }
        }
        let mut note = format!("Scaled from {from} to {to} by Scaler {scaler}: {reason}.");
        for (heading, text) in [("Verdicts", verdicts), ("Readings", readings)] {
            if !text.is_empty() {
                note += &format!(" {heading}: {text}.");
            }
        }
        let (regarding, related) = (self.regarding.clone(), Some(self.cause.scaler.clone()));
        if let Some(term) = access.term {
            let event = Event {
                regarding,
                related,
                warning: false,
                reason: "Scaled".into(),
                note,
            };
            access.context.writer.record(term, event);
        }
    }
}

fn name_of(object: &ObjectReference) -> String {
    format!(
        "{}/{}",
        object.namespace.as_deref().unwrap_or_default(),
        object.name.as_deref().unwrap_or_default()
    )
}
