//! `trimsail:host/calendar`, on the engine's calendar.

use jiff::Timestamp;
use trimsail_engine::calendar::{self, Dialect, Recurrence};
use wasmtime::Result;

use super::{argument, trimsail::host::calendar as wit};
use crate::{
    call::{Call, LimitExceeded},
    limits,
};

impl Call {
    fn counted<T>(
        &mut self,
        work: impl FnOnce() -> Result<T, String>,
    ) -> Result<Result<T, String>> {
        self.calendar_calls += 1;
        if self.calendar_calls > limits::CALENDAR_CALLS {
            Err(LimitExceeded::Calendar.into())
        } else {
            Ok(work())
        }
    }
}

fn recurrence(when: &wit::Recurrence) -> Result<Recurrence, String> {
    let dialect = match when.dialect {
        wit::Dialect::Cron => Dialect::Cron,
        wit::Dialect::Runat => Dialect::Runat,
    };
    Recurrence::parse(argument(&when.expression)?, dialect, argument(&when.zone)?)
}

impl wit::Host for Call {
    fn next_firing(&mut self, when: wit::Recurrence, after: i64) -> Result<Result<i64, String>> {
        self.counted(|| {
            recurrence(&when)?
                .next(calendar::instant(after)?)
                .map(Timestamp::as_millisecond)
        })
    }

    fn previous_firing(&mut self, when: wit::Recurrence, at: i64) -> Result<Result<i64, String>> {
        self.counted(|| {
            recurrence(&when)?
                .previous(calendar::instant(at)?)
                .map(Timestamp::as_millisecond)
        })
    }

    fn to_local(&mut self, at: i64, zone: String) -> Result<Result<wit::LocalTime, String>> {
        self.counted(|| {
            let calendar::LocalTime {
                year,
                month,
                day,
                hour,
                minute,
                second,
                weekday,
                offset_seconds,
            } = calendar::to_local(calendar::instant(at)?, argument(&zone)?)?;
            Ok(wit::LocalTime {
                year,
                month,
                day,
                hour,
                minute,
                second,
                weekday,
                offset_seconds,
            })
        })
    }

    fn parse_time(&mut self, text: String, zone: String) -> Result<Result<i64, String>> {
        self.counted(|| {
            calendar::parse_time(argument(&text)?, argument(&zone)?).map(Timestamp::as_millisecond)
        })
    }

    fn format_time(&mut self, at: i64, zone: String) -> Result<Result<String, String>> {
        self.counted(|| calendar::format_time(calendar::instant(at)?, argument(&zone)?))
    }
}
