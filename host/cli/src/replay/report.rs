//! Sums up a replay. Its serialised form is `-o json`, so it only ever gains fields.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use jiff::{Timestamp, tz::TimeZone};
use serde::{Serialize, Serializer};
use trimsail_controller::recording::Entry;
use trimsail_engine::{LogLine, ObjectRef, Verdict};

use super::replayer::{Altered, Replayed, RunKey, run_key};
use crate::{
    decision::{PolicyResult, readings},
    output::{BAD, BOLD, DIM, GOOD, Page, WARN, count, local_time, plain, styled},
};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Listed {
    /// Only the totals
    None,
    /// Those that come out otherwise than recorded
    #[default]
    Differences,
    /// Those too at which a policy's verdicts or the count changed
    Changes,
    /// Every one
    All,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    from: Option<Timestamp>,
    to: Option<Timestamp>,
    replayed: usize,
    different: usize,
    /// Runs that the host could not record.
    dropped: u64,
    #[serde(serialize_with = "values")]
    policies: BTreeMap<(String, String), PolicyTotals>,
    decisions: Vec<Decision>,
    /// Where a file could not be read any further.
    pub damage: Vec<String>,
    #[serde(skip)]
    listed: Listed,
    /// The count and the verdicts at each policy's last run on each target.
    #[serde(skip)]
    latest: HashMap<RunKey, (u32, Option<Vec<Verdict>>)>,
    #[serde(skip)]
    plugins: BTreeSet<String>,
}

#[derive(Default, Serialize)]
struct PolicyTotals {
    scaler: String,
    policy: String,
    altered: Altered,
    replayed: usize,
    different: usize,
    /// Those of `different` in which nothing was altered.
    unrepeatable: usize,
    /// Why its plugin cannot run.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
struct Decision {
    at: Timestamp,
    scaler: String,
    policy: String,
    target: Arc<ObjectRef>,
    replicas: u32,
    readings: BTreeMap<String, String>,
    recorded: PolicyResult,
    replayed: PolicyResult,
    different: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    logs: Vec<LogLine>,
}

impl Report {
    pub fn new(listed: Listed) -> Self {
        Self {
            listed,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.policies.is_empty() && self.damage.is_empty()
    }

    pub fn uses(&self, plugin: &str) -> bool {
        self.plugins.contains(plugin)
    }

    pub fn fails(&self, on_any_difference: bool) -> bool {
        (on_any_difference && self.different > 0)
            || !self.damage.is_empty()
            || self
                .policies
                .values()
                .any(|totals| totals.error.is_some() || totals.unrepeatable > 0)
    }

    pub fn add(&mut self, entry: &Entry, outcome: Replayed) {
        // The runs that a line says were dropped may be any Scaler's, so a line that is left out
        // counts too.
        self.dropped = self.dropped.saturating_add(entry.dropped.unwrap_or(0));
        let (plugin, ran) = match outcome {
            Replayed::Skipped => return,
            Replayed::Unavailable { plugin, cause } => (plugin, Err(cause)),
            Replayed::Ran {
                plugin,
                altered,
                evaluation,
            } => (plugin, Ok((altered, evaluation))),
        };
        self.plugins.insert(plugin);
        let (scaler, policy, target) = run_key(entry);
        let first = || PolicyTotals {
            scaler: scaler.clone(),
            policy: policy.clone(),
            ..PolicyTotals::default()
        };
        let totals = self
            .policies
            .entry((scaler.clone(), policy.clone()))
            .or_insert_with(first);
        let (altered, evaluation) = match ran {
            Ok(ran) => ran,
            Err(cause) => return totals.error = Some(cause),
        };

        let (recorded, replayed) = (
            PolicyResult::new(&entry.evaluation.result),
            PolicyResult::new(&evaluation.result),
        );
        // Another plugin or config may word its reasons as it likes.
        let different =
            recorded.verdicts() != replayed.verdicts() || (!altered.any() && recorded != replayed);
        totals.altered = Altered {
            plugin: totals.altered.plugin || altered.plugin,
            config: totals.altered.config || altered.config,
        };
        totals.replayed += 1;
        totals.different += usize::from(different);
        totals.unrepeatable += usize::from(different && !altered.any());
        self.replayed += 1;
        self.different += usize::from(different);
        let (at, world) = (entry.snapshot.now, &entry.snapshot.world);
        (self.from, self.to) = (
            Some(self.from.map_or(at, |from| from.min(at))),
            self.to.max(Some(at)),
        );

        let replicas = world.target.counts.configured;
        let state = (replicas, recorded.verdicts().map(<[_]>::to_vec));
        let changed = self.latest.insert(run_key(entry), state.clone()) != Some(state);
        let is_listed = match self.listed {
            Listed::None => false,
            Listed::Differences => different,
            Listed::Changes => different || changed,
            Listed::All => true,
        };
        if is_listed {
            let (readings, logs) = (readings(world), evaluation.logs);
            self.decisions.push(Decision {
                at,
                scaler,
                policy,
                target,
                replicas,
                readings,
                recorded,
                replayed,
                different,
                logs,
            });
        }
    }

    pub fn describe(&self, page: &mut Page, zone: &TimeZone) {
        for decision in &self.decisions {
            let Decision {
                at,
                scaler,
                policy,
                target,
                replicas,
                recorded,
                replayed,
                ..
            } = decision;
            let readings: String = decision
                .readings
                .iter()
                .map(|(name, reading)| format!(", {name} {reading}"))
                .collect();
            let seen = format!(
                "{scaler} {policy}: {}/{} at {replicas}{readings}",
                target.kind, target.name
            );
            page.line(format_args!(
                "{} {}",
                styled(BOLD, local_time(*at, zone)),
                plain(seen)
            ));
            let row = |label: &str, result: &PolicyResult| {
                [label.into(), plain(result), styled(DIM, result.why())]
            };
            let otherwise = decision
                .different
                .then(|| row(&styled(WARN, "replayed"), replayed));
            page.table(2, [row("recorded", recorded)].into_iter().chain(otherwise));
        }

        let period = self.from.zip(self.to).map(|(from, to)| {
            format!(
                " from {} to {}",
                local_time(from, zone),
                local_time(to, zone)
            )
        });
        page.heading(format_args!(
            "Replayed {}{}",
            count(self.replayed, "decision"),
            period.unwrap_or_default()
        ));
        let rows = self.policies.values().map(|totals| {
            let with = match (totals.altered.plugin, totals.altered.config) {
                (false, false) => "as recorded",
                (true, false) => "another plugin",
                (false, true) => "another config",
                (true, true) => "another plugin and config",
            };
            let (with, outcome) = match &totals.error {
                Some(cause) => ("not replayed", styled(BAD, cause)),
                None if totals.unrepeatable > 0 => (
                    with,
                    styled(BAD, format_args!("{} differ", totals.different)),
                ),
                None if totals.different > 0 => (
                    with,
                    styled(WARN, format_args!("{} differ", totals.different)),
                ),
                None => (with, styled(GOOD, "all the same")),
            };
            [
                plain(&totals.scaler),
                plain(&totals.policy),
                with.into(),
                count(totals.replayed, "run"),
                outcome,
            ]
        });
        page.table(2, rows);
        if self.dropped > 0 {
            page.line(styled(
                WARN,
                format_args!(
                    "The host left out {} that it could not write.",
                    count(self.dropped as usize, "run")
                ),
            ));
        }
        for damage in &self.damage {
            page.line(styled(
                BAD,
                format_args!("{damage}; the rest of that file is not replayed"),
            ));
        }
    }
}

fn values<S: Serializer>(
    totals: &BTreeMap<(String, String), PolicyTotals>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(totals.values())
}
