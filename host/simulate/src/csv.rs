//! Reads a time series from CSV, as dashboards and spreadsheets save it. Ambiguous files are
//! refused.

mod columns;
mod error;
mod numbers;
mod reader;
mod rows;
#[cfg(test)]
mod tests;
mod timestamps;

pub use error::CsvError;
pub(crate) use error::MAX_FILE_MIB;
pub use numbers::Decimal;
pub(crate) use reader::{Options, read};
pub use timestamps::DateOrder;
