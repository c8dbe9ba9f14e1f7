//! The engine's machine for a target that can be seen, and its latest outcome.

use std::sync::Arc;

use jiff::Timestamp;
use trimsail_api::{
    Scaler,
    scaler::status::{TargetStatus, WorkloadRef},
};
use trimsail_engine::{
    Control, Health, Ledger, Machine, NextChange, Outcome, Position, Saved, Verdict, World,
};

use super::Surroundings;
use crate::{
    discovery::Kind,
    targets::{Cause, View},
    watches::Object,
};

const RESTORING: &str = "giving back its baseline";

pub(in crate::scaler) struct Live {
    pub machine: Machine,
    pub view: View,
    /// `None` before the first decision, and while the baseline is being given back.
    pub outcome: Option<Arc<Outcome>>,
    /// The last field manager other than ours that was seen to own the count.
    pub other_writer: Option<Box<str>>,
    desired: Position,
    dry_run: bool,
}

impl Live {
    pub(super) fn new(
        view: View,
        world: World,
        entry: Option<&TargetStatus>,
        around: &Surroundings<'_>,
    ) -> Self {
        let plan = &around.spec.plan;
        let machine = Machine::new(
            plan.clone(),
            world,
            view.control,
            resumed(entry, &view).as_ref(),
            around.now,
        );
        let other_writer = view
            .object
            .as_ref()
            .and_then(|object| object.other_writer.clone());
        Self {
            desired: machine.present(),
            machine,
            view,
            outcome: None,
            other_writer,
            dry_run: plan.dry_run,
        }
    }

    pub(super) fn observe(&mut self, view: View, world: World, around: &Surroundings<'_>) {
        // A count that someone wrote is judged by the plan that stood at the time, so it is observed first.
        self.machine.observe(world, view.control, around.now);
        self.machine.replan(around.spec.plan.clone());
        self.dry_run = around.spec.plan.dry_run;
        if let Some(writer) = view
            .object
            .as_ref()
            .and_then(|object| object.other_writer.as_ref())
        {
            self.other_writer = Some(writer.clone());
        }
        self.view = view;
    }

    /// Returns where to put the target, which for a dry run is where it is.
    pub fn decide(&mut self, now: Timestamp) -> Position {
        self.desired = self.outcome.insert(self.machine.decide(now)).desired;
        if self.dry_run {
            self.machine.present()
        } else {
            self.desired
        }
    }

    pub(super) fn release(&mut self, now: Timestamp) -> Position {
        (self.desired, self.outcome) = (self.machine.release(now), None);
        self.desired
    }

    pub fn reason(&self) -> &str {
        self.outcome
            .as_ref()
            .map_or(RESTORING, |outcome| &outcome.reason)
    }

    pub fn next_change(&self) -> Option<NextChange> {
        self.outcome
            .as_ref()
            .and_then(|_| self.machine.next_change())
    }

    pub(super) fn entry(&self) -> Option<TargetStatus> {
        let View {
            reference,
            target,
            control,
            unset: false,
            ..
        } = &self.view
        else {
            return None;
        };
        let next = self.next_change();
        let workload = matches!(control, Control::Hpa(_)).then(|| WorkloadRef {
            api_version: target.reference.api_version.clone(),
            kind: target.reference.kind.clone(),
            name: target.reference.name.clone(),
        });
        Some(TargetStatus {
            uid: self.view.uid().into(),
            workload,
            actual: target.counts.actual,
            reason: self.reason().into(),
            ..TargetStatus::new(
                reference,
                &self.machine.saved(next.as_ref()),
                self.desired,
                next.as_ref(),
            )
        })
    }

    pub(super) fn cause(&self, scaler: &Object) -> Cause {
        let policies = self.machine.policies().filter(|_| self.outcome.is_some());
        let verdicts = policies.filter_map(|policy| {
            let said: Vec<String> = match policy.health {
                Health::Failing(_) => vec!["failing".into()],
                _ => policy
                    .decision
                    .verdicts
                    .iter()
                    .map(Verdict::to_string)
                    .collect(),
            };
            (!said.is_empty()).then(|| format!("{}: {}", policy.name, said.join(", ")))
        });
        let readings = self
            .machine
            .world()
            .inputs
            .iter()
            .map(|(name, reading)| format!("{name}: {reading}"));
        Cause {
            scaler: scaler.reference(&Kind::of::<Scaler>()),
            reason: self.reason().into(),
            verdicts: verdicts.collect::<Vec<_>>().join("; "),
            readings: readings.collect::<Vec<_>>().join("; "),
        }
    }
}

/// What still holds of `entry`. A new object of the same name starts afresh, unless it holds a value of ours, as one
/// that was restored from a backup does.
fn resumed(entry: Option<&TargetStatus>, view: &View) -> Option<Saved> {
    fn holds<T: PartialEq>(ledger: &Ledger<T>, value: Option<T>) -> bool {
        value.is_some_and(|value| {
            ledger.present == value || ledger.announced.iter().any(|it| it.value == value)
        })
    }
    if view.unset {
        // Nobody has switched it off, so wants apply.
        let count = Ledger {
            baseline: 0,
            present: 0,
            announced: Vec::new(),
        };
        return Some(Saved {
            count,
            range: None,
            switched_off: false,
            policies: Vec::new(),
        });
    }
    let (entry, mut saved) = entry.map(|entry| (entry, entry.saved()))?;
    if entry.uid.is_empty() || entry.uid == view.uid() {
        return Some(saved);
    }
    saved
        .range
        .take_if(|ledger| !holds(ledger, view.control.range()));
    Some(saved).filter(|saved| {
        view.control != Control::Count || holds(&saved.count, Some(view.target.counts.configured))
    })
}
