//! Writes YAML that stays correct when its unprintable characters are escaped.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;
use trimsail_text::{escape, needs_escape};

pub fn to_yaml(value: &impl Serialize) -> anyhow::Result<String> {
    let yaml = serde_saphyr::to_string(value)?;
    if !yaml.contains(needs_escape) {
        return Ok(yaml);
    }

    // The YAML writer leaves bidirectional controls raw, and an escape has its meaning only in double quotes. This
    // second pass sorts the fields by name, so it is kept for the values that need it.
    let quoted = serde_saphyr::to_string(&Quoted(&serde_json::to_value(value)?))?;
    Ok(escape(&quoted).into_owned())
}

/// A value or a key, written with double quotes around each string that needs an escape.
struct Quoted<'a, T: ?Sized>(&'a T);

impl Serialize for Quoted<'_, str> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.contains(needs_escape) {
            DoubleQuoted(self.0).serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl Serialize for Quoted<'_, Value> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) => Quoted(text.as_str()).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Quoted)),
            Value::Object(fields) => serializer.collect_map(
                fields
                    .iter()
                    .map(|(key, value)| (Quoted(key.as_str()), Quoted(value))),
            ),
            scalar => scalar.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
