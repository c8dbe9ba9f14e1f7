//! What `explain` finds, as `-o json` prints it.

use jiff::{Timestamp, tz::TimeZone};
use kube::ResourceExt;
use serde::Serialize;
use trimsail_api::{
    Scaler,
    scaler::status::{
        LIMITED, OVERRIDDEN, PAUSED, Pair, PolicyStatus, READY, RangeStatus, TargetStatus, UNSERVED,
    },
};
use trimsail_engine::{ObjectRef, SavedPolicy};
use trimsail_manifests::scalers;

use crate::{
    autoscalers::ScaledBy,
    decision::{NextChange, PolicyResult, Size},
    hosts::{Hosts, Warning, is_observed, lease_of},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Why the rest may be out of date.
    pub warnings: Vec<Warning>,
    pub scalers: Vec<ScalerReport>,
    /// For one workload, every Scaler that matches it.
    pub rules: Vec<ScaledBy>,
    /// For a workload, the autoscalers other than Scalers that scale it.
    pub other_autoscalers: Vec<ScaledBy>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScalerReport {
    pub namespace: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<u32>,
    /// Unknown for a Scaler that the user cannot read.
    pub ready: Option<bool>,
    pub dry_run: bool,
    /// What keeps it from doing all that its spec says.
    pub problems: Vec<Problem>,
    pub targets: Vec<Target>,
    /// How many targets are neither in its status nor in a checkpoint.
    pub omitted_targets: usize,
    /// The latest Events, oldest first.
    pub changes: Vec<PastChange>,
    #[serde(skip)]
    pub is_host_stopped: bool,
    #[serde(skip)]
    pub zone: Option<TimeZone>,
}

/// One target of one Scaler.
pub struct Entry {
    pub status: TargetStatus,
    /// False if it was made from a checkpoint.
    pub is_listed: bool,
}

#[derive(Serialize)]
pub struct Problem {
    pub reason: String,
    pub message: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub target: ObjectRef,
    pub current: Size,
    pub desired: Size,
    pub baseline: Size,
    /// The replicas that exist, which a checkpoint does not tell.
    pub actual: Option<u32>,
    pub reason: String,
    /// The policy whose verdict sets the count. None does while the target is at its baseline.
    pub winner: Option<String>,
    pub policies: Vec<Policy>,
    pub next_changes: Vec<NextChange>,
}

#[derive(Serialize)]
pub struct Policy {
    pub name: String,
    #[serde(flatten)]
    pub result: PolicyResult,
}

#[derive(Serialize)]
pub struct PastChange {
    pub at: Timestamp,
    pub object: String,
    pub message: String,
}

impl Entry {
    pub fn listed(status: &TargetStatus) -> Self {
        Self {
            status: status.clone(),
            is_listed: true,
        }
    }
}

impl ScalerReport {
    pub fn new(scaler: &Scaler, entries: &[Entry], hosts: &Hosts) -> Self {
        let status = scaler.status.clone().unwrap_or_default();
        let problem = |reason: &str, message: &str| Problem {
            reason: reason.into(),
            message: message.into(),
        };
        let stale = (!is_observed(scaler))
            .then(|| problem("NotObserved", "no host has taken up its latest spec"));
        let unready = status
            .condition(READY)
            .filter(|ready| ready.status != "True")
            .map(|ready| problem(&ready.reason, &ready.message));
        let restrictions = [PAUSED, LIMITED, OVERRIDDEN, UNSERVED]
            .into_iter()
            .filter_map(|kind| Some(problem(kind, &status.condition(kind)?.message)));
        let skipped = status.skipped.iter().map(|it| problem("Skipped", it));

        let rule = ScaledBy {
            namespace: scaler.namespace().unwrap_or_default(),
            name: scaler.name_any(),
            priority: scaler.spec.priority,
            lease: lease_of(scaler).map(Into::into),
            ..ScaledBy::default()
        };
        let report = Self::unreadable(&rule, entries, hosts);
        Self {
            ready: Some(stale.is_none() && unready.is_none() && !report.is_host_stopped),
            dry_run: scaler.spec.dry_run || status.host.as_ref().is_some_and(|it| it.dry_run),
            problems: (stale.into_iter().chain(unready))
                .chain(restrictions)
                .chain(skipped)
                .collect(),
            zone: scalers::zone(&scaler.spec),
            ..report
        }
    }

    /// What is known of a Scaler without reading it.
    pub fn unreadable(rule: &ScaledBy, entries: &[Entry], hosts: &Hosts) -> Self {
        Self {
            namespace: rule.namespace.clone(),
            name: rule.name.clone(),
            priority: rule.priority,
            ready: None,
            dry_run: false,
            problems: Vec::new(),
            targets: entries.iter().map(|it| Target::new(it, rule)).collect(),
            omitted_targets: 0,
            changes: Vec::new(),
            is_host_stopped: hosts.is_stopped(rule.lease.as_deref()),
            zone: None,
        }
    }

    /// Adds to the coming changes of its only target.
    pub fn extend_forecast(&mut self, changes: Vec<NextChange>) {
        if let [only] = &mut self.targets[..] {
            only.next_changes.extend(changes);
        }
    }
}

impl Target {
    fn new(Entry { status, is_listed }: &Entry, rule: &ScaledBy) -> Self {
        let size = |replicas, pair: fn(&RangeStatus) -> Pair| Size {
            replicas,
            range: status.range.as_ref().map(|range| pair(range).into()),
        };
        let next = status.next_change.iter();
        Self {
            target: status.reference(),
            current: size(status.configured, |range| range.configured),
            desired: size(status.desired, |range| range.desired),
            baseline: size(status.baseline, |range| range.baseline),
            actual: is_listed.then_some(status.actual),
            reason: status.reason.clone(),
            winner: winner(status, rule).map(|policy| policy.name.clone()),
            policies: status.policies.iter().map(Policy::new).collect(),
            next_changes: next
                .map(|next| trimsail_engine::NextChange::from(next).into())
                .collect(),
        }
    }
}

/// The engine's reason opens with the policy that won, and then names its Scaler if that is a
/// layer.
fn winner<'a>(entry: &'a TargetStatus, rule: &ScaledBy) -> Option<&'a PolicyStatus> {
    let (reason, _limits) = (entry.reason.split_once("; held to")).unwrap_or((&entry.reason, ""));
    let is_this_rules = match rule.priority {
        Some(_) => reason.contains(&format!("(Scaler {}, priority", rule.id())),
        None => !reason.contains("(Scaler "),
    };
    let opens_reason = |policy: &&PolicyStatus| {
        (reason.strip_prefix(&policy.name))
            .is_some_and(|rest| rest.starts_with(": ") || rest.starts_with(" is failing"))
    };
    (entry.policies.iter().find(opens_reason)).filter(|_| is_this_rules)
}

impl Policy {
    fn new(status: &PolicyStatus) -> Self {
        // Checkpoints, and the entries of a large selection, leave the error's text out.
        let see_status = (status.failures).map(|_| "see the Scaler's Ready condition".into());
        Self {
            name: status.name.clone(),
            result: match status.error.clone().or(see_status) {
                Some(error) => PolicyResult::Failed { error },
                None => PolicyResult::Decided(SavedPolicy::from(status).decision),
            },
        }
    }
}
