//! Makes untrusted text fit for status, logs and terminals.

use crate::escape::is_unprintable;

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
}
