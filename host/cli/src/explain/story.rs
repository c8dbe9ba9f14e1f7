//! What one Scaler's status comes to, as data and in plain words.

use jiff::{Timestamp, tz::TimeZone};
use kube::ResourceExt;
use serde::Serialize;
use trimsail_api::{
    Scaler,
    scaler::status::{LIMITED, PAUSED, Pair, PolicyStatus, READY, RangeStatus, TargetStatus},
};
use trimsail_engine::{ObjectRef, PAUSE, SavedPolicy};
use trimsail_manifests::scalers;

use crate::{
    answer::{Answer, NextChange, Size},
    output::{DIM, GOOD, Page, WARN, local_time, plain, span, styled},
    times,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Story {
    namespace: String,
    name: String,
    ready: bool,
    dry_run: bool,
    /// What keeps it from doing all that its spec says.
    problems: Vec<Problem>,
    pub targets: Vec<Target>,
    /// The latest Events, oldest first.
    pub changes: Vec<PastChange>,
    #[serde(skip)]
    zone: TimeZone,
}

#[derive(Serialize)]
struct Problem {
    reason: String,
    message: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    target: ObjectRef,
    current: Size,
    desired: Size,
    baseline: Size,
    /// The replicas that exist.
    actual: u32,
    reason: String,
    /// The policy whose verdict sets the count. None does while the target is at its baseline.
    winner: Option<String>,
    policies: Vec<Policy>,
    pub next_changes: Vec<NextChange>,
}

#[derive(Serialize)]
struct Policy {
    name: String,
    #[serde(flatten)]
    answer: Answer,
}

#[derive(Serialize)]
pub struct PastChange {
    pub at: Timestamp,
    pub object: String,
    pub message: String,
}

impl Story {
    pub fn new(scaler: &Scaler, entries: &[&TargetStatus]) -> Self {
        let status = scaler.status.clone().unwrap_or_default();
        let problem = |reason: &str, message: &str| Problem {
            reason: reason.into(),
            message: message.into(),
        };
        let is_stale = status.observed_generation != scaler.metadata.generation;
        let stale = is_stale.then(|| {
            problem(
                "NotObserved",
                "no host has taken up its latest spec; check that trimsail runs, leads and serves this namespace",
            )
        });
        let unready = status
            .condition(READY)
            .filter(|ready| ready.status != "True")
            .map(|ready| problem(&ready.reason, &ready.message));
        let others = [PAUSED, LIMITED]
            .into_iter()
            .filter_map(|kind| Some(problem(kind, &status.condition(kind)?.message)));
        let skipped = status
            .skipped
            .iter()
            .map(|message| problem("Skipped", message));
        Self {
            namespace: scaler.namespace().unwrap_or_default(),
            name: scaler.name_any(),
            ready: !is_stale && unready.is_none(),
            // The host's --dry-run shows only in the reason.
            dry_run: scaler.spec.dry_run || status.reason.starts_with("dry run"),
            problems: stale
                .into_iter()
                .chain(unready)
                .chain(others)
                .chain(skipped)
                .collect(),
            targets: entries.iter().map(|entry| Target::new(entry)).collect(),
            changes: Vec::new(),
            zone: scalers::zone(&scaler.spec).unwrap_or(TimeZone::UTC),
        }
    }

    pub fn describe(&self, page: &mut Page) {
        let scaler = format!("Scaler {}/{}", self.namespace, self.name);
        match &self.targets[..] {
            [] => page.heading(format_args!("{scaler} scales nothing at present")),
            [only] => only.describe(page, &scaler, self.dry_run),
            several => {
                page.heading(format_args!(
                    "{scaler} has {} targets; explain one as KIND/NAME for more",
                    several.len()
                ));
                page.table(
                    2,
                    several.iter().map(|each| {
                        [
                            plain(&each.target),
                            each.current.to_string(),
                            plain(&each.reason),
                        ]
                    }),
                );
            }
        }
        if !self.problems.is_empty() {
            page.heading(if self.ready {
                "Restrictions"
            } else {
                "Problems"
            });
            page.table(
                2,
                self.problems
                    .iter()
                    .map(|problem| [styled(WARN, &problem.reason), plain(&problem.message)]),
            );
        }
        page.heading(format_args!(
            "Recent changes ({})",
            times::zone_name(&self.zone)
        ));
        if self.changes.is_empty() {
            page.line("  None by this Scaler, as far back as the cluster keeps Events.");
        }
        let row = |change: &PastChange| {
            let age = styled(
                DIM,
                format_args!("{} ago", span(times::now().duration_since(change.at))),
            );
            let object = if self.targets.len() > 1 {
                format!("{}: ", change.object)
            } else {
                String::new()
            };
            [
                local_time(change.at, &self.zone),
                age,
                plain(object + &change.message.replacen(&format!(" by {scaler}"), "", 1)),
            ]
        };
        page.table(2, self.changes.iter().map(row));
        if let [only] = &self.targets[..] {
            NextChange::list(page, &only.next_changes, &self.zone);
        }
    }
}

impl Target {
    fn new(entry: &TargetStatus) -> Self {
        let size = |replicas, pair: fn(&RangeStatus) -> Pair| Size {
            replicas,
            range: entry.range.as_ref().map(|range| pair(range).into()),
        };
        // The engine's reason opens with the name of the policy that won.
        let has_won = |policy: &&PolicyStatus| {
            entry
                .reason
                .strip_prefix(&policy.name)
                .is_some_and(|rest| rest.starts_with(": ") || rest.starts_with(" is failing"))
        };
        let next = entry.next_change.iter().map(|next| NextChange {
            at: next.at.0,
            to: Size {
                replicas: next.replicas,
                range: next.range.map(Into::into),
            },
            reason: next.reason.clone(),
        });
        Self {
            target: entry.reference(),
            current: size(entry.configured, |range| range.configured),
            desired: size(entry.desired, |range| range.desired),
            baseline: size(entry.baseline, |range| range.baseline),
            actual: entry.actual,
            reason: entry.reason.clone(),
            winner: entry
                .policies
                .iter()
                .find(has_won)
                .map(|policy| policy.name.clone()),
            policies: entry.policies.iter().map(Policy::new).collect(),
            next_changes: next.collect(),
        }
    }

    fn describe(&self, page: &mut Page, scaler: &str, dry_run: bool) {
        let Self {
            target,
            current,
            desired,
            baseline,
            actual,
            ..
        } = self;
        page.heading(format_args!("{target} is at {current}"));
        let mut say = |sentence: String| page.line(format_args!("  {}", plain(sentence)));
        say(match (dry_run, current == desired) {
            (true, _) => {
                format!("{scaler} is a dry run and writes nothing. It would have it at {desired}.")
            }
            (false, true) => format!("{scaler} keeps it there."),
            (false, false) => format!("{scaler} has yet to take it to {desired}."),
        });
        if !self.reason.is_empty() {
            say(format!("Why: {}.", self.reason));
        }
        if baseline != desired {
            say(format!(
                "With no bound, pin or hold it would be at its baseline of {baseline}."
            ));
        }
        if *actual != current.replicas {
            say(format!("Its pods have yet to follow: it has {actual}."));
        }

        let shown: Vec<&Policy> = self
            .policies
            .iter()
            .filter(|policy| policy.name != PAUSE || policy.answer.verdicts() != Some(&[]))
            .collect();
        if !shown.is_empty() {
            page.heading("Policies, when status was last written");
        }
        let row = |policy: &Policy| {
            let won = if self.winner.as_ref() == Some(&policy.name) {
                format!(" {}", styled(GOOD, "(wins)"))
            } else {
                String::new()
            };
            [
                plain(&policy.name),
                policy.answer.cell() + &won,
                plain(policy.answer.why()),
            ]
        };
        page.table(2, shown.into_iter().map(row));
    }
}

impl Policy {
    fn new(status: &PolicyStatus) -> Self {
        // The entries of a large selection leave the error's text out.
        let error = status.error.clone().or(status
            .failures
            .map(|_| "see the Scaler's Ready condition".into()));
        let answer = error.map_or_else(
            || Answer::Decided(SavedPolicy::from(status).decision),
            |error| Answer::Failed { error },
        );
        Self {
            name: status.name.clone(),
            answer,
        }
    }
}
