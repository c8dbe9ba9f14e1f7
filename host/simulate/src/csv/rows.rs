//! Splits text into rows, within the limits on a row's size.

use std::io::{Read, Take};

use csv::{Reader, ReaderBuilder, StringRecord, Trim};

use super::error::{CsvError, MAX_COLUMNS, MAX_ROW_MIB};

const MAX_ROW_BYTES: u64 = MAX_ROW_MIB << 20;

/// A cell's line and text.
pub type Cell<'a> = (u64, &'a str);

pub struct Row {
    pub line: u64,
    pub cells: StringRecord,
}

/// The rows that are neither blank nor comments, up to and including the first error.
pub struct Rows<'a> {
    text: &'a str,
    reader: Reader<Take<&'a [u8]>>,
    has_failed: bool,
}

impl<'a> Rows<'a> {
    /// Every line of `text` must end in a bare line feed.
    pub fn new(text: &'a str, separator: u8) -> Self {
        let reader = ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .trim(Trim::All)
            .from_reader(text.as_bytes().take(0));
        Self {
            text,
            reader,
            has_failed: false,
        }
    }

    fn read_row(&mut self) -> Result<Option<Row>, CsvError> {
        // The reader skips empty lines, so its position may be before the row's start.
        let position = self.reader.position();
        let unread = self.text.bytes().skip(position.byte() as usize);
        let empty_lines = unread.take_while(|&byte| byte == b'\n').count() as u64;
        let line = position.line() + empty_lines;
        let start = position.byte() + empty_lines;

        // The parser holds a whole row, at eight bytes or more a cell. So its input ends just past
        // the limit.
        self.reader
            .get_mut()
            .set_limit(empty_lines + MAX_ROW_BYTES + 1);
        let mut cells = StringRecord::new();
        let read = self.reader.read_record(&mut cells);
        if self.reader.position().byte() > start + MAX_ROW_BYTES {
            return Err(CsvError::RowTooLong { line });
        }

        let has_row = read.map_err(CsvError::Syntax)?;
        if cells.len() > MAX_COLUMNS {
            return Err(CsvError::TooManyColumns { line });
        }
        Ok(has_row.then_some(Row { line, cells }))
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Row, CsvError>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.has_failed {
            let row = self.read_row().transpose()?;
            self.has_failed = row.is_err();
            if !row.as_ref().is_ok_and(Row::is_blank_or_comment) {
                return Some(row);
            }
        }
        None
    }
}

impl Row {
    pub fn cell(&self, index: usize) -> &str {
        // After a space, the CSV reader takes quotes for part of the cell.
        self.cells.get(index).unwrap_or_default().trim_matches('"')
    }

    /// The number of cells, less the empty ones at the end.
    pub fn width(&self) -> usize {
        (0..self.cells.len())
            .rfind(|&index| !self.cell(index).is_empty())
            .map_or(0, |last| last + 1)
    }

    fn is_blank_or_comment(&self) -> bool {
        self.width() == 0 || self.cell(0).starts_with("# ")
    }

    pub fn text(&self) -> String {
        self.cells.iter().collect::<Vec<_>>().join(",")
    }
}
