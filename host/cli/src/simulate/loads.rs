//! Where each input's values come from: a constant, a file, or Prometheus.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::{Context, anyhow, bail, ensure};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use trimsail_api::scaler::{Input, Source};
use trimsail_engine::units::parse_quantity;
use trimsail_sandbox::closest;

use super::{
    Period, prometheus,
    series::{Series, usual_step},
    sheet::{self, DateOrder, Decimal},
};
use crate::{files, flags::assignment, output, scalers::Checked, times};

const DOCUMENT_MIB: u64 = 1;
/// How long the only row of a file stands.
const LONE_STEP: SignedDuration = SignedDuration::from_mins(5);

#[derive(clap::Args)]
#[group(id = "load")]
pub struct Flags {
    /// An input's values: a number, FILE.csv, or FILE.csv#COLUMN. For a per-pod input, the total over all pods
    #[arg(long = "input", value_name = "NAME=SOURCE", value_parser = assignment)]
    inputs: Vec<(String, String)>,

    /// How long a row stands before the data counts as missing [default: the file's usual step]
    #[arg(long, value_name = "DURATION", value_parser = times::duration)]
    max_gap: Option<SignedDuration>,

    /// The decimal mark, for a file that leaves it open
    #[arg(long, value_name = "MARK", ignore_case = true)]
    decimal: Option<Decimal>,

    /// How to read a date such as 04/01/2027, for a file that leaves it open
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    date_order: Option<DateOrder>,

    #[command(flatten)]
    prometheus: prometheus::Flags,

    /// The PromQL for an input, in place of its own query. For a per-pod input, the total over all pods
    #[arg(long = "query", value_name = "NAME=PROMQL", value_parser = assignment, requires = "prometheus")]
    queries: Vec<(String, String)>,
}

/// One input over time.
#[derive(Clone)]
pub enum Load {
    Numbers(Arc<Series>),
    Text(String),
}

pub struct Loads<'a> {
    flags: &'a Flags,
    given: BTreeMap<&'a str, Load>,
    queried: BTreeMap<Query, Arc<Series>>,
}

/// All that shapes an input's history, since two Scalers or two versions may give one name different settings.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Query {
    input: String,
    promql: String,
    step: SignedDuration,
    /// The input's `default`, as bits because a float has no total order.
    default: Option<u64>,
}

impl Flags {
    pub fn asks_prometheus(&self) -> bool {
        self.prometheus.is_set()
    }
}

impl Load {
    pub fn numbers(&self) -> Option<&Arc<Series>> {
        if let Self::Numbers(series) = self {
            Some(series)
        } else {
            None
        }
    }
}

impl<'a> Loads<'a> {
    /// Reads the constants and the files.
    pub fn read(flags: &'a Flags, scalers: &[&Checked], zone: &TimeZone) -> anyhow::Result<Self> {
        for (name, _) in &flags.queries {
            declared(scalers, name)?;
        }
        let mut given = BTreeMap::new();
        for (name, source) in &flags.inputs {
            let load = read_source(flags, name, declared(scalers, name)?, source, zone)?;
            ensure!(
                given.insert(name.as_str(), load).is_none(),
                "--input {name} is given twice; keep one"
            );
        }
        Ok(Self {
            flags,
            given,
            queried: BTreeMap::new(),
        })
    }

    /// The time that the files cover between them.
    pub fn extent(&self) -> Option<(Timestamp, Timestamp)> {
        let extents = self
            .given
            .values()
            .filter_map(|load| load.numbers()?.extent());
        extents.reduce(|(a, b), (c, d)| (a.min(c), b.max(d)))
    }

    /// Asks Prometheus for the other inputs, and tells of any time that has no data.
    pub async fn query(&mut self, scalers: &[&Checked<'_>], period: &Period) -> anyhow::Result<()> {
        for checked in scalers {
            for (name, input) in &checked.scaler.spec.inputs {
                let Some(key) = self
                    .query_for(checked, name)
                    .filter(|key| !self.queried.contains_key(key))
                else {
                    continue;
                };
                let step = key.step;
                let samples = self.flags.prometheus.range(&key.promql, period, step).await;
                let samples = samples.with_context(|| format!("input {name}"))?;
                self.queried.insert(
                    key,
                    Arc::new(Series::sampled(&samples, step, step, input.default)),
                );
            }
        }
        for (name, series) in self.series() {
            if series.peak(period.from, period.to).is_none() {
                let covers = series
                    .extent()
                    .map(|(from, to)| format!(", only from {from} to {to}"))
                    .unwrap_or_default();
                bail!(
                    "input {name} has no data from {} to {}{covers}; check --from and --to",
                    period.from,
                    period.to
                );
            }
            if let Some((first, missing)) = series.gaps(period.from, period.to) {
                let (first, missing) = (
                    output::local_time(first, &period.zone),
                    output::span(missing),
                );
                let fix = if self.given.contains_key(name) {
                    "; --max-gap lets a row stand for longer"
                } else {
                    ""
                };
                output::note(format_args!(
                    "input {name} has no data for {missing}, first on {first}, and fails then{fix}"
                ));
            }
        }
        Ok(())
    }

    pub fn of(&self, checked: &Checked, name: &str) -> anyhow::Result<Load> {
        let input = &checked.scaler.spec.inputs[name];
        let queried = self
            .query_for(checked, name)
            .and_then(|key| self.queried.get(&key).cloned());
        self.given.get(name).cloned().or(queried.map(Load::Numbers)).ok_or_else(|| {
            let ask = if input.prometheus.is_some() { String::new() } else { format!(" --query {name}=PROMQL") };
            anyhow!(
                "{checked} needs values for its input {name}; pass --input {name}=NUMBER, --input {name}=FILE.csv, \
                 or --prometheus URL{ask}"
            )
        })
    }

    /// Every load that is numbers, with its input's name.
    pub fn series(&self) -> impl Iterator<Item = (&str, &Arc<Series>)> {
        let given = self
            .given
            .iter()
            .filter_map(|(name, load)| Some((*name, load.numbers()?)));
        given.chain(
            self.queried
                .iter()
                .map(|(query, series)| (query.input.as_str(), series)),
        )
    }

    fn query_for(&self, checked: &Checked, name: &str) -> Option<Query> {
        let input = &checked.scaler.spec.inputs[name];
        let asked = self
            .flags
            .queries
            .iter()
            .rfind(|(input, _)| input == name)
            .map(|(_, query)| query);
        let query = asked.or(input.prometheus.as_ref().map(|source| &source.query))?;
        (self.flags.asks_prometheus() && !self.given.contains_key(name)).then(|| Query {
            input: name.into(),
            promql: query.clone(),
            step: checked.plan.interval,
            default: input.default.map(f64::to_bits),
        })
    }
}

/// The input of that name in any of the Scalers.
pub fn declared<'a>(scalers: &[&'a Checked], name: &str) -> anyhow::Result<&'a Input> {
    let inputs = || {
        scalers
            .iter()
            .flat_map(|checked| &checked.scaler.spec.inputs)
    };
    inputs()
        .find(|(known, _)| *known == name)
        .map(|(_, input)| input)
        .ok_or_else(
            || match closest(name, inputs().map(|(known, _)| known.as_str())) {
                Some(meant) => anyhow!("no Scaler has an input {name}; did you mean {meant}?"),
                None => anyhow!("no Scaler has an input {name}; use a name from spec.inputs"),
            },
        )
}

fn read_source(
    flags: &Flags,
    name: &str,
    input: &Input,
    source: &str,
    zone: &TimeZone,
) -> anyhow::Result<Load> {
    if let Ok(number) = parse_quantity(source) {
        return Ok(Load::Numbers(Arc::new(Series::constant(number))));
    }
    let (path, column) = match source.split_once('#') {
        Some((path, column)) if !Path::new(source).exists() => (Path::new(path), Some(column)),
        _ => (Path::new(source), None),
    };
    ensure!(
        path.exists() || path == Path::new(files::STDIN),
        "--input {name}: {source} is neither a file nor a number such as 250, 0.5 or 500m"
    );
    let in_file = |message| anyhow!("{}: {message}", files::name(path));
    let is_table = path.extension().is_some_and(|found| {
        ["csv", "tsv"]
            .iter()
            .any(|known| found.eq_ignore_ascii_case(known))
    });
    if !is_table
        && input.source().is_some_and(|kind| {
            matches!(kind, Source::Watch(_) | Source::Http(_)) && !kind.is_per_pod()
        })
    {
        return files::read_text(path, DOCUMENT_MIB)
            .map(Load::Text)
            .map_err(in_file);
    }

    let text = files::read_text(path, sheet::MAX_FILE_MIB).map_err(in_file)?;
    let options = sheet::Options {
        column,
        input: name,
        zone,
        decimal: flags.decimal,
        date_order: flags.date_order,
    };
    let sheet = sheet::read(&text, &options).map_err(in_file)?;
    if sheet.used_zone {
        let (file, zone) = (files::name(path), times::zone_name(zone));
        output::note(format_args!(
            "the times in {file} have no offset, and are read in {zone}; --time-zone sets another"
        ));
    }
    let step = flags
        .max_gap
        .or_else(|| usual_step(&sheet.samples))
        .unwrap_or(LONE_STEP);
    // Rows are seldom spaced exactly.
    let reach = flags.max_gap.unwrap_or(step + step / 2);
    Ok(Load::Numbers(Arc::new(Series::sampled(
        &sheet.samples,
        step,
        reach,
        None,
    ))))
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::{manifests, scalers};

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        flags: Flags,
    }

    const SCALER: &str = "apiVersion: trimsail.dev/v1alpha1
kind: Scaler
metadata: {name: web}
spec:
  target: {kind: Deployment, name: web}
  maxReplicas: 9
  interval: 15s
  inputs: {rps: {prometheus: {endpoint: main, query: up}, default: 0}}
";

    #[test]
    fn versions_share_a_history_unless_its_query_interval_or_default_differs() {
        let Command { flags } =
            Command::parse_from(["simulate", "--prometheus", "http://prometheus.invalid"]);
        let loads = Loads::read(&flags, &[], &TimeZone::UTC).unwrap();
        let query = |text: &str| {
            let manifests = manifests::parse("f", text).unwrap();
            let checked = scalers::read(&manifests, None).unwrap();
            loads.query_for(&checked[0], "rps").unwrap()
        };
        for (from, to, is_shared) in [
            ("maxReplicas: 9", "maxReplicas: 5", true),
            ("query: up", "query: down", false),
            ("15s", "1m", false),
            (", default: 0", "", false),
        ] {
            assert_eq!(
                query(SCALER) == query(&SCALER.replace(from, to)),
                is_shared,
                "{from}"
            );
        }
    }
}
