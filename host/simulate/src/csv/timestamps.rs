//! Reads a column of times: Unix counts, ISO 8601, and the dates of spreadsheets.

use std::collections::HashSet;

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    fmt::{strtime, temporal::Pieces},
    tz::{AmbiguousOffset, TimeZone},
};

use super::{
    error::{CsvError, quoted},
    rows::Cell,
};
use crate::time::zone_name;

const MAX_TIME_BYTES: usize = 48;

/// Which comes first in a date such as 04/01/2027.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, PartialEq)]
enum ParsedTime {
    Exact(Timestamp),
    Local(DateTime),
}

pub fn is_time(text: &str) -> bool {
    parse(text, DateOrder::DayFirst)
        .or_else(|| parse(text, DateOrder::MonthFirst))
        .is_some()
}

pub fn not_a_time((line, text): Cell) -> CsvError {
    CsvError::NotATime {
        line,
        text: quoted(text),
    }
}

/// The instants, and whether any of them needed the zone.
pub fn read(
    cells: &[Cell],
    order: Option<DateOrder>,
    zone: &TimeZone,
) -> Result<(Vec<Timestamp>, bool), CsvError> {
    let read_as = |order| -> Result<Vec<ParsedTime>, Cell> {
        cells
            .iter()
            .map(|&(line, text)| parse(text, order).ok_or((line, text)))
            .collect()
    };
    let times = match order {
        Some(order) => read_as(order).map_err(not_a_time)?,
        None => match (read_as(DateOrder::DayFirst), read_as(DateOrder::MonthFirst)) {
            (Ok(days), Ok(months)) => {
                match (0..cells.len()).find(|&index| days[index] != months[index]) {
                    None => days,
                    Some(index) => {
                        let (line, text) = cells[index];
                        return Err(CsvError::AmbiguousDate {
                            line,
                            text: quoted(text),
                        });
                    }
                }
            }
            (Ok(times), Err(_)) | (Err(_), Ok(times)) => times,
            (Err(first), Err(second)) => return Err(not_a_time(first.max(second))),
        },
    };

    let newest_first = matches!(times[..], [ParsedTime::Local(first), .., ParsedTime::Local(last)] if first > last);
    let mut seen = HashSet::new();
    let mut resolve = |time: ParsedTime, (line, text): Cell| {
        let local = match time {
            ParsedTime::Exact(at) => return Ok(at),
            ParsedTime::Local(local) => local,
        };
        let offset = match zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } => offset,
            // When the clocks go back, an hour repeats. The first row with a local time gets the
            // earlier instant.
            AmbiguousOffset::Fold { before, after } => {
                let is_first_row = seen.insert(local);
                if is_first_row == newest_first {
                    after
                } else {
                    before
                }
            }
            AmbiguousOffset::Gap { .. } => {
                return Err(CsvError::SkippedTime {
                    line,
                    text: quoted(text),
                    zone: zone_name(zone).into(),
                });
            }
        };
        offset
            .to_timestamp(local)
            .map_err(|_| not_a_time((line, text)))
    };
    let instants = times
        .iter()
        .zip(cells)
        .map(|(&time, &cell)| resolve(time, cell))
        .collect::<Result<_, _>>()?;
    Ok((
        instants,
        times
            .iter()
            .any(|time| matches!(time, ParsedTime::Local(_))),
    ))
}

fn parse(text: &str, order: DateOrder) -> Option<ParsedTime> {
    if text.len() > MAX_TIME_BYTES {
        return None;
    }
    // Without a dash, any eight digits would pass for a date.
    let dashed = || iso(text).filter(|_| text.contains(['-', 'T']));
    unix(text)
        .or_else(dashed)
        .or_else(|| iso(&as_iso(text, order)?))
}

/// Unix seconds, milliseconds, microseconds or nanoseconds, told apart by length. This covers the
/// years 2001 to 2286.
fn unix(text: &str) -> Option<ParsedTime> {
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    if ![10, 13, 16, 19].contains(&whole.len())
        || whole.starts_with('0')
        || !is_digits(whole)
        || !is_digits(fraction)
    {
        return None;
    }
    let nanoseconds = format!("{whole}{fraction:0<9}")[..19]
        .parse::<i128>()
        .ok()?;
    Timestamp::from_nanosecond(nanoseconds)
        .ok()
        .map(ParsedTime::Exact)
}

fn iso(text: &str) -> Option<ParsedTime> {
    let pieces = Pieces::parse(text).ok()?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    match pieces.to_numeric_offset() {
        Some(offset) => offset.to_timestamp(local).ok().map(ParsedTime::Exact),
        None => Some(ParsedTime::Local(local)),
    }
}

/// Rewrites a time such as `1/4/27 8:00 PM` or `4 Jan 2027 20:00:00 UTC`.
fn as_iso(text: &str, order: DateOrder) -> Option<String> {
    let Some((before, after)) = text.split_once(':') else {
        return Some(date(text, order)?.to_string());
    };
    let day = before.trim_end_matches(|c: char| c.is_ascii_digit());
    let hour: u8 = before[day.len()..].parse().ok()?;
    let rest = after.to_ascii_uppercase().replace(char::is_whitespace, "");
    let (hour, rest) = match (rest.contains("AM"), rest.contains("PM")) {
        (false, false) => (hour, rest),
        (_, afternoon) if (1..=12).contains(&hour) => (
            hour % 12 + 12 * u8::from(afternoon),
            rest.replace("AM", "").replace("PM", ""),
        ),
        _ => return None,
    };
    let bare = rest.replace("UTC", "").replace("GMT", "");
    let zulu = if bare != rest && !bare.contains(['+', '-']) {
        "Z"
    } else {
        ""
    };
    Some(format!(
        "{}T{hour:02}:{bare}{zulu}",
        date(day.trim_end_matches(['T', 't']), order)?
    ))
}

fn date(text: &str, order: DateOrder) -> Option<Date> {
    let named = |format: &str, word: &str| strtime::parse(format, word).ok();
    let is_weekday = |word: &&str| named("%a", word).or_else(|| named("%A", word)).is_some();
    let month_named = |word: &str| named("%b", word).or_else(|| named("%B", word))?.month();
    let words = text
        .split([' ', '/', '.', '-', ','])
        .filter(|word| !word.is_empty())
        .skip_while(is_weekday);
    let [a, b, c] = words.collect::<Vec<_>>().try_into().ok()?;
    // Dates with dots have the day first wherever they are written.
    let day_first = month_named(b).is_some() || order == DateOrder::DayFirst || text.contains('.');
    let (year, month, day) = match month_named(a) {
        Some(_) => (c, a, b),
        None if a.len() == 4 => (a, b, c),
        None if day_first => (c, b, a),
        None => (c, a, b),
    };
    let year = match year.len() {
        2 => 2000 + year.parse::<i16>().ok()?,
        4 => year.parse().ok()?,
        _ => return None,
    };
    Date::new(
        year,
        month_named(month).or_else(|| month.parse().ok())?,
        day.parse().ok()?,
    )
    .ok()
}
