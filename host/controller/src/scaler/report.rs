//! What a Scaler's status should say, and which differences are worth a write.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use trimsail_api::{
    ScalerStatus,
    scaler::{
        Selection,
        status::{FORMAT_VERSION, LIMITED, PAUSED, READY, TargetStatus, condition, stored_time},
        target::{HPA_KIND, INSTANCE_GROUP_KIND},
    },
};
use trimsail_engine::PAUSE;

use super::{member::Live, roster::Roster};
use crate::{metrics::ScalerGauges, not_ready::NotReady};

/// Past this many targets, their entries hold only what must be saved.
const MOST_IN_FULL: usize = 20;
const MOST_SKIPPED: usize = 20;

pub(super) fn status(
    roster: &Roster,
    trouble: Option<NotReady>,
    stored: &ScalerStatus,
    now: Timestamp,
) -> ScalerStatus {
    let mut targets = Vec::with_capacity(roster.members.len());
    targets.extend(roster.members.values().filter_map(|member| member.entry()));
    if targets.len() > MOST_IN_FULL {
        targets.iter_mut().for_each(shorten);
    }
    let total = |count: fn(&TargetStatus) -> u32| {
        targets
            .iter()
            .map(|it| u64::from(count(it)))
            .reduce(|a, b| a + b)
    };
    let (current_replicas, desired_replicas) = (total(|it| it.configured), total(|it| it.desired));
    let skipped = roster
        .members
        .values()
        .filter(|member| member.selected && roster.spec.is_selector());
    let reason = match &trouble {
        Some(trouble) => trouble.message.clone(),
        None if roster.spec.plan.dry_run => {
            format!("dry run{}: {}", distance(&targets), why(roster))
        }
        None => why(roster),
    };
    ScalerStatus {
        format_version: Some(FORMAT_VERSION),
        observed_generation: Some(roster.spec.generation),
        conditions: conditions(roster, trouble, stored, now),
        reason,
        target: roster
            .spec
            .selection
            .as_ref()
            .map_or_else(|_| stored.target.clone(), |it| label(it, targets.len())),
        current_replicas,
        desired_replicas,
        skipped: skipped
            .filter_map(|member| member.conflict.clone())
            .take(MOST_SKIPPED)
            .collect(),
        targets,
    }
}

pub(super) fn gauges(status: &ScalerStatus) -> ScalerGauges {
    ScalerGauges {
        configured: status.current_replicas.unwrap_or_default(),
        actual: status
            .targets
            .iter()
            .map(|target| u64::from(target.actual))
            .sum(),
        desired: status.desired_replicas.unwrap_or_default(),
        ready: status
            .condition(READY)
            .is_some_and(|ready| ready.status == "True"),
        limited: status.condition(LIMITED).is_some(),
        paused: status.condition(PAUSED).is_some(),
    }
}

/// Whether two differ at most in reasons and in the numbers of wants, which quote live readings.
pub(super) fn says_the_same(one: &ScalerStatus, other: &ScalerStatus) -> bool {
    let essence = |status: &ScalerStatus| {
        let mut status = status.clone();
        status.reason.clear();
        status
            .conditions
            .iter_mut()
            .for_each(|it| it.last_transition_time = stored_time(Timestamp::UNIX_EPOCH));
        for target in &mut status.targets {
            target.reason.clear();
            for policy in &mut target.policies {
                policy.reason.clear();
                policy
                    .verdicts
                    .iter_mut()
                    .for_each(|verdict| verdict.want = verdict.want.and(Some(0)));
            }
        }
        status
    };
    one == other || essence(one) == essence(other)
}

fn shorten(entry: &mut TargetStatus) {
    entry.reason.clear();
    entry
        .next_change
        .iter_mut()
        .for_each(|next| next.reason.clear());
    entry.policies.retain(|policy| {
        policy.name != PAUSE || !policy.verdicts.is_empty() || policy.failures.is_some()
    });
    for policy in &mut entry.policies {
        // The digest says which version saved the state.
        policy.digest.take_if(|_| policy.state.is_none());
        (policy.reason, policy.error) = Default::default();
    }
}

fn label(selection: &Selection, targets: usize) -> String {
    match selection {
        Selection::Workload { kind, name } => format!("{}/{name}", kind.kind),
        Selection::Hpa { name } => format!("{HPA_KIND}/{name}"),
        Selection::InstanceGroup(group) => format!("{INSTANCE_GROUP_KIND}/{}", group.name),
        Selection::Matching { .. } if targets == 1 => "1 workload".into(),
        Selection::Matching { .. } => format!("{targets} workloads"),
    }
}

fn why(roster: &Roster) -> String {
    let mut reasons = roster
        .members
        .iter()
        .filter_map(|(address, member)| Some((address, member.live()?.reason())));
    match reasons.next() {
        Some((_, reason)) if reasons.clone().all(|(_, other)| other == reason) => reason.into(),
        Some((address, reason)) => {
            format!("each target has its own reason; for {address}, {reason}")
        }
        None if roster.is_deleting() => "being deleted".into(),
        None => "the selector matches no workload that is free to scale".into(),
    }
}

/// How far a dry run is from what the targets hold.
fn distance(targets: &[TargetStatus]) -> String {
    let ranges = targets.iter().filter_map(|target| target.range.as_ref());
    if let (Some(range), [_]) = (
        ranges
            .clone()
            .find(|range| range.desired != range.configured),
        targets,
    ) {
        return format!(
            ", would set the range to {}..{}",
            range.desired.min, range.desired.max
        );
    }
    match targets
        .iter()
        .map(|target| i64::from(target.desired) - i64::from(target.configured))
        .sum::<i64>()
    {
        0 => String::new(),
        more @ 1.. => format!(", {more} above the live count"),
        fewer => format!(", {} below the live count", -fewer),
    }
}

fn conditions(
    roster: &Roster,
    trouble: Option<NotReady>,
    stored: &ScalerStatus,
    now: Timestamp,
) -> Vec<Condition> {
    let condition = |kind: &str, holds: bool, reason: String, message: String| Condition {
        reason,
        message,
        ..condition(kind, holds, roster.spec.generation, &stored.conditions, now)
    };
    let first = |find: fn(&Live) -> Option<&str>| {
        let (address, text) = roster
            .members
            .iter()
            .find_map(|(address, it)| Some((address, find(it.live()?)?)))?;
        Some(if roster.spec.is_selector() {
            format!("{address}: {text}")
        } else {
            text.into()
        })
    };
    let ready = match trouble {
        Some(NotReady { reason, message }) => {
            condition(READY, false, format!("{reason:?}"), message)
        }
        None => condition(READY, true, READY.into(), String::new()),
    };
    let limited = first(|live| live.outcome.as_ref()?.limited.as_deref());
    let limited = limited.map(|message| condition(LIMITED, true, "CutShort".into(), message));
    let paused =
        first(pause_in_effect).map(|message| condition(PAUSED, true, "Annotated".into(), message));
    [Some(ready), limited, paused]
        .into_iter()
        .flatten()
        .collect()
}

/// A pause is reported only once its count has been written.
fn pause_in_effect(live: &Live) -> Option<&str> {
    let outcome = live
        .outcome
        .as_ref()
        .filter(|outcome| outcome.desired == live.machine.present())?;
    let pause = live
        .machine
        .policies()
        .last()
        .filter(|pause| pause.failures == 0)?;
    outcome.is_paused().then_some(&pause.decision.reason)
}
