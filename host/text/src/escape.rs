//! Escapes the characters with which text could control a terminal, or read as other than it is.

use std::borrow::Cow;

/// Control characters, Unicode's line separators, and the bidirectional controls, which reorder
/// text.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether [`escape`] changes the character. It leaves those below the space, which are line ends
/// and colours in our own output, and which JSON and YAML writers escape themselves.
pub fn needs_escape(c: char) -> bool {
    c > ' ' && is_unprintable(c)
}

/// Writes such characters as `\u202e`, which keeps their meaning in JSON and in double-quoted YAML.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }

    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_escaped_and_letters_are_not() {
        assert_eq!(
            escape("a\u{7f}\u{9b}\u{61c}\u{200f}\u{202e}\u{2066}"),
            r"a\u007f\u009b\u061c\u200f\u202e\u2066"
        );
        assert_eq!(escape("größer → שלום\n"), "größer → שלום\n");
    }
}
