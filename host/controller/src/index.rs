//! Which Scalers and checkpoints concern which targets. The [`Indexer`] keeps it current from the
//! watches, and notifies the tasks that a change concerns. Those tasks only read it.

mod autoscalers;
mod availability;
mod checkpoints;
mod indexer;
mod kept_report;
mod links;
mod plans;
mod reports;
mod scaler;
mod selection;

use std::{collections::BTreeMap, sync::Arc};

pub use autoscalers::AUTOSCALER_KINDS;
pub(crate) use autoscalers::Autoscaler;
use autoscalers::AutoscalerMap;
use availability::Availability;
pub(crate) use checkpoints::{Checkpoints, StoredCheckpoint};
pub(crate) use indexer::{Indexer, Update};
use links::Links;
use parking_lot::RwLock;
pub(crate) use reports::{ReportList, Reports, TargetReport, Version};
pub(crate) use scaler::{IndexedScaler, Spec, StatusFormat, Targets};
use trimsail_engine::RuleId;

use crate::{
    lease::Term,
    not_ready::NotReady,
    services::Services,
    targets::TargetId,
    watches::{Key, Object, Watch},
};

pub(crate) struct Index {
    pub services: Services,
    pub scalers: Watch,
    pub checkpoints: Checkpoints,
    pub namespaces: Watch,
    state: RwLock<State>,
}

#[derive(Default)]
struct State {
    /// The term for which `availability` was judged. `None` on a standby.
    term: Option<Term>,
    availability: Availability,
    scalers: BTreeMap<RuleId, Arc<IndexedScaler>>,
    links: Links,
    autoscalers: AutoscalerMap,
}

/// All that the index holds for one target.
pub(crate) struct Assignment {
    pub term: Option<Term>,
    /// Why nothing may be decided, such as a list that has not arrived.
    pub obstacle: Option<NotReady>,
    /// Whether this host serves the target's namespace.
    pub is_served: bool,
    /// The Scalers that select it, and those that its checkpoints name.
    pub linked: Vec<RuleId>,
    /// Those of `linked` that exist, and any others that its task remembers. In order.
    pub scalers: Vec<Arc<IndexedScaler>>,
    /// Remembered Scalers that cannot be seen just now, and so may well exist.
    pub unseen: Vec<RuleId>,
    pub checkpoints: Vec<Key>,
    /// The HPAs and other autoscalers that scale it.
    pub autoscalers: Vec<Arc<Autoscaler>>,
    /// Why `autoscalers` may lack an HPA.
    pub hpa_problem: Option<NotReady>,
}

/// All that the index holds for one Scaler.
pub(crate) struct Membership {
    pub term: Option<Term>,
    pub scaler: Arc<IndexedScaler>,
    /// Why its targets are not known.
    pub obstacle: Option<NotReady>,
    /// Something that cannot be watched. Scaling goes on without it.
    pub blind_spot: Option<NotReady>,
    /// How many of its targets have yet to report on this version of it.
    pub unreported: usize,
}

impl Index {
    /// `remembered` are the Scalers that the target's task last dealt with.
    pub fn assignment<'a>(
        &self,
        target: &TargetId,
        remembered: impl Iterator<Item = &'a RuleId>,
    ) -> Assignment {
        let state = self.state.read();
        let settings = &self.services.context.settings;
        let namespace = target.namespace().unwrap_or(&settings.admin_namespace);

        let linked = state.links.rules_of(target);
        let mut ids: Vec<RuleId> = remembered.cloned().chain(linked.clone()).collect();
        ids.sort_unstable();
        ids.dedup();

        let is_unseen = |id: &&RuleId| {
            !state.scalers.contains_key(id) && state.availability.hides_scalers(&id.namespace)
        };
        let scalers = ids.iter().filter_map(|id| state.scalers.get(id).cloned());
        // A GCE autoscaler takes its pauses from the namespaces of its Scalers.
        let scaler_namespaces = ids.iter().filter(|_| target.namespace().is_none());
        let namespaces = scaler_namespaces
            .map(|id| &*id.namespace)
            .chain([namespace]);
        let obstacles = namespaces.filter_map(|it| state.availability.obstacle(it, settings));
        Assignment {
            term: state.term.clone(),
            obstacle: NotReady::worst(obstacles),
            is_served: target.namespace().is_none_or(|it| self.serves(it)),
            linked,
            scalers: scalers.collect(),
            unseen: ids.iter().filter(is_unseen).cloned().collect(),
            checkpoints: state.links.checkpoints_of(target),
            autoscalers: state.autoscalers.of(target),
            hpa_problem: state.availability.hpas.of(namespace),
        }
    }

    /// Whether the Scalers of an assignment have been edited or deleted since.
    pub fn has_changed(&self, scalers: &[Arc<IndexedScaler>]) -> bool {
        let state = self.state.read();
        scalers.iter().any(|known| {
            let latest = state.scalers.get(known.id());
            latest.is_none_or(|latest| {
                latest.version() != known.version() || !Arc::ptr_eq(&latest.rule, &known.rule)
            })
        })
    }

    /// The checkpoints that hold the range of the HPA with this UID, whichever workload it scaled.
    pub fn checkpoints_of_hpa(&self, uid: &str) -> Vec<Arc<StoredCheckpoint>> {
        let state = self.state.read();
        let keys = state.links.checkpoints_of_hpa(uid);
        keys.filter_map(|key| self.checkpoints.get(key)).collect()
    }

    /// Forgets a target whose task has nothing left to do. False if it has been linked again.
    pub fn retire(&self, target: &TargetId) -> bool {
        self.state.write().links.retire(target)
    }

    /// `None` if the Scaler is gone, or is being listed afresh.
    pub fn membership(&self, id: &RuleId) -> Option<Membership> {
        let state = self.state.read();
        let scaler = state.scalers.get(id)?.clone();
        if state.availability.scalers.is_listing(&id.namespace) {
            return None;
        }
        let settings = &self.services.context.settings;
        let targets = state.links.targets_of(id);
        Some(Membership {
            term: state.term.clone(),
            obstacle: state.availability.obstacle(&id.namespace, settings),
            blind_spot: state.availability.blind_spot(&id.namespace),
            unreported: scaler.reports.count_missing(targets, scaler.version()),
            scaler,
        })
    }

    /// The targets that a Scaler selects, or whose checkpoints name it.
    pub fn targets_of(&self, id: &RuleId) -> Vec<Arc<TargetId>> {
        self.state.read().links.targets_of(id).cloned().collect()
    }

    pub fn count_targets(&self, id: &RuleId) -> usize {
        self.state.read().links.count_targets(id)
    }

    pub fn notify_targets(&self, id: &RuleId) {
        self.state.read().links.notify_targets(id);
    }

    /// Wakes every task.
    pub fn notify_all(&self) {
        self.state.read().notify_all();
    }

    pub fn namespace(&self, name: &str) -> Option<Arc<Object>> {
        self.namespaces.get(&Key::new("", name))
    }

    pub fn serves(&self, namespace: &str) -> bool {
        let settings = &self.services.context.settings;
        match settings.namespace_selector {
            Some(_) => self
                .namespace(namespace)
                .is_some_and(|it| settings.serves(&it)),
            None => settings.watches(namespace),
        }
    }

    /// Fails while the host of `lease`, if that is another, may be serving `namespace`.
    pub fn check_no_other_host(&self, lease: &str, namespace: &str) -> Result<(), NotReady> {
        if lease.is_empty() || self.services.context.settings.is_own_lease(lease) {
            return Ok(());
        }
        let labels = self
            .namespace(namespace)
            .map(|it| it.meta().labels.to_map());
        let other_hosts = &self.services.other_hosts;
        other_hosts.check_free(lease, namespace, &labels.unwrap_or_default())
    }

    /// How many namespaces have a Scaler, counted no further than `most`.
    pub fn count_namespaces(&self, most: usize) -> usize {
        let state = self.state.read();
        let mut names: Vec<&str> = Vec::new();
        for id in state.scalers.keys() {
            if names.len() < most && names.last() != Some(&&*id.namespace) {
                names.push(&id.namespace);
            }
        }
        names.len()
    }
}

impl State {
    fn notify_all(&self) {
        self.links.notify_all();
        for scaler in self.scalers.values() {
            scaler.reports.notify.notify();
        }
    }

    /// The Scalers of one namespace, in order.
    fn scalers_in<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Arc<IndexedScaler>> {
        let from_first = self.scalers.range(RuleId::new(name, "")..);
        let inside = from_first.take_while(move |(id, _)| *id.namespace == *name);
        inside.map(|(_, scaler)| scaler)
    }
}
