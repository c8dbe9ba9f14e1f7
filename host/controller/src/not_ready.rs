//! Why a Scaler cannot do its whole job.

use trimsail_api::scaler::status::NotReadyReason;

use crate::{cluster::CallError, watches::Watch};

/// A fault as `Ready` shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotReady {
    pub reason: NotReadyReason,
    /// The cause and the fix.
    pub message: String,
}

impl NotReady {
    pub fn new(reason: NotReadyReason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
        }
    }

    pub(crate) fn starting(awaited: impl std::fmt::Display) -> Self {
        Self::new(NotReadyReason::Starting, format!("waiting for {awaited}"))
    }

    pub(crate) fn of_watch(watch: &Watch, error: &CallError) -> Self {
        let message = format!(
            "cannot watch {}: {}",
            watch.kind().resource.plural,
            watch.explain(error)
        );
        Self::new(
            if error.is_denied() {
                NotReadyReason::Forbidden
            } else {
                NotReadyReason::TargetUnavailable
            },
            message,
        )
    }

    /// The most basic of several, and of those the first.
    pub(crate) fn worst(troubles: impl IntoIterator<Item = Self>) -> Option<Self> {
        troubles.into_iter().min_by_key(|trouble| trouble.reason)
    }
}
