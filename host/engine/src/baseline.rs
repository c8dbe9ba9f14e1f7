//! Where a target would be with no bound or pin, and what moves that: wants, and other people's writes.

use jiff::Timestamp;

use crate::{
    Control, Damper, Plan, Range, Saved, Select, Stage, Verdict,
    contest::Overwritten,
    decide::{Opinions, Trace},
    ledger::Book,
};

/// One target's baseline, with what is needed to move it.
#[derive(Clone, Debug)]
pub(crate) struct Baseline {
    pub count: Book<u32>,
    /// Present when the target is an autoscaler.
    pub range: Option<Book<Range>>,
    /// Someone else set the count to 0, and it has stayed there.
    pub switched_off: bool,
    /// Set while a want is being held back: when it can next be followed further.
    pub damped_until: Option<Timestamp>,
    /// Whether we write a workload's count to put its HPA to sleep.
    pub over_workload: bool,
    /// While the count is someone else's and has not become the baseline, the one that it replaced.
    replaced_count: Option<u32>,
    /// On an autoscaler, the damped want.
    floor: Option<u32>,
    damper: Damper,
    seeded: bool,
}

/// Where a decision would put the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The count. Under an autoscaler that is awake, the one that it has set.
    pub replicas: u32,
    /// An autoscaler's minimum and maximum.
    pub range: Option<Range>,
}

impl Baseline {
    pub fn open(saved: Option<&Saved>, count: u32, control: Control, now: Timestamp) -> Self {
        let saved_range = saved.and_then(|saved| saved.range.as_ref());
        // The damped want is not saved. Where there may have been one, the minimum that it raised stands for it.
        let may_have_floor = saved
            .iter()
            .flat_map(|saved| &saved.policies)
            .any(|policy| {
                policy.failures > 0
                    || policy
                        .decision
                        .verdicts
                        .iter()
                        .any(|verdict| matches!(verdict, Verdict::Want(_)))
            });
        Self {
            count: Book::open(saved.map(|saved| &saved.count), count, now),
            range: control
                .range()
                .map(|range| Book::open(saved_range, range, now)),
            switched_off: saved.map_or(count == 0, |saved| saved.switched_off),
            damped_until: None,
            replaced_count: None,
            over_workload: matches!(control, Control::Hpa(_)),
            floor: control
                .range()
                .filter(|_| may_have_floor)
                .map(|range| range.min),
            damper: Damper::default(),
            seeded: false,
        }
    }

    pub fn present(&self) -> Position {
        Position {
            replicas: self.count.present,
            range: self.range.as_ref().map(|range| range.present),
        }
    }

    /// Where the target goes when we let go of it.
    pub fn released(&self) -> Position {
        let ours_to_restore =
            self.range.is_none() || (self.over_workload && self.count.present == 0);
        Position {
            replicas: if ours_to_restore {
                self.count.baseline
            } else {
                self.count.present
            },
            range: self.range.as_ref().map(|range| range.baseline),
        }
    }

    /// Notes what the target holds, and returns what of it someone else wrote.
    pub fn observe(&mut self, count: u32, range: Option<Range>) -> Overwritten {
        let (before, mut overwritten) = (self.count.present, Overwritten::default());
        if count != before {
            overwritten.count = self.count.observe(count).is_some();
            self.replaced_count = overwritten.count.then_some(before);
            self.switched_off &= count == 0;
        }
        if let Some((book, range)) = self.range.as_mut().zip(range)
            && let Some(ours) = book.observe(range)
        {
            // An edit of an autoscaler is configuration, so it comes back even if a bound overrides it for now.
            let own = |end: fn(&Range) -> u32| {
                end(if ours.iter().any(|old| end(old) == end(&range)) {
                    &book.baseline
                } else {
                    &range
                })
            };
            let (min, max) = (own(|range| range.min), own(|range| range.max));
            // An end that crosses the baseline's other was chosen to go with the one that its author saw.
            book.baseline = if min <= max {
                Range { min, max }
            } else {
                range
            };
            overwritten.range = true;
        }
        overwritten
    }

    /// Makes someone else's count the baseline, as far as `opinions` would leave it standing.
    pub fn adopt_if_it_stands(&mut self, plan: &Plan, opinions: &Opinions) {
        let Some(replaced) = self.replaced_count else {
            return;
        };
        let count = self.count.present;
        let mut adopted = self.clone();
        (
            adopted.count.baseline,
            adopted.switched_off,
            adopted.replaced_count,
        ) = (count, count == 0, None);
        let stands = adopted.foresee(plan, opinions, count).replicas == count;
        // A count that we were about to write anyway says nothing of where the target should wake.
        let expected = self.foresee(plan, opinions, replaced).replicas == count;
        if !plan.dry_run && (expected || !stands) {
            return;
        }
        if self.range.is_none() {
            // Replicas that the load has earned and still needs come back at once, not at the pace of new growth.
            let may_grow = !plan.dry_run
                && plan
                    .behavior
                    .as_ref()
                    .is_none_or(|rules| rules.up.select != Select::Disabled);
            if let Some((want, _)) = opinions
                .want(plan.limits)
                .filter(|_| may_grow && !adopted.is_switched_off(plan))
            {
                adopted.count.baseline = count.max(want.min(self.count.baseline));
            }
            if adopted.count.baseline != self.count.baseline {
                adopted.damper.forget_changes();
            }
        }
        *self = adopted;
    }

    /// Stops waiting to see whether someone else's count stands: the decision in hand reverts it.
    pub fn settle(&mut self) {
        self.replaced_count = None;
    }

    /// The whole decision: follows the wants, then applies every other verdict.
    pub fn decide(
        &mut self,
        plan: &Plan,
        opinions: &Opinions,
        now: Timestamp,
    ) -> (Position, Trace) {
        let present = self.count.present;
        let Some(range) = &self.range else {
            let mut trace = Trace::new(Range::exactly(self.count.baseline));
            let followed = self.follow_wants(plan, opinions, self.count.baseline, &mut trace, now);
            if let Some(followed) = followed.filter(|_| !plan.dry_run) {
                self.count.baseline = followed;
            }
            return self.constrain(trace, plan, opinions, present);
        };
        let (trace, from) = (
            Trace::new(range.baseline),
            self.floor.unwrap_or(range.present.min),
        );
        let followed = self.follow_wants(plan, opinions, from, &mut trace.clone(), now);
        self.floor = followed.or(self.floor.filter(|_| opinions.incomplete));
        let (position, trace) = self.constrain(trace, plan, opinions, present);
        // A workload that first appears during a sleep is put to 0 by us, so it too must be woken.
        if present > 0 && (position.replicas == present || self.count.baseline == 0) {
            self.count.baseline = present;
        }
        (position, trace)
    }

    /// Where `opinions` would put a target that is at `present`, with no want followed.
    pub fn foresee(&self, plan: &Plan, opinions: &Opinions, present: u32) -> Position {
        let start = self
            .range
            .as_ref()
            .map_or(Range::exactly(self.count.baseline), |range| range.baseline);
        self.constrain(Trace::new(start), plan, opinions, present).0
    }

    pub fn is_switched_off(&self, plan: &Plan) -> bool {
        self.switched_off && self.range.is_none() && !plan.limits.allow_idle()
    }

    fn constrain(
        &self,
        trace: Trace,
        plan: &Plan,
        opinions: &Opinions,
        present: u32,
    ) -> (Position, Trace) {
        let Some(book) = &self.range else {
            let trace =
                trace.constrain_count(opinions, plan.limits, present, self.is_switched_off(plan));
            return (
                Position {
                    replicas: trace.value.min,
                    range: None,
                },
                trace,
            );
        };
        let trace = trace.constrain_range(opinions, plan.limits, present, self.floor);
        // Only a cluster that allows it has an HPA whose own minimum is 0.
        let awake = Range {
            min: trace.value.min.max(book.baseline.min.min(1)),
            ..trace.value
        };
        let (replicas, range) = match (self.over_workload, trace.value.max, present) {
            (false, ..) => (present, trace.value),
            // An HPA refuses 0 but leaves alone a workload that is at 0, so it keeps its own pair meanwhile.
            (true, 0, _) => (0, book.baseline),
            (true, _, 0) if self.count.baseline > 0 => (awake.clamp(self.count.baseline), awake),
            (true, ..) => (present, awake),
        };
        (
            Position {
                replicas,
                range: Some(range),
            },
            trace,
        )
    }

    /// Moves `from` toward the largest want. `None` when no policy wants anything.
    fn follow_wants(
        &mut self,
        plan: &Plan,
        opinions: &Opinions,
        from: u32,
        trace: &mut Trace,
        now: Timestamp,
    ) -> Option<u32> {
        self.damper.prune(plan.behavior.as_ref(), now);
        self.damped_until = None;
        // A sleeping target has no load. Proposing its baseline keeps it at that size for a window after it wakes.
        let present = self.count.present;
        let asleep =
            self.range.is_none() && from > 0 && self.foresee(plan, opinions, present).replicas == 0;
        let Some((wanted, opinion)) = opinions
            .want(plan.limits)
            .filter(|_| !self.is_switched_off(plan))
        else {
            self.damper.propose(asleep.then_some(from), now);
            return None;
        };
        if !std::mem::replace(&mut self.seeded, true) {
            // We have not seen the last window's wants, so assume that they matched the baseline.
            self.damper.propose(Some(from), now);
        }
        let want = if asleep { wanted.max(from) } else { wanted };
        self.damper.propose(Some(want), now);

        let damped = plan.behavior.as_ref().map_or(want, |rules| {
            self.damper.damp(rules, from, present, want, now)
        });
        let damped = plan.limits.clamp(damped);
        let followed = if opinions.incomplete {
            damped.max(from)
        } else {
            damped
        };
        // A dry run leaves a count's baseline where it is, so it spends none of the rates.
        if !plan.dry_run || self.range.is_some() {
            let counted_from = if followed > from {
                from.max(present).min(followed)
            } else {
                from
            };
            self.damper
                .charge(i64::from(followed) - i64::from(counted_from), now);
        }
        if damped != plan.limits.clamp(want) {
            self.damped_until = plan
                .behavior
                .as_ref()
                .and_then(|rules| self.damper.next_release(rules, now));
        }
        trace.step(Stage::Want, Some(opinion), Range::exactly(wanted));
        trace.step(Stage::NoShrink, None, Range::exactly(want));
        trace.step(Stage::Limits, None, Range::exactly(plan.limits.clamp(want)));
        trace.step(Stage::Damping, None, Range::exactly(damped));
        trace.step(Stage::NoShrink, None, Range::exactly(followed));
        Some(followed)
    }
}

impl Position {
    /// This position, with no number below that of `other`.
    pub fn at_least(self, other: Self) -> Self {
        let range = self
            .range
            .zip(other.range)
            .map(|(ours, theirs)| ours.at_least(theirs));
        Self {
            replicas: self.replicas.max(other.replicas),
            range,
        }
    }
}
