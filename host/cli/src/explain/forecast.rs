//! Status holds only the next scheduled change. This works out those after it, by running the schedules here.

use std::sync::Arc;

use jiff::Timestamp;
use trimsail_api::{
    Scaler,
    scaler::status::{PAUSED, TargetStatus},
};
use trimsail_engine::{Control, Counts, Health, Machine, Position, World};
use trimsail_manifests::scalers::SCHEDULE;
use trimsail_sandbox::Library;

use crate::answer::NextChange;

const CHANGES: usize = 4;

/// Nothing, unless the first change that it finds is the one in status: the host may see what cannot be seen from here.
pub async fn after_the_next(scaler: &Scaler, entry: &TargetStatus) -> Vec<NextChange> {
    let is_paused = scaler
        .status
        .as_ref()
        .is_some_and(|status| status.condition(PAUSED).is_some());
    let Some(next) = entry.next_change.as_ref().filter(|_| !is_paused) else {
        return Vec::new();
    };
    let mut changes = foresee(scaler, entry).await.unwrap_or_default().into_iter();
    let agrees = changes
        .next()
        .is_some_and(|first| (first.at, first.to.replicas) == (next.at.0, next.replicas));
    if agrees {
        changes.collect()
    } else {
        Vec::new()
    }
}

async fn foresee(scaler: &Scaler, entry: &TargetStatus) -> Option<Vec<NextChange>> {
    let mut plan = scaler.spec.plan().ok()?;
    plan.policies.retain(|policy| policy.plugin == SCHEDULE);
    plan.dry_run = false;
    let view = |position: Position| {
        let mut world = World::default();
        world.target.counts = Counts::settled(position.replicas);
        let autoscaler = if entry.workload.is_some() {
            Control::Hpa
        } else {
            Control::Group
        };
        (world, position.range.map_or(Control::Count, autoscaler))
    };

    let (library, mut now, mut changes) = (Library::open(None).ok()?, Timestamp::now(), Vec::new());
    let (world, control) = view(Position {
        replicas: entry.configured,
        range: entry.range.as_ref().map(|range| range.configured.into()),
    });
    let mut machine = Machine::new(Arc::new(plan), world, control, Some(&entry.saved()), now);
    while changes.len() < CHANGES {
        machine.evaluate(&library, now).await;
        let (world, control) = view(machine.decide(now).desired);
        machine.observe(world, control, now);
        machine.foresee(&library).await;
        let is_sound = machine
            .policies()
            .all(|policy| policy.health == Health::Good);
        let Some(next) = machine.next_change().filter(|_| is_sound) else {
            break;
        };
        now = next.at;
        changes.push(next.into());
    }
    Some(changes)
}
