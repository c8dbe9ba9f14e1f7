//! What a policy answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Failure, Result};

/// A policy's verdicts and its reason. They stand until the policy runs again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Decision {
    /// None means no opinion.
    pub verdicts: Vec<Verdict>,
    /// One line for people.
    pub reason: String,
}

/// One opinion about the count. The host combines the verdicts of all of a Scaler's policies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The load needs this many replicas. The largest want wins, damped by the Scaler's `behavior`.
    Want(u32),
    /// Stay inside this range. Applied at once, with no damping.
    Bound {
        /// The lowest count allowed.
        min: Option<u32>,
        /// The highest count allowed.
        max: Option<u32>,
    },
    /// Exactly this many. The last pin beats wants and bounds.
    Pin(u32),
    /// Do not move that way.
    Hold(Direction),
}

/// A way that the count can move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Direction {
    /// To more replicas.
    Up,
    /// To fewer replicas.
    Down,
    /// Either way.
    Both,
}

impl Decision {
    /// No opinion yet. The reason goes into status, so leave out readings and the time: each new text costs a write.
    pub fn new(reason: impl Into<String>) -> Self {
        Self {
            verdicts: Vec::new(),
            reason: reason.into(),
        }
    }

    /// Adds [`Verdict::Want`].
    pub fn want(self, replicas: u32) -> Self {
        self.with(Verdict::Want(replicas))
    }

    /// Adds [`Verdict::Bound`]. Each end is a count or `None`, as in `bound(6, None)`.
    pub fn bound(self, min: impl Into<Option<u32>>, max: impl Into<Option<u32>>) -> Self {
        self.with(Verdict::Bound {
            min: min.into(),
            max: max.into(),
        })
    }

    /// Adds [`Verdict::Pin`].
    pub fn pin(self, replicas: u32) -> Self {
        self.with(Verdict::Pin(replicas))
    }

    /// Adds [`Verdict::Hold`].
    pub fn hold(self, direction: Direction) -> Self {
        self.with(Verdict::Hold(direction))
    }

    /// Adds any verdict.
    pub fn with(mut self, verdict: Verdict) -> Self {
        self.verdicts.push(verdict);
        self
    }
}

/// The replicas that cover a fractional need.
///
/// Unlike `need.ceil() as u32`, it adds no replica for a rounding error (`25.0 * 1.12` is a little over 28), and it
/// fails on a negative, infinite or NaN need, which a cast would turn into a count.
pub fn round_up(need: f64) -> Result<u32> {
    const ROUNDING_ERROR: f64 = 1e-13;
    if !need.is_finite() {
        return Err(Failure::other(format!(
            "the count needed comes out as {need}; look for a division by zero"
        )));
    }
    if need < 0.0 {
        return Err(Failure::other("the count needed comes out below 0"));
    }
    Ok((need * (1.0 - ROUNDING_ERROR)).ceil() as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_real_fraction_takes_a_replica_and_a_rounding_error_does_not() {
        let needs = [0.0, 1e-300, 25.0 * 1.12, 28.000_001, 1e30];
        assert_eq!(needs.map(round_up), [0, 1, 28, 29, u32::MAX].map(Ok));
    }

    #[test]
    fn a_need_that_is_no_count_fails() {
        for need in [f64::NAN, f64::INFINITY, -0.5] {
            assert!(round_up(need).is_err(), "{need}");
        }
    }
}
