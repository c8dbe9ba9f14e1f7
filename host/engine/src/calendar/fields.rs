//! One field of a cron expression, read as the set of values that it allows.

use crate::units::quoted;

/// What a field may hold.
pub(super) struct Field {
    name: &'static str,
    min: u32,
    max: u32,
    /// The names of the values from `min` up.
    words: &'static [&'static str],
    /// Whether `max + 1` is `min` again, so that 7 is Sunday and a range may run over the end.
    wraps: bool,
}

const fn numeric(name: &'static str, min: u32, max: u32) -> Field {
    Field {
        name,
        min,
        max,
        words: &[],
        wraps: false,
    }
}

pub(super) const SECOND: Field = numeric("second", 0, 59);
pub(super) const MINUTE: Field = numeric("minute", 0, 59);
pub(super) const HOUR: Field = numeric("hour", 0, 23);
pub(super) const DAY: Field = numeric("day of the month", 1, 31);
pub(super) const MONTH: Field = Field {
    words: &[
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ],
    ..numeric("month", 1, 12)
};
pub(super) const WEEKDAY: Field = Field {
    words: &[
        "sunday",
        "monday",
        "tuesday",
        "wednesday",
        "thursday",
        "friday",
        "saturday",
    ],
    wraps: true,
    ..numeric("weekday", 0, 6)
};

/// The values that a field allows.
#[derive(Clone, Copy, Default)]
pub(super) struct Values {
    pub bits: u64,
    /// Whether it allows every value.
    pub all: bool,
    /// Whether an item is `*` or `?` with no step above 1.
    pub plain_star: bool,
    /// Whether an item begins with `*` or `?`.
    pub any_star: bool,
}

impl Values {
    pub fn iter(self) -> impl Iterator<Item = u32> {
        (0..u64::BITS).filter(move |value| self.bits >> value & 1 == 1)
    }
}

impl Field {
    /// Reads a list such as `1,5-9,*/15`. Empty items are passed over, as ScheduledScaler's parser
    /// does.
    pub fn parse(&self, text: &str) -> Result<Values, String> {
        let mut values = Values::default();
        for item in text.split(',').filter(|item| !item.is_empty()) {
            let (range, step) = match item.split_once('/') {
                Some((range, step)) => (range, Some(self.step(step)?)),
                None => (item, None),
            };
            let (first, last) = range
                .split_once('-')
                .map_or((range, None), |(first, last)| (first, Some(last)));
            let (first, last) = if matches!(first, "*" | "?") {
                values.any_star = true;
                values.plain_star |= step.unwrap_or(1) == 1;
                (self.min, self.max)
            } else {
                self.range(first, last, step.is_some())?
            };
            for value in (first..=last).step_by(step.unwrap_or(1)) {
                values.bits |= 1
                    << if self.wraps {
                        value % self.len()
                    } else {
                        value
                    };
            }
        }
        if values.bits == 0 {
            return Err(format!("the {} is empty; write * for any", self.name));
        }
        values.all = values.bits.count_ones() == self.len();
        Ok(values)
    }

    fn len(&self) -> u32 {
        self.max - self.min + 1
    }

    fn step(&self, text: &str) -> Result<usize, String> {
        let step = text.parse().ok().filter(|step| *step > 0);
        step.ok_or_else(|| {
            format!(
                "the {}'s step {} must be a whole number above 0",
                self.name,
                quoted(text)
            )
        })
    }

    fn range(&self, first: &str, last: Option<&str>, stepped: bool) -> Result<(u32, u32), String> {
        let first = self.value(first)?;
        match last.map(|last| self.value(last)).transpose()? {
            None if stepped => Ok((first, self.max.max(first))),
            None => Ok((first, first)),
            Some(last) if first <= last => Ok((first, last)),
            Some(last) if self.wraps => Ok((first, last + self.len())),
            Some(last) => {
                let Self { name, min, max, .. } = self;
                Err(format!(
                    "the {name} range {first}-{last} runs backwards; write {first}-{max},{min}-{last}"
                ))
            }
        }
    }

    fn value(&self, text: &str) -> Result<u32, String> {
        let Self {
            name, min, words, ..
        } = self;
        let max = self.max + u32::from(self.wraps);
        let names = |word: &&str| {
            text.len() >= 3
                && word
                    .get(..text.len())
                    .is_some_and(|start| start.eq_ignore_ascii_case(text))
        };
        let named = || {
            (*min..)
                .zip(*words)
                .find(|(_, word)| names(word))
                .map(|(value, _)| value)
        };
        text.parse()
            .ok()
            .or_else(named)
            .filter(|value| (*min..=max).contains(value))
            .ok_or_else(|| {
                let or_name = words.get(1).map_or(String::new(), |word| {
                    format!(", or a name such as {word:.3}")
                });
                format!(
                    "the {name} is {} but must be {min} to {max}{or_name}",
                    quoted(text)
                )
            })
    }
}
