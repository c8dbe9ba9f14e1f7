//! One run of one policy, and the traits through which the engine asks for one.

use std::{collections::BTreeSet, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    Decision, Failure, Limits, ObjectRef, Policy, Reading, RuleId, Snapshot, UNLIMITED_CEILING,
    Verdict, time::later,
};

/// The soonest that `wake-at` runs a policy again.
const SHORTEST_SLEEP: SignedDuration = SignedDuration::from_secs(1);
/// A policy that asks for a time further off than this is waiting for a change, not for the clock.
const HORIZON: SignedDuration = SignedDuration::from_hours(24 * 366 * 10);

/// The plugins that one Scaler can use.
pub trait Plugins: Sync {
    /// Whether the named plugin can run, and as which version.
    fn state(&self, plugin: &str) -> PluginState;

    /// The same for one target. A rollout gives some targets another version than the rest.
    fn for_target(&self, plugin: &str, _target: &ObjectRef) -> TargetPlugin {
        TargetPlugin {
            state: self.state(plugin),
            revision: 0,
        }
    }

    /// Runs the version that [`Plugins::for_target`] names. `config` is JSON. Whatever goes wrong is in
    /// the result.
    fn evaluate(
        &self,
        plugin: &str,
        config: &str,
        snapshot: &Snapshot,
    ) -> impl Future<Output = Evaluation> + Send;
}

/// The plugins of each rule on a target. A name can mean another plugin in another namespace.
pub trait RulePlugins: Sync {
    type Plugins: Plugins;

    /// For an id that is no rule's, any that include `pause`.
    fn of(&self, rule: &RuleId) -> &Self::Plugins;
}

impl<P: Plugins> RulePlugins for P {
    type Plugins = Self;

    fn of(&self, _: &RuleId) -> &Self {
        self
    }
}

/// How a policy's latest run went.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Health {
    /// Its plugin or one of its inputs is not there yet. Its earlier verdicts stand.
    #[default]
    Waiting,
    Good,
    Failing(Failure),
}

/// One run, for logs and recordings.
#[derive(Clone, Debug)]
pub struct Run {
    pub policy: Arc<Policy>,
    pub digest: Arc<str>,
    pub snapshot: Snapshot,
    pub evaluation: Evaluation,
}

/// A plugin as one target has it. Any change runs its policies again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetPlugin {
    pub state: PluginState,
    /// Changes when the plugin needs a run of the same version, as to compare a new one with it.
    pub revision: u32,
}

/// Whether a plugin can run.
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
    /// The earliest time that it asked for, as asked. One past the calendar's end is
    /// [`Timestamp::MAX`].
    pub wake_at: Option<Timestamp>,
    /// The state after the call: the snapshot's, unless the policy saved another.
    pub state: Option<String>,
    /// Those of the Scaler's inputs that it tried to read.
    pub inputs_read: BTreeSet<String>,
    pub logs: Vec<LogLine>,
    pub usage: Usage,
    /// It used no clock and no sample's time, so the same values would get the same answer later.
    #[serde(skip)]
    pub ignores_time: bool,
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
            ignores_time: false,
        }
    }
}

impl Evaluation {
    /// Whether the run read an input that has no reading yet, so that a failure is not the plugin's
    /// fault.
    pub fn awaits_input(&self, snapshot: &Snapshot) -> bool {
        let inputs = &snapshot.world.inputs;
        let mut readings = self.inputs_read.iter().filter_map(|name| inputs.get(name));
        readings.any(|reading| **reading == Reading::Pending)
    }

    /// When a policy that ran at `now` is to run again for the clock's sake.
    pub(crate) fn wake_time(&self, now: Timestamp) -> Option<Timestamp> {
        let asked = self.wake_at.filter(|&at| at < later(now, HORIZON));
        asked.map(|at| at.max(later(now, SHORTEST_SLEEP)))
    }
}

/// Runs a policy, and turns an answer that the Scaler cannot accept into a failure.
pub(crate) async fn evaluate_within(
    plugins: &impl Plugins,
    policy: &Policy,
    limits: Limits,
    snapshot: &Snapshot,
) -> Evaluation {
    let mut evaluation = plugins
        .evaluate(&policy.plugin, &policy.config, snapshot)
        .await;
    let mut verdicts = evaluation.result.iter().flat_map(|it| &it.verdicts);
    if let Some(cause) = verdicts.find_map(|&verdict| refusal(verdict, limits)) {
        evaluation.result = Err(Failure::Other(cause));
    }
    evaluation
}

fn refusal(verdict: Verdict, limits: Limits) -> Option<String> {
    let highest = match verdict {
        Verdict::Bound {
            min: Some(min),
            max: Some(max),
        } if min > max => {
            return Some(format!(
                "it answered with a bound whose minimum, {min}, is above its maximum, {max}"
            ));
        }
        Verdict::Bound { min, max } => min.max(max)?,
        Verdict::Want(count) | Verdict::Pin(count) => count,
        Verdict::Hold(_) => return None,
    };
    (limits.max.is_none() && highest > UNLIMITED_CEILING).then(|| {
        format!(
            "it asked for more than {UNLIMITED_CEILING} replicas; if that is meant, set \
             spec.maxReplicas"
        )
    })
}
