//! Drives the engine from event to event, as the controller would, and keeps what it did.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{anyhow, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use trimsail_engine::{Failure, Health, Machine, Plan, Plugins, Position};

use super::{
    Period,
    series::Series,
    stage::{self, Stage},
};
use crate::{scalers::Checked, times::later};

const MOST_CHANGES: usize = 1_000_000;
const MOST_EVENTS: u64 = 25_000_000;
const QUIET_AT_FIRST: Duration = Duration::from_millis(500);

/// What one Scaler did.
pub struct Timeline {
    pub scaler: String,
    pub start: Position,
    pub moves: Vec<Move>,
    pub outages: Vec<Outage>,
    /// The first time that a limit cut a verdict short.
    pub limited: Option<String>,
}

pub struct Move {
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
    /// That of its first failure.
    pub message: String,
}

impl Timeline {
    pub async fn play(
        checked: &Checked<'_>,
        mut stage: Stage,
        plugins: &impl Plugins,
        period: &Period,
    ) -> anyhow::Result<Self> {
        // A dry run is simulated as it would act.
        let plan = Arc::new(Plan {
            dry_run: false,
            ..checked.plan.clone()
        });
        let mut now = period.from;
        stage.start(now);
        let (moves, outages, limited) = Default::default();
        let mut timeline = Self {
            scaler: checked.name(),
            start: stage.position(),
            moves,
            outages,
            limited,
        };
        let (world, control) = stage.view(now);
        let mut machine = Machine::new(plan.clone(), world, control, None, now);
        let mut next_poll = stage::polls(&plan).then_some(now);
        let mut progress = Progress::new(period);

        while now < period.to {
            let is_poll = next_poll == Some(now);
            if is_poll {
                next_poll = Some(later(now, plan.interval));
            }
            stage.read(now, is_poll)?;
            let (world, control) = stage.view(now);
            machine.observe(world, control, now);
            machine.evaluate(plugins, now).await;
            timeline.act(&mut machine, &mut stage, now);
            ensure!(
                timeline.moves.len() <= MOST_CHANGES && progress.advance(now) <= MOST_EVENTS,
                "by {now}, {checked} passes the limit of {MOST_CHANGES} changes or {MOST_EVENTS} decisions; shorten the span"
            );

            let events = [
                machine.wake_at(now),
                next_poll,
                stage.next_watched_change(now),
                Some(period.to),
            ];
            let next = events
                .into_iter()
                .flatten()
                .filter(|&at| at > now)
                .min()
                .unwrap_or(period.to);
            timeline.note_failures(checked, &machine, now, next.duration_since(now))?;
            now = next;
        }
        Ok(timeline)
    }

    /// Decides, writes, and shows the machine the write, as its watch would.
    fn act(&mut self, machine: &mut Machine, stage: &mut Stage, now: Timestamp) {
        // The second decision is the one that the write prompts. It moves only if the first left room.
        for _ in 0..2 {
            let (outcome, from) = (machine.decide(now), stage.position());
            if self.limited.is_none() {
                self.limited.clone_from(&outcome.limited);
            }
            let mut show = |stage: &Stage| {
                let (world, control) = stage.view(now);
                machine.observe(world, control, now);
            };
            if outcome.desired != from {
                stage.write(outcome.desired, now);
                show(stage);
            }
            stage.let_autoscaler_act(now);
            if stage.position() == from {
                return;
            }
            show(stage);
            self.moves.push(Move {
                at: now,
                from,
                to: stage.position(),
                reason: outcome.reason.clone(),
            });
        }
    }

    /// A failure that no passing of time can mend ends the simulation.
    fn note_failures(
        &mut self,
        checked: &Checked,
        machine: &Machine,
        now: Timestamp,
        lasts: SignedDuration,
    ) -> anyhow::Result<()> {
        for policy in machine.policies() {
            let Health::Failing(failure) = &policy.health else {
                continue;
            };
            let Failure::Other(message) = failure else {
                return Err(anyhow!(checked.problem(&policy.name, failure)));
            };
            let seconds = lasts.as_secs_f64();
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

/// The count of all the timelines together.
pub fn replicas(timelines: &[Timeline]) -> Series {
    let mut moves: Vec<&Move> = timelines
        .iter()
        .flat_map(|timeline| &timeline.moves)
        .collect();
    moves.sort_by_key(|change| change.at);
    let start: f64 = timelines
        .iter()
        .map(|timeline| f64::from(timeline.start.replicas))
        .sum();
    let totals = moves.iter().scan(start, |total, change| {
        *total += f64::from(change.to.replicas) - f64::from(change.from.replicas);
        Some((change.at, *total))
    });
    Series::steps(start, totals)
}

/// A bar on standard error, if that is a terminal and the run is long.
struct Progress {
    bar: ProgressBar,
    from: Timestamp,
    began: Instant,
    events: u64,
}

impl Progress {
    fn new(period: &Period) -> Self {
        let style = ProgressStyle::with_template("simulating {wide_bar} {percent}%, {eta} left");
        let bar = ProgressBar::new(period.length().as_secs().unsigned_abs())
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_finish(ProgressFinish::AndClear);
        Self {
            bar,
            from: period.from,
            began: Instant::now(),
            events: 0,
        }
    }

    /// Returns how many events there have been.
    fn advance(&mut self, now: Timestamp) -> u64 {
        self.events += 1;
        if self.began.elapsed() > QUIET_AT_FIRST {
            self.bar
                .set_position(now.duration_since(self.from).as_secs().unsigned_abs());
        }
        self.events
    }
}
