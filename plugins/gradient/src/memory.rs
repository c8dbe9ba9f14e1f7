//! What outlives a call: the change being held, and when the scale-in period began. Each change of it costs a status
//! write, so it changes only when a hold begins or ends.

use trimsail_sdk::prelude::*;

const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<Held>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period_from: Option<Instant>,
}

/// A count to move towards.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    /// Up or down.
    pub direction: Direction,
    pub replicas: u32,
    /// The input that called for it. None for the period.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub intent: Intent,
    /// Its start rather than its end, so that an edit of the cooldown applies at once.
    pub since: Instant,
}

impl Memory {
    pub fn load() -> Self {
        let saved = state::load::<Self>().filter(|memory| memory.version == VERSION);
        saved.unwrap_or(Self {
            version: VERSION,
            held: None,
            period_from: None,
        })
    }

    pub fn save(&self) -> Result<()> {
        if self.held.is_none() && self.period_from.is_none() {
            state::clear();
            return Ok(());
        }
        state::save(self)
    }
}
