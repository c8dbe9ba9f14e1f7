//! A Plugin's status, which the leader writes when it changes.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;
use trimsail_api::{
    plugin::{NotReady, PluginStatus, RefusedStatus},
    scaler::status::{READY, condition},
};

use crate::{
    Context,
    discovery::Kind,
    plugins::{
        managed::{Progress, Versions},
        reloader::Reloader,
    },
    watches::{Key, Object, Watch},
    writer::{PendingWrite, Priority},
};

/// A change in the number of Scalers alone waits this long, so that a fleet's start is one write.
const COUNT_DELAY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct StatusWriter {
    pending: PendingWrite<PluginStatus>,
    written: Option<PluginStatus>,
    count_due: Option<Instant>,
}

impl StatusWriter {
    /// Takes the result of the last write. Call it before [`StatusWriter::report`].
    pub fn collect(&mut self, context: &Context, watch: &mut Watch, key: &Key) {
        match self.pending.take_result() {
            Some((status, Ok(json))) => {
                self.written = Some(status);
                watch.offer(&json);
            }
            Some((_, Err(error))) if error.code() == Some(409) => watch.reread(&context.cluster),
            Some((_, Err(error))) if self.pending.persistent_error().is_some() => {
                let cause = watch.kind().explain(&error, "/status", "patch");
                tracing::warn!(
                    namespace = key.namespace,
                    plugin = key.name,
                    cause,
                    "cannot write a Plugin's status"
                );
            }
            _ => {}
        }
    }

    /// Returns when to call it again if nothing changes.
    pub fn report(
        &mut self,
        context: &Context,
        reloader: &Reloader,
        kind: &Kind,
        object: &Object,
    ) -> Option<Instant> {
        let (managed, meta, now) = (&reloader.managed, object.meta(), Instant::now());
        // A dry run has a Lease of its own, and would overwrite what the real host reports.
        let Some(term) = context.role.get().filter(|_| !context.settings.dry_run) else {
            self.written = None;
            return self.cancel();
        };
        let (stored, versions) = (stored_status(object), managed.versions());
        // A restart or a reload passes through loading, which is worth reporting only for a new
        // spec.
        if versions.progress == Progress::Loading
            && stored.observed_generation == Some(meta.generation)
        {
            return self.cancel();
        }
        // The leaders of several shards each see the admin namespace, and would overwrite one
        // another for ever.
        let settings = &context.settings;
        let is_sharded =
            !settings.watch_namespaces.is_empty() || settings.namespace_selector.is_some();
        let is_shared = is_sharded && meta.namespace == settings.admin_namespace;
        let known = self.written.clone().filter(|_| is_shared).unwrap_or(stored);

        let scalers = reloader
            .shared
            .index
            .count_users(managed)
            .try_into()
            .unwrap_or(u32::MAX);
        let status = describe(&versions, meta.generation, scalers, &known);
        if status == known {
            return self.cancel();
        }
        if status == (PluginStatus { scalers, ..known }) {
            let due = *self.count_due.get_or_insert(now + COUNT_DELAY);
            if now < due {
                return Some(due);
            }
        }
        self.pending
            .pursue(status, &meta.resource_version, |status| {
                let path = format!("{}/status", kind.path(&meta.namespace, &meta.name));
                // What is absent is written as null, which removes it.
                let change =
                    context
                        .writer
                        .patch(&path, &meta.resource_version, json!({"status": status}));
                context.writer.submit(
                    &term,
                    &meta.namespace,
                    Priority::Report,
                    change,
                    &managed.reconciled,
                )
            });
        self.pending.retry_at(now)
    }

    fn cancel(&mut self) -> Option<Instant> {
        self.pending.reset();
        self.count_due = None;
        None
    }
}

/// Whether the Plugin's status says that it did not fit in its namespace's budget.
pub fn is_over_budget(object: &Object) -> bool {
    let reason = format!("{:?}", NotReady::OverBudget);
    let conditions = stored_status(object).conditions;
    conditions.iter().any(|ready| ready.reason == reason)
}

fn stored_status(object: &Object) -> PluginStatus {
    #[derive(Deserialize)]
    struct Envelope {
        status: PluginStatus,
    }
    object
        .parse::<Envelope>()
        .map(|object| object.status)
        .unwrap_or_default()
}

fn describe(
    versions: &Versions,
    generation: i64,
    scalers: u32,
    before: &PluginStatus,
) -> PluginStatus {
    let running = versions.running.as_ref();
    let (reason, mut message, refused) = match &versions.progress {
        Progress::Running => (
            None,
            "the component that the spec names is running".to_owned(),
            None,
        ),
        Progress::Loading => (
            Some(NotReady::Loading),
            "the component is being fetched and compiled".into(),
            None,
        ),
        Progress::Refused(refusal) => {
            let refused = |digest: &str| RefusedStatus {
                digest: digest.into(),
                reason: refusal.cause.clone(),
            };
            (
                Some(refusal.reason),
                refusal.cause.clone(),
                refusal.digest.as_deref().map(refused),
            )
        }
    };
    if reason.is_some() && running.is_some() {
        message.push_str(". The last good version is still running");
    }
    let ready = Condition {
        reason: reason.map_or_else(|| "Running".into(), |reason| format!("{reason:?}")),
        message,
        ..condition(
            READY,
            reason.is_none(),
            generation,
            &before.conditions,
            jiff::Timestamp::now(),
        )
    };
    let description = running.and_then(|version| version.plugin.description());
    PluginStatus {
        observed_generation: Some(generation),
        conditions: vec![ready],
        digest: running.map(|version| version.digest().to_string()),
        version: description
            .map(|about| about.version.clone())
            .filter(|version| !version.is_empty()),
        refused,
        scalers,
    }
}
