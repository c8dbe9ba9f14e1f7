//! Reads a time series from CSV, as dashboards and spreadsheets save it. What could mean two things is refused.

mod numbers;
mod stamps;
#[cfg(test)]
mod tests;

use csv::StringRecord;
use jiff::tz::TimeZone;
pub use numbers::Decimal;
pub use stamps::DateOrder;
use trimsail_sandbox::one_line;

use super::series::Point;

pub const MAX_FILE_MIB: u64 = 64;
const MAX_ROWS: usize = 1_100_000;
const MAX_COLUMNS: usize = 1000;
/// How many rows are looked at to find the separator and the columns.
const SAMPLED_ROWS: usize = 200;
/// On a tie the later wins, and a comma is the likeliest to be part of a cell.
const SEPARATORS: [u8; 4] = *b",|;\t";
const TIME_HEADINGS: [&str; 5] = ["time", "timestamp", "date", "datetime", "ts"];

/// What the file cannot say of itself.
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
pub struct Sheet {
    /// In order of time, with no time twice.
    pub samples: Vec<Point>,
    /// Some time had no offset, so the zone was assumed.
    pub used_zone: bool,
}

/// A cell, and the line that it is on.
type Cell<'a> = (u64, &'a str);

struct Row {
    line: u64,
    cells: StringRecord,
}

/// Where a row's time is: in one column, or in a column of dates and the next.
#[derive(Clone, Copy)]
struct TimeColumn {
    index: usize,
    clock_follows: bool,
}

/// The error names the line, the cause and the fix.
pub fn read(text: &str, options: &Options) -> Result<Sheet, String> {
    // Lines are counted by their line feeds.
    let text = &text.replace("\r\n", "\n").replace('\r', "\n");
    let sample = |separator| {
        rows(text, separator)
            .take(SAMPLED_ROWS)
            .filter_map(Result::ok)
            .collect::<Vec<_>>()
    };
    let timed = |separator| {
        sample(separator)
            .iter()
            .filter(|row| row.cells.len() > 1 && row.has_time())
            .count()
    };
    let separator = SEPARATORS
        .into_iter()
        .max_by_key(|&separator| timed(separator))
        .unwrap_or(b',');

    let sample = sample(separator);
    let time = TimeColumn::find(&sample).ok_or_else(|| no_times(text))?;
    let first_full = sample
        .iter()
        .position(|row| time.is_in(row) && time.others(row).any(numbers::is_number));
    let first_full = first_full
        .or_else(|| sample.iter().rposition(|row| time.is_in(row)))
        .unwrap_or_default();
    let header = sample[..first_full]
        .iter()
        .rposition(|row| !time.is_in(row) && !time.is_misspelt_in(row));
    let data = &sample[header.map_or(0, |header| header + 1)..];
    // A title with no header under it names no column.
    let header = header
        .map(|header| &sample[header])
        .filter(|header| header.width() > 1);
    let column = value_column(header, data, time, options)?;

    let width = header
        .map_or(0, Row::width)
        .max(data[0].width())
        .max(column + 1);
    let (mut times, mut values, mut footer) = (Vec::new(), Vec::new(), None);
    for row in rows(text, separator) {
        let row = row?;
        if row.line < data[0].line || header.is_some_and(|header| header.cells == row.cells) {
            continue;
        }
        let stamp = time.text(&row);
        // Such as a row of totals. It is a fault only if data follows.
        if !stamp.starts_with(|c: char| c.is_ascii_digit()) && !stamps::is_time(&stamp) {
            footer.get_or_insert((row.line, stamp));
            continue;
        }
        if let Some((line, stamp)) = &footer {
            return Err(stamps::not_a_time((*line, stamp)));
        }
        if row.width() > header.map_or(width, Row::width).max(column + 1) {
            let fix =
                "put numbers that hold a comma in quotes, or separate the columns with semicolons";
            return Err(format!(
                "line {}: it has more cells than there are columns; {fix}",
                row.line
            ));
        }
        if times.len() == MAX_ROWS {
            return Err(format!(
                "it has more than the limit of {MAX_ROWS} rows; export it with a longer step"
            ));
        }
        times.push((row.line, stamp));
        values.push((row.line, row.cell(column).to_owned()));
    }

    let (stamps, used_zone) = stamps::read(&borrowed(&times), options.date_order, options.zone)?;
    let numbers = numbers::read(&borrowed(&values), options.decimal, separator == b',')?;
    let lines = times.iter().map(|(line, _)| *line);
    Ok(Sheet {
        samples: in_order(stamps.into_iter().zip(numbers).zip(lines).collect())?,
        used_zone,
    })
}

/// The rows that are neither blank nor comments.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Result<Row, String>> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All);
    let rows = builder.from_reader(text.as_bytes()).into_records().map(|record| {
        let cells = record.map_err(|error| error.to_string())?;
        // A record's position is from before the empty lines that lead up to it.
        let empty_lines = |start: u64| text.bytes().skip(start as usize).take_while(|&byte| byte == b'\n').count();
        let line = cells.position().map_or(0, |start| start.line() + empty_lines(start.byte()) as u64);
        if cells.len() > MAX_COLUMNS {
            return Err(format!(
                "line {line}: it has more than the limit of {MAX_COLUMNS} columns; export fewer series"
            ));
        }
        Ok(Row { line, cells })
    });
    rows.filter(|row| {
        !row.as_ref()
            .is_ok_and(|row| row.width() == 0 || row.cell(0).starts_with("# "))
    })
}

fn no_times(text: &str) -> String {
    let fix = "each row needs a time, such as 2027-01-04T08:00:00Z or Unix seconds, and a number";
    // Spreadsheets count days from 1900, so these are the years 2000 to 2100.
    let is_day_number = |cell: &str| {
        cell.split([';', '\t'])
            .next()
            .and_then(|days| days.parse().ok())
            .is_some_and(|days| (36_526.0..73_051.0).contains(&days))
    };
    match rows(text, b',').take(2).last() {
        Some(Ok(row)) if is_day_number(row.cell(0)) => format!(
            "line {}: {} starts with what may be a spreadsheet's day number; format that column as dates and save again",
            row.line,
            quoted(&row.text())
        ),
        Some(Ok(row)) => format!(
            "line {}: there is no time in {}; {fix}",
            row.line,
            quoted(&row.text())
        ),
        Some(Err(error)) => error,
        None => format!("it is empty; {fix}"),
    }
}

fn value_column(
    header: Option<&Row>,
    data: &[Row],
    time: TimeColumn,
    options: &Options,
) -> Result<usize, String> {
    let heading = |index: usize| header.map_or("", |header| header.cell(index));
    let width = data
        .iter()
        .chain(header)
        .map(Row::width)
        .max()
        .unwrap_or_default();
    let mut columns: Vec<usize> = (0..width).filter(|&index| !time.covers(index)).collect();
    let called = |name: &str| {
        columns
            .iter()
            .copied()
            .find(|&index| heading(index).eq_ignore_ascii_case(name))
    };
    let list = |columns: &[usize]| {
        let name = |&index: &usize| {
            if heading(index).is_empty() {
                (index + 1).to_string()
            } else {
                quoted(heading(index))
            }
        };
        columns
            .iter()
            .take(12)
            .map(name)
            .collect::<Vec<_>>()
            .join(", ")
    };
    if let Some(asked) = options.column {
        let numbered = asked
            .parse::<usize>()
            .ok()
            .and_then(|number| number.checked_sub(1));
        let found = called(asked).or(numbered.filter(|index| columns.contains(index)));
        return found.ok_or_else(|| {
            format!(
                "it has no column {}; choose from {}",
                quoted(asked),
                list(&columns)
            )
        });
    }
    if let Some(index) = called(options.input) {
        return Ok(index);
    }
    // Labels, row numbers with no heading, and second spellings of the time are not values.
    let has_numbers = |index: usize| data.iter().any(|row| numbers::is_number(row.cell(index)));
    let is_named = |index: usize| !heading(index).is_empty() && !is_time_heading(heading(index));
    for keep in [&has_numbers as &dyn Fn(usize) -> bool, &is_named] {
        if columns.iter().any(|&index| keep(index)) {
            columns.retain(|&index| keep(index));
        }
    }
    match columns[..] {
        [only] => Ok(only),
        [] => Err(format!(
            "line {}: it has a time but no value; add a column of numbers",
            data[0].line
        )),
        _ => Err(format!(
            "line {}: it has several columns of values ({}); choose one, as in --input '{}=FILE#COLUMN'",
            header.unwrap_or(&data[0]).line,
            list(&columns),
            options.input
        )),
    }
}

fn in_order(mut rows: Vec<(Point, u64)>) -> Result<Vec<Point>, String> {
    rows.sort_by_key(|&((at, _), line)| (at, line));
    rows.dedup_by_key(|(point, _)| *point);
    if let Some([((at, _), first), (_, second)]) =
        rows.array_windows().find(|[a, b]| a.0.0 == b.0.0)
    {
        let fix = "keep one, or export the sum of the series";
        return Err(format!(
            "line {second}: line {first} has another value for {at}; {fix}"
        ));
    }
    if rows.iter().all(|((_, value), _)| value.is_none()) {
        return Err("no row has a value; export a time in which the series has data".into());
    }
    Ok(rows.into_iter().map(|(point, _)| point).collect())
}

fn borrowed(cells: &[(u64, String)]) -> Vec<Cell<'_>> {
    cells
        .iter()
        .map(|(line, text)| (*line, text.as_str()))
        .collect()
}

fn is_time_heading(heading: &str) -> bool {
    TIME_HEADINGS
        .iter()
        .any(|known| heading.eq_ignore_ascii_case(known))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", one_line(text, 60))
}

impl Row {
    fn cell(&self, index: usize) -> &str {
        // After a space, the CSV reader takes quotes for part of the cell.
        self.cells.get(index).unwrap_or_default().trim_matches('"')
    }

    /// The number of cells, less the empty ones at the end.
    fn width(&self) -> usize {
        (0..self.cells.len())
            .rfind(|&index| !self.cell(index).is_empty())
            .map_or(0, |last| last + 1)
    }

    fn has_time(&self) -> bool {
        (0..self.cells.len()).any(|index| stamps::is_time(self.cell(index)))
    }

    fn text(&self) -> String {
        self.cells.iter().collect::<Vec<_>>().join(",")
    }
}

impl TimeColumn {
    fn find(rows: &[Row]) -> Option<Self> {
        let count = |index: usize, test: &dyn Fn(&str) -> bool| {
            rows.iter().filter(|row| test(row.cell(index))).count()
        };
        let most = |index: usize, test: &dyn Fn(&str) -> bool| 2 * count(index, test) >= rows.len();
        let width = rows.iter().map(Row::width).max()?;
        // A count of bytes can pass for Unix seconds, so a heading or a written date weighs more than position.
        let rank = |&index: &usize| {
            let written = count(index, &|cell| {
                stamps::is_time(cell) && !numbers::is_number(cell)
            });
            (
                most(index, &stamps::is_time),
                count(index, &is_time_heading) > 0,
                written,
                count(index, &stamps::is_time),
            )
        };
        let index = (0..width)
            .rev()
            .filter(|&index| count(index, &stamps::is_time) > 0)
            .max_by_key(rank)?;
        let has_clock = |cell: &str| cell.contains(':') && stamps::is_time(cell);
        let is_clock =
            |cell: &str| stamps::is_time(&format!("2000-01-01 {cell}")) && cell.contains(':');
        Some(Self {
            index,
            clock_follows: count(index, &has_clock) == 0 && count(index + 1, &is_clock) > 0,
        })
    }

    fn covers(self, index: usize) -> bool {
        index == self.index || (self.clock_follows && index == self.index + 1)
    }

    fn text(self, row: &Row) -> String {
        let date = row.cell(self.index);
        if self.clock_follows {
            format!("{date} {}", row.cell(self.index + 1))
        } else {
            date.into()
        }
    }

    fn is_in(self, row: &Row) -> bool {
        stamps::is_time(&self.text(row))
    }

    /// A row of data with a bad time must not pass for the header.
    fn is_misspelt_in(self, row: &Row) -> bool {
        row.cell(self.index)
            .starts_with(|c: char| c.is_ascii_digit())
            && self.others(row).any(numbers::is_number)
    }

    fn others(self, row: &Row) -> impl Iterator<Item = &str> {
        (0..row.cells.len())
            .filter(move |&index| !self.covers(index))
            .map(|index| row.cell(index))
    }
}
