//! One measured number with its goal, and the table of them all.

use std::fmt;
use std::time::Duration;

const SECONDS: &str = "s";

pub struct Figure {
    work: String,
    value: Option<f64>,
    unit: &'static str,
    goal: Option<f64>,
    detail: String,
}

impl Figure {
    pub fn new(work: impl Into<String>, value: f64, unit: &'static str) -> Self {
        Self {
            work: work.into(),
            value: Some(value),
            unit,
            goal: None,
            detail: String::new(),
        }
    }

    /// Its goal is in seconds.
    pub fn time(work: impl Into<String>, time: Duration) -> Self {
        Self::new(work, time.as_secs_f64(), SECONDS)
    }

    /// A time as a multiple of the floor, which takes the machine's speed out of it.
    pub fn over_floor(work: impl Into<String>, time: Duration, floor: Duration) -> Self {
        Self::new(work, time.div_duration_f64(floor), "× floor")
            .detail(format!("{time:.2?}, floor {floor:.2?}"))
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
        let separator = if self.detail.is_empty() { "" } else { "; " };
        Self {
            detail: format!("{}{separator}{}", self.detail, detail.into()),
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

    fn cells(&self) -> [String; 5] {
        let verdict = match self.value.zip(self.goal) {
            Some((value, goal)) if value <= goal => "met",
            Some(_) => "MISSED",
            None => "",
        };
        let measured = self
            .value
            .map_or_else(|| "not run".into(), |value| self.show(value));
        let goal = self.goal.map(|goal| self.show(goal)).unwrap_or_default();
        [
            self.work.clone(),
            measured,
            goal,
            verdict.into(),
            self.detail.clone(),
        ]
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [work, measured, _, verdict, detail] = self.cells();
        write!(f, "{work}: {measured} {verdict} {detail}")
    }
}

/// Markdown, with its columns lined up.
pub fn table(figures: &[(&str, Figure)]) -> String {
    let mut lines = vec![
        ["Row", "Work", "Measured", "At most", "Goal", "Detail"]
            .map(String::from)
            .to_vec(),
    ];
    lines.extend(
        figures
            .iter()
            .map(|(row, figure)| [vec![row.to_string()], figure.cells().to_vec()].concat()),
    );
    let width = |column: usize| {
        lines
            .iter()
            .map(|cells| cells[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..lines[0].len()).map(width).collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let line = |cells: &Vec<String>| {
        let padded: Vec<String> = cells
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| format!("{cell:width$}"))
            .collect();
        format!("| {} |", padded.join(" | "))
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}
