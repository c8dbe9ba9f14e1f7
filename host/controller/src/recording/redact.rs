//! Blanks the parts of a pod template in which people put passwords.

use std::sync::Arc;

use serde_json::Value;
use trimsail_engine::Reading;

const BLANK: &str = "[redacted]";

/// An object's JSON without its containers' commands, arguments, variables' values and probes'
/// headers' values. `None` where there is nothing to blank.
pub fn object(json: &str) -> Option<String> {
    if !json.contains("ontainers\"") || !json.starts_with(['{', '[']) {
        return None;
    }
    // What is too deep to look into may hold anything.
    let Ok(mut object) = serde_json::from_str::<Value>(json) else {
        return Some("{}".into());
    };
    blank(&mut object, false).then(|| object.to_string())
}

/// The same for a watched object.
pub fn reading(reading: &mut Arc<Reading>) {
    if let Reading::Document(text) = reading.as_ref()
        && let Some(blanked) = object(text)
    {
        *reading = Arc::new(Reading::Document(blanked));
    }
}

/// The same for what `pointer` took out of a container, which no longer shows where it came from.
pub fn part(reading: &mut Arc<Reading>, pointer: &str) {
    let mut inside = pointer
        .split('/')
        .skip_while(|field| !lists_containers(field));
    let (Reading::Document(text), Some(_)) = (reading.as_ref(), inside.next()) else {
        return;
    };
    let is_secret = inside.any(|field| matches!(field, "value" | "args" | "command"));
    let blanked = match serde_json::from_str::<Value>(text) {
        _ if is_secret => Some(BLANK.into()),
        Ok(mut part) => blank(&mut part, true).then(|| part.to_string()),
        // Plain text, such as an image's name.
        Err(_) => None,
    };
    if let Some(blanked) = blanked {
        *reading = Arc::new(Reading::Document(blanked));
    }
}

fn lists_containers(field: &str) -> bool {
    field == "containers" || field.ends_with("Containers")
}

/// Returns whether it changed anything.
fn blank(value: &mut Value, in_container: bool) -> bool {
    let mut changed = false;
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| changed |= blank(item, in_container)),
        Value::Object(fields) => {
            for (name, value) in fields {
                let blanked = match name.as_str() {
                    "value" if in_container => BLANK.into(),
                    "args" | "command" if in_container => Value::from([BLANK]),
                    name => {
                        changed |= blank(value, in_container || lists_containers(name));
                        continue;
                    }
                };
                (*value, changed) = (blanked, true);
            }
        }
        _ => {}
    }
    changed
}
