//! Reads a column of numbers, and detects its decimal mark from all of its cells together.

use trimsail_engine::units::parse_quantity;

use super::{
    error::{CsvError, quoted},
    rows::Cell,
};

/// How tools write that there is no value.
const MISSING: [&str; 13] = [
    "",
    "-",
    "nan",
    "null",
    "none",
    "undefined",
    "n/a",
    "na",
    "#n/a",
    "no data",
    "inf",
    "+inf",
    "-inf",
];
/// Separators of thousands that are never decimal marks.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    Point,
    Comma,
}

pub fn is_number(text: &str) -> bool {
    parse(text, Decimal::Point)
        .or_else(|| parse(text, Decimal::Comma))
        .is_some()
}

pub fn read(
    cells: &[Cell],
    decimal: Option<Decimal>,
    comma_separated: bool,
) -> Result<Vec<Option<f64>>, CsvError> {
    let read_as = |decimal| -> Result<Vec<Option<f64>>, Cell> {
        let read = |&(line, text)| {
            if is_missing(text) {
                Ok(None)
            } else {
                parse(text, decimal).map(Some).ok_or((line, text))
            }
        };
        cells.iter().map(read).collect()
    };
    // If commas separate the cells and no number holds one, the decimal mark is the point.
    let is_plain = comma_separated && !cells.iter().any(|(_, text)| text.contains(','));
    if let Some(decimal) = decimal.or(is_plain.then_some(Decimal::Point)) {
        return read_as(decimal).map_err(not_a_number);
    }
    match (read_as(Decimal::Point), read_as(Decimal::Comma)) {
        (Ok(point), Ok(comma)) => {
            match (0..cells.len()).find(|&index| point[index] != comma[index]) {
                None => Ok(point),
                Some(index) => Err(CsvError::AmbiguousNumber {
                    line: cells[index].0,
                    text: quoted(cells[index].1),
                    with_point: point[index].unwrap_or_default(),
                    with_comma: comma[index].unwrap_or_default(),
                }),
            }
        }
        (Ok(values), Err(_)) | (Err(_), Ok(values)) => Ok(values),
        (Err(first), Err(second)) => Err(not_a_number(first.max(second))),
    }
}

/// A spreadsheet's error, such as `#DIV/0!`, is no value either.
fn is_missing(text: &str) -> bool {
    MISSING
        .iter()
        .any(|missing| text.eq_ignore_ascii_case(missing))
        || (text.starts_with('#') && text.ends_with(['!', '?']))
}

fn not_a_number((line, cell): Cell) -> CsvError {
    let text = quoted(cell);
    if is_number(cell) {
        CsvError::MixedDecimalMarks { line, text }
    } else {
        CsvError::NotANumber { line, text }
    }
}

/// A finite number or a quantity such as `250m`, with thousands only in whole groups.
fn parse(text: &str, decimal: Decimal) -> Option<f64> {
    let (mark, grouping) = if decimal == Decimal::Point {
        ('.', ',')
    } else {
        (',', '.')
    };
    let (whole, fraction) = text
        .split_once(mark)
        .map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
    let mut groups = whole.split(|c| c == grouping || SPACERS.contains(&c));
    let mut bare = groups.next()?.to_owned();
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first = bare.trim_start_matches(['-', '+']);
    let can_lead = (1..=3).contains(&first.len()) && is_digits(first) && !first.starts_with('0');
    for group in groups {
        if !can_lead || group.len() != 3 || !is_digits(group) {
            return None;
        }
        bare += group;
    }
    if let Some(fraction) = fraction {
        bare = format!("{bare}.{fraction}");
    }
    bare.parse()
        .ok()
        .or_else(|| parse_quantity(&bare).ok())
        .filter(|value: &f64| value.is_finite())
}
