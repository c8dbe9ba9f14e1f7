//! The wall-clock times that a cron expression matches, in no zone. The `cron` crate does the
//! stepping; this fixes its numbering of weekdays, its rule for the two day fields, and its range
//! of years.

use std::ops::RangeInclusive;

use chrono::{Datelike, TimeZone, Timelike, Utc};
use jiff::civil::{Date, DateTime};

use super::{
    Dialect,
    fields::{DAY, HOUR, MINUTE, MONTH, SECOND, Values, WEEKDAY},
};

/// The years that the `cron` crate can step through, with room for a second either side.
const CRATE_YEARS: RangeInclusive<i16> = 1971..=2099;

/// The longest wait for a day that exists: 29 February on a given weekday, across a century with no
/// leap day.
const MAX_YEARS_BETWEEN_MATCHES: usize = 40;

/// Which way to search.
#[derive(Clone, Copy)]
pub(super) enum Search {
    After,
    AtOrBefore,
}

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    /// A time matches when any of these does.
    alternatives: Vec<cron::Schedule>,
    pub covers_every_hour: bool,
}

impl Pattern {
    pub fn parse(fields: &[&str], dialect: Dialect) -> Result<Self, String> {
        let [second, minute, hour, day, month, weekday] = match (fields, dialect) {
            (&[a, b, c, d, e, f], _) => [a, b, c, d, e, f],
            (&[a, b, c, d, e], Dialect::Cron) => ["0", a, b, c, d, e],
            (&[a, b, c, d, e], Dialect::Runat) => [a, b, c, d, e, "*"],
            (_, dialect) => {
                return Err(format!(
                    "it has {} fields; {}",
                    fields.len(),
                    layout(dialect)
                ));
            }
        };
        let hint = |fault| match (fields.len(), dialect) {
            (5, Dialect::Cron) => fault,
            _ => format!("{fault}; note that the first field is the second"),
        };
        let read = || {
            let time = [
                SECOND.parse(second)?,
                MINUTE.parse(minute)?,
                HOUR.parse(hour)?,
            ];
            Ok((
                time,
                DAY.parse(day)?,
                MONTH.parse(month)?,
                WEEKDAY.parse(weekday)?,
            ))
        };
        let (time, days, months, weekdays) = read().map_err(hint)?;

        let starred = |values: Values| {
            if dialect == Dialect::Cron {
                values.plain_star
            } else {
                values.any_star
            }
        };
        let any = Values {
            all: true,
            ..Values::default()
        };
        let day_rules = if starred(days) || starred(weekdays) {
            vec![(days, weekdays)]
        } else {
            vec![(days, any), (any, weekdays)]
        };
        let [seconds, minutes, hours] = time.map(|values| list(values, 0));
        let alternatives = day_rules
            .into_iter()
            .filter(|(days, _)| has_a_date(*days, months))
            .map(|(days, weekdays)| {
                let (days, months, weekdays) = (list(days, 0), list(months, 0), list(weekdays, 1));
                cron::Schedule::try_from(format!(
                    "{seconds} {minutes} {hours} {days} {months} {weekdays}"
                ))
            })
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| error.to_string())?;
        if alternatives.is_empty() {
            return Err("it never fires, since none of its months has such a day".into());
        }
        Ok(Self {
            alternatives,
            covers_every_hour: time[2].all,
        })
    }

    /// The nearest match to `from`, which is in whole seconds. There is none only at the ends of
    /// the calendar.
    pub fn find(&self, search: Search, from: DateTime) -> Option<DateTime> {
        let mut year = from.year();
        let mut start = Some(from);
        for _ in 0..=MAX_YEARS_BETWEEN_MATCHES {
            if let Some(found) = self.find_in_year(search, year, start) {
                return Some(found);
            }
            year += if matches!(search, Search::After) {
                1
            } else {
                -1
            };
            start = None;
        }
        None
    }

    /// Searches from `start`, or through the whole year.
    fn find_in_year(&self, search: Search, year: i16, start: Option<DateTime>) -> Option<DateTime> {
        let twin = i32::from(twin_year(year)?);
        let (month, day, hour, minute, second) = match (start, search) {
            (Some(at), _) => (at.month(), at.day(), at.hour(), at.minute(), at.second()),
            (None, Search::After) => (1, 1, 0, 0, 0),
            (None, Search::AtOrBefore) => (12, 31, 23, 59, 59),
        };
        let from = Utc.with_ymd_and_hms(
            twin,
            month as u32,
            day as u32,
            hour as u32,
            minute as u32,
            second as u32,
        );
        // The crate leaves out the time that it starts from, in both directions.
        let nudge = match search {
            Search::After => -i64::from(start.is_none()),
            Search::AtOrBefore => 1,
        };
        let from = from.single()? + chrono::TimeDelta::seconds(nudge);
        let steps = self
            .alternatives
            .iter()
            .map(|schedule| schedule.after(&from));
        let found = match search {
            Search::After => steps.filter_map(|mut steps| steps.next()).min(),
            Search::AtOrBefore => steps.filter_map(|mut steps| steps.next_back()).max(),
        };
        let at = found.filter(|at| at.year() == twin)?;
        let [month, day, hour, minute, second] =
            [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(|part| part as i8);
        DateTime::new(year, month, day, hour, minute, second, 0).ok()
    }
}

fn layout(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Cron => "write minute, hour, day, month and weekday, as in \"0 8 * * mon-fri\"",
        Dialect::Runat => {
            "write second, minute, hour, day, month and weekday, as in \"0 0 8 * * mon-fri\""
        }
    }
}

/// Whether any of the months ever has any of the days. Every date falls on every weekday sooner or
/// later.
fn has_a_date(days: Values, months: Values) -> bool {
    const LEAP_YEAR: i16 = 2000;
    let first = days.iter().next().unwrap_or(1);
    months
        .iter()
        .any(|month| Date::new(LEAP_YEAR, month as i8, first as i8).is_ok())
}

/// The values as the `cron` crate reads them, which numbers some fields from `base`.
fn list(values: Values, base: u32) -> String {
    if values.all {
        return "*".into();
    }
    values
        .iter()
        .map(|value| (value + base).to_string())
        .collect::<Vec<_>>()
        .join(",")
}

/// A year in the crate's range whose dates fall on the same weekdays as this one's.
fn twin_year(year: i16) -> Option<i16> {
    if CRATE_YEARS.contains(&year) {
        return Some(year);
    }
    let shape = |year| {
        Date::new(year, 1, 1)
            .ok()
            .map(|first| (first.weekday(), first.in_leap_year()))
    };
    let wanted = shape(year)?;
    CRATE_YEARS
        .clone()
        .find(|twin| shape(*twin) == Some(wanted))
}
