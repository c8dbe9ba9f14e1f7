//! Reads a user's file as text, up to a limit.

use std::{fs::File, io::Read, path::Path};

/// The name that stands for standard input.
pub const STDIN: &str = "-";

/// What messages call the file.
pub fn name(path: &Path) -> String {
    if path == Path::new(STDIN) {
        "<stdin>".into()
    } else {
        path.display().to_string()
    }
}

/// A file, or standard input.
pub fn open(path: &Path) -> Result<Box<dyn Read>, String> {
    Ok(if path == Path::new(STDIN) {
        Box::new(std::io::stdin().lock())
    } else {
        Box::new(File::open(path).map_err(unreadable)?)
    })
}

/// The text of a file or of standard input: UTF-8, or what a byte-order mark says. Other bytes become U+FFFD.
pub fn read_text(path: &Path, limit_mib: u64) -> Result<String, String> {
    let (limit, mut bytes) = (limit_mib << 20, Vec::new());
    open(path)?
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(unreadable)?;
    if bytes.len() as u64 > limit {
        return Err(format!(
            "it is larger than the limit of {limit_mib} MiB; split it or leave some of it out"
        ));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn unreadable(error: std::io::Error) -> String {
    format!("cannot read it: {error}")
}
