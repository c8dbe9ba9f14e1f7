//! One object of a shared watch.

use std::sync::Arc;

use trimsail_api::scaler::status::NotReadyReason;
use trimsail_engine::ObjectRef;

use super::{Access, Unseen};
use crate::{
    discovery::Kind,
    not_ready::NotReady,
    watches::{Freshness, Interest, Key, Object, Scope, Watch},
};

pub(super) struct Followed {
    pub watch: Watch,
    pub reference: Arc<ObjectRef>,
    key: Key,
}

/// Succeeds once the watch holds a whole list that was begun in this term.
pub(crate) fn listed(watch: &Watch, access: Access<'_>) -> Result<(), NotReady> {
    match watch.freshness_since(access.since()) {
        Freshness::Listing => Err(NotReady::starting(format_args!(
            "the list of {}",
            watch.kind().resource.plural
        ))),
        Freshness::Failed(error) => Err(NotReady::of_watch(watch, &error)),
        Freshness::Stale(error) if error.is_denied() => Err(NotReady::of_watch(watch, &error)),
        // Every write names its version, so an old view can delay a change but not undo anyone's.
        Freshness::Current | Freshness::Stale(_) => Ok(()),
    }
}

impl Followed {
    pub fn new(kind: &Kind, key: Key, access: Access<'_>) -> Self {
        let reference = ObjectRef {
            api_version: kind.resource.api_version.clone(),
            kind: kind.resource.kind.clone(),
            namespace: key.namespace.clone(),
            name: key.name.clone(),
        };
        let watch = access.context.watches.subscribe(
            kind,
            Scope::Served,
            Interest::Object(key.clone()),
            access.notify,
        );
        Self {
            watch,
            reference: Arc::new(reference),
            key,
        }
    }

    pub fn look(&self, access: Access<'_>) -> Result<Arc<Object>, Unseen> {
        let served = &access.context.settings.watch_namespaces;
        if !served.is_empty() && !served.contains(&self.key.namespace) {
            let message = format!(
                "{} is out of this host's reach; add its namespace to --watch-namespace",
                self.reference
            );
            return Err(Unseen::hidden(NotReadyReason::Forbidden, message));
        }
        listed(&self.watch, access).map_err(Unseen::Hidden)?;
        self.watch.get(&self.key).ok_or_else(|| {
            let message = format!(
                "{} does not exist; create it, or correct spec.target",
                self.reference
            );
            Unseen::Gone(NotReady::new(NotReadyReason::TargetNotFound, message))
        })
    }

    pub fn path(&self) -> String {
        self.watch.kind().path(&self.key.namespace, &self.key.name)
    }
}
