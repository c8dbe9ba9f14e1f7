//! Where the rules put a target, written from the manual and with none of the engine's code.

use trimsail_engine::Verdict;

/// A minimum and a maximum. A plain count is both.
pub type Ends = (u32, u32);

/// The verdicts in force.
pub struct Verdicts {
    pub base: Option<Verdict>,
    /// Lowest first.
    pub layers: Vec<Verdict>,
}

impl Verdicts {
    pub fn count(&self, baseline: u32) -> u32 {
        self.base.iter().chain(&self.layers).fold(baseline, clamp)
    }

    /// A maximum of 0 means that the workload sleeps.
    pub fn range(&self, own: Ends) -> Ends {
        let (min, max) = match self.base {
            Some(Verdict::Bound { min, max }) => match (min, max) {
                (Some(min), Some(max)) => (min, max),
                (Some(min), None) => (min, own.1.max(min)),
                (None, Some(max)) => (own.0.min(max), max),
                (None, None) => own,
            },
            Some(Verdict::Pin(count)) => (count, count),
            _ => own,
        };
        let through_layers = |end| self.layers.iter().fold(end, clamp);
        (through_layers(min), through_layers(max))
    }
}

fn clamp(count: u32, verdict: &Verdict) -> u32 {
    match *verdict {
        Verdict::Want(floor) => count.max(floor),
        Verdict::Bound { min, max } => count.clamp(min.unwrap_or(0), max.unwrap_or(u32::MAX)),
        Verdict::Pin(pinned) => pinned,
        Verdict::Hold(_) => unreachable!("no schedule holds"),
    }
}
