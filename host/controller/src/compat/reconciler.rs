//! The task of one object: it reconciles what the object owns, and writes its status.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use trimsail_api::compat::{Desired, Severity, custom};

use super::{
    condition::Ready,
    error::{ReconcileError, require_listed},
    location::LocationPin,
    owner::Owner,
    pods::Pods,
    scaler::OwnedScaler,
    served::{ParsedObject, ServedKind},
    status::{NO_PLUGIN, Status, StatusWriter},
};
use crate::{
    backoff::backoff,
    lease::Term,
    notify::{Notify, Subscription},
    watches::{Interest, Key, Object, Scope, Watch},
};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);

pub(super) struct Reconciler {
    served: Arc<ServedKind>,
    key: Key,
    notify: Notify,
    role: Subscription<Option<Term>>,
    objects: Watch,
    /// Followed only where `--namespace-selector` makes its labels matter.
    namespace: Option<Watch>,
    scaler: OwnedScaler,
    location: LocationPin,
    pods: Option<Pods>,
    status: StatusWriter,
}

impl Reconciler {
    pub fn new(served: Arc<ServedKind>, key: &Key) -> Self {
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
            location: LocationPin::new(&notify),
            pods: None,
            status: StatusWriter::default(),
            key: key.clone(),
            notify,
            served,
        }
    }

    pub async fn run(mut self) {
        let (mut known, mut failures, mut retry_at) = (None::<ParsedObject>, 0, None);
        loop {
            let object = self.object();
            if object.as_ref().map(Arc::as_ptr)
                != known.as_ref().map(|known| Arc::as_ptr(&known.object))
            {
                // An edit may be the fix, so it does not wait out a backoff.
                (known, retry_at) = (object.map(|object| self.served.parse(object)), None);
            }
            if retry_at.is_none_or(|at| at <= Instant::now()) {
                let should_retry = match known.as_ref().zip(self.role.get()) {
                    Some((parsed, term)) => self.reconcile(parsed, term).await,
                    None => false,
                };
                failures = if should_retry { failures + 1 } else { 0 };
                retry_at = should_retry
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

    /// Returns whether to try again.
    #[tracing::instrument(skip_all, fields(kind = self.served.foreign.kind(), object = %self.key))]
    async fn reconcile(&mut self, parsed: &ParsedObject, term: Term) -> bool {
        let served = self.served.clone();
        let owner = Owner {
            served: &served,
            object: &parsed.object,
            term,
        };
        let outcome = if served.context.settings.dry_run {
            Ok(None)
        } else {
            self.apply(&owner, parsed).await
        };
        let should_retry = matches!(
            outcome,
            Err(ReconcileError::Transient | ReconcileError::Failed(_))
        );
        let mut status = match outcome {
            Ok(status) => status,
            Err(ReconcileError::Failed(ready) | ReconcileError::Blocked(ready)) => {
                Some(ready.into())
            }
            Err(ReconcileError::Transient | ReconcileError::Waiting) => return should_retry,
        };
        let faults = parsed
            .desired
            .findings
            .iter()
            .filter(|finding| finding.severity == Severity::Fault);
        let faults: Vec<_> = faults.map(ToString::to_string).collect();
        if !faults.is_empty() {
            let kept = if self.scaler.exists() {
                "; its last good version stays in force"
            } else {
                ""
            };
            status.get_or_insert_default().ready =
                Ready::invalid(format!("{}{kept}", faults.join("; ")));
        }
        self.status
            .write(&owner, &self.objects, parsed, status)
            .await
            .is_err()
            || should_retry
    }

    /// Changes what the object owns. Returns its status, or `None` to leave that as it is.
    ///
    /// The pod is deleted before the Scaler is created, and the reverse, so both never scale at
    /// once.
    async fn apply(
        &mut self,
        owner: &Owner<'_>,
        parsed: &ParsedObject,
    ) -> Result<Option<Status>, ReconcileError> {
        require_listed(&self.objects)?;
        let pod = &parsed.desired.pod;
        let mut pods = (*pod != Desired::Unchanged).then(|| {
            self.pods
                .get_or_insert_with(|| Pods::new(&self.served.context, &self.key, &self.notify))
        });
        let mut adopted_pod = None;
        if let (Desired::Absent, Some(pods)) = (pod, &mut pods) {
            adopted_pod = pods.remove(owner).await?;
        }

        let mut spec = parsed.desired.scaler.clone();
        let location = self.location.complete(owner, &mut spec, &self.scaler)?;
        if let Some(scaler) = self.scaler.reconcile(owner, &parsed.json, &spec).await? {
            if let Some(location) = location {
                LocationPin::record(owner, &self.objects, &location).await?;
                // The object has changed, so it is reconciled again.
                return Err(ReconcileError::Waiting);
            }
            return Ok(adopted_pod
                .map(Status::from)
                .or_else(|| Status::of(&scaler, self.served.foreign)));
        }
        if let (Desired::Present(provision), Some(pods)) = (pod, pods) {
            return Ok(Some(pods.provision(owner, provision).await?.into()));
        }
        let is_left_alone =
            parsed.desired.scaler == Desired::Absent && !self.served.context.settings.cpa_pods;
        Ok(is_left_alone.then(|| {
            let message = format!(
                "its logic is inside its image, so trimsail leaves it alone; name a plugin in \
                 the annotation {}, or run the host with --cpa-pods",
                custom::PLUGIN
            );
            Ready::no(NO_PLUGIN, message).into()
        }))
    }
}
