//! A Scaler's members: those that its spec selects, and those that are still owed their baseline.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use tokio::time::Instant;
use trimsail_api::{
    ScalerStatus,
    scaler::status::{NotReadyReason, TargetStatus},
};
use trimsail_engine::{Level, Run};

use super::{
    diagnosis,
    member::{Duty, Member, Surroundings},
    selection::{Finder, Found, is_admin},
    services::Shift,
    spec::Spec,
};
use crate::{
    claims::Rank,
    discovery::Catalog,
    foreign_autoscalers::{self, Rivals},
    not_ready::NotReady,
    notify::{Notify, Subscription},
    plugins::PluginSet,
    targets::{Access, Address},
    watches::Object,
    writer::Priority,
};

/// The share of a Scaler's status, which etcd limits to 1.5 MiB, that its policies' saved state may take.
const STATE_BUDGET: usize = 384 * 1024;

pub(super) struct Roster {
    pub spec: Spec,
    /// Boxed, as the smallest map has room for eleven, and most Scalers have one.
    pub members: BTreeMap<Box<Address>, Box<Member>>,
    pub scaler: Arc<Object>,
    pub shift: Arc<Shift>,
    pub notify: Notify,
    rank: Arc<Rank>,
    finder: Finder,
    plugins: PluginSet,
    /// What is wrong with the Scaler as a whole.
    trouble: Option<NotReady>,
    rivals: Subscription<foreign_autoscalers::Known>,
    _prompts: (Subscription<Arc<Catalog>>, Subscription<()>),
}

impl Roster {
    /// Claims the targets of `entries` at once, so make every Scaler's roster before any of them observes.
    pub fn new(
        shift: &Arc<Shift>,
        scaler: &Arc<Object>,
        entries: &[TargetStatus],
        notify: &Notify,
    ) -> Self {
        let (services, access) = (&shift.services, access(shift, scaler, notify));
        let spec = Spec::read(scaler, &services.context.settings);
        let rank = rank(scaler, &spec);
        // Whoever may write a Scaler's status must not reach another namespace by it.
        let is_in_reach = |address: &Address| {
            is_admin(access)
                || address
                    .workload()
                    .is_none_or(|workload| workload.key.namespace == access.namespace)
        };
        let entries = entries.iter().map(|entry| (Address::of(entry), entry));
        let members =
            entries
                .filter(|(address, _)| is_in_reach(address))
                .map(|(address, entry)| {
                    let claim = || {
                        shift.claims.claim(
                            &address,
                            rank.clone(),
                            entry.is_owed_its_baseline(),
                            notify,
                        )
                    };
                    let member =
                        Member::resume(&address, entry, (!spec.plan.dry_run).then(claim), access);
                    (Box::new(address), Box::new(member))
                });
        Self {
            members: members.collect(),
            finder: Finder::new(spec.selection.as_ref().ok(), access),
            plugins: subscribe_to_plugins(shift, scaler, &spec, notify),
            rivals: services.rivals.subscribe(notify),
            _prompts: (
                services.context.catalog.subscribe(notify),
                services.clock_jumps.subscribe(notify),
            ),
            trouble: None,
            scaler: scaler.clone(),
            shift: shift.clone(),
            notify: notify.clone(),
            rank,
            spec,
        }
    }

    /// Takes the readings of the same Scaler's last shift, which must have had the same bell.
    pub fn keep_warm(&mut self, earlier: Self) {
        for (address, earlier) in earlier.members {
            self.members
                .entry(address)
                .and_modify(|member| member.keep_warm(*earlier));
        }
    }

    /// Brings the members and what they see up to date.
    pub fn observe(&mut self, scaler: &Arc<Object>, now: Timestamp) {
        self.take_up(scaler);
        let (shift, notify) = (self.shift.clone(), self.notify.clone());
        let access = access(&shift, scaler, &notify);
        if self.is_deleting() && !self.spec.restores {
            self.members.clear();
        }
        let (rivals, found) = match self.find(access) {
            Ok(known) => known,
            Err(trouble) => {
                self.trouble = Some(trouble);
                return self
                    .members
                    .values_mut()
                    .for_each(|member| member.suspend());
            }
        };
        let unseen = rivals
            .unseen
            .first()
            .filter(|_| !self.spec.plan.dry_run)
            .map(|(_, trouble)| trouble.clone());
        self.trouble = found.trouble.clone().or(unseen);
        self.enrol(found, access);

        let Self {
            spec,
            rank,
            finder,
            members,
            ..
        } = self;
        let around = Surroundings {
            access,
            shift: &shift,
            scaler,
            spec,
            rank,
            finder,
            rivals: &rivals,
            now,
        };
        let state_limit = STATE_BUDGET / (members.len() * spec.plan.policies.len()).max(1);
        for (address, member) in members.iter_mut() {
            let was_gone = member.is_gone();
            member.observe(address, &around);
            member
                .deciding()
                .into_iter()
                .for_each(|live| live.machine.limit_state(state_limit));
            if member.is_gone() && !was_gone && !member.selected {
                notify.notify();
            }
        }
        self.drop_finished();
    }

    fn take_up(&mut self, scaler: &Arc<Object>) {
        self.scaler = scaler.clone();
        let access = access(&self.shift, scaler, &self.notify);
        let is_new_spec = scaler.meta().generation != self.spec.generation;
        if is_new_spec {
            self.spec = Spec::read(scaler, &access.context.settings);
            self.rank = rank(scaler, &self.spec);
            self.plugins = subscribe_to_plugins(&self.shift, scaler, &self.spec, &self.notify);
        }
        if is_new_spec || !self.finder.is_current(access) {
            self.finder = Finder::new(self.spec.selection.as_ref().ok(), access);
        }
        for member in self.members.values_mut() {
            if is_new_spec
                || member
                    .deciding()
                    .is_some_and(|live| !live.machine.is_current(&self.plugins))
            {
                member.target.rest();
            }
        }
    }

    fn find(&self, access: Access<'_>) -> Result<(Arc<Rivals>, Found), NotReady> {
        let selection = if self.is_deleting() {
            None
        } else {
            Some(self.spec.selection.as_ref().map_err(Clone::clone)?)
        };
        let rivals = self.rivals.get()?;
        if rivals.fresh_since < access.since() {
            return Err(NotReady::starting("the other autoscalers"));
        }
        let Some(selection) = selection else {
            return Ok((rivals, Found::default()));
        };
        let mut found = self.finder.find(selection, &rivals, access)?;
        found.limit(|address| self.members.contains_key(address));
        Ok((rivals, found))
    }

    fn enrol(&mut self, found: Found, access: Access<'_>) {
        self.members.iter_mut().for_each(|(address, member)| {
            member.selected = found.addresses.contains(address.as_ref())
        });
        let leaving = self
            .members
            .iter()
            .filter(|(_, member)| !member.selected && member.can_hand_over());
        let mut predecessors: HashMap<Address, Address> = leaving
            .map(|(it, _)| (it.subject(), Address::clone(it)))
            .collect();
        for address in found.addresses {
            if !self.members.contains_key(&address) {
                let predecessor = predecessors.remove(&address.subject());
                self.admit(address, predecessor, access).selected = true;
            }
        }
        // A workload whose HPA was deleted while it slept is woken directly.
        for (subject, predecessor) in predecessors {
            if self.members[&predecessor].is_gone() && !self.members.contains_key(&subject) {
                self.admit(subject, Some(predecessor), access);
            } else if self.members[&predecessor].is_gone() && subject != predecessor {
                self.members.remove(&predecessor);
            }
        }
    }

    fn admit(
        &mut self,
        address: Address,
        predecessor: Option<Address>,
        access: Access<'_>,
    ) -> &mut Member {
        let mut member = Member::new(&address, access);
        if let Some(predecessor) =
            predecessor.and_then(|predecessor| self.members.remove(&predecessor))
        {
            member.succeed(*predecessor);
        }
        self.members
            .entry(Box::new(address))
            .or_insert(Box::new(member))
    }

    /// A kind that is gone took its objects with it, so it does not hold up a deletion.
    fn drop_finished(&mut self) {
        let is_deleting = self.is_deleting();
        self.members.retain(|_, member| {
            let kind_is_gone = member
                .unseen
                .as_ref()
                .is_some_and(|it| it.trouble().reason == NotReadyReason::KindNotFound);
            !(member.is_finished() || is_deleting && kind_is_gone)
        });
    }

    /// Runs the policies that are due.
    pub async fn evaluate(&mut self, now: Timestamp) -> Vec<Run> {
        let mut runs = Vec::new();
        for live in self
            .members
            .values_mut()
            .filter_map(|member| member.deciding())
        {
            runs.extend(live.machine.evaluate(&self.plugins, now).await);
            tokio::task::consume_budget().await;
        }
        runs.iter().for_each(|run| log_output(&self.scaler, run));
        if let Some(recorder) = &self.shift.services.context.settings.recorder {
            recorder.record(
                &self.scaler.meta().key(),
                &self.spec.plan,
                &self.spec.inputs,
                &runs,
            );
        }
        runs
    }

    /// Works out each target's next scheduled change.
    pub async fn foresee(&mut self) {
        for live in self
            .members
            .values_mut()
            .filter_map(|member| member.deciding())
        {
            live.machine.foresee(&self.plugins).await;
            tokio::task::consume_budget().await;
        }
    }

    /// Whether every verdict came from the plugins as they are now.
    pub fn is_current(&self) -> bool {
        let deciding = self
            .members
            .values()
            .filter(|member| member.duty == Duty::Decide);
        deciding
            .filter_map(|member| member.live())
            .all(|live| live.machine.is_current(&self.plugins))
    }

    /// Decides, and writes what `saved` covers. If status must be saved for the rest, returns the priority for that.
    pub fn act(&mut self, saved: Option<&ScalerStatus>, now: Timestamp) -> Option<Priority> {
        let entries = saved.into_iter().flat_map(|status| &status.targets);
        let entries = LazyCell::new(|| {
            entries
                .map(|entry| (Address::of(entry), entry))
                .collect::<HashMap<_, _>>()
        });
        let access = access(&self.shift, &self.scaler, &self.notify);
        let members = self.members.iter_mut();
        let must_save = members
            .filter_map(|(address, member)| {
                member.act(
                    || entries.get(address.as_ref()).copied(),
                    &self.scaler,
                    access,
                    now,
                )
            })
            .min();
        self.drop_finished();
        must_save
    }

    pub fn wants_finalizer(&self, has_one: bool) -> bool {
        if self.is_deleting() {
            has_one && !self.members.is_empty()
        } else if self.shift.services.context.settings.dry_run {
            has_one
        } else {
            self.spec.restores
        }
    }

    pub fn is_deleting(&self) -> bool {
        self.scaler.meta().deletion_timestamp.is_some()
    }

    pub fn is_busy(&self) -> bool {
        self.members.values().any(|member| member.target.is_busy())
    }

    pub fn wake_at(&self, now: Timestamp) -> Option<Timestamp> {
        self.members
            .values()
            .filter_map(|member| member.wake_at(now))
            .min()
    }

    pub fn retry_at(&self, after: Instant) -> Option<Instant> {
        self.members
            .values()
            .filter_map(|member| member.target.retry_at(after))
            .min()
    }

    /// Why `Ready` is false, if it is.
    pub fn trouble(&self) -> Option<NotReady> {
        let members = self
            .members
            .iter()
            .filter_map(|(address, member)| diagnosis::of(address, member, &self.spec));
        NotReady::worst(self.trouble.clone().into_iter().chain(members))
    }
}

fn access<'a>(shift: &'a Shift, scaler: &'a Object, notify: &'a Notify) -> Access<'a> {
    let (context, namespace) = (&shift.services.context, &scaler.meta().namespace);
    Access {
        context,
        term: shift.term.as_ref(),
        namespace,
        priority: Priority::Scale,
        notify,
    }
}

fn rank(scaler: &Object, spec: &Spec) -> Arc<Rank> {
    let meta = scaler.meta();
    Arc::new(Rank {
        by_selector: spec.is_selector(),
        created: meta.creation_timestamp,
        scaler: meta.key(),
    })
}

fn subscribe_to_plugins(shift: &Shift, scaler: &Object, spec: &Spec, notify: &Notify) -> PluginSet {
    shift.services.plugins.subscribe(
        &scaler.meta().key(),
        &spec.plan.plugins().collect::<Vec<_>>(),
        notify,
    )
}

fn log_output(scaler: &Object, run: &Run) {
    for line in &run.evaluation.logs {
        let (scaler, policy, output) = (scaler.meta().key(), &run.policy.name, &line.message);
        // A tenant's plugin has no say in what the host's own log calls an error.
        match line.level {
            Level::Debug => {
                tracing::debug!(target: "plugin", %scaler, policy, output, "plugin output")
            }
            Level::Info => {
                tracing::info!(target: "plugin", %scaler, policy, output, "plugin output")
            }
            Level::Warn | Level::Error => {
                tracing::warn!(target: "plugin", %scaler, policy, output, "plugin output")
            }
        }
    }
}
