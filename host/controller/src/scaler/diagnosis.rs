//! Puts what is wrong with one target into words.

use trimsail_api::scaler::status::NotReadyReason;
use trimsail_engine::{Failure, Health, PAUSE, Reading, SavedPolicy};

use super::{
    member::{Duty, Live, Member},
    spec::Spec,
};
use crate::{not_ready::NotReady, targets::Address};

/// The most basic of a member's faults. A selector skips what something else scales, so that is no fault of its own.
pub(super) fn of(address: &Address, member: &Member, spec: &Spec) -> Option<NotReady> {
    let writing = member.target.trouble();
    if let Some(conflict) = member.conflict.as_ref().filter(|_| member.selected) {
        return writing.or_else(|| {
            (!spec.is_selector()).then(|| NotReady::new(NotReadyReason::Conflict, conflict))
        });
    }
    let deciding = match (member.duty, member.live()) {
        (Duty::Decide, Some(live)) => NotReady::worst(of_decision(address, live, spec)),
        (Duty::Wait, _) if member.selected && member.unseen.is_none() => Some(NotReady::starting(
            "the Scaler that had the target to give back its baseline",
        )),
        _ => None,
    };
    let deciding = deciding.map(|trouble| match spec.is_selector() {
        true => NotReady {
            message: format!("{address}: {}", trouble.message),
            ..trouble
        },
        false => trouble,
    });
    NotReady::worst(
        [member.trouble_seeing(), writing, deciding]
            .into_iter()
            .flatten(),
    )
}

fn of_decision(address: &Address, live: &Live, spec: &Spec) -> impl Iterator<Item = NotReady> {
    let unset = live.view.unset.then(|| {
        let message =
            format!("{address} has no replica count; set one, or give the Scaler a minimum");
        NotReady::new(NotReadyReason::ReplicasUnset, message)
    });
    let inputs =
        live.machine
            .world()
            .inputs
            .iter()
            .filter_map(|(name, reading)| match &**reading {
                Reading::Failed(cause) => Some(NotReady::new(
                    NotReadyReason::InputFailed,
                    format!("spec.inputs.{name}: {cause}"),
                )),
                _ => None,
            });
    let policies = live
        .machine
        .policies()
        .filter_map(|policy| of_policy(policy, spec));
    let contested = live
        .outcome
        .as_ref()
        .filter(|outcome| outcome.contested)
        .map(|_| contested(live));
    unset
        .into_iter()
        .chain(inputs)
        .chain(policies)
        .chain(contested)
}

fn of_policy(policy: &SavedPolicy, spec: &Spec) -> Option<NotReady> {
    let name = &policy.name;
    let failure = match &policy.health {
        Health::Good => return None,
        Health::Waiting => {
            return Some(NotReady::starting(format_args!(
                "the plugin or the inputs of policy {name}"
            )));
        }
        Health::Failing(failure) => failure,
    };
    let Some(index) = spec
        .plan
        .policies
        .iter()
        .position(|listed| listed.name == *name)
    else {
        let reason = if matches!(failure, Failure::Config(_)) {
            NotReadyReason::InvalidPause
        } else {
            NotReadyReason::PolicyFailed
        };
        return Some(NotReady::new(
            reason,
            format!("{PAUSE} holds the count: {failure}"),
        ));
    };
    Some(match failure {
        Failure::Missing(_) => NotReady::new(
            NotReadyReason::PluginNotFound,
            format!("spec.policies[{index}].plugin: {failure}"),
        ),
        Failure::Config(_) => NotReady::new(
            NotReadyReason::InvalidConfig,
            format!("spec.policies[{index}].config: {failure}"),
        ),
        Failure::Other(_) => NotReady::new(
            NotReadyReason::PolicyFailed,
            format!("policy {name} failed: {failure}"),
        ),
    })
}

fn contested(live: &Live) -> NotReady {
    let (what, fields) = match live.view.control.range() {
        Some(_) => ("range", "/spec/minReplicas and /spec/maxReplicas"),
        None => ("count", "/spec/replicas"),
    };
    let writer = live.other_writer.as_deref().unwrap_or("another writer");
    let message = format!(
        "{writer} keeps undoing the {what}, so shrinking backs off; remove the {what} from the manifest that it \
         applies, or for Argo CD set ignoreDifferences on {fields} and the sync option RespectIgnoreDifferences=true"
    );
    NotReady::new(NotReadyReason::Contested, message)
}
