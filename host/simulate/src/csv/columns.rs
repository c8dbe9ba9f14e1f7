//! Finds the column of times and the column of values in a file's first rows.

use super::{
    error::{CsvError, quoted},
    numbers,
    rows::Row,
    timestamps,
};

const TIME_HEADINGS: [&str; 5] = ["time", "timestamp", "date", "datetime", "ts"];

/// Where a row's time is: in one column, or in a column of dates and the next.
#[derive(Clone, Copy)]
pub struct TimeColumn {
    index: usize,
    clock_follows: bool,
}

impl TimeColumn {
    pub fn find(rows: &[Row]) -> Option<Self> {
        let count = |index: usize, test: &dyn Fn(&str) -> bool| {
            rows.iter().filter(|row| test(row.cell(index))).count()
        };
        let most = |index: usize, test: &dyn Fn(&str) -> bool| 2 * count(index, test) >= rows.len();
        let width = rows.iter().map(Row::width).max()?;
        // A count of bytes can pass for Unix seconds, so a heading or a written date weighs more
        // than position.
        let rank = |&index: &usize| {
            let written = count(index, &|cell| {
                timestamps::is_time(cell) && !numbers::is_number(cell)
            });
            (
                most(index, &timestamps::is_time),
                count(index, &is_time_heading) > 0,
                written,
                count(index, &timestamps::is_time),
            )
        };
        let index = (0..width)
            .rev()
            .filter(|&index| count(index, &timestamps::is_time) > 0)
            .max_by_key(rank)?;
        let has_clock = |cell: &str| cell.contains(':') && timestamps::is_time(cell);
        let is_clock =
            |cell: &str| timestamps::is_time(&format!("2000-01-01 {cell}")) && cell.contains(':');
        Some(Self {
            index,
            clock_follows: count(index, &has_clock) == 0 && count(index + 1, &is_clock) > 0,
        })
    }

    fn covers(self, index: usize) -> bool {
        index == self.index || (self.clock_follows && index == self.index + 1)
    }

    pub fn text(self, row: &Row) -> String {
        let date = row.cell(self.index);
        if self.clock_follows {
            format!("{date} {}", row.cell(self.index + 1))
        } else {
            date.into()
        }
    }

    pub fn is_in(self, row: &Row) -> bool {
        timestamps::is_time(&self.text(row))
    }

    /// A row of data with a bad time must not pass for the header.
    pub fn is_misspelt_in(self, row: &Row) -> bool {
        row.cell(self.index)
            .starts_with(|c: char| c.is_ascii_digit())
            && self.others(row).any(numbers::is_number)
    }

    pub fn others(self, row: &Row) -> impl Iterator<Item = &str> {
        (0..row.cells.len())
            .filter(move |&index| !self.covers(index))
            .map(|index| row.cell(index))
    }
}

/// The index of the column of values: the one `asked` for, the one named after the input, or the
/// only candidate.
pub fn value_column(
    header: Option<&Row>,
    data: &[Row],
    time: TimeColumn,
    asked: Option<&str>,
    input: &str,
) -> Result<usize, CsvError> {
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
    if let Some(asked) = asked {
        let numbered = asked
            .parse::<usize>()
            .ok()
            .and_then(|number| number.checked_sub(1));
        let found = called(asked).or(numbered.filter(|index| columns.contains(index)));
        return found.ok_or_else(|| CsvError::UnknownColumn {
            text: quoted(asked),
            choices: list(&columns),
        });
    }
    if let Some(index) = called(input) {
        return Ok(index);
    }
    // Labels, row numbers with no heading, and other columns of times are not values.
    let has_numbers = |index: usize| data.iter().any(|row| numbers::is_number(row.cell(index)));
    let is_named = |index: usize| !heading(index).is_empty() && !is_time_heading(heading(index));
    for keep in [&has_numbers as &dyn Fn(usize) -> bool, &is_named] {
        if columns.iter().any(|&index| keep(index)) {
            columns.retain(|&index| keep(index));
        }
    }
    match columns[..] {
        [only] => Ok(only),
        [] => Err(CsvError::NoValueColumn { line: data[0].line }),
        _ => Err(CsvError::SeveralValueColumns {
            line: header.unwrap_or(&data[0]).line,
            choices: list(&columns),
            input: input.into(),
        }),
    }
}

fn is_time_heading(heading: &str) -> bool {
    TIME_HEADINGS
        .iter()
        .any(|known| heading.eq_ignore_ascii_case(known))
}
