//! The parts of a decision as `eval`, `explain` and `replay` print them: results, readings, sizes
//! and coming changes.

use std::{collections::BTreeMap, fmt};

use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;
use trimsail_engine::{Decision, Failure, Position, Range, Verdict, World};

use crate::{
    output::{BAD, DIM, Page, count, local_time, plain, span, styled},
    times,
};

/// Verdicts with their reason, or an error.
#[derive(Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum PolicyResult {
    Decided(Decision),
    Failed { error: String },
}

impl PolicyResult {
    pub fn new(result: &Result<Decision, Failure>) -> Self {
        result.clone().map_or_else(
            |failure| Self::Failed {
                error: failure.to_string(),
            },
            Self::Decided,
        )
    }

    /// `None` for a failure.
    pub fn verdicts(&self) -> Option<&[Verdict]> {
        if let Self::Decided(decision) = self {
            Some(&decision.verdicts)
        } else {
            None
        }
    }

    /// The verdicts as a table's cell, in which a failure stands out.
    pub fn cell(&self) -> String {
        if self.verdicts().is_some() {
            plain(self)
        } else {
            styled(BAD, self)
        }
    }

    /// The reason, or the error.
    pub fn why(&self) -> &str {
        match self {
            Self::Decided(decision) => &decision.reason,
            Self::Failed { error } => error,
        }
    }
}

/// Such as `want 4, hold down`.
impl fmt::Display for PolicyResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.verdicts() {
            None => f.write_str("fails"),
            Some([]) => f.write_str("no opinion"),
            Some(verdicts) => f.write_str(
                &verdicts
                    .iter()
                    .map(Verdict::to_string)
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
        }
    }
}

/// Each input's reading in a few words.
pub fn readings(world: &World) -> BTreeMap<String, String> {
    world
        .inputs
        .iter()
        .map(|(name, reading)| (name.clone(), reading.to_string()))
        .collect()
}

/// A target's count and, for an autoscaler, its range.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct Size {
    pub replicas: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<Range>,
}

impl From<Position> for Size {
    fn from(Position { replicas, range }: Position) -> Self {
        Self { replicas, range }
    }
}

/// Such as `3 replicas`, or `3 replicas (range 2..8)`.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&count(self.replicas as usize, "replica"))?;
        self.range
            .iter()
            .try_for_each(|range| write!(f, " (range {}..{})", range.min, range.max))
    }
}

/// Something that the clock will do to a target.
#[derive(Serialize)]
pub struct NextChange {
    pub at: Timestamp,
    #[serde(flatten)]
    pub to: Size,
    pub reason: String,
}

impl From<trimsail_engine::NextChange> for NextChange {
    fn from(next: trimsail_engine::NextChange) -> Self {
        Self {
            at: next.at,
            to: next.to.into(),
            reason: next.reason,
        }
    }
}

impl NextChange {
    pub fn list(page: &mut Page, changes: &[Self], zone: &TimeZone) {
        if !changes.is_empty() {
            page.heading(format_args!("Scheduled next ({})", times::zone_name(zone)));
        }
        let row = |next: &Self| {
            let wait = format!(
                "in {}",
                span(
                    next.at
                        .duration_since(times::now())
                        .max(jiff::SignedDuration::ZERO)
                )
            );
            [
                local_time(next.at, zone),
                styled(DIM, wait),
                next.to.to_string(),
                plain(&next.reason),
            ]
        };
        page.table(2, changes.iter().map(row));
    }
}
