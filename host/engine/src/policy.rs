//! One policy on one target: when it is due, and what stands from its runs.

use std::{collections::BTreeSet, sync::Arc};

use jiff::{SignedDuration, Timestamp};

use crate::{
    Cadence, Decision, Direction, Evaluation, Failure, Opinion, Plan, PluginState, Plugins, Policy,
    Reading, Snapshot, UNLIMITED_CEILING, Verdict, World,
    foresight::Foresight,
    time::{earliest, later},
};

/// The soonest that `wake-at` runs a policy again.
const SHORTEST_SLEEP: SignedDuration = SignedDuration::from_secs(1);
/// A policy that asks for a time further off than this is waiting for a change, not for the clock.
const HORIZON: SignedDuration = SignedDuration::from_hours(24 * 366 * 10);

/// What status holds about a policy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SavedPolicy {
    pub name: String,
    pub plugin: String,
    pub digest: Option<Arc<str>>,
    /// The last good answer.
    pub decision: Decision,
    pub state: Option<String>,
    /// Failures in a row, counted no further than the fallback needs.
    pub failures: u32,
    pub health: Health,
}

/// How a policy's latest run went.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Health {
    /// Its plugin or one of its inputs is not there yet. Its earlier verdicts stand.
    #[default]
    Waiting,
    Good,
    Failing(Failure),
}

/// One run, for logs and recordings.
#[derive(Clone, Debug)]
pub struct Run {
    pub policy: Arc<Policy>,
    pub digest: Arc<str>,
    pub snapshot: Snapshot,
    pub evaluation: Evaluation,
}

#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub policy: Arc<Policy>,
    pub saved: SavedPolicy,
    pub verdicts_changed_at: Timestamp,
    pub foresight: Foresight,
    /// Whether `saved.decision` is its own. Status is not rewritten for a want alone, so one from there may be old.
    has_answered: bool,
    /// Whether anything but the clock has called for a run since the last.
    prompted: bool,
    name: Arc<str>,
    plugin: Option<PluginState>,
    /// The version that wrote `saved.state`.
    state_digest: Option<Arc<str>>,
    inputs_read: BTreeSet<String>,
    ran_at: Timestamp,
    due: Option<Timestamp>,
    failure_counted_at: Option<Timestamp>,
    watch_counted_at: Option<Timestamp>,
}

impl Slot {
    pub fn new(policy: Arc<Policy>, saved: Option<&SavedPolicy>) -> Self {
        let mut saved = SavedPolicy {
            health: Health::Waiting,
            ..saved.cloned().unwrap_or_default()
        };
        if saved.plugin != policy.plugin {
            saved.state = None;
        }
        (saved.name, saved.plugin) = (policy.name.clone(), policy.plugin.clone());
        Self {
            name: policy.name.as_str().into(),
            state_digest: saved.digest.clone(),
            policy,
            saved,
            verdicts_changed_at: Timestamp::MIN,
            foresight: Foresight::default(),
            has_answered: false,
            prompted: true,
            plugin: None,
            inputs_read: BTreeSet::new(),
            ran_at: Timestamp::MIN,
            due: Some(Timestamp::MIN),
            failure_counted_at: None,
            watch_counted_at: None,
        }
    }

    pub fn due(&self) -> Option<Timestamp> {
        self.due
    }

    pub fn make_due(&mut self) {
        (self.due, self.prompted) = (Some(Timestamp::MIN), true);
    }

    /// One of the Scaler's inputs has a new reading.
    pub fn note_reading(&mut self, input: &str, plan: &Plan, now: Timestamp) {
        if !self.inputs_read.contains(input) {
            return;
        }
        let mut at = now;
        if plan.inputs.get(input) == Some(&Cadence::Watched) && self.saved.health != Health::Waiting
        {
            // A change that is already queued covers this one too.
            at = match self.watch_counted_at {
                Some(counted) if counted > now => counted.min(later(now, plan.interval)),
                Some(counted) => later(counted, plan.interval).max(now),
                None => now,
            };
            self.watch_counted_at = Some(at);
        }
        (self.due, self.prompted) = (earliest([self.due, Some(at)]), true);
    }

    /// Whether the answer in hand came from the plugin as it is now.
    pub fn is_current(&self, plugins: &impl Plugins) -> bool {
        self.plugin.as_ref() == Some(&plugins.state(&self.policy.plugin))
    }

    /// Runs the policy if it is due. Returns `None` if it is not, and otherwise the run, if there was a plugin to run.
    pub async fn run_if_due(
        &mut self,
        context: &Context<'_, impl Plugins>,
        now: Timestamp,
    ) -> Option<Option<Run>> {
        let plugin = context.plugins.state(&self.policy.plugin);
        let only_time_passed = self.plugin.as_ref() == Some(&plugin) && now >= self.ran_at;
        if only_time_passed && self.due.is_none_or(|due| due > now) {
            return None;
        }
        let foreseen = Some(std::mem::take(&mut self.foresight))
            .filter(|_| only_time_passed && !self.prompted);
        (self.plugin, self.ran_at, self.prompted) = (Some(plugin.clone()), now, false);
        let digest = match plugin {
            PluginState::Ready { digest } => digest,
            PluginState::Loading => {
                (self.saved.health, self.due) = (Health::Waiting, None);
                return Some(None);
            }
            PluginState::Missing(cause) => {
                (self.saved.digest, self.inputs_read) = (None, BTreeSet::new());
                self.fail(Failure::Missing(cause), context.plan, now);
                return Some(None);
            }
        };

        let mut snapshot = Snapshot {
            now,
            world: context.world.clone(),
            state: self.saved.state.clone(),
        };
        let mut evaluation = context.evaluate(&self.policy, &snapshot).await;
        if evaluation.result.is_err()
            && snapshot.state.is_some()
            && self.state_digest.as_ref() != Some(&digest)
        {
            // A new version may not understand what the old one saved.
            let fresh = Snapshot {
                state: None,
                ..snapshot.clone()
            };
            let retry = context.evaluate(&self.policy, &fresh).await;
            if retry.result.is_ok() {
                (snapshot, evaluation) = (fresh, retry);
            }
        }
        self.saved.digest = Some(digest.clone());
        self.record(&evaluation, foreseen, context, now);
        Some(Some(Run {
            policy: self.policy.clone(),
            digest,
            snapshot,
            evaluation,
        }))
    }

    fn record(
        &mut self,
        evaluation: &Evaluation,
        foreseen: Option<Foresight>,
        context: &Context<'_, impl Plugins>,
        now: Timestamp,
    ) {
        self.inputs_read.clone_from(&evaluation.inputs_read);
        let is_pending = |input| {
            matches!(
                context.world.inputs.get(input).map(Arc::as_ref),
                Some(Reading::Pending)
            )
        };
        match &evaluation.result {
            Err(Failure::Other(_)) if self.inputs_read.iter().any(is_pending) => {
                (self.saved.health, self.due) = (Health::Waiting, None);
            }
            Err(failure) => self.fail(failure.clone(), context.plan, now),
            Ok(decision) => {
                if decision.verdicts != self.saved.decision.verdicts {
                    self.verdicts_changed_at = now;
                }
                self.saved.decision.clone_from(decision);
                self.saved.state.clone_from(&evaluation.state);
                self.state_digest.clone_from(&self.saved.digest);
                (
                    self.saved.health,
                    self.saved.failures,
                    self.failure_counted_at,
                ) = (Health::Good, 0, None);
                self.has_answered = true;
                let (wake_at, polled) = (
                    wake_time(evaluation, now),
                    self.reads_polled_input(context.plan),
                );
                let never_called_for = evaluation.wake_at.is_none() && !polled;
                self.due = if never_called_for {
                    Some(later(now, context.plan.interval))
                } else {
                    wake_at
                };
                // What a policy makes of readings that are still to come cannot be known.
                if !polled {
                    let state = evaluation.state.as_deref();
                    let still_true = foreseen
                        .filter(|_| state.is_none())
                        .and_then(|old| old.after(decision, wake_at));
                    self.foresight =
                        still_true.unwrap_or_else(|| Foresight::starting(wake_at, state));
                }
            }
        }
    }

    fn fail(&mut self, failure: Failure, plan: &Plan, now: Timestamp) {
        // `fallback.after` is meant in intervals, however many inputs and edits run the policy within one.
        let spacing = plan.interval * 3 / 4;
        if self
            .failure_counted_at
            .is_none_or(|counted| now < counted || now >= later(counted, spacing))
        {
            let enough = self
                .policy
                .fallback
                .map_or(1, |fallback| fallback.after.max(1));
            self.saved.failures = self.saved.failures.saturating_add(1).min(enough);
            self.failure_counted_at = Some(now);
        }
        self.saved.health = Health::Failing(failure);
        // The next poll is the retry. A timer that raced it would count the same failed reading twice.
        let intervals = if self.reads_polled_input(plan) { 2 } else { 1 };
        self.due = Some(later(now, plan.interval * intervals));
    }

    fn reads_polled_input(&self, plan: &Plan) -> bool {
        self.inputs_read
            .iter()
            .any(|input| plan.inputs.get(input) == Some(&Cadence::Polled))
    }

    /// The answer in force at `at`, or now.
    pub fn decision_at(&self, at: Option<Timestamp>) -> &Decision {
        at.and_then(|at| self.foresight.at(at))
            .unwrap_or(&self.saved.decision)
    }

    /// The verdicts of a listed policy. While it fails, its fallback takes the place of its wants.
    pub fn opinions(&self, at: Option<Timestamp>) -> impl Iterator<Item = Opinion> {
        let failing = self.saved.failures > 0;
        let wants_stand = self.has_answered && !failing;
        let verdicts = self.decision_at(at).verdicts.iter().copied();
        let standing =
            verdicts.filter(move |verdict| wants_stand || !matches!(verdict, Verdict::Want(_)));
        standing
            .chain(self.fallback().map(Verdict::Want))
            .map(move |verdict| self.opinion(verdict, failing))
    }

    /// The verdicts of `pause`. When it fails we cannot tell whether someone asked for a pause, so nothing moves.
    pub fn pause_opinions(&self, at: Option<Timestamp>) -> Vec<Opinion> {
        let verdicts = if self.saved.failures > 0 {
            &[Verdict::Hold(Direction::Both)]
        } else {
            &self.decision_at(at).verdicts[..]
        };
        verdicts
            .iter()
            .map(|&verdict| self.opinion(verdict, false))
            .collect()
    }

    fn opinion(&self, verdict: Verdict, failing: bool) -> Opinion {
        Opinion {
            policy: self.name.clone(),
            verdict,
            failing,
        }
    }

    /// The count that the fallback wants, while it applies.
    fn fallback(&self) -> Option<u32> {
        self.policy
            .fallback
            .filter(|fallback| self.saved.failures >= fallback.after.max(1))
            .map(|f| f.replicas)
    }
}

pub(crate) fn wake_time(evaluation: &Evaluation, now: Timestamp) -> Option<Timestamp> {
    evaluation
        .wake_at
        .filter(|&at| at < later(now, HORIZON))
        .map(|at| at.max(later(now, SHORTEST_SLEEP)))
}

/// What a run needs beside the policy.
pub(crate) struct Context<'a, P> {
    pub plugins: &'a P,
    pub plan: &'a Plan,
    pub world: &'a World,
    pub state_limit: usize,
}

impl<P: Plugins> Context<'_, P> {
    /// Runs a policy, and turns an answer that the Scaler cannot accept into a failure.
    pub async fn evaluate(&self, policy: &Policy, snapshot: &Snapshot) -> Evaluation {
        let mut evaluation = self
            .plugins
            .evaluate(&policy.plugin, &policy.config, snapshot)
            .await;
        if let Ok(decision) = &evaluation.result {
            let refusal = decision
                .verdicts
                .iter()
                .find_map(|&verdict| self.refusal(verdict));
            let state_size = evaluation.state.as_ref().map_or(0, String::len);
            let oversized = (state_size > self.state_limit).then(|| {
                let limit = self.state_limit;
                format!(
                    "it saved more than {limit} bytes of state, its share of status; save less, or select fewer targets"
                )
            });
            if let Some(cause) = refusal.or(oversized) {
                evaluation.result = Err(Failure::Other(cause));
            }
        }
        evaluation
    }

    fn refusal(&self, verdict: Verdict) -> Option<String> {
        let highest = match verdict {
            Verdict::Bound {
                min: Some(min),
                max: Some(max),
            } if min > max => {
                return Some(format!(
                    "it answered with a bound whose minimum, {min}, is above its maximum, {max}"
                ));
            }
            Verdict::Bound { min, max } => min.max(max)?,
            Verdict::Want(count) | Verdict::Pin(count) => count,
            Verdict::Hold(_) => return None,
        };
        (self.plan.limits.max.is_none() && highest > UNLIMITED_CEILING).then(|| {
            format!("it asked for more than {UNLIMITED_CEILING} replicas; if that is meant, set spec.maxReplicas")
        })
    }
}
