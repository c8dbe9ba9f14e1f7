//! Reads a user's file as text, up to a limit.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use crate::decode::decode;

/// The name that stands for standard input.
pub const STDIN: &str = "-";

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read it: {0}")]
    Io(io::Error),
    #[error("it is larger than the limit of {limit_mib} MiB; split it or leave some of it out")]
    TooLarge { limit_mib: u64 },
}

/// What messages call the file.
pub fn name(path: &Path) -> String {
    if path == Path::new(STDIN) {
        "<stdin>".into()
    } else {
        path.display().to_string()
    }
}

/// Opens a file, or standard input.
pub fn open(path: &Path) -> Result<Box<dyn Read>, ReadError> {
    if path == Path::new(STDIN) {
        return Ok(Box::new(io::stdin().lock()));
    }
    Ok(Box::new(File::open(path).map_err(ReadError::Io)?))
}

/// The text of a file or of standard input.
pub fn read_text(path: &Path, limit_mib: u64) -> Result<String, ReadError> {
    let limit = limit_mib << 20;
    let mut bytes = Vec::new();
    open(path)?
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(ReadError::Io)?;

    if bytes.len() as u64 > limit {
        return Err(ReadError::TooLarge { limit_mib });
    }
    Ok(decode(&bytes).into_owned())
}
