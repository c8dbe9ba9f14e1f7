//! One decision on live data, by the same path as the controller's, with nothing written.

use std::{sync::Arc, time::Duration};

use anyhow::Context as _;
use jiff::Timestamp;
use tokio::time::Instant;
use trimsail_api::{Scaler, scaler::status::NotReadyReason};
use trimsail_engine::{
    Health, NextChange, ObjectRef, Outcome, Position, Reading, Run, SavedPolicy, World,
};

use super::{Services, roster::Roster, services::Shift};
use crate::{
    Context,
    discovery::Kind,
    not_ready::NotReady,
    notify::Notify,
    watches::{Object, Stored},
};

/// What a Scaler would do now.
pub struct Trial {
    pub targets: Vec<Decided>,
    /// Why it would not be `Ready`. Conflicts are left out, as they are for any dry run.
    pub trouble: Option<NotReady>,
}

/// The decision for one target.
pub struct Decided {
    /// The object that would be written.
    pub target: Arc<ObjectRef>,
    pub present: Position,
    /// What the policies saw, readings included.
    pub world: World,
    /// Each policy as it stands, `pause` last.
    pub policies: Vec<SavedPolicy>,
    /// The latest run of each policy that has a plugin.
    pub runs: Vec<Run>,
    pub outcome: Arc<Outcome>,
    pub next_change: Option<NextChange>,
}

/// Decides as a dry run that carries on from `scaler`'s status. It waits up to `patience` for plugins and readings.
pub async fn decide_once(
    context: &Arc<Context>,
    mut scaler: Scaler,
    patience: Duration,
) -> anyhow::Result<Trial> {
    scaler.spec.dry_run = true;
    let entries = scaler.status.take().unwrap_or_default().targets;
    let object = Object::trim(&Kind::of::<Scaler>(), &serde_json::to_string(&scaler)?);
    let object = Arc::new(object.context("the Scaler has no metadata")?);
    let (shift, notify) = (
        Shift::begin(&Services::start(context).await?, None),
        Notify::default(),
    );
    let mut roster = Roster::new(&shift, &object, &entries, &notify);

    let (deadline, mut runs) = (Instant::now() + patience, Vec::new());
    let now = loop {
        let now = Timestamp::now();
        roster.observe(&object, now);
        runs.extend(roster.evaluate(now).await);
        if is_complete(&roster) || Instant::now() >= deadline {
            break now;
        }
        notify.notified_or(Some(deadline)).await;
    };
    roster.foresee().await;

    let decided = roster.members.values_mut().filter_map(|member| {
        let live = member.deciding()?;
        live.decide(now);
        let (world, policies) = (live.machine.world().clone(), live.machine.policies());
        let latest_run = |policy: &SavedPolicy| {
            let is_its = |run: &&Run| run.snapshot.world.target.reference == world.target.reference;
            runs.iter()
                .filter(is_its)
                .rfind(|run| run.policy.name == policy.name)
                .cloned()
        };
        Some(Decided {
            target: live.view.reference.clone(),
            present: live.machine.present(),
            runs: live.machine.policies().filter_map(latest_run).collect(),
            policies: policies.cloned().collect(),
            outcome: live.outcome.clone()?,
            next_change: live.next_change(),
            world,
        })
    });
    Ok(Trial {
        targets: decided.collect(),
        trouble: roster.trouble(),
    })
}

/// Whether every list, plugin and first reading has arrived.
fn is_complete(roster: &Roster) -> bool {
    let is_starting = |trouble: NotReady| trouble.reason == NotReadyReason::Starting;
    !roster.trouble().is_some_and(is_starting)
        && roster.members.values().all(|member| match member.live() {
            Some(live) => {
                live.machine
                    .world()
                    .inputs
                    .values()
                    .all(|reading| **reading != Reading::Pending)
                    && live
                        .machine
                        .policies()
                        .all(|policy| policy.health != Health::Waiting)
            }
            None => !member.trouble_seeing().is_some_and(is_starting),
        })
}
