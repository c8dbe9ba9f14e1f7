//! Makes a plugin's text fit for status, logs and terminals.

pub use trimsail_text::one_line;

/// The name that `typed` is most likely a misspelling of, if any is near.
pub fn closest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = one_line(typed, 64).to_lowercase();
    let scored = names
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_name_is_suggested() {
        assert_eq!(closest("timezone", ["steps", "timeZone"]), Some("timeZone"));
        assert_eq!(closest("colour", ["steps", "timeZone"]), None);
    }
}
