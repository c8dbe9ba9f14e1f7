//! Tells our own writes from other people's, so that the baseline survives a crash at any instant.
//!
//! The rule: before a write that departs from the baseline, the saved [`Ledger`] holds the baseline, the present value
//! and the value about to be written. Whoever reads it later knows that any other value is someone else's.

use jiff::{SignedDuration, Timestamp};

use crate::time::later;

/// How long a write that we gave up on might still land. The API server ends a request after one minute.
const IN_DOUBT: SignedDuration = SignedDuration::from_mins(2);

/// How far a new leader's clock may lag the old one's without mistaking its write for a person's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

/// Bounds status when writes keep failing while the desired value keeps changing.
const MOST_IN_DOUBT: usize = 8;

/// What status holds about one written value: a count, or a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ledger<T> {
    pub baseline: T,
    pub present: T,
    pub announced: Vec<Announced<T>>,
}

/// A value that may have been written by the time that anyone reads this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Announced<T> {
    pub value: T,
    /// Set for a schedule's next edge. Until then, that value would be someone else's.
    pub not_before: Option<Timestamp>,
}

impl<T: Copy + PartialEq> Ledger<T> {
    fn announced_by(&self, now: Timestamp) -> impl Iterator<Item = T> {
        self.announced
            .iter()
            .filter(move |entry| entry.not_before.is_none_or(|at| at <= now))
            .map(|entry| entry.value)
    }

    fn accounts_for(&self, value: T, now: Timestamp) -> bool {
        value == self.present || self.announced_by(now).any(|announced| announced == value)
    }
}

/// The live side of a [`Ledger`].
#[derive(Clone, Debug)]
pub(crate) struct Book<T> {
    pub baseline: T,
    pub present: T,
    /// Values that we may have written since `present` last changed, each with the time that the doubt ends.
    in_doubt: Vec<(T, Timestamp)>,
}

impl<T: Copy + PartialEq> Book<T> {
    /// Carries on from `saved`. With nothing saved, the value found is the baseline.
    pub fn open(saved: Option<&Ledger<T>>, found: T, now: Timestamp) -> Self {
        let Some(saved) = saved else {
            return Self {
                baseline: found,
                present: found,
                in_doubt: Vec::new(),
            };
        };
        let in_doubt = saved
            .announced_by(later(now, CLOCK_SKEW))
            .map(|value| (value, later(now, IN_DOUBT)))
            .collect();
        Self {
            baseline: saved.baseline,
            present: saved.present,
            in_doubt,
        }
    }

    /// Notes what the target holds. If someone else wrote it, returns the values that we could have accounted for.
    pub fn observe(&mut self, value: T) -> Option<Vec<T>> {
        if value == self.present {
            return None;
        }
        // Each write names the version that it was decided on, so after a change none of the others can land.
        let mut ours: Vec<T> = self.in_doubt.drain(..).map(|(value, _)| value).collect();
        ours.push(std::mem::replace(&mut self.present, value));
        (!ours.contains(&value)).then_some(ours)
    }

    /// Notes that `desired` is about to be written, if it differs, and forgets writes that can no longer land.
    pub fn intend(&mut self, desired: T, now: Timestamp) {
        self.in_doubt
            .retain(|&(value, until)| value != desired && until > now);
        if desired != self.present {
            self.in_doubt
                .drain(..self.in_doubt.len().saturating_sub(MOST_IN_DOUBT - 1));
            self.in_doubt.push((desired, later(now, IN_DOUBT)));
        }
    }

    /// When a write stops being in doubt.
    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.in_doubt.iter().map(|&(_, until)| until).min()
    }

    /// Whether `desired` may be written while status holds `saved`.
    pub fn may_write(&self, desired: T, saved: Option<&Ledger<T>>, now: Timestamp) -> bool {
        // A successor would take the baseline itself for someone else's value, and so make it the baseline again.
        desired == self.baseline
            || saved.is_some_and(|saved| {
                saved.baseline == self.baseline
                    && [self.present, desired]
                        .iter()
                        .all(|&v| saved.accounts_for(v, now))
            })
    }

    /// What to save. `foreseen` is the value that the next scheduled edge will write.
    pub fn ledger(&self, foreseen: Option<(T, Timestamp)>) -> Ledger<T> {
        let in_doubt = self.in_doubt.iter().map(|&(value, _)| Announced {
            value,
            not_before: None,
        });
        let foreseen =
            foreseen.filter(|&(value, _)| value != self.present && value != self.baseline);
        let foreseen = foreseen.map(|(value, at)| Announced {
            value,
            not_before: Some(at),
        });
        Ledger {
            baseline: self.baseline,
            present: self.present,
            announced: in_doubt.chain(foreseen).collect(),
        }
    }
}
