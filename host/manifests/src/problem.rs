//! What is wrong with a file, and where.

use std::{fmt, sync::Arc};

/// A file, and a line where one is known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Location {
    pub file: Arc<str>,
    pub line: Option<u64>,
}

/// Something that cannot be read, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{location}: {message}")]
pub struct Problem {
    pub location: Location,
    pub message: String,
}

impl Problem {
    pub(crate) fn of_file(file: &str, message: impl fmt::Display) -> Self {
        Self {
            location: Location {
                file: file.into(),
                line: None,
            },
            message: message.to_string(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.file),
            None => f.write_str(&self.file),
        }
    }
}
