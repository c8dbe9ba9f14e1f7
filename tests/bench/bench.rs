//! What a row is given: the arguments, and the build to measure.

use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use trimsail_tests::*;

use crate::args::Args;
use crate::turns::Turns;

/// It has every field of the [`Args`].
pub struct Bench {
    args: Args,
    pub program: PathBuf,
    /// Set while another build runs the same row.
    turns: Option<Turns>,
}

impl Bench {
    /// Returns when it is this build's turn.
    pub fn new(args: &Args, program: PathBuf, turns: Option<Turns>) -> Self {
        turns.iter().for_each(Turns::wait);
        Self {
            args: args.clone(),
            program,
            turns,
        }
    }

    pub fn trimsail(&self) -> Command {
        trimsail_at(&self.program)
    }

    /// A control plane that nothing else has used, with this build's CRDs.
    pub fn plane(&self) -> ControlPlane {
        let plane = ControlPlane::start(Options {
            crds: Crds::None,
            ..Options::default()
        });
        plane.apply(&succeed(self.trimsail().arg("crds")));
        plane
    }

    /// The median of `--runs` measurements.
    pub fn median(&self, measure: impl FnMut() -> Duration) -> Duration {
        let times = std::iter::repeat_with(measure).take(self.runs);
        percentile(times.collect(), 50)
    }

    /// The same, with a turn for the other build before each.
    pub fn median_in_turns(&self, measure: impl FnMut() -> Duration) -> Duration {
        percentile(self.in_turns(measure), 50)
    }

    /// `--runs` measurements, with a turn for the other build before each. The host must be idle
    /// between them, or it would slow that build down.
    pub fn in_turns<T>(&self, mut measure: impl FnMut() -> T) -> Vec<T> {
        let run = |_| {
            self.turns.iter().for_each(Turns::pass);
            measure()
        };
        (0..self.runs).map(run).collect()
    }
}

impl Deref for Bench {
    type Target = Args;

    fn deref(&self) -> &Args {
        &self.args
    }
}

/// By nearest rank.
pub fn percentile(mut samples: Vec<Duration>, percent: usize) -> Duration {
    samples.sort();
    samples[(samples.len() * percent / 100).min(samples.len() - 1)]
}
