//! The SDKs, templates and WIT that the binary carries, since none of them is published elsewhere.

/// Each file's path under `embedded/`, and its text.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// The files under one folder, by their paths inside it.
pub fn files(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    let prefix = format!("{folder}/");
    FILES
        .iter()
        .filter_map(move |(path, text)| Some((path.strip_prefix(&prefix)?, *text)))
}
