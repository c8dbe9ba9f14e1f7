//! One run of one policy, and the seam through which the engine asks for one.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Decision, Failure, Snapshot};

/// The plugins that one Scaler can use.
pub trait Plugins: Sync {
    /// Whether the named plugin can run, and as which version.
    fn state(&self, plugin: &str) -> PluginState;

    /// Runs the version that [`Plugins::state`] names. `config` is JSON. Whatever goes wrong is in the result.
    fn evaluate(
        &self,
        plugin: &str,
        config: &str,
        snapshot: &Snapshot,
    ) -> impl Future<Output = Evaluation> + Send;
}

/// Whether a plugin can run. A change of state runs its policies again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PluginState {
    /// It is being fetched or compiled. Its policies are waited for, not failed.
    Loading,
    /// There is no such plugin, or no version of it loads. Holds the cause and the fix.
    Missing(String),
    /// `digest` is `sha256:` and the hash of the component, in hex.
    Ready { digest: Arc<str> },
}

/// All that came of one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluation {
    pub result: Result<Decision, Failure>,
    /// The earliest time that it asked for, as asked. One past the calendar's end is [`Timestamp::MAX`].
    pub wake_at: Option<Timestamp>,
    /// The state after the call: the snapshot's, unless the policy saved another.
    pub state: Option<String>,
    /// Those of the Scaler's inputs that it tried to read.
    pub inputs_read: BTreeSet<String>,
    pub logs: Vec<LogLine>,
    pub usage: Usage,
}

/// A line that a plugin logged or printed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLine {
    pub level: Level,
    pub message: String,
}

/// How much a log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// What a run cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub fuel: u64,
    pub memory_bytes: u64,
}

impl From<Result<Decision, Failure>> for Evaluation {
    /// A run that read, asked and logged nothing.
    fn from(result: Result<Decision, Failure>) -> Self {
        let (inputs_read, logs, usage) = Default::default();
        Self {
            result,
            wake_at: None,
            state: None,
            inputs_read,
            logs,
            usage,
        }
    }
}
