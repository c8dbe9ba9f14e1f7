//! The task of one object: it brings what the object owns into line with it, and reports.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::Instant;
use trimsail_api::compat::{Intent, Weight, Wish, custom};

use super::{
    Served,
    owner::{Owner, Setback, listed},
    pods::Pods,
    report::{NO_PLUGIN, Ready, Report, Reporter},
    scaler::OwnedScaler,
};
use crate::{
    backoff::backoff,
    lease::Term,
    notify::{Notify, Subscription},
    watches::{Interest, Key, Object, Scope, Watch},
};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);

pub(super) struct Keeper {
    served: Arc<Served>,
    key: Key,
    notify: Notify,
    role: Subscription<Option<Term>>,
    objects: Watch,
    /// Followed only where `--namespace-selector` makes its labels matter.
    namespace: Option<Watch>,
    scaler: OwnedScaler,
    pods: Option<Pods>,
    reporter: Reporter,
}

/// One version of the object, and what it asks for.
pub(super) struct Version {
    pub object: Arc<Object>,
    pub json: Value,
    pub intent: Intent,
}

impl Keeper {
    pub fn new(served: Arc<Served>, key: &Key) -> Self {
        let (context, notify) = (&served.context, Notify::default());
        let namespace = || {
            context
                .watches
                .namespaces(Interest::Object(Key::new("", &key.namespace)), &notify)
        };
        Self {
            role: context.role.subscribe(&notify),
            objects: context.watches.subscribe(
                &served.kind,
                Scope::Served,
                Interest::Object(key.clone()),
                &notify,
            ),
            namespace: context
                .settings
                .namespace_selector
                .is_some()
                .then(namespace),
            scaler: OwnedScaler::new(&served, key, &notify),
            pods: None,
            reporter: Reporter::default(),
            key: key.clone(),
            notify,
            served,
        }
    }

    pub async fn run(mut self) {
        let (mut known, mut failures, mut retry_at) = (None::<Version>, 0, None);
        loop {
            let object = self.object();
            if object.as_ref().map(Arc::as_ptr)
                != known.as_ref().map(|known| Arc::as_ptr(&known.object))
            {
                // An edit may be the fix, so it does not wait out a backoff.
                (known, retry_at) = (object.map(|object| self.read(object)), None);
            }
            if retry_at.is_none_or(|at| at <= Instant::now()) {
                let must_retry = match known.as_ref().zip(self.role.get()) {
                    Some((version, term)) => self.pass(version, term).await,
                    None => false,
                };
                failures = if must_retry { failures + 1 } else { 0 };
                retry_at = must_retry
                    .then(|| Instant::now() + backoff(FIRST_RETRY, SLOWEST_RETRY, failures));
            }
            self.notify.notified_or(retry_at).await;
        }
    }

    /// The object, unless its deletion has begun or its namespace is another host's.
    fn object(&self) -> Option<Arc<Object>> {
        let is_served = self.namespace.as_ref().is_none_or(|watch| {
            watch
                .list()
                .first()
                .is_some_and(|namespace| self.served.context.settings.serves(namespace))
        });
        self.objects
            .get(&self.key)
            .filter(|object| is_served && object.meta().deletion_timestamp.is_none())
    }

    fn read(&self, object: Arc<Object>) -> Version {
        // One that is nested too deeply to parse reads as empty, which is a fault like any other.
        let json = object.parse().unwrap_or_default();
        Version {
            intent: self
                .served
                .foreign
                .intent(&json, self.served.context.settings.cpa_pods),
            object,
            json,
        }
    }

    /// Returns whether to try again.
    async fn pass(&mut self, version: &Version, term: Term) -> bool {
        let served = self.served.clone();
        let owner = Owner {
            served: &served,
            object: &version.object,
            term,
        };
        let outcome = if served.context.settings.dry_run {
            Ok(None)
        } else {
            self.converge(&owner, version).await
        };
        let must_retry = matches!(outcome, Err(Setback::Raced | Setback::Failed(_)));
        let mut report = match outcome {
            Ok(report) => report,
            Err(Setback::Failed(ready) | Setback::Blocked(ready)) => Some(ready.into()),
            Err(Setback::Raced | Setback::Waiting) => return must_retry,
        };
        let faults = version
            .intent
            .findings
            .iter()
            .filter(|finding| finding.weight == Weight::Fault);
        let faults: Vec<_> = faults.map(ToString::to_string).collect();
        if !faults.is_empty() {
            let kept = if self.scaler.exists() {
                "; its last good version stays in force"
            } else {
                ""
            };
            report.get_or_insert_default().ready =
                Ready::invalid(format!("{}{kept}", faults.join("; ")));
        }
        self.reporter
            .report(&owner, &self.objects, version, report)
            .await
            .is_err()
            || must_retry
    }

    /// `None` while there is nothing new to say. The pod goes before the Scaler comes, and the other way round, so
    /// that the target never has both.
    async fn converge(
        &mut self,
        owner: &Owner<'_>,
        version: &Version,
    ) -> Result<Option<Report>, Setback> {
        listed(&self.objects)?;
        let wish = &version.intent.pod;
        let mut pods = (*wish != Wish::Unchanged).then(|| {
            self.pods
                .get_or_insert_with(|| Pods::new(&self.served.context, &self.key, &self.notify))
        });
        let mut adopted_pod = None;
        if let (Wish::Absent, Some(pods)) = (wish, &mut pods) {
            adopted_pod = pods.retire(owner).await?;
        }
        if let Some(scaler) = self.scaler.keep(owner, version).await? {
            return Ok(adopted_pod
                .map(Report::from)
                .or_else(|| Report::of(&scaler, self.served.foreign)));
        }
        if let (Wish::Present(provision), Some(pods)) = (wish, pods) {
            return Ok(Some(pods.provision(owner, provision).await?.into()));
        }
        let is_left_alone =
            version.intent.scaler == Wish::Absent && !self.served.context.settings.cpa_pods;
        Ok(is_left_alone.then(|| {
            let message = format!(
                "its logic is inside its image, so trimsail leaves it alone; name a plugin in the annotation {}, or \
                 run the host with --cpa-pods",
                custom::PLUGIN
            );
            Ready::no(NO_PLUGIN, message).into()
        }))
    }
}
