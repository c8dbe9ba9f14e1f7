//! Applies the watches' changes to the index.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use trimsail_api::{
    Scaler,
    scaler::{Selection, target::HPA_KIND},
};
use trimsail_engine::RuleId;

use super::{
    Checkpoints, Index, IndexedScaler, State, StoredCheckpoint, Targets,
    autoscalers::AutoscalerWatches,
    availability::{Availability, Outages},
    plans::RecentPlans,
    selection::Selections,
};
use crate::{
    discovery::{Catalog, Kind},
    lease::Term,
    not_ready::NotReady,
    notify::{Notify, Subscription},
    services::Services,
    targets::TargetId,
    watches::{Interest, Key, Object, Scope, Watch},
};

pub(crate) struct Indexer {
    pub index: Arc<Index>,
    /// Notified whenever [`Indexer::update`] has something to do.
    pub notify: Notify,
    role: Subscription<Option<Term>>,
    catalog: Subscription<Arc<Catalog>>,
    last_catalog: Arc<Catalog>,
    autoscalers: AutoscalerWatches,
    selections: Selections,
    plans: RecentPlans,
    /// For a one-off decision, a Scaler that takes the place of the cluster's one of that name.
    proposed: Option<Arc<Object>>,
    /// Scalers whose GCE project or zone is not yet known.
    unlocated: Vec<RuleId>,
    /// Whether no update has been made yet.
    is_new: bool,
}

/// The tasks to start and stop.
#[derive(Default)]
pub(crate) struct Update {
    pub removed_scalers: Vec<RuleId>,
    pub new_scalers: Vec<Arc<IndexedScaler>>,
    pub new_targets: Vec<(Arc<TargetId>, Notify)>,
}

/// Scalers to resolve again, each with whether it must also select afresh.
#[derive(Default)]
struct Stale(BTreeMap<RuleId, bool>);

impl Stale {
    fn add(&mut self, id: &RuleId, must_select: bool) {
        *self.0.entry(id.clone()).or_default() |= must_select;
    }
}

impl Indexer {
    /// Starts the watches. Call [`Indexer::update`] before anything reads the index.
    pub fn new(services: Services, proposed: Option<Object>) -> Self {
        let (context, notify) = (services.context.clone(), Notify::default());
        let (watches, kind) = (&context.watches, Kind::of::<Scaler>());
        let scalers: Watch = watches.subscribe(&kind, Scope::Served, Interest::All, &notify);
        Self {
            index: Arc::new(Index {
                scalers: scalers.tracking(),
                checkpoints: Checkpoints::watch_all(&context, &notify),
                namespaces: watches.namespaces(Interest::All, &notify).tracking(),
                state: Default::default(),
                services,
            }),
            role: context.role.subscribe(&notify),
            catalog: context.catalog.subscribe(&notify),
            last_catalog: Arc::default(),
            autoscalers: AutoscalerWatches::default(),
            selections: Selections::default(),
            plans: RecentPlans::default(),
            proposed: proposed.map(Arc::new),
            unlocated: Vec::new(),
            is_new: true,
            notify,
        }
    }

    pub fn hpa_watch(&self) -> Option<&Watch> {
        self.autoscalers.watch(HPA_KIND)
    }

    pub fn update(&mut self) -> Update {
        let index = self.index.clone();
        let (term, catalog) = (self.role.get(), self.catalog.get());
        let has_new_kinds = !Arc::ptr_eq(&catalog, &self.last_catalog);
        if has_new_kinds {
            let context = &index.services.context;
            self.autoscalers.follow(&catalog, context, &self.notify);
            self.last_catalog = catalog;
        }

        // The order matters. Whatever is read later is at least as new, so the index holds every
        // list that it calls complete, and the checkpoints of every Scaler that it calls migrated.
        let availability = self.availability(term.as_ref());
        let namespaces = index.namespaces.take_changed();
        let scalers = self.changed_scalers(&namespaces);

        let mut state = index.state.write();
        let (mut update, mut stale) = (Update::default(), Stale::default());
        let concerns_all =
            has_new_kinds || state.term != term || state.availability != availability;
        (state.term, state.availability) = (term, availability);

        self.update_checkpoints(&namespaces, &mut state);
        self.update_autoscalers(has_new_kinds, &mut state, &mut stale);
        for (key, object) in scalers {
            self.update_scaler(&key, object.as_deref(), &mut state, &mut update, &mut stale);
        }
        if concerns_all {
            state.scalers.keys().for_each(|id| stale.add(id, false));
            state.notify_all();
        }
        self.update_selections(&namespaces, &mut state, stale);
        self.notify_namespaces(&namespaces, &state);

        for id in std::mem::take(&mut state.links.changed_rules) {
            state
                .scalers
                .get(&id)
                .inspect(|it| it.reports.notify.notify());
        }
        update.new_targets = std::mem::take(&mut state.links.new_targets);
        update
    }

    fn availability(&self, term: Option<&Term>) -> Availability {
        let (index, since) = (&self.index, term.map(Term::began));
        let checkpoints = index.checkpoints.watches();
        let mut availability = Availability {
            namespaces: Outages::read(&index.namespaces, since),
            hpas: self.autoscalers.outages(true, since),
            other_autoscalers: self.autoscalers.outages(false, since),
            ..Availability::default()
        };
        let watches = [&index.scalers, &index.namespaces]
            .into_iter()
            .chain(self.hpa_watch());
        let cut_off = watches.map(Outages::read_cut_off);
        availability.cut_off = cut_off
            .chain(checkpoints.clone().map(Outages::read_cut_off))
            .collect();
        if self.proposed.is_none() {
            availability.scalers = Outages::read(&index.scalers, since);
            availability.checkpoints = checkpoints.map(|it| Outages::read(it, since)).collect();
        } else {
            // A manifest can be tried in a cluster where trimsail is not installed.
            availability.scalers = Outages::read_optional(&index.scalers, since);
            availability.checkpoints = checkpoints
                .map(|it| Outages::read_optional(it, since))
                .collect();
            availability.horizon = index.services.context.settings.watch_namespaces.clone();
        }
        availability
    }

    /// The namespaces, of those that changed, that this host may have begun or ceased to serve.
    fn reassigned<'a>(&self, namespaces: &'a [Key]) -> impl Iterator<Item = &'a str> + use<'a> {
        let has_selector = self
            .index
            .services
            .context
            .settings
            .namespace_selector
            .is_some();
        let namespaces = namespaces.iter().filter(move |_| has_selector);
        namespaces.map(|namespace| namespace.name.as_str())
    }

    /// Each with its object, if that exists and is this host's to serve.
    fn changed_scalers(&mut self, namespaces: &[Key]) -> Vec<(Key, Option<Arc<Object>>)> {
        let is_new = std::mem::take(&mut self.is_new);
        let watch = &self.index.scalers;
        let mut keys = watch.take_changed();
        let reassigned = self.reassigned(namespaces).flat_map(|it| watch.list_in(it));
        keys.extend(reassigned.map(|object| object.meta().key()));

        let proposed = self
            .proposed
            .as_ref()
            .map(|it| (it.meta().key(), Some(it.clone())));
        keys.retain(|key| {
            proposed
                .as_ref()
                .is_none_or(|(replaced, _)| key != replaced)
        });
        let changed = keys.into_iter().map(|key| {
            let object = watch
                .get(&key)
                .filter(|_| self.index.serves(&key.namespace));
            (key, object)
        });
        changed.chain(proposed.filter(|_| is_new)).collect()
    }

    fn update_scaler(
        &mut self,
        key: &Key,
        object: Option<&Object>,
        state: &mut State,
        update: &mut Update,
        stale: &mut Stale,
    ) {
        let id = RuleId::new(&key.namespace, &key.name);
        let meta = object.map(Object::parse_meta);
        let uid = meta.as_ref().map(|meta| meta.uid.as_str());
        let mut earlier = state.scalers.get(&id).cloned();
        if let Some(gone) = earlier.take_if(|it| Some(&*it.reports.uid) != uid) {
            state.scalers.remove(&id);
            state.links.notify_targets(&id);
            self.selections.remove(&id, &mut state.links);
            // A target may still be giving back what it took, though nothing links the two.
            for (target, _) in gone.reports.all() {
                state.links.notify_of(&target).inspect(|it| it.notify());
            }
            update.removed_scalers.push(id.clone());
        }
        let Some((object, meta)) = object.zip(meta) else {
            return;
        };

        let (services, plans) = (&self.index.services, &mut self.plans);
        let scaler = IndexedScaler::read(object, &meta, earlier.as_deref(), services, plans);
        scaler.reports.notify.notify();
        let must_select = earlier.as_ref().is_none_or(|earlier| {
            earlier.spec.generation != scaler.spec.generation || earlier.format != scaler.format
        });
        if must_select {
            stale.add(scaler.id(), true);
        }
        if earlier.is_none() {
            update.new_scalers.push(Arc::new(scaler.clone()));
        }
        store(scaler, state);
    }

    fn update_checkpoints(&self, namespaces: &[Key], state: &mut State) {
        let checkpoints = &self.index.checkpoints;
        let mut keys: Vec<Key> = checkpoints
            .watches()
            .flat_map(Watch::take_changed)
            .collect();
        let admin = self
            .index
            .services
            .context
            .settings
            .admin_namespace
            .as_str();
        // A GCE target's checkpoint follows its Scaler's namespace, not its own.
        let reassigned = self.reassigned(namespaces).flat_map(|name| [name, admin]);
        for name in reassigned.collect::<BTreeSet<_>>() {
            let stored = checkpoints.watch(name).list_in(name);
            keys.extend(stored.iter().map(|it| it.key.clone()));
        }

        for key in keys {
            let stored = checkpoints.get(&key).filter(|it| self.is_ours_to_keep(it));
            let target = stored.as_ref().map(|it| it.target_id());
            let content = stored.as_ref().and_then(|it| it.content.as_ref());
            state
                .links
                .set_checkpoint(&key, target.as_ref().map(|it| (it, content)));
        }
    }

    /// A checkpoint is never a grant. It acts only in its own namespace, and for a GCE autoscaler
    /// only from the admin namespace, on behalf of a Scaler that may scale it.
    fn is_ours_to_keep(&self, stored: &StoredCheckpoint) -> bool {
        let TargetId::Group(group) = stored.target_id() else {
            return self.index.serves(&stored.key.namespace);
        };
        let settings = &self.index.services.context.settings;
        let is_granted = |namespace: &str| {
            self.index.serves(namespace)
                && group.check_grant(&settings.config.gce, namespace).is_ok()
        };
        let mut rules = stored.content.iter().flat_map(|it| &it.rules);
        stored.key.namespace == settings.admin_namespace
            && (stored.content.is_none()
                || rules.clone().next().is_none()
                || rules.any(|rule| is_granted(&rule.id.namespace)))
    }

    fn update_autoscalers(&self, has_new_kinds: bool, state: &mut State, stale: &mut Stale) {
        let changed = self
            .autoscalers
            .update(&mut state.autoscalers, has_new_kinds);
        let mut hpas: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for autoscaler in &changed {
            let Key { namespace, name } = &autoscaler.workload.key;
            state.links.notify_workloads(namespace, Some(name));
            if autoscaler.is_hpa() {
                hpas.entry(namespace).or_default().insert(&autoscaler.name);
            }
        }
        for (namespace, names) in hpas {
            for scaler in state.scalers_in(namespace) {
                if let Ok(Selection::Hpa { name }) = &scaler.spec.selection
                    && names.contains(name.as_str())
                {
                    stale.add(scaler.id(), false);
                }
            }
        }
    }

    fn update_selections(&mut self, namespaces: &[Key], state: &mut State, mut stale: Stale) {
        let (index, term) = (&*self.index, state.term.clone());
        let access = index.services.access(term.as_ref(), &self.notify);
        for (id, must_select) in self.selections.update(namespaces, index, state, access) {
            stale.add(&id, must_select);
        }
        self.unlocated
            .drain(..)
            .for_each(|id| stale.add(&id, false));

        for (id, must_select) in stale.0 {
            let Some(earlier) = state.scalers.get(&id).cloned() else {
                continue;
            };
            let mut scaler = IndexedScaler::clone(&earlier);
            self.selections.resolve(&mut scaler, index, state, access);
            if must_select || scaler.targets != earlier.targets {
                self.selections.select_all(&scaler, index, &mut state.links);
            }
            if let Targets::One(target) = &mut scaler.targets
                && let Some(shared) = state.links.shared(target)
            {
                *target = shared;
            }
            let problems = [scaler.problem.take(), self.selections.limit_problem(&id)];
            scaler.problem = NotReady::worst(problems.into_iter().flatten());

            let is_group = matches!(scaler.spec.selection, Ok(Selection::InstanceGroup(_)));
            if is_group && scaler.problem.is_some() {
                self.unlocated.push(id);
            }
            store(scaler, state);
        }
    }

    /// A Namespace's annotations are shown to policies, and its labels decide who serves it.
    fn notify_namespaces(&self, namespaces: &[Key], state: &State) {
        for Key { name, .. } in namespaces {
            state.links.notify_workloads(name, None);
            for scaler in state.scalers_in(name) {
                scaler.reports.notify.notify();
                if !scaler.rule.is_selector {
                    state.links.notify_targets(scaler.id());
                }
            }
        }
        let admin = &self.index.services.context.settings.admin_namespace;
        for scaler in state
            .scalers_in(admin)
            .take_while(|_| !namespaces.is_empty())
        {
            scaler.reports.notify.notify();
        }
    }
}

/// Puts a Scaler into the index, and notifies its tasks if it is news to them.
fn store(scaler: IndexedScaler, state: &mut State) {
    let id = scaler.id().clone();
    if state
        .scalers
        .get(&id)
        .is_some_and(|it| it.is_same_as(&scaler))
    {
        return;
    }
    scaler.reports.notify.notify();
    state.links.notify_targets(&id);
    for (target, _) in scaler.reports.all() {
        state.links.notify_of(&target).inspect(|it| it.notify());
    }
    state.scalers.insert(id, Arc::new(scaler));
}
