//! Notices another writer that keeps undoing our count, and spaces out our shrinking while it does.

use jiff::{SignedDuration, Timestamp};

use crate::{Position, time::later};

/// A person may try once or twice. A third time in a row is taken for a controller.
const STRIKES: u32 = 3;
const FIRST_BACK_OFF: SignedDuration = SignedDuration::from_secs(30);
/// The wait stops growing at 16 minutes.
const MOST_DOUBLINGS: u32 = 5;
/// With no strike for this long after a back-off ends, the contest is over.
const TRUCE: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, Default)]
pub(crate) struct Contest {
    strikes: u32,
    last: Timestamp,
    /// What someone else has written since the last decision.
    overwritten: Overwritten,
}

/// The parts of a position that someone else wrote.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Overwritten {
    pub count: bool,
    pub range: bool,
}

impl Contest {
    pub fn note(&mut self, overwritten: Overwritten) {
        self.overwritten.count |= overwritten.count;
        self.overwritten.range |= overwritten.range;
    }

    /// Counts a strike if moving to `desired` undoes what someone else has just written.
    pub fn judge(&mut self, present: Position, desired: Position, now: Timestamp) {
        let Overwritten { count, range } = std::mem::take(&mut self.overwritten);
        if (count && desired.replicas != present.replicas)
            || (range && desired.range != present.range)
        {
            let earlier = if now < self.truce() { self.strikes } else { 0 };
            (self.strikes, self.last) = (earlier.saturating_add(1), now);
        }
    }

    pub fn is_on(&self, now: Timestamp) -> bool {
        self.strikes >= STRIKES && now < self.truce()
    }

    pub fn delays_shrinking(&self, now: Timestamp) -> bool {
        self.strikes >= STRIKES && (self.last..self.back_off_end()).contains(&now)
    }

    /// When either of the above next changes.
    pub fn next_change(&self, now: Timestamp) -> Option<Timestamp> {
        [self.back_off_end(), self.truce()]
            .into_iter()
            .find(|&at| self.strikes >= STRIKES && at > now)
    }

    fn back_off_end(&self) -> Timestamp {
        let doublings = self
            .strikes
            .checked_sub(STRIKES)
            .map(|extra| extra.min(MOST_DOUBLINGS));
        doublings.map_or(self.last, |doublings| {
            later(self.last, FIRST_BACK_OFF * (1 << doublings))
        })
    }

    fn truce(&self) -> Timestamp {
        later(self.back_off_end(), TRUCE)
    }
}
