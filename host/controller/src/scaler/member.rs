//! One target of one Scaler: what the Scaler is to do with it just now, and what it remembers of it.

mod feeds;
mod live;

use std::sync::Arc;

use feeds::Feeds;
use jiff::Timestamp;
pub(super) use live::Live;
use trimsail_api::scaler::{
    status::{NotReadyReason, RangeStatus, TargetStatus},
    target::HPA_KIND,
};
use trimsail_engine::{Position, World};

use super::{selection::Finder, services::Shift, spec::Spec};
use crate::{
    claims::{Claim, Rank, Standing},
    foreign_autoscalers::{Rival, Rivals},
    not_ready::NotReady,
    targets::{Access, Address, Target, Unseen},
    watches::Object,
    writer::Priority,
};

pub(super) struct Member {
    /// Whether `spec.target` stands for it. One that is not stays only until it has its baseline back.
    pub selected: bool,
    pub duty: Duty,
    pub target: Target,
    pub memory: Memory,
    /// What else scales it.
    pub conflict: Option<String>,
    pub unseen: Option<Unseen>,
    claim: Option<Claim>,
    feeds: Option<Feeds>,
    /// Whether a write that an earlier leader announced may be in flight. Letting go would leave nobody to undo it.
    inherits_write: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Duty {
    /// Neither decide nor write.
    Wait,
    Decide,
    /// Give it its baseline back, then forget it.
    Restore,
    /// The same, but never shrink it, as another controller has taken it over and knows its load.
    RestoreUpward,
}

#[derive(Default)]
pub(super) enum Memory {
    #[default]
    Nothing,
    /// Its entry of status, kept as it is while the target cannot be acted on.
    Saved(Box<TargetStatus>),
    Live(Box<Live>),
}

/// What a pass knows of the Scaler, for each member alike.
pub(super) struct Surroundings<'a> {
    pub access: Access<'a>,
    pub shift: &'a Shift,
    pub scaler: &'a Object,
    pub spec: &'a Spec,
    pub rank: &'a Arc<Rank>,
    pub finder: &'a Finder,
    pub rivals: &'a Rivals,
    pub now: Timestamp,
}

impl Member {
    pub fn new(address: &Address, access: Access<'_>) -> Self {
        Self {
            selected: false,
            duty: Duty::Wait,
            target: Target::new(address, access),
            memory: Memory::Nothing,
            conflict: None,
            unseen: None,
            claim: None,
            feeds: None,
            inherits_write: false,
        }
    }

    /// Carries on from an entry of status, with the claim that the entry shows.
    pub fn resume(
        address: &Address,
        entry: &TargetStatus,
        claim: Option<Claim>,
        access: Access<'_>,
    ) -> Self {
        let memory = Memory::Saved(Box::new(entry.clone()));
        Self {
            memory,
            claim,
            inherits_write: true,
            ..Self::new(address, access)
        }
    }

    /// Takes the readings of the last shift, so that a new leader need not wait for a poll.
    pub fn keep_warm(&mut self, earlier: Self) {
        self.feeds = earlier.feeds;
    }

    /// Whether a member that reaches the same workload another way can carry on with no write between the two.
    pub fn can_hand_over(&self) -> bool {
        let owes_range = |entry: TargetStatus| {
            entry
                .range
                .as_ref()
                .is_some_and(RangeStatus::is_owed_its_baseline)
        };
        !self.target.is_busy() && (self.is_gone() || !self.entry().is_some_and(owes_range))
    }

    /// Takes over the count's baseline from such a member, as when an HPA comes or goes while its workload sleeps.
    pub fn succeed(&mut self, earlier: Self) {
        if let Some(entry) = earlier.entry() {
            self.memory = Memory::Saved(Box::new(TargetStatus {
                uid: String::new(),
                range: None,
                ..entry
            }));
        }
        (self.claim, self.feeds, self.inherits_write) =
            (earlier.claim, earlier.feeds, earlier.inherits_write);
    }

    /// Does nothing until the next [`Member::observe`], and loses nothing.
    pub fn suspend(&mut self) {
        self.duty = Duty::Wait;
        self.target.rest();
        if let Memory::Live(_) = self.memory {
            self.memory = self
                .entry()
                .map_or(Memory::Nothing, |entry| Memory::Saved(Box::new(entry)));
        }
    }

    /// Works out its duty, and shows the engine the target as it is now.
    pub fn observe(&mut self, address: &Address, around: &Surroundings<'_>) {
        self.duty = self.find_duty(address, around);
        self.target
            .poll_every(around.spec.plan.interval.unsigned_abs());
        let view = self.target.look(around.access);
        self.unseen = view.as_ref().err().cloned();
        let view = match (view, self.duty) {
            (Ok(view), duty) if duty != Duty::Wait => view,
            // A deleted HPA is owed nothing, but its sleeping workload is, and the roster finds that a successor.
            (Err(Unseen::Gone(_)), Duty::Restore | Duty::RestoreUpward)
                if !matches!(address, Address::Hpa { .. }) =>
            {
                return self.forget(around.access);
            }
            _ => return self.suspend(),
        };
        let mut world = World {
            target: view.target.clone(),
            scaler_annotations: around.scaler.meta().annotations.clone(),
            namespace_annotations: around
                .finder
                .namespace_annotations(match address.workload() {
                    Some(workload) => &workload.key.namespace,
                    None => around.access.namespace,
                }),
            inputs: Default::default(),
        };
        if self.duty == Duty::Decide {
            world.inputs = Feeds::read(&mut self.feeds, &view, around);
        }
        match &mut self.memory {
            Memory::Live(live) if live.view.uid() == view.uid() => {
                live.observe(view, world, around)
            }
            _ => {
                self.memory = Memory::Live(Box::new(Live::new(
                    view,
                    world,
                    self.entry().as_ref(),
                    around,
                )))
            }
        }
    }

    fn find_duty(&mut self, address: &Address, around: &Surroundings<'_>) -> Duty {
        let Surroundings {
            access,
            shift,
            spec,
            rank,
            ..
        } = *around;
        self.conflict = None;
        let leaving = if spec.plan.dry_run {
            // A dry run keeps a baseline that it owes from before, for when it is switched back.
            self.claim = None;
            if self.selected {
                return Duty::Decide;
            }
            Duty::Wait
        } else if let Some(rival) = rival_of(address, around) {
            self.conflict = Some(conflict_with(rival, address));
            Duty::RestoreUpward
        } else {
            let claim = self.claim.get_or_insert_with(|| {
                shift
                    .claims
                    .claim(address, rank.clone(), false, access.notify)
            });
            let standing = claim.standing(rank);
            if let Standing::MustYield(other) | Standing::Outranked(other) = &standing {
                self.conflict = Some(format!(
                    "Scaler {other} scales {}; keep one of the two",
                    address.subject()
                ));
            }
            match standing {
                Standing::Holds if self.selected => return Duty::Decide,
                Standing::Holds | Standing::MustYield(_) => Duty::Restore,
                Standing::Outranked(_) | Standing::Awaits(_) => {
                    self.memory = Memory::Nothing;
                    return Duty::Wait;
                }
            }
        };
        if self.is_owed_its_baseline() {
            return leaving;
        }
        self.forget(access);
        Duty::Wait
    }

    /// Writes toward the outcome, or toward the baseline if it is leaving. If status must be saved first, returns
    /// the priority for that.
    pub fn act<'a>(
        &mut self,
        saved: impl FnOnce() -> Option<&'a TargetStatus>,
        scaler: &Object,
        access: Access<'_>,
        now: Timestamp,
    ) -> Option<Priority> {
        let Memory::Live(live) = &mut self.memory else {
            return None;
        };
        self.inherits_write &= live.machine.next_expiry().is_some();
        let present = live.machine.present();
        let desired = match self.duty {
            Duty::Wait => return None,
            Duty::Decide => live.decide(now),
            Duty::Restore => live.release(now),
            Duty::RestoreUpward => {
                let released = live.release(now);
                Position {
                    replicas: released.replicas.max(present.replicas),
                    ..released
                }
            }
        };
        let is_paused = live
            .outcome
            .as_ref()
            .is_some_and(|outcome| outcome.is_paused());
        let priority = if is_paused {
            Priority::Pause
        } else {
            Priority::Scale
        };
        // A count that was never set has no baseline to lose.
        let is_free = desired == present || self.duty != Duty::Decide || live.view.unset;
        if !is_free
            && !live
                .machine
                .may_write(desired, saved().map(TargetStatus::saved).as_ref(), now)
        {
            self.target.withdraw();
            return Some(priority);
        }
        self.target.pursue(
            desired,
            &|| live.cause(scaler),
            Access { priority, ..access },
        );
        let awaits_write = self.inherits_write && live.machine.next_expiry().is_some();
        if self.duty != Duty::Decide && self.target.is_settled() && !awaits_write {
            self.forget(access);
        }
        None
    }

    /// When to make a pass for its sake if nothing changes.
    pub fn wake_at(&self, now: Timestamp) -> Option<Timestamp> {
        let machine = &self.live()?.machine;
        match self.duty {
            Duty::Decide => machine.wake_at(now),
            _ => machine.next_expiry().filter(|&expiry| expiry > now),
        }
    }

    /// Lets go of the target. If it is still selected, the next pass asks for it anew.
    fn forget(&mut self, access: Access<'_>) {
        self.target.rest();
        (self.duty, self.memory, self.feeds, self.inherits_write) =
            (Duty::Wait, Memory::Nothing, None, false);
        if self.claim.take().is_some() {
            access.notify.notify();
        }
    }

    pub fn live(&self) -> Option<&Live> {
        if let Memory::Live(live) = &self.memory {
            Some(live)
        } else {
            None
        }
    }

    /// The engine's state, while its policies are to run.
    pub fn deciding(&mut self) -> Option<&mut Live> {
        if let (Memory::Live(live), Duty::Decide) = (&mut self.memory, self.duty) {
            Some(live)
        } else {
            None
        }
    }

    /// What status should hold for it.
    pub fn entry(&self) -> Option<TargetStatus> {
        match &self.memory {
            Memory::Nothing => None,
            Memory::Saved(entry) => Some((**entry).clone()),
            Memory::Live(live) => live.entry(),
        }
    }

    pub fn is_owed_its_baseline(&self) -> bool {
        !self.target.is_settled()
            || self
                .entry()
                .is_some_and(|entry| entry.is_owed_its_baseline())
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.unseen, Some(Unseen::Gone(_)))
    }

    /// Whether the Scaler has nothing more to do with it.
    pub fn is_finished(&self) -> bool {
        !self.selected && matches!(self.memory, Memory::Nothing)
    }

    /// Why it cannot be seen. A kind that the Scaler has turned away from may stay missing for good.
    pub fn trouble_seeing(&self) -> Option<NotReady> {
        let trouble = self.unseen.as_ref().map(Unseen::trouble);
        trouble
            .filter(|trouble| self.selected || trouble.reason != NotReadyReason::KindNotFound)
            .cloned()
    }
}

/// Another autoscaler of the same workload. The HPA that we write through is none, nor is the Scaler's own owner.
fn rival_of<'a>(address: &'a Address, around: &Surroundings<'a>) -> Option<&'a Rival> {
    let owners = &around.scaler.meta().owner_references;
    let is_ours = |rival: &Rival| {
        matches!(address, Address::Hpa { name, .. } if rival.kind == HPA_KIND && rival.name == *name)
            || (rival.kind != HPA_KIND && owners.iter().any(|owner| owner.uid == rival.uid))
    };
    // KEDA keeps an HPA of its own, and its ScaledObject is the one to name.
    around
        .rivals
        .of(address.workload()?)
        .filter(|rival| !is_ours(rival))
        .min_by_key(|rival| rival.kind == HPA_KIND)
}

fn conflict_with(Rival { kind, name, .. }: &Rival, address: &Address) -> String {
    let fix = match *kind {
        HPA_KIND => {
            "make it the Scaler's target instead, delete it, or set dryRun to compare the two"
        }
        _ => "delete it, or set dryRun to compare the two",
    };
    format!("{kind} {name} scales {}; {fix}", address.subject())
}
