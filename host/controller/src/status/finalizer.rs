//! The finalizer, which keeps a deleted Scaler until its targets have their baselines back.
//!
//! It is added when a target first asks for it, in `reconciler/finalizers.rs`. It then stays, since
//! to remove it every morning would cost two writes a day.

use serde_json::{Value, json};
use trimsail_api::scaler::FINALIZER;

use super::{StatusTask, summary::Summary};
use crate::{
    index::IndexedScaler, lease::Term, not_ready::NotReady, watches::Meta, writer::Priority,
};

impl StatusTask {
    /// Adds or removes the finalizer. Returns whether status should wait for that.
    pub(super) fn keep_finalizer(
        &mut self,
        scaler: &IndexedScaler,
        summary: &Summary<'_>,
        meta: &Meta,
        term: &Term,
    ) -> bool {
        let has_one = meta.finalizers.iter().any(|it| it == FINALIZER);
        let request = self.reports.finalizer_request();
        // A task that takes its notifications in batches would keep a count waiting.
        let is_needed = has_one || request.is_some() || self.batching_pause().is_some();
        let wanted = (is_needed && scaler.restores() && !scaler.is_deleting)
            || (has_one && summary.may_owe());
        if wanted == has_one || self.context().settings.dry_run {
            self.finalizer.reset();
            return self.finalizer.is_busy();
        }

        // Both name the object's version, so one would make the other conflict. A count takes that
        // risk, as it must not wait for a status that hangs.
        let priority = request.filter(|_| wanted).unwrap_or(Priority::Report);
        self.status.withdraw();
        if self.status.is_busy() && priority == Priority::Report {
            return true;
        }

        let (writer, notify) = (&self.index.services.context.writer, &self.reports.notify);
        let (path, version) = (self.path(), &meta.resource_version);
        self.finalizer.pursue((wanted, priority), version, |_| {
            let others = meta
                .finalizers
                .iter()
                .map(String::as_str)
                .filter(|&it| it != FINALIZER);
            let finalizers: Vec<&str> = others.chain(wanted.then_some(FINALIZER)).collect();
            let change = writer.patch(
                &path,
                version,
                json!({"metadata": {"finalizers": finalizers}}),
            );
            let change = change.verified(move |reply| !wanted || has_finalizer(reply));
            writer.submit(term, &meta.namespace, priority, change, notify)
        });
        // A status written between two tries would say `Ready` too soon.
        self.finalizer.is_busy() || self.finalizer.persistent_error().is_none()
    }

    /// Lets counts go ahead without a finalizer that is refused.
    pub(super) fn take_finalizer_reply(&mut self) {
        let Some((_, reply)) = self.finalizer.take_result() else {
            return;
        };
        self.take_reply(&reply);
        let is_refused = reply.is_err_and(|error| match error.code() {
            // The Scaler has been deleted, and nothing would hold it until the count is restored.
            Some(404) => false,
            Some(409 | 429) => self.finalizer.persistent_error().is_some(),
            _ => true,
        });
        if self.reports.set_finalizer_refused(is_refused) {
            self.index.notify_targets(&self.id);
        }
        if let Some(failure) = self.finalizer_failure() {
            tracing::warn!(error = failure.message, "cannot write a Scaler");
        }
    }

    pub(super) fn finalizer_failure(&self) -> Option<NotReady> {
        let error = self
            .finalizer
            .persistent_error()
            .filter(|it| it.code() != Some(404))?;
        let permission = self.index.scalers.kind().missing_rule("", "patch");
        let what = format!("write the finalizer {FINALIZER}");
        Some(NotReady::of_write(&what, error, &permission))
    }
}

fn has_finalizer(scaler: &str) -> bool {
    let scaler: Value = serde_json::from_str(scaler).unwrap_or_default();
    let finalizers = scaler["metadata"]["finalizers"].as_array();
    finalizers.is_some_and(|all| all.iter().any(|it| it == FINALIZER))
}
