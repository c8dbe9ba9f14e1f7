//! Cron expressions and time zones. Plugins supply the text and the instants, so every function
//! here does bounded work and answers a fault with a sentence that names the fix.

mod fields;
mod pattern;
mod recurrence;
#[cfg(test)]
mod tests;

use jiff::{
    Timestamp,
    civil::DateTime,
    fmt::temporal::Pieces,
    tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase},
};

pub use recurrence::Recurrence;

use crate::units::quoted;

/// Longer than any zone's name, and than any way to write a time.
const MAX_NAME_BYTES: usize = 64;

/// How to read a cron expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// Crontab's five fields, or six with seconds first.
    Cron,
    /// ScheduledScaler's: always seconds first, and the weekday optional.
    Runat,
}

/// What a wall clock and a calendar show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalTime {
    pub year: i16,
    pub month: u8,
    pub day: u8,
    pub hour: u8,
    pub minute: u8,
    pub second: u8,
    /// 0 is Sunday.
    pub weekday: u8,
    /// How far the zone is ahead of UTC.
    pub offset_seconds: i32,
}

/// The time that a plugin means by a count of milliseconds since the Unix epoch.
pub fn instant(millis: i64) -> Result<Timestamp, String> {
    Timestamp::from_millisecond(millis).map_err(|_| {
        format!("the instant {millis} is outside the calendar; give milliseconds since 1970")
    })
}

/// Finds an IANA zone in the database that is compiled in, never in the system's. The empty name is
/// UTC.
pub fn zone(name: &str) -> Result<TimeZone, String> {
    if name.is_empty() {
        return Ok(TimeZone::UTC);
    }
    TimeZoneDatabase::bundled()
        .get(name)
        .ok()
        .filter(|zone| !zone.is_unknown())
        .ok_or_else(|| {
            let fix = match similar_zone(name) {
                Some(similar) => format!("did you mean {similar}?"),
                None => "write an IANA name such as Europe/Berlin or America/New_York".into(),
            };
            format!("{} is not a time zone; {fix}", quoted(name))
        })
}

/// The zone meant by a bare city or a slip of the keys.
fn similar_zone(name: &str) -> Option<String> {
    // Abbreviations are all a letter apart, and mean different places.
    if !(4..=MAX_NAME_BYTES).contains(&name.len()) {
        return None;
    }
    let name = name.trim().to_lowercase().replace(' ', "_");
    // The sign of an `Etc/GMT+2` is the reverse of what people mean by `GMT+2`.
    let places = TimeZoneDatabase::bundled()
        .available()
        .map(|known| known.to_string())
        .collect::<Vec<_>>();
    places
        .into_iter()
        .filter(|known| known.contains('/') && !known.starts_with("Etc/"))
        .find(|known| {
            let known = known.to_lowercase();
            known.rsplit('/').next() == Some(&name)
                || (known.len().abs_diff(name.len()) <= 1
                    && strsim::osa_distance(&known, &name) <= 1)
        })
}

/// What the zone's clocks show at an instant.
pub fn to_local(at: Timestamp, zone_name: &str) -> Result<LocalTime, String> {
    let offset = zone(zone_name)?.to_offset(at);
    let local = offset.to_datetime(at);
    Ok(LocalTime {
        year: local.year(),
        month: local.month().unsigned_abs(),
        day: local.day().unsigned_abs(),
        hour: local.hour().unsigned_abs(),
        minute: local.minute().unsigned_abs(),
        second: local.second().unsigned_abs(),
        weekday: local.weekday().to_sunday_zero_offset().unsigned_abs(),
        offset_seconds: offset.seconds(),
    })
}

/// Reads `2027-11-26`, `2027-11-26T08:00` or a whole RFC 3339 time. The zone applies where the text
/// has no offset.
pub fn parse_time(text: &str, zone_name: &str) -> Result<Timestamp, String> {
    let zone = zone(zone_name)?;
    let read = |text: &str| {
        let pieces = Pieces::parse(text)
            .ok()
            .filter(|pieces| pieces.time_zone_annotation().is_none())?;
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        match pieces.to_numeric_offset() {
            Some(offset) => offset.to_timestamp(local).ok(),
            None => first_occurrence(&zone, local),
        }
    };
    Some(text.trim()).filter(|text| text.len() <= MAX_NAME_BYTES).and_then(read).ok_or_else(|| {
        let text = quoted(text);
        format!("{text} is not a time; write one such as 2027-11-26, 2027-11-26T08:00 or 2027-11-26T08:00:00Z")
    })
}

/// Writes an instant in RFC 3339, with the zone's offset.
pub fn format_time(at: Timestamp, zone_name: &str) -> Result<String, String> {
    // RFC 3339 has no seconds in an offset, which some zones had until 1972.
    let offset = Offset::from_seconds(zone(zone_name)?.to_offset(at).seconds() / 60 * 60)
        .unwrap_or(Offset::UTC);
    if offset.to_datetime(at).year() < 0 {
        return Err(format!(
            "{at} is before the year 0, which RFC 3339 cannot write"
        ));
    }
    Ok(if offset == Offset::UTC {
        at.to_string()
    } else {
        at.display_with_offset(offset).to_string()
    })
}

/// When the zone's clocks first show `local` or, if they skip it, jump past it.
fn first_occurrence(zone: &TimeZone, local: DateTime) -> Option<Timestamp> {
    match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
            offset.to_timestamp(local).ok()
        }
        AmbiguousOffset::Gap { after, .. } => next_change(zone, after.to_timestamp(local).ok()?),
    }
}

/// When the zone's offset next changes.
fn next_change(zone: &TimeZone, after: Timestamp) -> Option<Timestamp> {
    let offset = zone.to_offset(after);
    zone.following(after)
        .find(|change| change.offset() != offset)
        .map(|change| change.timestamp())
}
