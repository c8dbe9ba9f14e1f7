//! Times and durations as flags take them.

use anyhow::{Context, anyhow};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, tz::TimeZone};
use trimsail_engine::calendar;
pub use trimsail_simulate::time::zone_name;

/// A time whose meaning may depend on a zone, or on another time.
#[derive(Clone, Debug)]
pub enum When {
    Now,
    Relative(Span),
    Written(String),
}

impl When {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let text = text.trim();
        let when = if text.eq_ignore_ascii_case("now") {
            Some(Self::Now)
        } else if text.starts_with(['+', '-']) {
            text.parse().ok().map(Self::Relative)
        } else {
            calendar::parse_time(text, "")
                .ok()
                .map(|_| Self::Written(text.into()))
        };
        when.context("write a time such as 2027-01-04, 2027-01-04T08:00, 2027-01-04T08:00:00Z, now, +7d or -12h")
    }

    /// The instant, where an offset counts from `base` by the calendar of `zone`.
    pub fn resolve(
        &self,
        base: Timestamp,
        now: Timestamp,
        zone: &TimeZone,
    ) -> anyhow::Result<Timestamp> {
        match self {
            Self::Now => Ok(now),
            Self::Written(text) => {
                calendar::parse_time(text, zone_name(zone)).map_err(anyhow::Error::msg)
            }
            Self::Relative(offset) => match base.to_zoned(zone.clone()).checked_add(*offset) {
                Ok(at) => Ok(at.timestamp()),
                Err(_) => Err(anyhow!("{offset:#} is outside the calendar")),
            },
        }
    }
}

/// Reads a duration such as `90s`, `1h30m` or `2d`.
pub fn duration(text: &str) -> anyhow::Result<SignedDuration> {
    let span = if text == "0" {
        Some(Span::new())
    } else {
        text.parse::<Span>().ok()
    };
    let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    length
        .filter(|length| !length.is_negative())
        .context("write a duration such as 90s, 1h30m or 2d")
}

/// The present, to the second.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_second(now.as_second()).unwrap_or(now)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_in_the_zone_unless_it_has_an_offset() {
        let (base, now) = (
            "2027-03-27T11:00:00Z".parse().unwrap(),
            Timestamp::UNIX_EPOCH,
        );
        let berlin = calendar::zone("Europe/Berlin").unwrap();
        for (text, expected) in [
            ("2027-01-04", "2027-01-03T23:00:00Z"),
            ("2027-01-04T08:00:00Z", "2027-01-04T08:00:00Z"),
            ("+1d", "2027-03-28T10:00:00Z"),
            ("+24h", "2027-03-28T11:00:00Z"),
            ("-1w", "2027-03-20T11:00:00Z"),
            ("now", "1970-01-01T00:00:00Z"),
        ] {
            assert_eq!(
                When::parse(text)
                    .unwrap()
                    .resolve(base, now, &berlin)
                    .unwrap()
                    .to_string(),
                expected,
                "{text}"
            );
        }
        assert!(When::parse("tomorrow").is_err());
    }

    #[test]
    fn a_duration_is_never_negative() {
        assert_eq!(duration("1d2h").unwrap(), SignedDuration::from_hours(26));
        assert!(duration("-1s").is_err());
    }
}
