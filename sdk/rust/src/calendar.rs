//! Cron and time zones, so that no plugin carries its own. A `zone` is an IANA name such as `Europe/Berlin`; the
//! empty string is UTC.

pub use crate::glue::host::calendar::LocalTime;
use crate::{Instant, Invalid, glue::host::calendar as host};

/// A time that comes round. One that daylight saving skips fires when the gap ends. A repeated one fires on its first
/// pass, or on both when the expression covers every hour.
///
/// Both dialects take `@daily` and its kin, `@every`, and a `CRON_TZ=` or `TZ=` prefix. A bad expression or zone is
/// reported when a firing is asked for.
#[derive(Clone, Debug)]
pub struct Recurrence(host::Recurrence);

impl Recurrence {
    /// Crontab's five fields, or six with seconds first.
    pub fn cron(expression: impl Into<String>, zone: impl Into<String>) -> Self {
        Self(host::Recurrence {
            expression: expression.into(),
            dialect: host::Dialect::Cron,
            zone: zone.into(),
        })
    }

    /// ScheduledScaler's dialect: always seconds first, and the weekday optional.
    pub fn runat(expression: impl Into<String>, zone: impl Into<String>) -> Self {
        Self(host::Recurrence {
            expression: expression.into(),
            dialect: host::Dialect::Runat,
            zone: zone.into(),
        })
    }

    /// The expression as it was given.
    pub fn expression(&self) -> &str {
        &self.0.expression
    }

    /// The first firing strictly after `after`.
    pub fn next(&self, after: Instant) -> Result<Instant, Invalid> {
        host::next_firing(&self.0, after.as_millis())
            .map(Instant::from_millis)
            .map_err(Invalid)
    }

    /// The last firing at or before `at`.
    pub fn previous(&self, at: Instant) -> Result<Instant, Invalid> {
        host::previous_firing(&self.0, at.as_millis())
            .map(Instant::from_millis)
            .map_err(Invalid)
    }
}

/// What the zone's clocks show at an instant.
pub fn to_local(at: Instant, zone: &str) -> Result<LocalTime, Invalid> {
    host::to_local(at.as_millis(), zone).map_err(Invalid)
}

/// Reads `2027-11-26`, `2027-11-26T08:00` or a whole RFC 3339 time. `zone` applies where the text has no offset.
pub fn parse_time(text: &str, zone: &str) -> Result<Instant, Invalid> {
    host::parse_time(text, zone)
        .map(Instant::from_millis)
        .map_err(Invalid)
}

/// Writes an instant in RFC 3339, with the zone's offset.
pub fn format_time(at: Instant, zone: &str) -> Result<String, Invalid> {
    host::format_time(at.as_millis(), zone).map_err(Invalid)
}
