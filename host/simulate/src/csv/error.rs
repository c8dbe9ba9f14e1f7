//! Why a CSV file is refused, and the limits that it must keep.

use jiff::Timestamp;
use trimsail_sandbox::one_line;

pub const MAX_FILE_MIB: u64 = 64;
pub const MAX_ROW_MIB: u64 = 1;
pub const MAX_ROWS: usize = 1_100_000;
pub const MAX_COLUMNS: usize = 1000;

const ROW_FORMAT: &str =
    "each row needs a time, such as 2027-01-04T08:00:00Z or Unix seconds, and a number";

/// Each message names the line, the cause and the fix. A `text` has been through `quoted`.
#[derive(Debug, thiserror::Error)]
pub enum CsvError {
    #[error(transparent)]
    Syntax(csv::Error),
    #[error("it is empty; {ROW_FORMAT}")]
    Empty,
    #[error("it has more than the limit of {MAX_ROWS} rows; export it with a longer step")]
    TooManyRows,
    #[error(
        "line {line}: the row is longer than the limit of {MAX_ROW_MIB} MiB; close any open quote, or export fewer series"
    )]
    RowTooLong { line: u64 },
    #[error(
        "line {line}: it has more than the limit of {MAX_COLUMNS} columns; export fewer series"
    )]
    TooManyColumns { line: u64 },
    #[error(
        "line {line}: it has more cells than there are columns; put numbers that hold a comma in \
         quotes, or separate the columns with semicolons"
    )]
    ExtraCells { line: u64 },

    #[error("line {line}: there is no time in {text}; {ROW_FORMAT}")]
    NoTimeColumn { line: u64, text: String },
    #[error(
        "line {line}: {text} starts with what may be a spreadsheet's day number; format that \
         column as dates and save again"
    )]
    DayNumber { line: u64, text: String },
    #[error(
        "line {line}: {text} is not a time; write one such as 2027-01-04T08:00:00Z, or Unix seconds"
    )]
    NotATime { line: u64, text: String },
    #[error(
        "line {line}: {text} could start with the day or the month; pass --date-order day-first or month-first"
    )]
    AmbiguousDate { line: u64, text: String },
    #[error("line {line}: the clocks skip {text} in {zone}; pass the file's --time-zone")]
    SkippedTime {
        line: u64,
        text: String,
        zone: String,
    },
    #[error(
        "line {line}: line {first} has another value for {at}; keep one, or export the sum of the series"
    )]
    RepeatedTime {
        line: u64,
        first: u64,
        at: Timestamp,
    },

    #[error("it has no column {text}; choose from {choices}")]
    UnknownColumn { text: String, choices: String },
    #[error("line {line}: it has a time but no value; add a column of numbers")]
    NoValueColumn { line: u64 },
    #[error(
        "line {line}: it has several columns of values ({choices}); choose one, as in --input '{input}=FILE#COLUMN'"
    )]
    SeveralValueColumns {
        line: u64,
        choices: String,
        input: String,
    },
    #[error(
        "line {line}: {text} is not a number; export bare numbers (in Grafana, turn off \"Formatted data\")"
    )]
    NotANumber { line: u64, text: String },
    #[error("line {line}: {text} has another decimal mark than the rest; use one throughout")]
    MixedDecimalMarks { line: u64, text: String },
    #[error(
        "line {line}: {text} could be {with_point} or {with_comma}; pass --decimal point or --decimal comma"
    )]
    AmbiguousNumber {
        line: u64,
        text: String,
        with_point: f64,
        with_comma: f64,
    },
    #[error("no row has a value; export a time in which the series has data")]
    NoValues,
}

/// Text from the file, made short and safe to print.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", one_line(text, 60))
}
