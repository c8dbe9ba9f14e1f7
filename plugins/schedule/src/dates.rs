//! Days as people write them on one line, among labels. Whatever looks like a date and is not plainly one is
//! refused, since a holiday that is passed over is found out only on the day.

use std::fmt;

use trimsail_sdk::calendar::LocalTime;

pub const FIX: &str = "write dates as 2027-12-24";

const MONTHS: &str =
    "january february march april may june july august september october november december";

const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

/// Words that go with a date and do not say what it is the date of.
const FILLERS: &str = "from to and date dates t z utc";

/// A day in the Gregorian calendar.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date {
    year: i32,
    month: u8,
    day: u8,
}

/// Runs of days, both ends included.
#[derive(Default)]
pub struct Dates {
    runs: Vec<(Date, Date)>,
}

/// What a line holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Line {
    Blank,
    /// Words or numbers, and no date.
    Text,
    /// Only dates, or one date or range and then its label.
    DateFirst,
    /// One date or range at the start of a later column, as in `Unity Day,2027-10-03`.
    LabelFirst,
    /// A date that may mean anything: it follows words, or shares a label with another.
    Prose,
}

/// A run of digits or of letters, and where it is in its line.
#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    start: usize,
    end: usize,
}

impl Dates {
    /// The first listed day that is not before `today`.
    pub fn first_from(&self, today: Date) -> Option<Date> {
        self.runs
            .iter()
            .filter(|(_, last)| *last >= today)
            .map(|(first, _)| today.max(*first))
            .min()
    }

    /// Adds an item of a config's `dates`.
    pub fn add_entry(&mut self, text: &str) -> Result<(), String> {
        let before = self.runs.len();
        self.add_line(text)?;
        if self.runs.len() == before {
            Err(not_a_date(text))
        } else {
            Ok(())
        }
    }

    /// How many days and ranges have been added.
    pub fn count(&self) -> usize {
        self.runs.len()
    }

    pub fn add_line(&mut self, line: &str) -> Result<Line, String> {
        let (tokens, before) = (tokens(line), self.runs.len());
        let (mut rest, mut last_end, mut yearless) = (&tokens[..], None, None);
        let (mut label_end, mut lead) = (None, None);
        while let [first, tail @ ..] = rest {
            if let Some((date, length)) = read_date(line, rest)? {
                if last_end.is_none() {
                    lead = label_end.map(|end| &line[end..first.start]);
                }
                let joint = last_end.map(|end| line[end..first.start].trim());
                match self.runs.last_mut() {
                    Some((start, end))
                        if matches!(joint, Some(".." | "..." | "-" | "--" | "–" | "/" | "to")) =>
                    {
                        if date < *start {
                            return Err(format!(
                                "the range {start}..{date} runs backwards; put the earlier date first"
                            ));
                        }
                        *end = date;
                    }
                    _ => self.runs.push((date, date)),
                }
                last_end = Some(rest[length - 1].end);
                rest = &rest[length..];
                continue;
            }
            if let [second, ..] = tail {
                let (text, joint) = (
                    &line[first.start..second.end],
                    &line[first.end..second.start],
                );
                let in_a_time = line[..first.start].ends_with(':');
                if first.is_number() && second.is_number() && is_separator(joint) && !in_a_time {
                    return Err(not_a_date(word_at(line, first.start)));
                }
                if (first.month_name().is_some() && second.day().is_some())
                    || (first.day().is_some() && second.month_name().is_some())
                {
                    yearless = yearless.or(Some(text));
                }
            }
            // As in `2027-12-24..26`.
            if first.is_number()
                && last_end
                    .is_some_and(|end| matches!(&line[end..first.start], ".." | "-" | "–" | "/"))
            {
                return Err(format!(
                    "{} ends in part of a date; {FIX}",
                    quoted(word_at(line, first.start))
                ));
            }
            if first.is_label() {
                label_end = Some(first.end);
            }
            rest = tail;
        }

        // Beside a date, "1 May" is only its label.
        if let (Some(text), None) = (yearless, last_end) {
            return Err(format!("{} has no year; {FIX}", quoted(text)));
        }
        Ok(match (self.runs.len() - before, lead) {
            (0, _) if tokens.is_empty() => Line::Blank,
            (0, _) => Line::Text,
            (2.., _) if label_end.is_some() => Line::Prose,
            (_, None) => Line::DateFirst,
            (_, Some(gap)) if gap.contains([',', ';', '\t', '|']) => Line::LabelFirst,
            (_, Some(_)) => Line::Prose,
        })
    }
}

/// The date that the tokens begin with, and how many of them it takes.
fn read_date(line: &str, tokens: &[Token]) -> Result<Option<(Date, usize)>, String> {
    let (parts, length) = match *tokens {
        [a, ..] if a.is_number() && a.text.len() == 8 => (
            (
                a.text[..4].parse().ok(),
                a.text[4..6].parse().ok(),
                a.text[6..].parse().ok(),
            ),
            1,
        ),
        [a, b, c, ..] => {
            let (left, right) = (&line[a.end..b.start], &line[b.end..c.start]);
            let numeric = left == right && is_separator(left);
            let parts = match (a.day(), b.day(), c.year()) {
                (None, Some(month), None) if numeric => (a.year(), Some(month), c.day()),
                (Some(day), Some(month), year @ Some(_)) if numeric => match left {
                    // Nobody writes the month first with dots.
                    "." => (year, Some(month), Some(day)),
                    _ if day.max(month) > 12 || day == month => {
                        (year, Some(day.min(month)), Some(day.max(month)))
                    }
                    _ => {
                        return Err(format!(
                            "{} can be read two ways; {FIX}",
                            quoted(&line[a.start..c.end])
                        ));
                    }
                },
                (day @ Some(_), None, year) => (year, b.month_name(), day),
                (None, day @ Some(_), year) => (year, a.month_name(), day),
                _ => (a.year(), b.month_name(), c.day()),
            };
            (parts, 3)
        }
        _ => return Ok(None),
    };
    let (Some(year), Some(month), Some(day)) = parts else {
        return Ok(None);
    };
    let date = Date::new(year, month, day)
        .ok_or_else(|| not_a_date(&line[tokens[0].start..tokens[length - 1].end]))?;
    Ok(Some((date, length)))
}

fn tokens(line: &str) -> Vec<Token<'_>> {
    let class = |byte: &u8| {
        (
            byte.is_ascii_digit(),
            byte.is_ascii_alphabetic() || !byte.is_ascii(),
        )
    };
    let mut end = 0;
    let runs = line
        .as_bytes()
        .chunk_by(|a, b| class(a) == class(b))
        .map(|run| {
            let start = end;
            end += run.len();
            Token {
                text: &line[start..end],
                start,
                end,
            }
        });
    let mut tokens: Vec<Token> = Vec::new();
    for run in runs.filter(|run| run.text.starts_with(char::is_alphanumeric)) {
        match tokens.last_mut() {
            Some(day) if day.end == run.start && matches!(run.text, "st" | "nd" | "rd" | "th") => {
                day.end = run.end
            }
            _ => tokens.push(run),
        }
    }
    tokens
}

impl Token<'_> {
    fn is_number(self) -> bool {
        self.text.starts_with(|c: char| c.is_ascii_digit())
    }

    fn year(self) -> Option<i32> {
        self.text.parse().ok().filter(|_| self.text.len() == 4)
    }

    /// A day, or a month in digits.
    fn day(self) -> Option<u8> {
        self.text.parse().ok().filter(|_| self.text.len() <= 2)
    }

    fn month_name(self) -> Option<u8> {
        self.position_among(MONTHS)
    }

    fn is_label(self) -> bool {
        let is_filler = FILLERS
            .split(' ')
            .any(|word| word.eq_ignore_ascii_case(self.text));
        !self.is_number() && !is_filler && self.position_among(WEEKDAYS).is_none()
    }

    /// Which of these names it is or abbreviates, counted from 1.
    fn position_among(self, names: &str) -> Option<u8> {
        let text = Some(self.text).filter(|text| (3..=9).contains(&text.len()))?;
        let begins = |name: &str| {
            name.get(..text.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(text))
        };
        (1..)
            .zip(names.split(' '))
            .find(|(_, name)| begins(name))
            .map(|(position, _)| position)
    }
}

impl Date {
    fn new(year: i32, month: u8, day: u8) -> Option<Self> {
        let days = match month {
            2 => 28 + u8::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
            4 | 6 | 9 | 11 => 30,
            1..=12 => 31,
            _ => return None,
        };
        (1..=days)
            .contains(&day)
            .then_some(Self { year, month, day })
    }
}

impl From<LocalTime> for Date {
    fn from(local: LocalTime) -> Self {
        Self {
            year: local.year.into(),
            month: local.month,
            day: local.day,
        }
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04}-{:02}-{:02}", self.year, self.month, self.day)
    }
}

fn is_separator(text: &str) -> bool {
    matches!(text, "-" | "/" | "." | "–" | "‑")
}

/// The word that includes the byte at `index`.
fn word_at(line: &str, index: usize) -> &str {
    let ends_a_word = |c: char| c.is_ascii_whitespace() || matches!(c, ',' | ';' | '"');
    let start = line[..index].rfind(ends_a_word).map_or(0, |end| end + 1);
    line[start..].split(ends_a_word).next().unwrap_or_default()
}

fn not_a_date(text: &str) -> String {
    format!("{} is not a date; {FIX}", quoted(text))
}

pub fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(30).collect::<String>())
}
