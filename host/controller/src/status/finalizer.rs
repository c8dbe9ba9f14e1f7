//! The finalizer, which keeps a deleted Scaler until its targets have their baselines back.

use crate::{
    index::IndexedScaler, lease::Term, not_ready::NotReady, watches::Object, writer::Priority,
};
use serde_json::{Value, json};
use trimsail_api::scaler::FINALIZER;

use super::{StatusTask, summary::Summary};

impl StatusTask {
    /// Adds or removes the finalizer. Returns whether status should wait for that.
    pub(super) fn keep_finalizer(
        &mut self,
        scaler: &IndexedScaler,
        summary: &Summary<'_>,
        object: &Object,
        term: &Term,
    ) -> bool {
        let meta = object.meta();
        let has_one = meta.finalizers.iter().any(|it| it == FINALIZER);
        let wanted = (scaler.restores() && !scaler.is_deleting) || (has_one && summary.may_owe());
        if wanted == has_one || self.context().settings.dry_run {
            self.finalizer.reset();
            return self.finalizer.is_busy();
        }
        // Both name the object's version, so one would make the other conflict.
        if self.status.is_busy() {
            return true;
        }

        let priority = match wanted && self.reports.is_finalizer_awaited() {
            true => Priority::Scale,
            false => Priority::Report,
        };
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
