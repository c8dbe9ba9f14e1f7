//! A little data that outlives the call: one value for each policy and target. It is kept in the target's checkpoint, so
//! it survives restarts and reloads, anyone who can read the Scaler can read it, and each change costs a write.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Result, glue::host::state as host};

/// What was saved last. State that does not read as a `T`, as after an upgrade of the plugin, counts as none.
pub fn load<T: DeserializeOwned>() -> Option<T> {
    serde_json::from_str(&load_text()?).ok()
}

/// Replaces the state with a value's JSON. It is kept only if the call returns a decision.
pub fn save<T: Serialize>(value: &T) -> Result<()> {
    save_text(&serde_json::to_string(value)?);
    Ok(())
}

/// What was saved last, as text.
pub fn load_text() -> Option<String> {
    host::load()
}

/// Replaces the state with text.
pub fn save_text(text: &str) {
    host::save(Some(text));
}

/// Removes the state.
pub fn clear() {
    host::save(None);
}
