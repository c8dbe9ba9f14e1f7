//! autoscaling/v2's `behavior`: stabilisation windows and rate limits, in exact arithmetic.

use jiff::{SignedDuration, Timestamp};

use crate::time::later;

/// How fast the baseline may follow a want.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Behavior {
    pub up: Rules,
    pub down: Rules,
}

/// The rules for one direction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    /// A want must have lasted this long to be followed.
    pub window: SignedDuration,
    pub select: Select,
    pub rates: Vec<Rate>,
}

/// Which of several rates applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Select {
    /// The one that allows the bigger change.
    Max,
    /// The one that allows the smaller change.
    Min,
    /// No change in this direction.
    Disabled,
}

/// The most that the count may change in a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub amount: Amount,
    pub period: SignedDuration,
}

/// The size of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Pods(u32),
    Percent(u32),
}

impl Default for Behavior {
    fn default() -> Self {
        let rate = |amount| Rate {
            amount,
            period: SignedDuration::from_secs(15),
        };
        let rules = |window, rates| Rules {
            window: SignedDuration::from_secs(window),
            select: Select::Max,
            rates,
        };
        Self {
            up: rules(0, vec![rate(Amount::Pods(4)), rate(Amount::Percent(100))]),
            down: rules(300, vec![rate(Amount::Percent(100))]),
        }
    }
}

impl Behavior {
    fn windows(&self) -> [SignedDuration; 2] {
        [self.up.window, self.down.window]
    }

    fn periods(&self) -> impl Iterator<Item = SignedDuration> {
        self.up
            .rates
            .iter()
            .chain(&self.down.rates)
            .map(|rate| rate.period)
    }
}

/// One target's recent wants and changes.
///
/// A want counts until the next one replaces it, not only at the instant it was made. So the result
/// depends on what was wanted when, and not on how often anyone asks.
#[derive(Clone, Debug, Default)]
pub struct Damper {
    current: Option<u32>,
    /// Earlier wants, each with the time that it ended.
    ended: Vec<(Timestamp, u32)>,
    changes: Vec<(Timestamp, i64)>,
}

impl Damper {
    /// Ends the current want and begins `want`.
    pub fn propose(&mut self, want: Option<u32>, now: Timestamp) {
        if let Some(old) =
            std::mem::replace(&mut self.current, want).filter(|&old| Some(old) != want)
        {
            self.ended.push((now, old));
        }
    }

    /// Charges a change of the count to the rate limits.
    pub fn charge(&mut self, delta: i64, now: Timestamp) {
        if delta != 0 {
            self.changes.push((now, delta));
        }
    }

    /// How far `baseline` may move toward `want` now, when the target is at `count`.
    pub fn damp(
        &self,
        behavior: &Behavior,
        baseline: u32,
        count: u32,
        want: u32,
        now: Timestamp,
    ) -> u32 {
        let recent = |window| {
            self.ended
                .iter()
                .filter(move |(end, _)| later(*end, window) > now)
                .map(|&(_, old)| old)
        };
        if want < baseline {
            let stable = recent(behavior.down.window)
                .fold(want, u32::max)
                .min(baseline);
            return stable.max(self.rate_limit(&behavior.down, baseline, -1, now));
        }
        // Replicas that already run need no permission, so growth starts from the count where that
        // is larger.
        let running = baseline.max(count);
        let stable = recent(behavior.up.window)
            .fold(want, u32::min)
            .max(running)
            .min(want);
        stable
            .min(self.rate_limit(&behavior.up, running, 1, now))
            .max(want.min(1))
    }

    /// The furthest count that `rules` allow from `from`, in the direction of `sign`.
    fn rate_limit(&self, rules: &Rules, from: u32, sign: i128, now: Timestamp) -> u32 {
        let allowances = rules.rates.iter().map(|rate| {
            let in_period = self
                .changes
                .iter()
                .filter(|(at, _)| later(*at, rate.period) > now);
            let spent: i128 = in_period.map(|&(_, delta)| i128::from(delta)).sum();
            let start = (i128::from(from) - spent).max(0);
            let step = match rate.amount {
                Amount::Pods(pods) => i128::from(pods),
                Amount::Percent(percent) => (start * i128::from(percent) + 99) / 100,
            };
            step + sign * (start - i128::from(from))
        });
        let allowed = match rules.select {
            Select::Max => allowances.max(),
            Select::Min => allowances.min(),
            Select::Disabled => None,
        };
        let limit = i128::from(from) + sign * allowed.unwrap_or(0).max(0);
        u32::try_from(limit.max(0)).unwrap_or(u32::MAX)
    }

    /// When [`Damper::damp`] can next answer differently with no new want.
    pub(crate) fn next_release(&self, behavior: &Behavior, now: Timestamp) -> Option<Timestamp> {
        let windows = self
            .ended
            .iter()
            .flat_map(|&(end, _)| behavior.windows().map(|window| later(end, window)));
        let periods = self
            .changes
            .iter()
            .flat_map(|&(at, _)| behavior.periods().map(move |period| later(at, period)));
        windows.chain(periods).filter(|&at| at > now).min()
    }

    /// Drops what no rule looks back to, and brings to the present what a clock that jumped back
    /// left in the future.
    pub(crate) fn prune(&mut self, behavior: Option<&Behavior>, now: Timestamp) {
        fn keep_recent<T>(
            entries: &mut Vec<(Timestamp, T)>,
            span: Option<SignedDuration>,
            now: Timestamp,
        ) {
            entries.retain_mut(|(at, _)| {
                *at = now.min(*at);
                later(*at, span.unwrap_or_default()) > now
            });
        }
        keep_recent(
            &mut self.ended,
            behavior.and_then(|behavior| behavior.windows().into_iter().max()),
            now,
        );
        keep_recent(
            &mut self.changes,
            behavior.and_then(|behavior| behavior.periods().max()),
            now,
        );
    }

    /// Someone else set the count, so our earlier changes no longer tell where the period started.
    pub(crate) fn forget_changes(&mut self) {
        self.changes.clear();
    }
}
