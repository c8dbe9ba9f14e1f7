//! Detects a file's layout from its first rows, then reads every row by it.

use csv::StringRecord;
use jiff::tz::TimeZone;

use super::{
    columns::{TimeColumn, value_column},
    error::{CsvError, MAX_ROWS, quoted},
    numbers::{self, Decimal},
    rows::{Cell, Row, Rows},
    timestamps::{self, DateOrder},
};
use crate::series::Point;

/// How many rows are looked at to find the separator and the columns.
const SAMPLED_ROWS: usize = 200;
/// On a tie the later wins, and a comma is the likeliest to be part of a cell.
const SEPARATORS: [u8; 4] = *b",|;\t";

/// Settings that cannot be detected from the file.
pub struct Options<'a> {
    /// The column that was asked for, by heading or by number.
    pub column: Option<&'a str>,
    /// Of several columns, one with this heading is taken without being asked for.
    pub input: &'a str,
    /// For times that have no offset.
    pub zone: &'a TimeZone,
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
}

#[derive(Debug, PartialEq)]
pub struct Table {
    /// In order of time, with no time twice.
    pub samples: Vec<Point>,
    /// Some time had no offset, so the zone was assumed.
    pub used_zone: bool,
}

/// Where a file's data is.
struct Layout {
    separator: u8,
    header: Option<StringRecord>,
    first_data_line: u64,
    time: TimeColumn,
    value_column: usize,
    /// The most cells that a row may have.
    width: usize,
}

pub fn read(text: &str, options: &Options) -> Result<Table, CsvError> {
    // Lines are counted by their line feeds.
    let text = &text.replace("\r\n", "\n").replace('\r', "\n");
    let layout = Layout::detect(text, options)?;

    let mut times = Vec::new();
    let mut values = Vec::new();
    let mut footer = None;
    for row in Rows::new(text, layout.separator) {
        let row = row?;
        if row.line < layout.first_data_line || layout.header.as_ref() == Some(&row.cells) {
            continue;
        }

        // A row with no time, such as one of totals, is an error only if data follows it.
        let time = layout.time.text(&row);
        if !time.starts_with(|c: char| c.is_ascii_digit()) && !timestamps::is_time(&time) {
            footer.get_or_insert((row.line, time));
            continue;
        }
        if let Some((line, text)) = &footer {
            return Err(timestamps::not_a_time((*line, text)));
        }

        if row.width() > layout.width {
            return Err(CsvError::ExtraCells { line: row.line });
        }
        if times.len() == MAX_ROWS {
            return Err(CsvError::TooManyRows);
        }
        times.push((row.line, time));
        values.push((row.line, row.cell(layout.value_column).to_owned()));
    }

    let (instants, used_zone) =
        timestamps::read(&borrowed(&times), options.date_order, options.zone)?;
    let numbers = numbers::read(
        &borrowed(&values),
        options.decimal,
        layout.separator == b',',
    )?;
    let lines = times.iter().map(|(line, _)| *line);
    let samples = in_order(instants.into_iter().zip(numbers).zip(lines).collect())?;
    Ok(Table { samples, used_zone })
}

impl Layout {
    fn detect(text: &str, options: &Options) -> Result<Self, CsvError> {
        let separator = SEPARATORS
            .into_iter()
            .max_by_key(|&separator| rows_with_a_time(text, separator))
            .unwrap_or(b',');
        let rows = Rows::new(text, separator).take(SAMPLED_ROWS);
        let rows = rows.collect::<Result<Vec<_>, _>>()?;
        let time = TimeColumn::find(&rows).ok_or_else(|| no_time_column(text))?;

        // The header is the last row without a time before the first row that has both a time and a
        // number.
        let first_complete = rows
            .iter()
            .position(|row| time.is_in(row) && time.others(row).any(numbers::is_number))
            .or_else(|| rows.iter().rposition(|row| time.is_in(row)))
            .unwrap_or_default();
        let header_index = rows[..first_complete]
            .iter()
            .rposition(|row| !time.is_in(row) && !time.is_misspelt_in(row));
        let data = &rows[header_index.map_or(0, |index| index + 1)..];
        // A row of one cell is a title, and names no column.
        let header = header_index
            .map(|index| &rows[index])
            .filter(|header| header.width() > 1);

        let value_column = value_column(header, data, time, options.column, options.input)?;
        Ok(Self {
            separator,
            header: header.map(|header| header.cells.clone()),
            first_data_line: data[0].line,
            time,
            value_column,
            width: header.unwrap_or(&data[0]).width().max(value_column + 1),
        })
    }
}

/// How many of the first rows `separator` splits into a time and something else.
fn rows_with_a_time(text: &str, separator: u8) -> usize {
    let has_time =
        |row: &Row| (0..row.cells.len()).any(|index| timestamps::is_time(row.cell(index)));
    let rows = Rows::new(text, separator).take(SAMPLED_ROWS).flatten();
    rows.filter(|row| row.cells.len() > 1 && has_time(row))
        .count()
}

fn no_time_column(text: &str) -> CsvError {
    // The first row may be a header, so the second is quoted if there is one.
    let row = match Rows::new(text, b',').take(2).last() {
        Some(Ok(row)) => row,
        Some(Err(error)) => return error,
        None => return CsvError::Empty,
    };
    let (line, text) = (row.line, quoted(&row.text()));

    // Spreadsheets count days from 1900, so these are the years 2000 to 2100.
    let first_cell = row.cell(0).split([';', '\t']).next().unwrap_or_default();
    match first_cell.parse::<f64>() {
        Ok(36_526.0..73_051.0) => CsvError::DayNumber { line, text },
        _ => CsvError::NoTimeColumn { line, text },
    }
}

/// Sorts points, which come with their lines, and drops exact repeats.
fn in_order(mut rows: Vec<(Point, u64)>) -> Result<Vec<Point>, CsvError> {
    rows.sort_by_key(|&((at, _), line)| (at, line));
    rows.dedup_by_key(|(point, _)| *point);

    for &[((at, _), first), ((next_at, _), line)] in rows.array_windows() {
        if at == next_at {
            return Err(CsvError::RepeatedTime { line, first, at });
        }
    }
    if rows.iter().all(|((_, value), _)| value.is_none()) {
        return Err(CsvError::NoValues);
    }
    Ok(rows.into_iter().map(|(point, _)| point).collect())
}

fn borrowed(cells: &[(u64, String)]) -> Vec<Cell<'_>> {
    cells
        .iter()
        .map(|(line, text)| (*line, text.as_str()))
        .collect()
}
