//! Converts between what the engine must keep and the form that status stores it in.

use trimsail_engine::{
    Announced, Decision, Direction, Health, Ledger, NextChange, ObjectRef, Position, Range, Saved,
    SavedPolicy, Verdict,
};

use super::{
    AnnouncedCount, AnnouncedPair, BoundStatus, HoldStatus, NextChangeStatus, Pair, PolicyStatus,
    RangeStatus, TargetStatus, VerdictStatus, stored_time,
};

impl TargetStatus {
    /// An entry that holds `saved`. The caller adds what the engine does not know.
    pub fn new(
        reference: &ObjectRef,
        saved: &Saved,
        desired: Position,
        next: Option<&NextChange>,
    ) -> Self {
        let ObjectRef {
            api_version,
            kind,
            namespace,
            name,
        } = reference.clone();
        let count = |entry: &Announced<u32>| AnnouncedCount {
            replicas: entry.value,
            not_before: entry.not_before.map(stored_time),
        };
        let pair = |&Announced {
                        value: Range { min, max },
                        not_before,
                    }| AnnouncedPair {
            min,
            max,
            not_before: not_before.map(stored_time),
        };
        Self {
            api_version,
            kind,
            namespace,
            name,
            configured: saved.count.present,
            desired: desired.replicas,
            baseline: saved.count.baseline,
            announced: saved.count.announced.iter().map(count).collect(),
            switched_off: saved.switched_off,
            range: saved.range.as_ref().map(|ledger| RangeStatus {
                configured: ledger.present.into(),
                desired: desired.range.unwrap_or(ledger.present).into(),
                baseline: ledger.baseline.into(),
                announced: ledger.announced.iter().map(pair).collect(),
            }),
            next_change: next.map(|next| NextChangeStatus {
                at: stored_time(next.at),
                replicas: next.to.replicas,
                range: next.to.range.map(Pair::from),
                reason: next.reason.clone(),
            }),
            policies: saved.policies.iter().map(PolicyStatus::from).collect(),
            ..Self::default()
        }
    }

    pub fn reference(&self) -> ObjectRef {
        let Self {
            api_version,
            kind,
            namespace,
            name,
            ..
        } = self;
        ObjectRef {
            api_version: api_version.clone(),
            kind: kind.clone(),
            namespace: namespace.clone(),
            name: name.clone(),
        }
    }

    /// Whether the target is away from its baseline, or may be by now.
    pub fn is_owed_its_baseline(&self) -> bool {
        self.configured != self.baseline
            || !self.announced.is_empty()
            || self
                .range
                .as_ref()
                .is_some_and(RangeStatus::is_owed_its_baseline)
    }

    /// What the engine needs to carry on.
    pub fn saved(&self) -> Saved {
        let count = |entry: &AnnouncedCount| Announced {
            value: entry.replicas,
            not_before: entry.not_before.as_ref().map(|at| at.0),
        };
        let pair = |entry: &AnnouncedPair| Announced {
            value: Range {
                min: entry.min,
                max: entry.max,
            },
            not_before: entry.not_before.as_ref().map(|at| at.0),
        };
        Saved {
            count: Ledger {
                baseline: self.baseline,
                present: self.configured,
                announced: self.announced.iter().map(count).collect(),
            },
            range: self.range.as_ref().map(|range| Ledger {
                baseline: range.baseline.into(),
                present: range.configured.into(),
                announced: range.announced.iter().map(pair).collect(),
            }),
            switched_off: self.switched_off,
            policies: self.policies.iter().map(SavedPolicy::from).collect(),
        }
    }
}

impl RangeStatus {
    /// Whether the autoscaler holds another pair than its own, or may by now.
    pub fn is_owed_its_baseline(&self) -> bool {
        self.configured != self.baseline || !self.announced.is_empty()
    }
}

impl From<&SavedPolicy> for PolicyStatus {
    fn from(policy: &SavedPolicy) -> Self {
        Self {
            name: policy.name.clone(),
            plugin: Some(&policy.plugin)
                .filter(|plugin| **plugin != policy.name)
                .cloned(),
            digest: policy.digest.as_deref().map(String::from),
            verdicts: policy
                .decision
                .verdicts
                .iter()
                .copied()
                .map(VerdictStatus::from)
                .collect(),
            reason: policy.decision.reason.clone(),
            state: policy.state.clone(),
            failures: Some(policy.failures).filter(|&failures| failures > 0),
            error: if let Health::Failing(failure) = &policy.health {
                Some(failure.to_string())
            } else {
                None
            },
        }
    }
}

impl From<&PolicyStatus> for SavedPolicy {
    fn from(status: &PolicyStatus) -> Self {
        let verdicts = status
            .verdicts
            .iter()
            .filter_map(VerdictStatus::verdict)
            .collect();
        Self {
            name: status.name.clone(),
            plugin: status.plugin.as_ref().unwrap_or(&status.name).clone(),
            digest: status.digest.as_deref().map(Into::into),
            decision: Decision {
                verdicts,
                reason: status.reason.clone(),
            },
            state: status.state.clone(),
            failures: status.failures.unwrap_or(0),
            health: Health::Waiting,
        }
    }
}

impl VerdictStatus {
    /// `None` for an entry that sets nothing that this version knows.
    pub fn verdict(&self) -> Option<Verdict> {
        let hold = self.hold.map(|hold| match hold {
            HoldStatus::Up => Direction::Up,
            HoldStatus::Down => Direction::Down,
            HoldStatus::Both => Direction::Both,
        });
        let bound = self
            .bound
            .map(|BoundStatus { min, max }| Verdict::Bound { min, max });
        self.want
            .map(Verdict::Want)
            .or(bound)
            .or(self.pin.map(Verdict::Pin))
            .or(hold.map(Verdict::Hold))
    }
}

impl From<Verdict> for VerdictStatus {
    fn from(verdict: Verdict) -> Self {
        let mut status = Self::default();
        match verdict {
            Verdict::Want(count) => status.want = Some(count),
            Verdict::Bound { min, max } => status.bound = Some(BoundStatus { min, max }),
            Verdict::Pin(count) => status.pin = Some(count),
            Verdict::Hold(Direction::Up) => status.hold = Some(HoldStatus::Up),
            Verdict::Hold(Direction::Down) => status.hold = Some(HoldStatus::Down),
            Verdict::Hold(Direction::Both) => status.hold = Some(HoldStatus::Both),
        }
        status
    }
}

impl From<Range> for Pair {
    fn from(Range { min, max }: Range) -> Self {
        Self { min, max }
    }
}

impl From<Pair> for Range {
    fn from(Pair { min, max }: Pair) -> Self {
        Self { min, max }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ScalerStatus;

    /// Status in format 1, with every saved field. Later versions must go on reading this text.
    const FORMAT_1: &str = r#"
formatVersion: 1
targets:
- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, namespace: shop, name: web,
   configured: 0, actual: 0, desired: 0, baseline: 5, switchedOff: true,
   announced: [{replicas: 3}, {replicas: 6, notBefore: "2027-01-04T06:45:00Z"}],
   range: {configured: {min: 2, max: 9}, desired: {min: 2, max: 9}, baseline: {min: 2, max: 8},
           announced: [{min: 6, max: 30, notBefore: "2027-01-04T06:45:00Z"}]},
   policies: [{name: night, plugin: schedule, digest: "sha256:00", reason: asleep, state: s, failures: 2,
               verdicts: [{want: 1}, {bound: {max: 0}}, {pin: 4}, {hold: down}]}]}
"#;

    #[test]
    fn format_1_is_read_whole_and_written_back_the_same() {
        let entry = serde_saphyr::from_str::<ScalerStatus>(FORMAT_1)
            .unwrap()
            .targets
            .remove(0);
        let saved = entry.saved();
        assert_eq!(
            (saved.count.baseline, saved.range.as_ref().unwrap().baseline),
            (5, Range { min: 2, max: 8 })
        );
        let bound = Verdict::Bound {
            min: None,
            max: Some(0),
        };
        let verdicts = [
            Verdict::Want(1),
            bound,
            Verdict::Pin(4),
            Verdict::Hold(Direction::Down),
        ];
        assert_eq!(saved.policies[0].decision.verdicts, verdicts);
        assert_eq!(
            TargetStatus::new(
                &entry.reference(),
                &saved,
                Position {
                    replicas: 0,
                    range: None
                },
                None
            ),
            entry
        );
    }
}
