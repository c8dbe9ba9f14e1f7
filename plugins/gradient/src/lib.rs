//! The `gradient` policy: scales by how far signals are from their setpoints, in limited steps and with cooldowns.

mod config;
mod memory;
mod signal;

use config::{Gradient, Signal};
use memory::{Held, Intent, Memory};
use signal::Proposal;
use trimsail_sdk::prelude::*;

impl Policy for Gradient {
    fn evaluate(self) -> Result<Decision> {
        let (outward, inward) = self.signals()?;
        let (now, actual, configured) =
            (clock::now(), target::actual_replicas(), target::replicas());
        let mut failures = Vec::new();
        let (out, inward_proposals) = (
            read(&outward, actual, &mut failures)?,
            read(&inward, actual, &mut failures)?,
        );
        if out.is_empty() && inward_proposals.is_empty() && !failures.is_empty() {
            return Err(Failure::Other(failures.join("; ")));
        }

        let mut memory = Memory::load();
        let all_inward_agree = failures.is_empty() && inward_proposals.len() == inward.len();
        let fresh = scale_out(&out, actual, configured).or_else(|| {
            let floor = u32::from(out.iter().any(|proposal| proposal.active));
            let intent = self
                .scale_in(&inward_proposals, actual, now, &memory)
                .filter(|_| all_inward_agree)?;
            Some(Intent {
                replicas: intent.replicas.max(floor),
                ..intent
            })
            .filter(|intent| intent.replicas < actual)
        });
        let intent = self.hold(fresh, now, configured, &mut memory);
        memory.save()?;

        let (count, reason) = match intent {
            Some(intent) if intent.direction == Direction::Up || failures.is_empty() => {
                (self.step(&intent, actual, configured), describe(&intent))
            }
            _ => (configured, "no signal calls for a change".into()),
        };
        if failures.is_empty() {
            return Ok(Decision::new(reason).want(count));
        }
        Ok(Decision::new(format!(
            "{reason}; not shrinking while {}",
            failures.join("; ")
        ))
        .want(count)
        .hold(Direction::Down))
    }
}

/// The proposals of the signals that have one. A fault of the config ends the call; any other joins `failures`.
fn read<'a>(
    signals: &[Signal<'a>],
    actual: u32,
    failures: &mut Vec<String>,
) -> Result<Vec<Proposal<'a>>> {
    let mut proposals = Vec::new();
    for signal in signals {
        match signal.propose(actual) {
            Ok(proposal) => proposals.extend(proposal),
            Err(Failure::Other(cause)) if failures.contains(&cause) => {}
            Err(Failure::Other(cause)) => failures.push(cause),
            Err(config) => return Err(config),
        }
    }
    Ok(proposals)
}

fn scale_out(proposals: &[Proposal], actual: u32, configured: u32) -> Option<Intent> {
    let (proposal, replicas) = if configured == 0 {
        // No gradient multiplies 0 into anything more.
        (proposals.iter().find(|proposal| proposal.active)?, 1)
    } else {
        let largest = proposals
            .iter()
            .rev()
            .max_by_key(|proposal| proposal.replicas)?;
        (
            Some(largest).filter(|largest| largest.replicas > actual)?,
            largest.replicas,
        )
    };
    Some(Intent {
        direction: Direction::Up,
        replicas,
        input: Some(proposal.input.into()),
    })
}

impl Gradient {
    /// The most cautious of the scale-in proposals.
    fn scale_in(
        &self,
        proposals: &[Proposal],
        actual: u32,
        now: Instant,
        memory: &Memory,
    ) -> Option<Intent> {
        let periodic = self.scale_in.periodic.as_ref().map(|periodic| {
            let is_due = memory
                .period_from
                .is_none_or(|from| from + periodic.period <= now);
            let share = round_up(f64::from(actual) * periodic.percent / 100.0).unwrap_or_default();
            (
                actual.saturating_sub(if is_due { share.max(1) } else { 0 }),
                None,
            )
        });
        let signals = proposals
            .iter()
            .map(|proposal| (proposal.replicas, Some(proposal.input)));
        let (replicas, input) = signals
            .chain(periodic)
            .rev()
            .max_by_key(|(replicas, _)| *replicas)?;
        Some(Intent {
            direction: Direction::Down,
            replicas,
            input: input.map(String::from),
        })
    }

    /// The intent to act on: the held one through its cooldown, unless the fresh one may break in.
    fn hold(
        &self,
        fresh: Option<Intent>,
        now: Instant,
        configured: u32,
        memory: &mut Memory,
    ) -> Option<Intent> {
        if let Some(Held {
            intent: held,
            since,
        }) = &memory.held
        {
            let cooldown = match held.direction {
                Direction::Up => self.scale_out.cooldown.unwrap_or(Duration::from_secs(30)),
                _ => self.scale_in.cooldown.unwrap_or(Duration::from_secs(120)),
            };
            let margin = 100 + u128::from(self.cooldown_override_percent.unwrap_or(50));
            let breaks_in = fresh
                .as_ref()
                .filter(|fresh| fresh.direction == Direction::Up)
                .is_some_and(|fresh| {
                    held.direction != Direction::Up
                        || u128::from(fresh.replicas) * 100 > u128::from(held.replicas) * margin
                });
            // A target that a limit keeps from moving has the same intent for hours, and needs no new hold for it.
            if fresh.as_ref() == Some(held) || (now < *since + cooldown && !breaks_in) {
                return Some(held.clone());
            }
            // Nor between one period and the next.
            if fresh.is_none() && held.input.is_none() && held.replicas < configured {
                return None;
            }
        }
        if fresh.is_some() {
            memory.period_from = self.scale_in.periodic.as_ref().map(|_| now);
        }
        memory.held = fresh.clone().map(|intent| Held { intent, since: now });
        fresh
    }

    /// One step towards the intent. It is measured from the replicas that exist, so it waits for the last to land.
    fn step(&self, intent: &Intent, actual: u32, configured: u32) -> u32 {
        let size = |percent: u32| {
            u32::try_from(u64::from(actual) * u64::from(percent) / 100)
                .unwrap_or(u32::MAX)
                .max(1)
        };
        if intent.direction == Direction::Up {
            let limit = actual.saturating_add(size(self.scale_out.max_percent.unwrap_or(10)));
            intent.replicas.min(limit).max(configured)
        } else {
            let limit = actual.saturating_sub(size(self.scale_in.max_percent.unwrap_or(1)));
            intent.replicas.max(limit).min(configured)
        }
    }
}

fn describe(intent: &Intent) -> String {
    match (&intent.input, intent.direction) {
        (Some(input), Direction::Up) => format!("{input} calls for more replicas"),
        (Some(input), _) => format!("{input} calls for fewer replicas"),
        (None, _) => "periodic scale-in".into(),
    }
}

export!(Gradient, name = "gradient");
