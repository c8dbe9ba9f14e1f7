//! Drives the engine from event to event, as the controller would, and keeps what it did.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use trimsail_engine::{
    Cadence, Failure, Health, Machine, Match, Observation, Plan, Plugins, Position, Rule,
    SavedPolicy, Verdict,
};
use trimsail_manifests::{Problem, scalers::CheckedScaler};

use crate::{
    answers::Answers,
    input::TooManyPods,
    layers::Layers,
    pods::PodSet,
    score::Demand,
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
    /// Such as `Deployment shop/web`, if it is a workload in the files that a selector matched.
    pub workload: Option<String>,
    /// The replicas that a count of 1 stands for. A CronJob's stands for none.
    pub weight: u32,
    pub start: Position,
    /// How long a new pod takes to become ready. Those at the start are ready.
    pub startup: SignedDuration,
    pub changes: Vec<Change>,
    /// The Scalers that applied: the base, and then by priority.
    pub layers: Vec<Layer>,
    /// The loads by which it is scored.
    pub demands: Vec<Demand>,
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
    /// Of the changes at one instant, those of a later round waited for the earlier ones.
    pub round: u32,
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
        target: SimulatedTarget,
        plugins: &impl Plugins,
        period: &Period,
        mut on_progress: impl FnMut(Timestamp),
    ) -> Result<Self, SimulationError> {
        let mut run = Run::start(layers, target, period);
        while run.next < period.to {
            let now = run.next;
            run.step(plugins, now, 0).await?;
            on_progress(now);
        }
        run.finish()
    }

    /// The replicas that it runs at `position`.
    pub fn replicas_at(&self, position: Position) -> f64 {
        f64::from(position.replicas) * f64::from(self.weight)
    }

    pub fn changes_in(&self, period: &Period) -> usize {
        let is_inside = |change: &&Change| (period.from..period.to).contains(&change.at);
        self.changes.iter().filter(is_inside).count()
    }

    /// The replicas that were ready. Those that are still starting are the first to be removed.
    pub fn ready(&self) -> Series {
        let mut pods = PodSet::all_ready(self.start.replicas, self.startup, Timestamp::MIN);
        let mut steps = Vec::new();
        for (index, change) in self.changes.iter().enumerate() {
            pods.resize(change.to.replicas, change.at);

            let until = self.changes.get(index + 1).map(|next| next.at);
            let times = std::iter::successors(Some(change.at), |&at| pods.next_ready(at));
            for at in times.take_while(|&at| until.is_none_or(|until| at < until)) {
                let ready = f64::from(pods.counts(at).ready) * f64::from(self.weight);
                steps.push((at, ready));
            }
        }
        Series::steps(self.replicas_at(self.start), steps.into_iter())
    }
}

/// One target's simulation, as far as it has come.
pub(crate) struct Run<'a> {
    pub timeline: Timeline,
    pub target: SimulatedTarget,
    /// When it next has something to do, or the end of the period.
    pub next: Timestamp,
    /// Whether others may be waiting for its pods to be ready.
    pub has_peers: bool,
    scalers: &'a [&'a CheckedScaler<'a>],
    rules: Vec<Arc<Rule>>,
    next_polls: Vec<Option<Timestamp>>,
    machine: Machine,
    answers: Answers,
    /// Kept from step to step, as most of it never changes.
    observation: Observation,
    /// Each policy's verdicts at the last step, unless it was not healthy.
    verdicts: Vec<Option<Vec<Verdict>>>,
    /// Until then, the same verdicts give the same decision.
    decided_until: Timestamp,
    last: Timestamp,
    end: Timestamp,
    decisions: u64,
}

impl<'a> Run<'a> {
    pub fn start(layers: &'a Layers<'a>, mut target: SimulatedTarget, period: &Period) -> Self {
        let now = period.from;
        target.start(now);
        let layer = |checked: &&CheckedScaler| Layer {
            name: checked.name(),
            priority: checked.scaler.spec.priority,
            outages: Vec::new(),
            limited: None,
        };
        let timeline = Timeline {
            scaler: layers.subject.name(),
            workload: None,
            weight: u32::from(!target.is_suspendable()),
            start: target.position(),
            startup: target.startup(),
            changes: Vec::new(),
            layers: layers.scalers.iter().map(layer).collect(),
            demands: target.demands(),
        };

        // A dry run is simulated as it would act, and each Scaler as if it were applied now.
        let rules: Vec<_> = layers
            .scalers
            .iter()
            .map(|it| {
                Arc::new(Rule {
                    created: now,
                    ..it.rule()
                })
            })
            .collect();
        let first_poll = |rule: &Arc<Rule>| has_polled_inputs(&rule.plan).then_some(now);
        let matches = matches(&rules, &target);
        let observation = target.observation(now);
        Self {
            machine: Machine::new(&observation, matches, None, now),
            answers: Answers::default(),
            observation,
            verdicts: Vec::new(),
            decided_until: now,
            next_polls: rules.iter().map(first_poll).collect(),
            timeline,
            target,
            next: now,
            has_peers: false,
            scalers: &layers.scalers,
            rules,
            last: now,
            end: period.to,
            decisions: 0,
        }
    }

    /// Reads, decides and writes. `now` is [`Run::next`].
    pub async fn step(
        &mut self,
        plugins: &impl Plugins,
        now: Timestamp,
        round: u32,
    ) -> Result<(), SimulationError> {
        if now > self.last {
            self.record_failures(now)?;
        }
        for (place, next_poll) in self.next_polls.iter_mut().enumerate() {
            let is_poll = *next_poll == Some(now);
            if is_poll {
                *next_poll = Some(later(now, self.rules[place].plan.interval));
            }
            self.target.read(place, now, is_poll)?;
        }
        self.show(now);
        let plugins = self.answers.before(plugins);
        self.machine.evaluate(&plugins, now, |_, _| {}).await;
        // Most polls change no verdict, and deciding is the dearest part of a step after the plugin.
        let has_news = self.note_verdicts();
        let wake_at = if has_news || self.has_peers || now >= self.decided_until {
            let is_settled = self.act(now, round);
            let wake_at = self.machine.wake_at(now);
            self.decided_until = if is_settled {
                wake_at.unwrap_or(self.end)
            } else {
                now
            };
            wake_at
        } else {
            self.machine.wake_at(now)
        };

        self.decisions += 1;
        if self.timeline.changes.len() > MAX_CHANGES || self.decisions > MAX_DECISIONS {
            return Err(SimulationError::TooManyDecisions {
                scaler: self.timeline.scaler.clone(),
                at: now,
            });
        }

        let events = [
            wake_at,
            Some(self.decided_until),
            self.target.next_watched_change(now),
            self.has_peers
                .then(|| self.target.next_ready(now))
                .flatten(),
        ];
        let events = events.into_iter().chain(self.next_polls.iter().copied());
        let coming = events.flatten().filter(|&at| at > now);
        self.next = coming.fold(self.end, Timestamp::min);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Timeline, SimulationError> {
        self.record_failures(self.end)?;
        if self.timeline.weight == 0 {
            // A CronJob has no replicas with which to serve a load.
            self.timeline.demands.clear();
        }
        Ok(self.timeline)
    }

    fn show(&mut self, now: Timestamp) {
        let matches = matches(&self.rules, &self.target);
        self.target.update(&mut self.observation, now);
        self.machine.observe(&self.observation, matches, now);
    }

    /// Returns whether any policy has other verdicts than at the last step, or is not healthy.
    fn note_verdicts(&mut self) -> bool {
        let rules = self.rules.iter();
        let policies = rules.flat_map(|rule| self.machine.policies(&rule.id));
        let mut has_news = false;
        for (place, policy) in policies.enumerate() {
            if place == self.verdicts.len() {
                self.verdicts.push(None);
            }
            let verdicts =
                Some(&policy.decision.verdicts).filter(|_| policy.health == Health::Good);
            if verdicts.is_none() || verdicts != self.verdicts[place].as_ref() {
                self.verdicts[place] = verdicts.cloned();
                has_news = true;
            }
        }
        has_news
    }

    /// Decides, writes, and shows the machine the write, as its watch would. Returns whether its
    /// last decision left the target where it was.
    fn act(&mut self, now: Timestamp, round: u32) -> bool {
        // In a cluster a write causes another decision, which may change the count again.
        for _ in 0..2 {
            let (outcome, from) = (self.machine.decide(now), self.target.position());
            for (layer, rule) in self.timeline.layers.iter_mut().zip(&self.rules) {
                if layer.limited.is_none() {
                    layer.limited = outcome.rule(&rule.id).and_then(|it| it.limited.clone());
                }
            }
            if outcome.desired != from {
                self.target.write(outcome.desired, now);
                self.show(now);
            }
            self.target.let_autoscaler_act(now);
            if self.target.position() == from {
                return true;
            }
            self.show(now);
            self.timeline.changes.push(Change {
                at: now,
                round,
                from,
                to: self.target.position(),
                reason: outcome.reason.clone(),
            });
        }
        false
    }

    /// Counts the time since the last step against the policies that were failing.
    fn record_failures(&mut self, until: Timestamp) -> Result<(), SimulationError> {
        let since = std::mem::replace(&mut self.last, until);
        for (place, layer) in self.timeline.layers.iter_mut().enumerate() {
            let policies = self.machine.policies(&self.rules[place].id);
            layer.record_failures(
                self.scalers[place],
                policies,
                since,
                until.duration_since(since),
            )?;
        }
        Ok(())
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
pub fn replicas<'a>(timelines: impl IntoIterator<Item = &'a Timeline>) -> Series {
    let (mut start, mut steps) = (0.0, Vec::new());
    for timeline in timelines {
        start += timeline.replicas_at(timeline.start);
        steps.extend(timeline.changes.iter().map(|change| {
            let step = timeline.replicas_at(change.to) - timeline.replicas_at(change.from);
            (change.at, step)
        }));
    }
    steps.sort_by_key(|&(at, _)| at);
    let totals = steps.iter().scan(start, |total, &(at, step)| {
        *total += step;
        Some((at, *total))
    });
    Series::steps(start, totals)
}
