//! Whether a window is open, and when that next changes.

use trimsail_sdk::{calendar::Recurrence, prelude::*};

use crate::{
    InForce,
    config::Window,
    dates::{Date, Dates},
    document,
};

/// A window with no fault in its config.
pub struct Checked<'a> {
    name: Option<&'a str>,
    verdict: Option<Verdict>,
    span: Span<'a>,
}

enum Span<'a> {
    /// Placed by the config alone. `open` describes it while it is open.
    Known { open: Option<String>, edge: Instant },
    Days {
        listed: Dates,
        input: Option<&'a str>,
    },
}

impl Window {
    pub fn check(&self, index: usize, now: Instant, zone: &str) -> Result<Checked<'_>> {
        let place = format!("windows[{index}]");
        let verdict = self.effect().verdict().in_field(&place)?;
        let single = self.from.is_some() || self.until.is_some();
        let dated = self.dates.is_some() || self.dates_from.is_some();
        let span = match (&self.start, &self.end, single, dated) {
            (Some(start), Some(end), false, false) => recurring(
                &Recurrence::cron(start, zone),
                &Recurrence::cron(end, zone),
                now,
                &place,
            )?,
            (None, None, true, false) => self.single(now, zone, &place)?,
            (None, None, false, true) => {
                let mut listed = Dates::default();
                for (index, text) in self.dates.iter().flatten().enumerate() {
                    listed
                        .add_entry(text)
                        .in_field(format_args!("{place}.dates[{index}]"))?;
                }
                Span::Days {
                    listed,
                    input: self.dates_from.as_deref(),
                }
            }
            _ => {
                return Err("give either start and end, or from and until, or dates or datesFrom")
                    .in_field(&place);
            }
        };
        Ok(Checked {
            name: self.name.as_deref(),
            verdict,
            span,
        })
    }

    fn single(&self, now: Instant, zone: &str, place: &str) -> Result<Span<'_>> {
        let read = |field, text: &Option<String>, absent| match text {
            Some(text) => {
                calendar::parse_time(text, zone).in_field(format_args!("{place}.{field}"))
            }
            None => Ok(absent),
        };
        let from = read("from", &self.from, Instant::from_millis(i64::MIN))?;
        let until = read("until", &self.until, Instant::NEVER)?;
        if until <= from {
            return Err("until must be later than from; a date alone means the start of that day")
                .in_field(place);
        }
        if !(from..until).contains(&now) {
            return Ok(Span::Known {
                open: None,
                edge: if now < from { from } else { Instant::NEVER },
            });
        }
        let ends = [("from", &self.from), ("until", &self.until)];
        let ends = ends
            .iter()
            .filter_map(|(word, text)| Some(format!("{word} {}", text.as_ref()?.trim())));
        Ok(Span::Known {
            open: Some(ends.collect::<Vec<_>>().join(" ")),
            edge: until,
        })
    }
}

impl Checked<'_> {
    /// What it does and when it closes or, if it is not open, when it opens.
    pub fn locate(
        self,
        now: Instant,
        today: Date,
        zone: &str,
    ) -> Result<(Option<InForce>, Instant)> {
        let (open, edge) = match self.span {
            Span::Known { open, edge } => (open, edge),
            Span::Days { mut listed, input } => {
                if let Some(input) = input {
                    document::read(&inputs::text(input)?, &mut listed)
                        .map_err(|fault| Failure::other(format!("input {input}: {fault}")))?;
                }
                match listed.first_from(today) {
                    Some(day) if day == today => (
                        Some(format!("on {today}")),
                        Recurrence::cron("@daily", zone).next(now)?,
                    ),
                    Some(day) => (
                        None,
                        calendar::parse_time(&day.to_string(), zone).unwrap_or(Instant::NEVER),
                    ),
                    None => (None, Instant::NEVER),
                }
            }
        };
        let reason = open.map(|times| format!("window {}", self.name.unwrap_or(&times)));
        Ok((
            reason.map(|reason| InForce {
                verdict: self.verdict,
                reason,
            }),
            edge,
        ))
    }
}

fn recurring(
    start: &Recurrence,
    end: &Recurrence,
    now: Instant,
    place: &str,
) -> Result<Span<'static>> {
    let started = start
        .previous(now)
        .in_field(format_args!("{place}.start"))?;
    let ended = end.previous(now).in_field(format_args!("{place}.end"))?;
    if started > ended {
        let times = format!(
            "{} to {}",
            start.expression().trim(),
            end.expression().trim()
        );
        return Ok(Span::Known {
            open: Some(times),
            edge: end.next(now)?,
        });
    }
    if end.previous(started)? == started && !ever_opens(start, end)? {
        return Err("end fires whenever start does, so it never opens; give them different times")
            .in_field(place);
    }
    Ok(Span::Known {
        open: None,
        edge: start.next(now)?,
    })
}

/// Whether `start` ever fires without `end`. Two spellings of one schedule cannot be told apart as text, so this
/// samples a year, at a stride that moves through the days, hours, minutes and seconds.
fn ever_opens(start: &Recurrence, end: &Recurrence) -> Result<bool> {
    const START_OF_2024: Instant = Instant::from_millis(1_704_067_200_000);
    const STRIDE_SECONDS: u64 = 86_400 + 3600 + 60 + 1;
    let mut firing = START_OF_2024;
    for sample in 1..=366 {
        let from = START_OF_2024 + Duration::from_secs(sample * STRIDE_SECONDS);
        if firing <= from {
            firing = start.next(from)?;
            if end.previous(firing)? != firing {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
