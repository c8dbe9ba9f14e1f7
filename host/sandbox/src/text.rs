//! Makes a plugin's text fit for status, logs and terminals.

/// One line of at most `limit` bytes, with nothing in it that could steer a terminal or forge a log
/// line.
pub fn one_line(text: &str, limit: usize) -> String {
    const CUT: &str = "...";
    let mut line = String::with_capacity(text.len().min(limit));
    for word in text
        .split(is_unprintable)
        .map(str::trim)
        .filter(|word| !word.is_empty())
    {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(word);
        if line.len() > limit {
            line.truncate(line.floor_char_boundary(limit.saturating_sub(CUT.len())));
            line.push_str(CUT);
            break;
        }
    }
    line
}

/// Control characters, Unicode's line separators, and the marks that reorder text.
fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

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
    fn control_characters_become_single_spaces() {
        assert_eq!(one_line("a\r\n  b\x1b[2J\u{202e}c\n", 100), "a b [2J c");
        assert_eq!(one_line("größer  als 3", 100), "größer  als 3");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(one_line("ääää", 8), "ääää");
        assert_eq!(one_line("äääää", 8), "ää...");
    }

    #[test]
    fn only_a_near_name_is_suggested() {
        assert_eq!(closest("timezone", ["steps", "timeZone"]), Some("timeZone"));
        assert_eq!(closest("colour", ["steps", "timeZone"]), None);
    }
}
