//! Writes YAML that stays correct when its unprintable characters are escaped.

use serde::Serialize;
use trimsail_text::{escape, needs_escape};

pub fn to_yaml(value: &impl Serialize) -> anyhow::Result<String> {
    let yaml = serde_saphyr::to_string(value)?;
    if !yaml.contains(needs_escape) {
        return Ok(yaml);
    }

    // The YAML writer leaves bidirectional controls raw, and an escape has its meaning only in
    // double quotes. JSON is YAML with every key and string in double quotes.
    let json = serde_json::to_string_pretty(value)?;
    Ok(escape(&json).into_owned() + "\n")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn escaped_keys_and_values_read_back_unchanged() {
        for control in [
            '\u{7f}', '\u{85}', '\u{9b}', '\u{200f}', '\u{2028}', '\u{202e}', '\u{2066}',
        ] {
            let value = json!({
                format!("key{control}"): [format!("a{control}b"), 1, null],
                "lines": format!("one\n\\{control}\n'two'\n"),
                "long": format!("{}{control}", "word ".repeat(100)),
            });
            let yaml = to_yaml(&value).unwrap();
            assert!(!yaml.contains(control), "{yaml:?}");
            assert_eq!(
                serde_saphyr::from_str::<Value>(&yaml).unwrap(),
                value,
                "{yaml}"
            );
        }
    }
}
