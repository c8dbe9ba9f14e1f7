//! kube-downscaler's way to write stretches of time, and the schedule's window for each.

use jiff::Timestamp;
use serde_json::{Value, json};
use trimsail_api::compat::Field;
use trimsail_engine::calendar;

const DAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const MIDNIGHT: u32 = 24 * 60;
const FORMS: &str = "write days, hours and a zone, as in \"Mon-Fri 07:30-20:30 Europe/Berlin\", or two RFC 3339 times \
                     with a dash between them";

#[derive(Debug, PartialEq)]
pub(super) enum Span {
    Always,
    /// Some minutes of each day from `first` to `last`, where Monday is 0.
    Weekly {
        first: usize,
        last: usize,
        from: u32,
        to: u32,
        zone: String,
    },
    Once(Timestamp, Timestamp),
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum SpanError {
    #[error("{FORMS}")]
    Malformed,
    #[error("it ends before it begins; swap the two times")]
    Reversed,
    #[error("kube-downscaler never matches hours that pass midnight; split them at 24:00")]
    PassesMidnight,
    #[error("{0}")]
    Zone(String),
}

/// The spans of an annotation. It has none if it is absent or says never.
pub(super) fn read(field: &Field<'_>) -> Vec<Span> {
    let text = field.text().unwrap_or_default();
    match text.trim().to_ascii_lowercase().as_str() {
        "" | "never" | "false" => Vec::new(),
        "always" | "true" => vec![Span::Always],
        _ => {
            let parts = text
                .split(',')
                .map(str::trim)
                .filter(|part| !part.is_empty());
            parts
                .filter_map(|part| {
                    field.check(parse(part).map_err(|cause| format!("{part:?}: {cause}")))
                })
                .collect()
        }
    }
}

fn parse(text: &str) -> Result<Span, SpanError> {
    let [days, hours, zone] = text.split_whitespace().collect::<Vec<_>>()[..] else {
        let mut splits = text
            .match_indices('-')
            .map(|(at, _)| (&text[..at], &text[at + 1..]));
        return match splits
            .find_map(|(from, until)| Some((from.parse().ok()?, until.parse().ok()?)))
        {
            Some((from, until)) if from < until => Ok(Span::Once(from, until)),
            Some(_) => Err(SpanError::Reversed),
            None => Err(SpanError::Malformed),
        };
    };
    let day = |name: &str| DAYS.iter().position(|day| day.eq_ignore_ascii_case(name));
    let minutes = |time: &str| {
        let (hour, minute) = time.split_once(':')?;
        let (hour, minute) = (
            hour.parse::<u8>().ok()?,
            minute.parse::<u8>().ok().filter(|&minute| minute < 60)?,
        );
        Some((u32::from(hour) * 60 + u32::from(minute)).min(MIDNIGHT))
    };
    let (first, last) = days.split_once('-').unwrap_or((days, days));
    let (first, last) = day(first).zip(day(last)).ok_or(SpanError::Malformed)?;
    let (from, to) = hours
        .split_once('-')
        .and_then(|(from, to)| minutes(from).zip(minutes(to)))
        .ok_or(SpanError::Malformed)?;
    calendar::zone(zone).map_err(SpanError::Zone)?;
    if from >= to {
        return Err(SpanError::PassesMidnight);
    }
    let is_always = (from, to) == (0, MIDNIGHT) && (last + 1) % 7 == first;
    Ok(if is_always {
        Span::Always
    } else {
        Span::Weekly {
            first,
            last,
            from,
            to,
            zone: zone.into(),
        }
    })
}

impl Span {
    pub fn zone(&self) -> Option<&str> {
        if let Self::Weekly { zone, .. } = self {
            Some(zone)
        } else {
            None
        }
    }

    /// When it begins each week, as an expression for a schedule in the zone `default_zone`.
    pub fn start(&self, default_zone: Option<&str>) -> Option<String> {
        let &Self::Weekly {
            first, last, from, ..
        } = self
        else {
            return None;
        };
        Some(self.cron(from, &days(first, last), default_zone))
    }

    pub fn window(&self, name: &str, default_zone: Option<&str>, max: Option<u32>) -> Value {
        match *self {
            Self::Always => json!({"name": name, "from": Timestamp::UNIX_EPOCH, "max": max}),
            Self::Once(from, until) => {
                json!({"name": name, "from": from, "until": until, "max": max})
            }
            Self::Weekly {
                first,
                last,
                from,
                to,
                ..
            } => {
                // Whole days run into each other, and any other day that ends at midnight ends on
                // the next.
                let first = if from == 0 && to == MIDNIGHT {
                    last
                } else {
                    first
                };
                let later = usize::from(to == MIDNIGHT);
                let end = self.cron(
                    to % MIDNIGHT,
                    &days(first + later, last + later),
                    default_zone,
                );
                json!({"name": name, "start": self.start(default_zone), "end": end, "max": max})
            }
        }
    }

    fn cron(&self, minutes: u32, days: &str, default_zone: Option<&str>) -> String {
        let prefix = self
            .zone()
            .filter(|&zone| Some(zone) != default_zone)
            .map(|zone| format!("CRON_TZ={zone} "));
        format!(
            "{}{} {} * * {days}",
            prefix.unwrap_or_default(),
            minutes % 60,
            minutes / 60
        )
    }
}

fn days(first: usize, last: usize) -> String {
    match (first % 7, last % 7) {
        (first, last) if first == last => DAYS[first].into(),
        (first, last) if (last + 1) % 7 == first => "*".into(),
        (first, last) => format!("{}-{}", DAYS[first], DAYS[last]),
    }
}

#[cfg(test)]
mod tests {
    use trimsail_engine::calendar::{Dialect, Recurrence};

    use super::*;

    #[test]
    fn a_window_is_open_exactly_when_its_days_and_hours_match() {
        let monday: Timestamp = "2027-01-04T00:00:00Z".parse().unwrap();
        for (first, last) in (0..7).flat_map(|first| (0..7).map(move |last| (first, last))) {
            for (from, to) in [(0, 24), (0, 8), (8, 20), (20, 24)] {
                let text = format!("{}-{} {from:02}:00-{to}:00 UTC", DAYS[first], DAYS[last]);
                let window = parse(&text).unwrap().window("", Some("UTC"), None);
                let edge = |key| {
                    Some(Recurrence::parse(window.get(key)?.as_str()?, Dialect::Cron, "").unwrap())
                };
                let edges = edge("start").zip(edge("end"));
                for hour in (0..7 * 24).step_by(4) {
                    let at = monday + jiff::SignedDuration::from_hours(hour as i64);
                    let is_open = edges.as_ref().is_none_or(|(start, end)| {
                        start.previous(at).unwrap() > end.previous(at).unwrap()
                    });
                    let matches = (hour / 24 + 7 - first) % 7 <= (last + 7 - first) % 7
                        && (from..to).contains(&(hour % 24));
                    assert_eq!(is_open, matches, "{text} at {at}");
                }
            }
        }
    }
}
