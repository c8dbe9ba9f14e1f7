//! How verdicts combine. Everything here is a pure function of its arguments.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Direction, Limits, Verdict};

/// An autoscaler's minimum and maximum. A plain count is a range whose ends are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Range {
    pub min: u32,
    pub max: u32,
}

/// What one stage of a decision left.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Step {
    pub stage: Stage,
    /// The policy whose verdict this applies, with that verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Opinion>,
    pub result: Range,
}

/// The stages of a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    /// Where the decision starts.
    Baseline,
    /// The largest want, before damping.
    Want,
    /// What `behavior` and the limits leave of that want.
    Damping,
    /// A lower want is not followed, as a policy is failing or the target is asleep.
    NoShrink,
    Bound,
    Pin,
    Hold,
    Limits,
    Pause,
    /// Shrinking waits, as another writer keeps undoing it.
    BackOff,
}

/// One verdict, and whose it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Opinion {
    pub policy: std::sync::Arc<str>,
    pub verdict: Verdict,
    /// It is the last good verdict of a policy that is failing, so it may raise a number but not lower one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub failing: bool,
}

/// The verdicts in force, with failures already accounted for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Opinions {
    pub listed: Vec<Opinion>,
    pub pause: Vec<Opinion>,
    /// Some policy is failing or has yet to answer.
    pub incomplete: bool,
}

impl Range {
    pub fn exactly(count: u32) -> Self {
        Self {
            min: count,
            max: count,
        }
    }

    /// `count`, moved inside the range.
    pub fn clamp(self, count: u32) -> u32 {
        count.max(self.min).min(self.max)
    }

    /// This range, with neither end below that of `other`.
    pub(crate) fn at_least(self, other: Self) -> Self {
        Self {
            min: self.min.max(other.min),
            max: self.max.max(other.max),
        }
    }

    /// Replaces the ends that are given. One that is not gives way if they cross.
    fn with_ends(self, min: Option<u32>, max: Option<u32>) -> Self {
        let max = max.unwrap_or(self.max.max(min.unwrap_or(0)));
        Self {
            min: min.unwrap_or(self.min).min(max),
            max,
        }
    }

    fn map(self, change: impl Fn(u32) -> u32) -> Self {
        Self {
            min: change(self.min),
            max: change(self.max),
        }
    }

    /// Applies one verdict to a count. A hold is measured from `present`.
    fn narrowed(self, verdict: Verdict, present: u32) -> Self {
        self.map(|end| match verdict {
            Verdict::Want(_) => end,
            Verdict::Bound { min, max } => Limits { min, max }.clamp(end),
            Verdict::Pin(count) => count,
            Verdict::Hold(Direction::Up) => end.min(present),
            Verdict::Hold(Direction::Down) => end.max(present),
            Verdict::Hold(Direction::Both) => present,
        })
    }

    /// Applies one verdict to an autoscaler's range, where a bound replaces ends instead of clamping them.
    fn reshaped(self, verdict: Verdict, present: u32) -> Self {
        match verdict {
            Verdict::Bound { min, max } => self.with_ends(min, max),
            other => self.narrowed(other, present),
        }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.min == self.max {
            write!(f, "{}", self.min)
        } else {
            write!(f, "{}..{}", self.min, self.max)
        }
    }
}

impl Opinions {
    /// The largest want, which counts as at least 1 unless `minReplicas` says otherwise.
    pub fn want(&self, limits: Limits) -> Option<(u32, &Opinion)> {
        let wants = self
            .listed
            .iter()
            .filter_map(|opinion| match opinion.verdict {
                Verdict::Want(count) => Some((count.max(u32::from(limits.min.is_none())), opinion)),
                _ => None,
            });
        wants.rev().max_by_key(|&(count, _)| count)
    }

    fn bounds(&self) -> impl Iterator<Item = (Stage, &Opinion)> {
        self.listed
            .iter()
            .filter(|opinion| matches!(opinion.verdict, Verdict::Bound { .. }))
            .map(|o| (Stage::Bound, o))
    }

    fn pin_then_holds(&self) -> impl Iterator<Item = (Stage, &Opinion)> {
        let pin = self
            .listed
            .iter()
            .rfind(|opinion| matches!(opinion.verdict, Verdict::Pin(_)));
        let holds = self
            .listed
            .iter()
            .filter(|opinion| matches!(opinion.verdict, Verdict::Hold(_)));
        pin.map(|pin| (Stage::Pin, pin))
            .into_iter()
            .chain(holds.map(|hold| (Stage::Hold, hold)))
    }

    fn pauses(&self) -> impl Iterator<Item = (Stage, &Opinion)> {
        self.pause.iter().map(|opinion| (Stage::Pause, opinion))
    }
}

/// A decision in the making: its steps so far.
#[derive(Clone, Debug)]
pub(crate) struct Trace {
    pub value: Range,
    pub steps: Vec<Step>,
}

impl Trace {
    pub fn new(baseline: Range) -> Self {
        Self {
            value: baseline,
            steps: vec![Step {
                stage: Stage::Baseline,
                by: None,
                result: baseline,
            }],
        }
    }

    pub fn step(&mut self, stage: Stage, by: Option<&Opinion>, result: Range) {
        if by.is_some() || result != self.value {
            self.steps.push(Step {
                stage,
                by: by.cloned(),
                result,
            });
        }
        self.value = result;
    }

    fn apply<'a>(
        &mut self,
        verdicts: impl Iterator<Item = (Stage, &'a Opinion)>,
        how: impl Fn(Range, Verdict) -> Range,
    ) {
        for (stage, opinion) in verdicts {
            let result = how(self.value, opinion.verdict);
            self.step(
                stage,
                Some(opinion),
                if opinion.failing {
                    result.at_least(self.value)
                } else {
                    result
                },
            );
        }
    }

    /// Takes a count from its baseline through bounds, the last pin, holds, the limits and the pause.
    ///
    /// `switched_off` means that someone else set the count to 0, which `minReplicas` then does not undo.
    pub fn constrain_count(
        mut self,
        opinions: &Opinions,
        limits: Limits,
        present: u32,
        switched_off: bool,
    ) -> Self {
        let narrow = |range: Range, verdict| range.narrowed(verdict, present);
        self.apply(opinions.bounds().chain(opinions.pin_then_holds()), narrow);
        if !(switched_off && self.value.max == 0) {
            self.step(Stage::Limits, None, self.value.map(|end| limits.clamp(end)));
        }
        self.apply(opinions.pauses(), narrow);
        self
    }

    /// The same for an autoscaler's range. `floor` is the damped want, which raises the minimum.
    pub fn constrain_range(
        mut self,
        opinions: &Opinions,
        limits: Limits,
        present: u32,
        floor: Option<u32>,
    ) -> Self {
        let reshape = |range: Range, verdict| range.reshaped(verdict, present);
        self.apply(opinions.bounds(), reshape);
        if let Some(floor) = floor {
            let raised = Range {
                min: self.value.clamp(floor),
                ..self.value
            };
            self.step(
                Stage::Want,
                opinions.want(limits).map(|(_, opinion)| opinion),
                raised,
            );
        }
        self.apply(opinions.pin_then_holds(), reshape);
        self.step(Stage::Limits, None, self.value.map(|end| limits.clamp(end)));
        self.apply(opinions.pauses(), reshape);
        self
    }
}
