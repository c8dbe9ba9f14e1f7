//! The floor: how fast the API server can scale a fleet at all.
//!
//! The API server's speed drifts by a factor of two, with its heap and with the machine. So the
//! floor is taken just before and after each run, on a second fleet that no autoscaler watches.

use std::time::Duration;

use crate::Bench;
use crate::fleet::{Fleet, RESTING};

pub struct Floor {
    fleet: Fleet,
    count: u32,
    /// The last measurement.
    pub latest: Duration,
}

/// A time, and the floor around it.
#[derive(Clone, Copy, PartialEq)]
pub struct Timed {
    pub time: Duration,
    pub floor: Duration,
}

impl Floor {
    /// Give the autoscaler only `fleet`'s namespace.
    pub fn beside(fleet: &Fleet) -> Self {
        let mut floor = Self {
            fleet: fleet.beside("floor", fleet.names.len()),
            count: RESTING,
            latest: Duration::ZERO,
        };
        // The first patch of each also gives its count a new field manager, which is slower.
        floor.measure();
        floor
    }

    /// `--runs` measurements, in turns with the other build. The cluster must be quiet after each.
    pub fn runs(&mut self, bench: &Bench, mut measure: impl FnMut() -> Duration) -> Vec<Timed> {
        bench.in_turns(|| self.around(&mut measure))
    }

    pub fn around(&mut self, measure: impl FnOnce() -> Duration) -> Timed {
        let (before, time, after) = (self.measure(), measure(), self.measure());
        Timed {
            time,
            floor: (before + after) / 2,
        }
    }

    pub fn measure(&mut self) -> Duration {
        self.count += 1;
        self.latest = self.fleet.scale_all(self.count);
        self.latest
    }
}

impl Timed {
    pub fn ratio(&self) -> f64 {
        self.time.div_duration_f64(self.floor)
    }

    /// The run with the median ratio.
    pub fn median(runs: &[Self]) -> Self {
        let mut runs = runs.to_vec();
        runs.sort_by(|one, other| one.ratio().total_cmp(&other.ratio()));
        runs[runs.len() / 2]
    }
}
