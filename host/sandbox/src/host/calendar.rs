//! `trimsail:host/calendar`, on the engine's calendar.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use jiff::Timestamp;
use trimsail_engine::calendar::{self, Dialect, Recurrence};
use wasmtime::Result;

use super::{argument, trimsail::host::calendar as wit};
use crate::{
    call::{Call, LimitExceeded},
    limits,
};

/// How many parsed expressions a thread keeps. Each takes a few KiB at most.
const CACHED_RECURRENCES: usize = 64;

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

/// Cached, since parsing is half of what a schedule's call costs.
fn recurrence(when: wit::Recurrence) -> Result<Rc<Recurrence>, String> {
    type Cache = HashMap<(String, Dialect, String), Rc<Recurrence>>;
    thread_local! {
        static CACHE: RefCell<Cache> = RefCell::default();
    }
    let dialect = match when.dialect {
        wit::Dialect::Cron => Dialect::Cron,
        wit::Dialect::Runat => Dialect::Runat,
    };
    let key = (when.expression, dialect, when.zone);
    let (expression, zone) = (argument(&key.0)?, argument(&key.2)?);
    if let Some(cached) = CACHE.with_borrow(|cache| cache.get(&key).cloned()) {
        return Ok(cached);
    }
    let parsed = Rc::new(Recurrence::parse(expression, dialect, zone)?);
    CACHE.with_borrow_mut(|cache| {
        if cache.len() >= CACHED_RECURRENCES {
            cache.clear();
        }
        cache.insert(key, parsed.clone());
    });
    Ok(parsed)
}

impl wit::Host for Call {
    fn next_firing(&mut self, when: wit::Recurrence, after: i64) -> Result<Result<i64, String>> {
        self.counted(|| {
            recurrence(when)?
                .next(calendar::instant(after)?)
                .map(Timestamp::as_millisecond)
        })
    }

    fn previous_firing(&mut self, when: wit::Recurrence, at: i64) -> Result<Result<i64, String>> {
        self.counted(|| {
            recurrence(when)?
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
