//! A cron expression in a zone: its prefixes and shorthands, and what daylight saving does to it.

use jiff::{
    SignedDuration, Timestamp,
    civil::DateTime,
    tz::{AmbiguousOffset, TimeZone},
};

use super::{
    Dialect, first_occurrence, next_change,
    pattern::{Pattern, Search},
    zone,
};
use crate::units::{parse_duration, quoted};

/// Room to list every value of every field.
const MAX_EXPRESSION_BYTES: usize = 1024;

const SHORTHANDS: [(&str, [&str; 6]); 7] = [
    ("@yearly", ["0", "0", "0", "1", "1", "*"]),
    ("@annually", ["0", "0", "0", "1", "1", "*"]),
    ("@monthly", ["0", "0", "0", "1", "*", "*"]),
    ("@weekly", ["0", "0", "0", "*", "*", "0"]),
    ("@daily", ["0", "0", "0", "*", "*", "*"]),
    ("@midnight", ["0", "0", "0", "*", "*", "*"]),
    ("@hourly", ["0", "0", "*", "*", "*", "*"]),
];

/// A time that comes round. One that daylight saving skips fires when the gap ends. A repeated one
/// fires on its first occurrence, or on both when the expression covers every hour.
#[derive(Clone, Debug)]
pub struct Recurrence {
    rule: Rule,
    zone: TimeZone,
}

#[derive(Clone, Debug)]
enum Rule {
    /// Counted from the Unix epoch, so that every host agrees.
    Every {
        seconds: i64,
    },
    WallClock(Pattern),
}

impl Recurrence {
    /// Reads an expression. One that never fires is refused.
    pub fn parse(expression: &str, dialect: Dialect, zone_name: &str) -> Result<Self, String> {
        let in_context = |fault| format!("cron expression {}: {fault}", quoted(expression));
        if expression.len() > MAX_EXPRESSION_BYTES {
            return Err(in_context(format!(
                "it is longer than {MAX_EXPRESSION_BYTES} bytes"
            )));
        }
        let mut words: Vec<&str> = expression.split_whitespace().collect();
        let prefix = words
            .first()
            .and_then(|word| word.strip_prefix("CRON_TZ=").or(word.strip_prefix("TZ=")));
        if prefix.is_some() {
            words.remove(0);
        }
        let zone = zone(prefix.unwrap_or(zone_name))?;
        Ok(Self {
            rule: Rule::parse(&words, dialect).map_err(in_context)?,
            zone,
        })
    }

    /// The first firing strictly after `after`.
    pub fn next(&self, after: Timestamp) -> Result<Timestamp, String> {
        let found = whole_second(after).and_then(|after| match &self.rule {
            Rule::Every { seconds } => {
                Timestamp::from_second((after.as_second().div_euclid(*seconds) + 1) * seconds).ok()
            }
            Rule::WallClock(pattern) => self
                .firings_near(pattern, Search::After, after)
                .filter(|at| *at > after)
                .min(),
        });
        found.ok_or_else(|| format!("the calendar ends before the first firing after {after}"))
    }

    /// The last firing at or before `at`.
    pub fn previous(&self, at: Timestamp) -> Result<Timestamp, String> {
        let found = whole_second(at).and_then(|at| match &self.rule {
            Rule::Every { seconds } => {
                Timestamp::from_second(at.as_second().div_euclid(*seconds) * seconds).ok()
            }
            Rule::WallClock(pattern) => self
                .firings_near(pattern, Search::AtOrBefore, at)
                .filter(|firing| *firing <= at)
                .max(),
        });
        found.ok_or_else(|| format!("the calendar begins after the last firing before {at}"))
    }

    /// A few firings, among which is the nearest to `at`.
    fn firings_near(
        &self,
        pattern: &Pattern,
        search: Search,
        at: Timestamp,
    ) -> impl Iterator<Item = Timestamp> {
        let local = self.zone.to_datetime(at);
        // Wall-clock order is not time's order in a repeated hour, so its other pass is searched
        // too.
        [Some(local), self.edge_of_repeat(at, local)]
            .into_iter()
            .filter_map(move |from| pattern.find(search, from?))
            .flat_map(move |found| {
                let again = match self.zone.to_ambiguous_timestamp(found).offset() {
                    AmbiguousOffset::Fold { after, .. } if pattern.covers_every_hour => {
                        after.to_timestamp(found).ok()
                    }
                    _ => None,
                };
                [first_occurrence(&self.zone, found), again]
            })
            .flatten()
    }

    /// In the first occurrence of a repeated hour, the second before that hour. In the second
    /// occurrence, its last second.
    fn edge_of_repeat(&self, at: Timestamp, local: DateTime) -> Option<DateTime> {
        let AmbiguousOffset::Fold { before, after } =
            self.zone.to_ambiguous_timestamp(local).offset()
        else {
            return None;
        };
        let change = next_change(&self.zone, before.to_timestamp(local).ok()?)?;
        let other = if at < change { after } else { before };
        Some(other.to_datetime(change.checked_sub(SignedDuration::from_secs(1)).ok()?))
    }
}

impl Rule {
    fn parse(words: &[&str], dialect: Dialect) -> Result<Self, String> {
        match words {
            // ScheduledScaler cuts a period to whole seconds, and to no less than one.
            [every, period] if every.eq_ignore_ascii_case("@every") => Ok(Self::Every {
                seconds: parse_duration(period)
                    .map_err(|error| error.to_string())?
                    .as_secs()
                    .max(1),
            }),
            [name, rest @ ..] if name.starts_with('@') => {
                let known = SHORTHANDS
                    .iter()
                    .find(|(known, _)| known.eq_ignore_ascii_case(name) && rest.is_empty());
                let (_, fields) = known
                    .ok_or("write @hourly, @daily, @weekly, @monthly, @yearly, or @every and a duration such as 90m")?;
                Pattern::parse(fields, dialect).map(Self::WallClock)
            }
            fields => Pattern::parse(fields, dialect).map(Self::WallClock),
        }
    }
}

fn whole_second(at: Timestamp) -> Option<Timestamp> {
    Timestamp::from_second(at.as_second() - i64::from(at.subsec_nanosecond() < 0)).ok()
}
