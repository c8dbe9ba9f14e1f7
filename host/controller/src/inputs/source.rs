//! What every kind of input implements, and the checks that stand between it and a policy.

use futures::{FutureExt, future::BoxFuture};
use jiff::{SignedDuration, Timestamp};
use trimsail_api::scaler::Input;
use trimsail_engine::{Cadence, Reading, units::parse_duration};
use trimsail_sandbox::one_line;

use super::limits;

const DEFAULT_MAX_AGE: SignedDuration = SignedDuration::from_mins(5);

/// One input's way to a reading.
pub trait Source: Send {
    /// The label of its metrics: its field in a Scaler.
    fn name(&self) -> &'static str;

    /// A polled source is read every interval, under a deadline. A watched one is read again at once, and so waits in
    /// `read` until it has news.
    fn cadence(&self) -> Cadence {
        Cadence::Polled
    }

    fn read(&mut self) -> BoxFuture<'_, Outcome>;
}

pub type Outcome = Result<Reading, Miss>;

/// Why there is no value. The words go into status, so they hold nothing that changes from poll to poll.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Miss {
    /// The source answered, and has nothing. `default` stands in for this alone.
    Empty(String),
    Failed(String),
}

impl From<String> for Miss {
    fn from(cause: String) -> Self {
        Self::Failed(cause)
    }
}

/// An input that is wrong or not granted. It fails at every interval like any other, so that a fallback applies.
pub struct Refused(pub String);

impl Source for Refused {
    fn name(&self) -> &'static str {
        "refused"
    }

    fn read(&mut self) -> BoxFuture<'_, Outcome> {
        std::future::ready(Err(self.0.clone().into())).boxed()
    }
}

/// An input's `default` and `maxAge`.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub default: Option<f64>,
    pub max_age: SignedDuration,
}

impl Rules {
    pub fn of(input: &Input) -> Self {
        let max_age = input
            .max_age
            .as_deref()
            .and_then(|age| parse_duration(age).ok());
        Self {
            default: input.default,
            max_age: max_age.unwrap_or(DEFAULT_MAX_AGE),
        }
    }

    pub fn is_stale(self, at: Timestamp, now: Timestamp) -> bool {
        now.duration_since(at) > self.max_age
    }

    pub fn stale(self) -> String {
        format!(
            "the result is stale: it is older than {:#}; check its source, or raise maxAge",
            self.max_age
        )
    }

    /// The reading that policies see.
    pub fn settle(self, outcome: Outcome, now: Timestamp) -> Reading {
        let cause = match (
            outcome.and_then(|reading| self.check(reading, now)),
            self.default,
        ) {
            (Ok(reading), _) => return reading,
            (Err(Miss::Empty(_)), Some(default)) => return Reading::of_number(default, now),
            (Err(Miss::Empty(why)), None) => {
                format!("{why}; if that means no load, set default: 0 on the input")
            }
            (Err(Miss::Failed(cause)), _) => cause,
        };
        Reading::Failed(one_line(&cause, limits::CAUSE_BYTES))
    }

    fn check(self, reading: Reading, now: Timestamp) -> Outcome {
        let Reading::Series { samples, .. } = &reading else {
            return Ok(reading);
        };
        if samples.is_empty() {
            return Err(Miss::Empty("the result is empty".into()));
        }
        if samples.len() > limits::SERIES {
            return Err(format!(
                "the result has more than {} series; narrow or aggregate it",
                limits::SERIES
            )
            .into());
        }
        for sample in samples {
            finite(sample.value)?;
            if self.is_stale(sample.at, now) {
                return Err(self.stale().into());
            }
        }
        Ok(reading)
    }
}

/// `value`, unless it is NaN or infinite.
pub fn finite(value: f64) -> Result<f64, String> {
    match Reading::of_number(value, Timestamp::UNIX_EPOCH) {
        Reading::Failed(cause) => Err(cause),
        _ => Ok(value),
    }
}

#[cfg(test)]
mod tests {
    use trimsail_engine::Sample;

    use super::*;

    /// Settles series of these values and ages in seconds.
    fn settle(default: Option<f64>, series: &[(f64, i64)]) -> Result<f64, String> {
        let now = Timestamp::UNIX_EPOCH;
        let sample = |&(value, age)| Sample {
            labels: Default::default(),
            value,
            at: now - SignedDuration::from_secs(age),
        };
        let reading = Reading::Series {
            samples: series.iter().map(sample).collect(),
            additive: true,
        };
        Rules::of(&Input {
            default,
            ..Input::default()
        })
        .settle(Ok(reading), now)
        .number()
    }

    #[test]
    fn the_default_stands_in_for_an_empty_result() {
        assert_eq!(settle(Some(2.0), &[]), Ok(2.0));
        assert_eq!(settle(Some(2.0), &[(3.0, 300), (4.0, -9)]), Ok(7.0));
        assert!(
            settle(None, &[])
                .unwrap_err()
                .contains("empty; if that means no load, set default")
        );
    }

    #[test]
    fn the_default_stands_in_for_no_fault() {
        for (series, cause) in [
            (vec![(1.0, 0), (f64::NAN, 0)], "NaN"),
            (vec![(f64::NEG_INFINITY, 0)], "-inf"),
            (vec![(1.0, 0), (1.0, 301)], "older than 5m"),
            (vec![(1.0, 0); limits::SERIES + 1], "more than 1000 series"),
        ] {
            assert!(
                settle(Some(0.0), &series).unwrap_err().contains(cause),
                "{cause}"
            );
        }
    }

    #[test]
    fn a_cause_is_one_short_line() {
        let rules = Rules {
            default: Some(0.0),
            max_age: DEFAULT_MAX_AGE,
        };
        let cause = rules
            .settle(Err("down\n".repeat(1000).into()), Timestamp::UNIX_EPOCH)
            .number()
            .unwrap_err();
        assert!(cause.starts_with("down down") && cause.len() <= limits::CAUSE_BYTES);
    }
}
