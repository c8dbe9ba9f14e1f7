//! A Scaler's status. It is only a report: what must be remembered is in checkpoints.

mod convert;

pub(crate) use convert::converted;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In format 1, status was the store of baselines. A host of that time leaves a later format alone.
pub const FORMAT_VERSION: u32 = 2;

/// True while the Scaler does its whole job.
pub const READY: &str = "Ready";
/// Present and true while `minReplicas` or `maxReplicas` cuts a verdict short.
pub const LIMITED: &str = "Limited";
/// Present and true while a pause annotation applies.
pub const PAUSED: &str = "Paused";
/// Present and true while a Scaler of higher priority changes what this one comes to.
pub const OVERRIDDEN: &str = "Overridden";
/// Present and true while `namespaceSelector` matches namespaces that the host does not serve.
pub const UNSERVED: &str = "Unserved";

/// Why `Ready` is false, from the most to the least basic fault. Status shows the first that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum NotReadyReason {
    /// A field of the spec is wrong.
    InvalidSpec,
    /// The host lacks a permission, or the operator has not granted the target.
    Forbidden,
    /// The cluster does not serve the target's kind, or it has no `/scale`.
    KindNotFound,
    TargetNotFound,
    /// The target cannot be read just now.
    TargetUnavailable,
    /// A custom resource has no replica count yet.
    ReplicasUnset,
    /// A selector matches more workloads than the limit.
    TooManyTargets,
    /// A host with another Lease scales the target.
    OtherHost,
    /// Something else scales the target.
    Conflict,
    /// An older selector matches the same workload, and neither has a priority.
    Hidden,
    WriteFailed,
    /// It is being deleted, and a pause keeps a target from getting its baseline back.
    DeletionPaused,
    /// A pause annotation cannot be read, so the count is held.
    InvalidPause,
    PluginNotFound,
    /// A plugin refuses its policy's config.
    InvalidConfig,
    InputFailed,
    PolicyFailed,
    /// Another writer keeps undoing the count.
    Contested,
    /// A plugin or a first reading has yet to arrive.
    Starting,
}

/// What the Scaler is doing and why. It changes only when that does, so it holds no live reading.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ScalerStatus {
    /// The version of this format. From 2 on, baselines and policy state are in ScalerCheckpoints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format_version: Option<u32>,
    /// The generation of the spec that this describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The host that wrote this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<HostStatus>,
    /// `Ready`, and while they apply `Limited`, `Paused`, `Overridden` and `Unserved`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// One line on why the count is what it is, or on what is wrong.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The target, in short.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub target: String,
    /// The configured count, summed over the targets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_replicas: Option<u64>,
    /// The desired count, summed over the targets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired_replicas: Option<u64>,
    /// The objects that the Scaler scales or still owes their baseline, up to 1,000 and 512 KiB.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<TargetStatus>,
    /// How many more there are than `targets` lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted_targets: Option<u32>,
    /// The first 20 workloads that the selector matches but leaves alone, and why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HostStatus {
    /// Its Lease, as `namespace/name`. The status is current only while that is being renewed.
    pub lease: String,
    /// It runs with `--dry-run`, and scales nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
}

/// One scaled object.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetStatus {
    /// The object's API version.
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's namespace. For a GCE autoscaler, its project and its zone or region.
    pub namespace: String,
    /// The object's name.
    pub name: String,
    /// Tells the object from a later one of the same name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// For an HPA, the workload that it scales. The counts are that workload's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload: Option<WorkloadRef>,
    /// The count in its spec.
    pub configured: u32,
    /// The replicas that exist.
    pub actual: u32,
    /// The count that the policies lead to.
    pub desired: u32,
    /// Where the count would be with no bound or pin. The target returns to it.
    pub baseline: u32,
    /// Counts that the host is about to write. Any other new count is someone else's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub announced: Vec<AnnouncedCount>,
    /// Someone else set the count to 0. Unless `minReplicas` is 0, it and wants are off while the count stays there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub switched_off: bool,
    /// For an HPA or a GCE autoscaler, its minimum and maximum.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<RangeStatus>,
    /// Why the count became what it is.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// What the clock does to it next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_change: Option<NextChangeStatus>,
    /// Each policy's answer when status was last written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<PolicyStatus>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadRef {
    pub api_version: String,
    pub kind: String,
    pub name: String,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AnnouncedCount {
    pub replicas: u32,
    /// The scheduled edge at which it will be written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RangeStatus {
    /// The pair that it holds.
    pub configured: Pair,
    /// The pair that the policies lead to.
    pub desired: Pair,
    /// Its own pair, which comes back when no verdict applies.
    pub baseline: Pair,
    /// Pairs that the host is about to write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub announced: Vec<AnnouncedPair>,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    pub min: u32,
    pub max: u32,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AnnouncedPair {
    pub min: u32,
    pub max: u32,
    /// The scheduled edge at which it will be written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NextChangeStatus {
    /// When, in UTC.
    pub at: Time,
    /// The count then, if the baseline stays.
    pub replicas: u32,
    /// An autoscaler's pair then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<Pair>,
    /// The policy that brings it, and its reason.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PolicyStatus {
    /// The policy's name.
    pub name: String,
    /// The plugin's name, where it differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
    /// The digest of the component that runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Its last good verdicts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verdicts: Vec<VerdictStatus>,
    /// Its reason for them.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// What it saved for its next run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// Its failures in a row, counted as far as `fallback.after`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failures: Option<u32>,
    /// Why it is failing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// One verdict: exactly one of these is set.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VerdictStatus {
    /// The load needs this many replicas.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub want: Option<u32>,
    /// Stay inside this range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bound: Option<BoundStatus>,
    /// Exactly this many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pin: Option<u32>,
    /// Do not move this way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<HoldStatus>,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoundStatus {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max: Option<u32>,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HoldStatus {
    Up,
    Down,
    Both,
}

impl ScalerStatus {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.type_ == kind)
    }
}

/// A condition that has yet to get its reason and message. If `before` has it the same way, it
/// keeps that time.
pub fn condition(
    kind: &str,
    holds: bool,
    generation: i64,
    before: &[Condition],
    now: Timestamp,
) -> Condition {
    let status = if holds { "True" } else { "False" };
    let unchanged = before
        .iter()
        .find(|old| old.type_ == kind && old.status == status);
    Condition {
        type_: kind.into(),
        status: status.into(),
        observed_generation: Some(generation),
        last_transition_time: unchanged
            .map_or_else(|| stored_time(now), |old| old.last_transition_time.clone()),
        reason: String::new(),
        message: String::new(),
    }
}

/// Kubernetes keeps times to the second. Cutting them here lets a status compare equal to its
/// stored copy.
pub fn stored_time(at: Timestamp) -> Time {
    Time(Timestamp::from_second(at.as_second()).unwrap_or(at))
}
