//! Why a reconcile stopped early.

use super::condition::Ready;
use crate::{
    cluster::CallError,
    discovery::Kind,
    watches::{Freshness, Stored, Watch},
};

pub(super) enum ReconcileError {
    /// Not reported or retried: a notification will come.
    Waiting,
    /// Reported and not retried: a person must act.
    Blocked(Ready),
    /// Retried and not reported, such as a conflicting write.
    Transient,
    /// Reported and retried.
    Failed(Ready),
}

impl ReconcileError {
    pub fn of(error: &CallError, kind: &Kind, verb: &str, name: &str) -> Self {
        if matches!(error.code(), None | Some(404 | 409 | 429)) {
            tracing::debug!(kind = kind.resource.kind, name, verb, %error, "a call will be repeated");
            return Self::Transient;
        }
        let reason = if error.is_denied() {
            "Forbidden"
        } else {
            "WriteFailed"
        };
        let message = format!(
            "cannot {verb} the {} {name}: {}",
            kind.resource.kind,
            kind.explain(error, "", verb)
        );
        Self::Failed(Ready::no(reason, message))
    }
}

/// Fails unless the watch is current, since only then is an object that it lacks known not to
/// exist.
pub(super) fn require_listed<T: Stored>(watch: &Watch<T>) -> Result<(), ReconcileError> {
    match watch.freshness() {
        Freshness::Current => Ok(()),
        Freshness::Failed(error) if error.is_denied() => Err(ReconcileError::Blocked(Ready::no(
            "Forbidden",
            watch.explain(&error),
        ))),
        _ => Err(ReconcileError::Waiting),
    }
}
