//! YAML written inline in a test, at any indentation.

use serde_json::Value;

/// One YAML document as JSON.
#[track_caller]
pub fn yaml(text: &str) -> Value {
    let [document] = documents(text)
        .try_into()
        .expect("exactly one YAML document");
    document
}

/// Each document of a YAML stream as JSON.
#[track_caller]
pub fn documents(text: &str) -> Vec<Value> {
    match serde_saphyr::from_multiple(&dedent(text)) {
        Ok(documents) => documents,
        Err(error) => panic!("bad YAML: {error}"),
    }
}

pub(crate) fn dedent(text: &str) -> String {
    let filled = text.lines().filter(|line| !line.trim().is_empty());
    let indent = filled
        .map(|line| line.len() - line.trim_start_matches(' ').len())
        .min()
        .unwrap_or(0);
    text.lines()
        .flat_map(|line| [line.get(indent..).unwrap_or(""), "\n"])
        .collect()
}
