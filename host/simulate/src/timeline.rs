//! Drives the engine from event to event, as the controller would, and keeps what it did.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use trimsail_engine::{
    Cadence, Failure, Health, Machine, Match, Plan, Plugins, Position, Rule, SavedPolicy,
};
use trimsail_manifests::{Problem, scalers::CheckedScaler};

use crate::{
    input::TooManyPods,
    layers::Layers,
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

/// What happened to one target.
pub struct Timeline {
    /// The name of [`Layers::subject`].
    pub scaler: String,
    pub start: Position,
    pub changes: Vec<Change>,
    /// The Scalers that applied: the base, and then by priority.
    pub layers: Vec<Layer>,
}

/// How one Scaler fared on a target.
#[derive(Serialize)]
pub struct Layer {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<u32>,
    #[serde(rename = "failures")]
    pub outages: Vec<Outage>,
    /// The first time that a limit cut a verdict short.
    #[serde(skip_serializing_if = "Option::is_none")]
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
    /// Runs one target's Scalers over the period. `target` has their inputs, in the same order.
    /// `on_progress` is given the simulated time after each decision.
    pub async fn simulate(
        layers: &Layers<'_>,
        mut target: SimulatedTarget,
        plugins: &impl Plugins,
        period: &Period,
        mut on_progress: impl FnMut(Timestamp),
    ) -> Result<Self, SimulationError> {
        let mut now = period.from;
        target.start(now);
        let layer = |checked: &&CheckedScaler| Layer {
            name: checked.name(),
            priority: checked.scaler.spec.priority,
            outages: Vec::new(),
            limited: None,
        };
        let mut timeline = Self {
            scaler: layers.subject.name(),
            start: target.position(),
            changes: Vec::new(),
            layers: layers.scalers.iter().map(layer).collect(),
        };

        // A dry run is simulated as it would act.
        let rules: Vec<_> = layers
            .scalers
            .iter()
            .map(|it| Arc::new(it.rule()))
            .collect();
        let first_poll = |rule: &Arc<Rule>| has_polled_inputs(&rule.plan).then_some(now);
        let mut next_polls: Vec<_> = rules.iter().map(first_poll).collect();
        let mut machine = Machine::new(
            &target.observation(now),
            matches(&rules, &target),
            None,
            now,
        );
        let mut decisions = 0;

        while now < period.to {
            for (place, next_poll) in next_polls.iter_mut().enumerate() {
                let is_poll = *next_poll == Some(now);
                if is_poll {
                    *next_poll = Some(later(now, rules[place].plan.interval));
                }
                target.read(place, now, is_poll)?;
            }
            machine.observe(&target.observation(now), matches(&rules, &target), now);
            machine.evaluate(plugins, now, |_, _| {}).await;
            timeline.act(&mut machine, &rules, &mut target, now);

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
                target.next_watched_change(now),
                Some(period.to),
            ];
            let next = events
                .into_iter()
                .chain(next_polls.iter().copied())
                .flatten()
                .filter(|&at| at > now)
                .min()
                .unwrap_or(period.to);
            for (place, layer) in timeline.layers.iter_mut().enumerate() {
                let policies = machine.policies(&rules[place].id);
                layer.record_failures(
                    layers.scalers[place],
                    policies,
                    now,
                    next.duration_since(now),
                )?;
            }
            now = next;
        }
        Ok(timeline)
    }

    /// Decides, writes, and shows the machine the write, as its watch would.
    fn act(
        &mut self,
        machine: &mut Machine,
        rules: &[Arc<Rule>],
        target: &mut SimulatedTarget,
        now: Timestamp,
    ) {
        // In a cluster a write causes another decision, which may change the count again.
        for _ in 0..2 {
            let (outcome, from) = (machine.decide(now), target.position());
            for (layer, rule) in self.layers.iter_mut().zip(rules) {
                if layer.limited.is_none() {
                    layer.limited = outcome.rule(&rule.id).and_then(|it| it.limited.clone());
                }
            }
            let mut show = |target: &SimulatedTarget| {
                machine.observe(&target.observation(now), matches(rules, target), now);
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
}

impl Layer {
    /// Adds to the failing policies' outages. A wrong config or a missing plugin is permanent, so
    /// it is an error.
    fn record_failures<'a>(
        &mut self,
        checked: &CheckedScaler,
        policies: impl Iterator<Item = &'a SavedPolicy>,
        now: Timestamp,
        duration: SignedDuration,
    ) -> Result<(), SimulationError> {
        for policy in policies {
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

fn matches(rules: &[Arc<Rule>], target: &SimulatedTarget) -> Vec<Match> {
    let with_readings = |(place, rule): (usize, &Arc<Rule>)| Match {
        inputs: target.readings(place).clone(),
        ..Match::new(rule.clone())
    };
    rules.iter().enumerate().map(with_readings).collect()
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
