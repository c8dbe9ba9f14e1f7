//! The state machine for one target. Its driver shows it the world, lets it run what is due, and acts on the outcome:
//! [`Machine::observe`], [`Machine::evaluate`], [`Machine::decide`], then sleep until [`Machine::wake_at`].

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;

use crate::{
    Health, Ledger, PAUSE, Plan, Plugins, Policy, Position, Range, Run, SavedPolicy, Stage, Step,
    Verdict, World,
    baseline::Baseline,
    contest::Contest,
    decide::Opinions,
    policy::{Context, Slot},
    reason,
    time::earliest,
};

static PAUSE_POLICY: LazyLock<Arc<Policy>> = LazyLock::new(|| Arc::new(Policy::new(PAUSE, "{}")));

/// What we write to scale a target, and for an autoscaler what it holds now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// Its replica count.
    Count,
    /// An HPA's range, and its workload's count to sleep and wake.
    Hpa(Range),
    /// The range of an autoscaler that accepts 0.
    Group(Range),
}

/// All of a [`Machine`] that must outlive the process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Saved {
    pub count: Ledger<u32>,
    pub range: Option<Ledger<Range>>,
    pub switched_off: bool,
    pub policies: Vec<SavedPolicy>,
}

/// A decision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub desired: Position,
    /// One line on why.
    pub reason: String,
    pub steps: Vec<Step>,
    /// Set when `minReplicas` or `maxReplicas` cuts a verdict short.
    pub limited: Option<String>,
    /// Someone else scaled the target to 0, which turns wants and `minReplicas` off.
    pub switched_off: bool,
    /// Another writer keeps undoing our count.
    pub contested: bool,
}

/// The next thing that the clock will do to a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NextChange {
    pub at: Timestamp,
    pub to: Position,
    pub reason: String,
}

/// Decides for one target of one Scaler.
#[derive(Clone, Debug)]
pub struct Machine {
    plan: Arc<Plan>,
    world: World,
    /// The listed policies, then `pause`.
    slots: Vec<Slot>,
    baseline: Baseline,
    contest: Contest,
    state_limit: usize,
    /// The last decision and its time, until something that it rests on changes.
    decided: Option<(Arc<Outcome>, Timestamp)>,
}

impl Control {
    pub fn range(self) -> Option<Range> {
        match self {
            Self::Count => None,
            Self::Hpa(range) | Self::Group(range) => Some(range),
        }
    }
}

impl Outcome {
    /// Whether a pause annotation has had a say in it.
    pub fn is_paused(&self) -> bool {
        self.steps.iter().any(|step| step.stage == Stage::Pause)
    }
}

impl Machine {
    /// Takes up a target, carrying on from `saved` if it was ours before.
    pub fn new(
        plan: Arc<Plan>,
        world: World,
        control: Control,
        saved: Option<&Saved>,
        now: Timestamp,
    ) -> Self {
        let saved_policy = |name: &str| {
            saved.and_then(|saved| saved.policies.iter().find(|policy| policy.name == name))
        };
        let policies = plan.policies.iter().chain([&*PAUSE_POLICY]);
        let mut machine = Self {
            slots: policies
                .map(|policy| Slot::new(policy.clone(), saved_policy(&policy.name)))
                .collect(),
            baseline: Baseline::open(saved, world.target.counts.configured, control, now),
            plan,
            world,
            contest: Contest::default(),
            state_limit: usize::MAX,
            decided: None,
        };
        machine.observe_position(machine.world.target.counts.configured, control);
        machine
    }

    /// Takes a new spec. Policies keep their verdicts and state by name, and run again.
    pub fn replan(&mut self, plan: Arc<Plan>) {
        if plan != self.plan {
            let slot_for = |policy: &Arc<Policy>| match self
                .slots
                .iter()
                .find(|slot| slot.policy.name == policy.name)
            {
                Some(slot) if slot.policy == *policy => slot.clone(),
                other => Slot::new(policy.clone(), other.map(|slot| &slot.saved)),
            };
            self.slots = plan
                .policies
                .iter()
                .chain([&*PAUSE_POLICY])
                .map(slot_for)
                .collect();
            self.slots.iter_mut().for_each(Slot::make_due);
            self.decided = None;
        }
        self.plan = plan;
    }

    /// Bounds each policy's saved state below the sandbox's own limit, where many targets share one status.
    pub fn limit_state(&mut self, bytes: usize) {
        self.state_limit = bytes;
    }

    /// Takes the latest view of the target. A change of count alone makes no policy due.
    pub fn observe(&mut self, world: World, control: Control, now: Timestamp) {
        let old = std::mem::replace(&mut self.world, world);
        let new = &self.world;
        if old.target.labels != new.target.labels
            || old.target.annotations != new.target.annotations
            || old.scaler_annotations != new.scaler_annotations
            || old.namespace_annotations != new.namespace_annotations
        {
            self.slots.iter_mut().for_each(Slot::make_due);
        }
        for (input, reading) in &new.inputs {
            if !old
                .inputs
                .get(input)
                .is_some_and(|old| Arc::ptr_eq(old, reading))
            {
                self.slots
                    .iter_mut()
                    .for_each(|slot| slot.note_reading(input, &self.plan, now));
            }
        }
        self.observe_position(self.world.target.counts.configured, control);
    }

    fn observe_position(&mut self, count: u32, control: Control) {
        if self.baseline.present()
            != (Position {
                replicas: count,
                range: control.range(),
            })
        {
            self.contest
                .note(self.baseline.observe(count, control.range()));
            // Judged first by the verdicts that stood when it was written, which after a restart are the saved ones.
            self.baseline
                .adopt_if_it_stands(&self.plan, &self.opinions(None));
            self.decided = None;
        }
    }

    /// Runs the policies that are due, and returns those runs.
    pub async fn evaluate(&mut self, plugins: &impl Plugins, now: Timestamp) -> Vec<Run> {
        let context = Context {
            plugins,
            plan: &self.plan,
            world: &self.world,
            state_limit: self.state_limit,
        };
        let mut runs = Vec::new();
        for slot in &mut self.slots {
            if let Some(run) = slot.run_if_due(&context, now).await {
                runs.extend(run);
                self.decided = None;
            }
        }
        runs
    }

    /// Whether every verdict came from the plugins as they are now. If not, evaluate again before acting.
    pub fn is_current(&self, plugins: &impl Plugins) -> bool {
        self.slots.iter().all(|slot| slot.is_current(plugins))
    }

    /// Combines the standing verdicts. Unless the plan is a dry run, the driver is then expected to write the result.
    pub fn decide(&mut self, now: Timestamp) -> Arc<Outcome> {
        let unchanged =
            |at: Timestamp| at <= now && self.next_decision(at).is_none_or(|next| next > now);
        let outcome = match &self.decided {
            Some((outcome, at)) if unchanged(*at) => outcome.clone(),
            _ => Arc::new(self.decide_afresh(now)),
        };
        self.intend(
            if self.plan.dry_run {
                self.present()
            } else {
                outcome.desired
            },
            now,
        );
        self.decided = Some((outcome.clone(), now));
        outcome
    }

    fn decide_afresh(&mut self, now: Timestamp) -> Outcome {
        let present = self.present();
        if self
            .slots
            .last()
            .is_some_and(|pause| pause.saved.health == Health::Waiting)
        {
            self.baseline.damped_until = None;
            let reason = "waiting for the pause policy to load".into();
            return Outcome {
                desired: present,
                reason,
                steps: Vec::new(),
                limited: None,
                switched_off: false,
                contested: false,
            };
        }
        let opinions = self.opinions(None);
        self.baseline.adopt_if_it_stands(&self.plan, &opinions);
        self.baseline.settle();
        let (mut desired, mut trace) = self.baseline.decide(&self.plan, &opinions, now);

        self.contest.judge(
            present,
            if self.plan.dry_run { present } else { desired },
            now,
        );
        let pinned_by_pause = opinions
            .pause
            .iter()
            .any(|opinion| matches!(opinion.verdict, Verdict::Pin(_)));
        if self.contest.delays_shrinking(now)
            && !pinned_by_pause
            && desired != desired.at_least(present)
        {
            desired = desired.at_least(present);
            trace.step(
                Stage::BackOff,
                None,
                desired.range.unwrap_or(Range::exactly(desired.replicas)),
            );
        }
        let switched_off = self.baseline.is_switched_off(&self.plan) && desired.replicas == 0;
        let mut reason =
            reason::describe(&trace.steps, &self.slots, self.plan.limits, switched_off);
        if self.baseline.over_workload && desired.replicas == 0 && trace.value.min > 0 {
            reason += "; the workload is at 0, so its HPA is off until someone scales it up";
        }
        Outcome {
            desired,
            reason,
            limited: reason::cut_short(&trace.steps, self.plan.limits),
            steps: trace.steps,
            switched_off,
            contested: self.contest.is_on(now),
        }
    }

    /// Lets go of the target: returns where to put it so that nothing of ours is left on it.
    pub fn release(&mut self, now: Timestamp) -> Position {
        let released = self.baseline.released();
        self.intend(released, now);
        self.decided = None;
        released
    }

    fn intend(&mut self, desired: Position, now: Timestamp) {
        self.baseline.count.intend(desired.replicas, now);
        if let Some((book, range)) = self.baseline.range.as_mut().zip(desired.range) {
            book.intend(range, now);
        }
    }

    /// Whether `desired` may be written while status holds `saved`. If not, save [`Machine::saved`] first.
    pub fn may_write(&self, desired: Position, saved: Option<&Saved>, now: Timestamp) -> bool {
        let Baseline { count, range, .. } = &self.baseline;
        let range_covered = range
            .as_ref()
            .zip(desired.range)
            .is_none_or(|(book, range)| {
                range == book.present
                    || book.may_write(range, saved.and_then(|saved| saved.range.as_ref()), now)
            });
        range_covered
            && (desired.replicas == count.present
                || count.may_write(desired.replicas, saved.map(|s| &s.count), now))
    }

    /// Runs the clock-driven policies at their coming wake times, for [`Machine::next_change`].
    pub async fn foresee(&mut self, plugins: &impl Plugins) {
        let context = Context {
            plugins,
            plan: &self.plan,
            world: &self.world,
            state_limit: self.state_limit,
        };
        for slot in &mut self.slots {
            slot.foresight.extend(&slot.policy, &context).await;
        }
    }

    /// The first foreseen edge that moves the target or, if none does, the first at which a verdict changes.
    pub fn next_change(&self) -> Option<NextChange> {
        let known_until = earliest(self.slots.iter().map(|slot| slot.foresight.known_until()))
            .unwrap_or(Timestamp::MAX);
        let mut edges: Vec<(Timestamp, &Slot)> = Vec::new();
        for slot in &self.slots {
            let mut verdicts = &slot.saved.decision.verdicts;
            for (at, decision) in slot
                .foresight
                .answers
                .iter()
                .filter(|(at, _)| *at <= known_until)
            {
                if std::mem::replace(&mut verdicts, &decision.verdicts) != &decision.verdicts {
                    edges.push((*at, slot));
                }
            }
        }
        edges.sort_by_key(|&(at, _)| at);
        let position = |at, count| self.baseline.foresee(&self.plan, &self.opinions(at), count);
        let from = edges
            .first()
            .map(|_| position(None, self.present().replicas))?;
        let moving = edges
            .iter()
            .find(|&&(at, _)| position(Some(at), from.replicas) != from);
        let &(at, slot) = moving.or(edges.first())?;
        let reason = format!(
            "{}: {}",
            slot.policy.name,
            slot.decision_at(Some(at)).reason
        );
        Some(NextChange {
            at,
            to: position(Some(at), from.replicas),
            reason,
        })
    }

    /// What status must hold. It announces `next`, so that at that edge only the write itself is left to do.
    pub fn saved(&self, next: Option<&NextChange>) -> Saved {
        let next = next.filter(|_| !self.plan.dry_run);
        let next_range = next.and_then(|next| Some((next.to.range?, next.at)));
        Saved {
            count: self
                .baseline
                .count
                .ledger(next.map(|next| (next.to.replicas, next.at))),
            range: self
                .baseline
                .range
                .as_ref()
                .map(|book| book.ledger(next_range)),
            switched_off: self.baseline.switched_off,
            policies: self.policies().cloned().collect(),
        }
    }

    /// Each policy as it stands, `pause` last.
    pub fn policies(&self) -> impl Iterator<Item = &SavedPolicy> {
        self.slots.iter().map(|slot| &slot.saved)
    }

    /// When to evaluate and decide again if nothing else changes.
    pub fn wake_at(&self, now: Timestamp) -> Option<Timestamp> {
        // A standby evaluates but never decides, so it would never be done with a time that only a decision clears.
        let next_decision = self.decided.as_ref().and_then(|_| self.next_decision(now));
        earliest(self.slots.iter().map(Slot::due).chain([next_decision]))
    }

    /// While a write that was announced may still land, the first time at which one no longer can.
    pub fn next_expiry(&self) -> Option<Timestamp> {
        let Baseline { count, range, .. } = &self.baseline;
        earliest([
            count.next_expiry(),
            range.as_ref().and_then(|book| book.next_expiry()),
        ])
    }

    /// Where the target was last seen.
    pub fn present(&self) -> Position {
        self.baseline.present()
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    /// When time alone next changes a decision made at `decided_at`.
    fn next_decision(&self, decided_at: Timestamp) -> Option<Timestamp> {
        earliest([
            self.baseline.damped_until,
            self.contest.next_change(decided_at),
            self.next_expiry(),
        ])
    }

    /// The verdicts in force at a foreseen time, or now.
    fn opinions(&self, at: Option<Timestamp>) -> Opinions {
        let Some((pause, listed)) = self.slots.split_last() else {
            return Opinions::default();
        };
        Opinions {
            listed: listed.iter().flat_map(|slot| slot.opinions(at)).collect(),
            pause: pause.pause_opinions(at),
            incomplete: listed.iter().any(|slot| slot.saved.health != Health::Good),
        }
    }
}
