//! Drives the engine from event to event, as the controller would, and keeps what it did.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use trimsail_engine::{Cadence, Failure, Health, Machine, Plan, Plugins, Position};
use trimsail_manifests::{Problem, scalers::CheckedScaler};

use crate::{
    input::TooManyPods,
    series::Series,
    target::SimulatedTarget,
    time::{Period, later},
};

const MAX_POLLS: i128 = 5_000_000;
const MAX_CHANGES: usize = 1_000_000;
const MAX_DECISIONS: u64 = 25_000_000;

#[derive(Debug, thiserror::Error)]
pub enum SimulationError {
    #[error(
        "Scaler {scaler} would poll {polls} times, past the limit of {MAX_POLLS}; shorten the span or raise spec.interval"
    )]
    TooManyPolls { scaler: String, polls: i128 },
    #[error(
        "by {at}, Scaler {scaler} passes the limit of {MAX_CHANGES} changes or {MAX_DECISIONS} decisions; shorten the span"
    )]
    TooManyDecisions { scaler: String, at: Timestamp },
    #[error(transparent)]
    TooManyPods(#[from] TooManyPods),
    /// A policy's config is wrong, or its plugin is missing.
    #[error(transparent)]
    Policy(Problem),
}

/// What one Scaler did.
pub struct Timeline {
    pub scaler: String,
    pub start: Position,
    pub changes: Vec<Change>,
    pub outages: Vec<Outage>,
    /// The first time that a limit cut a verdict short.
    pub limited: Option<String>,
}

pub struct Change {
    pub at: Timestamp,
    pub from: Position,
    pub to: Position,
    pub reason: String,
}

/// All the time for which one policy failed.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outage {
    pub policy: String,
    pub first_at: Timestamp,
    pub seconds: f64,
    /// The message of its first failure.
    pub message: String,
}

impl Timeline {
    /// Runs one Scaler over the period. `on_progress` is given the simulated time after each decision.
    pub async fn simulate(
        checked: &CheckedScaler<'_>,
        mut target: SimulatedTarget,
        plugins: &impl Plugins,
        period: &Period,
        mut on_progress: impl FnMut(Timestamp),
    ) -> Result<Self, SimulationError> {
        // A dry run is simulated as it would act.
        let plan = Arc::new(Plan {
            dry_run: false,
            ..checked.plan.clone()
        });
        let mut now = period.from;
        target.start(now);
        let mut timeline = Self {
            scaler: checked.name(),
            start: target.position(),
            changes: Vec::new(),
            outages: Vec::new(),
            limited: None,
        };
        let (world, control) = target.view(now);
        let mut machine = Machine::new(plan.clone(), world, control, None, now);
        let mut next_poll = has_polled_inputs(&plan).then_some(now);
        let mut decisions = 0;

        while now < period.to {
            let is_poll = next_poll == Some(now);
            if is_poll {
                next_poll = Some(later(now, plan.interval));
            }
            target.read(now, is_poll)?;
            let (world, control) = target.view(now);
            machine.observe(world, control, now);
            machine.evaluate(plugins, now).await;
            timeline.act(&mut machine, &mut target, now);

            decisions += 1;
            if timeline.changes.len() > MAX_CHANGES || decisions > MAX_DECISIONS {
                return Err(SimulationError::TooManyDecisions {
                    scaler: timeline.scaler,
                    at: now,
                });
            }
            on_progress(now);

            let events = [
                machine.wake_at(now),
                next_poll,
                target.next_watched_change(now),
                Some(period.to),
            ];
            let next = events
                .into_iter()
                .flatten()
                .filter(|&at| at > now)
                .min()
                .unwrap_or(period.to);
            timeline.record_failures(checked, &machine, now, next.duration_since(now))?;
            now = next;
        }
        Ok(timeline)
    }

    /// Decides, writes, and shows the machine the write, as its watch would.
    fn act(&mut self, machine: &mut Machine, target: &mut SimulatedTarget, now: Timestamp) {
        // In a cluster a write causes another decision, which may change the count again.
        for _ in 0..2 {
            let (outcome, from) = (machine.decide(now), target.position());
            if self.limited.is_none() {
                self.limited.clone_from(&outcome.limited);
            }
            let mut show = |target: &SimulatedTarget| {
                let (world, control) = target.view(now);
                machine.observe(world, control, now);
            };
            if outcome.desired != from {
                target.write(outcome.desired, now);
                show(target);
            }
            target.let_autoscaler_act(now);
            if target.position() == from {
                return;
            }
            show(target);
            self.changes.push(Change {
                at: now,
                from,
                to: target.position(),
                reason: outcome.reason.clone(),
            });
        }
    }

    /// Adds to the failing policies' outages. A wrong config or a missing plugin is permanent, so it is an error.
    fn record_failures(
        &mut self,
        checked: &CheckedScaler,
        machine: &Machine,
        now: Timestamp,
        duration: SignedDuration,
    ) -> Result<(), SimulationError> {
        for policy in machine.policies() {
            let Health::Failing(failure) = &policy.health else {
                continue;
            };
            let Failure::Other(message) = failure else {
                return Err(SimulationError::Policy(
                    checked.problem(&policy.name, failure),
                ));
            };
            let seconds = duration.as_secs_f64();
            match self
                .outages
                .iter_mut()
                .find(|outage| outage.policy == policy.name)
            {
                Some(outage) => outage.seconds += seconds,
                None => self.outages.push(Outage {
                    policy: policy.name.clone(),
                    first_at: now,
                    seconds,
                    message: message.clone(),
                }),
            }
        }
        Ok(())
    }
}

/// Refuses a period that would take too long to simulate, before any history is fetched for it.
pub fn check_polls(checked: &CheckedScaler, period: &Period) -> Result<(), SimulationError> {
    let polls = period.length().as_nanos() / checked.plan.interval.as_nanos();
    if polls > MAX_POLLS && has_polled_inputs(&checked.plan) {
        return Err(SimulationError::TooManyPolls {
            scaler: checked.name(),
            polls,
        });
    }
    Ok(())
}

fn has_polled_inputs(plan: &Plan) -> bool {
    plan.inputs
        .values()
        .any(|cadence| *cadence == Cadence::Polled)
}

/// The count of all the timelines together.
pub fn replicas(timelines: &[Timeline]) -> Series {
    let mut changes: Vec<&Change> = timelines
        .iter()
        .flat_map(|timeline| &timeline.changes)
        .collect();
    changes.sort_by_key(|change| change.at);
    let start: f64 = timelines
        .iter()
        .map(|timeline| f64::from(timeline.start.replicas))
        .sum();
    let totals = changes.iter().scan(start, |total, change| {
        *total += f64::from(change.to.replicas) - f64::from(change.from.replicas);
        Some((change.at, *total))
    });
    Series::steps(start, totals)
}
