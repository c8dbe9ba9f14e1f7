//! One measured number with its goal.

use std::fmt;
use std::time::Duration;

use trimsail_tests::Process;

use crate::Timed;

const SECONDS: &str = "s";

pub struct Figure {
    /// Set where one file measures several rows.
    pub row: Option<&'static str>,
    pub work: String,
    value: Option<f64>,
    unit: &'static str,
    goal: Option<f64>,
    pub detail: Option<String>,
}

impl Figure {
    pub fn new(work: impl Into<String>, value: f64, unit: &'static str) -> Self {
        Self {
            row: None,
            work: work.into(),
            value: Some(value),
            unit,
            goal: None,
            detail: None,
        }
    }

    /// Its goal is in seconds.
    pub fn time(work: impl Into<String>, time: Duration) -> Self {
        Self::new(work, time.as_secs_f64(), SECONDS)
    }

    /// The median multiple of the floor, which takes the machine's speed out of a time.
    pub fn over_floor(work: impl Into<String>, runs: &[Timed]) -> Self {
        let median @ Timed { time, floor } = Timed::median(runs);
        let each: Vec<_> = runs
            .iter()
            .map(|it| format!("{:.2?}/{:.2?}", it.time, it.floor))
            .collect();
        Self::new(work, median.ratio(), "× floor")
            .detail(format!("{time:.2?}, floor {floor:.2?}"))
            .detail(format!("runs {}", each.join(" ")))
    }

    /// All that a process has in memory now, its mapped binary included.
    pub fn resident(work: impl Into<String>, process: &Process) -> Self {
        let usage = process.usage();
        Self::new(work, usage.resident_mib, "MiB")
            .detail(format!("{:.1} MiB anonymous", usage.anonymous_mib))
    }

    pub fn skipped(work: impl Into<String>, why: impl Into<String>) -> Self {
        Self {
            value: None,
            ..Self::new(work, 0.0, "")
        }
        .detail(why)
    }

    pub fn at_most(self, goal: f64) -> Self {
        Self {
            goal: Some(goal),
            ..self
        }
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        let earlier = self.detail.map(|it| it + "; ").unwrap_or_default();
        Self {
            detail: Some(earlier + &detail.into()),
            ..self
        }
    }

    pub fn in_row(self, row: &'static str) -> Self {
        Self {
            row: Some(row),
            ..self
        }
    }

    fn show(&self, value: f64) -> String {
        let (value, unit) = match self.unit {
            SECONDS if value < 1e-3 => (value * 1e6, "µs"),
            SECONDS if value < 1.0 => (value * 1e3, "ms"),
            unit => (value, unit),
        };
        let scale = if value.abs() < 10.0 { 100.0 } else { 10.0 };
        format!("{} {unit}", (value * scale).round() / scale)
            .trim_end()
            .into()
    }

    pub fn measured(&self) -> String {
        let value = self.value.map(|value| self.show(value));
        value.unwrap_or_else(|| "not run".into())
    }

    pub fn goal(&self) -> Option<String> {
        Some(self.show(self.goal?))
    }

    pub fn verdict(&self) -> Option<&'static str> {
        Some(if self.value? <= self.goal? {
            "met"
        } else {
            "MISSED"
        })
    }

    pub fn ratio_to(&self, other: &Self) -> Option<f64> {
        Some(self.value? / other.value?).filter(|ratio| ratio.is_finite())
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut detail = self.detail.iter();
        f.write_str(&self.measured())?;
        detail.try_for_each(|detail| write!(f, " ({detail})"))
    }
}
