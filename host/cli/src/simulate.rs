//! `trimsail simulate`: runs Scalers on a virtual clock, with no cluster.

mod chart;
mod fleet;
mod loads;
mod prometheus;
mod report;
mod series;
mod sheet;
mod stage;
mod svg;
mod terminal;
mod text;
mod timeline;

use std::{collections::HashSet, path::PathBuf, process::ExitCode};

use anyhow::{Context, anyhow, ensure};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
pub use stage::Stage;
use trimsail_engine::calendar;

use self::{chart::Chart, loads::Loads, report::Report, timeline::Timeline};
use crate::{
    flags::PluginDir,
    manifests::{self, Files},
    output,
    scalers::{self, Checked},
    times::{self, When},
};

const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);
const LONGEST_SPAN: SignedDuration = SignedDuration::from_hours(10 * 366 * 24);
const MOST_POLLS: i128 = 5_000_000;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  # The coming week of a schedule
  trimsail simulate -f scaler.yaml --replicas 4

  # A load exported from Grafana, with its cost and a chart for a pull request
  trimsail simulate -f scaler.yaml --input rps=rps.csv --price 0.05 --plot week.svg

  # Last week from Prometheus, before and after an edit
  trimsail simulate -f old.yaml --compare new.yaml --prometheus http://localhost:9090 --from -7d")]
pub struct Args {
    #[command(flatten)]
    files: Files,

    /// Simulate only the Scaler of this name
    #[arg(long, value_name = "NAME")]
    scaler: Option<String>,

    /// When to start: 2027-01-04, an RFC 3339 time, now, or an offset such as -7d [default: where the data starts, or now]
    #[arg(long, value_name = "TIME", value_parser = When::parse, allow_hyphen_values = true)]
    from: Option<When>,

    /// When to stop. An offset such as +30d counts from the start [default: where the data ends, or +7d]
    #[arg(long, value_name = "TIME", value_parser = When::parse, allow_hyphen_values = true)]
    to: Option<When>,

    /// The zone of printed times, and of times that have no offset [default: the schedule's, or UTC]
    #[arg(long, value_name = "ZONE", value_parser = calendar::zone)]
    time_zone: Option<TimeZone>,

    /// Another version of the Scalers, to run on the same load and show side by side
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::AnyPath)]
    compare: Option<PathBuf>,

    #[command(flatten)]
    plugins: PluginDir,

    /// What one replica costs for an hour
    #[arg(long, value_name = "AMOUNT", value_parser = price)]
    price: Option<f64>,

    /// Also draw a chart in this file
    #[arg(long, value_name = "FILE.svg", value_parser = svg_path, value_hint = clap::ValueHint::FilePath)]
    plot: Option<PathBuf>,

    /// List every change in the text output, however many there are
    #[arg(long)]
    all: bool,

    /// How to print the result
    #[arg(
        short = 'o',
        long = "output",
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    format: Format,

    #[command(flatten, next_help_heading = "Workload")]
    workload: stage::Flags,

    #[command(flatten, next_help_heading = "Load")]
    load: loads::Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Yaml,
    Csv,
}

/// The simulated time: from `from` until just before `to`.
#[derive(Clone)]
pub struct Period {
    from: Timestamp,
    to: Timestamp,
    zone: TimeZone,
}

/// One set of manifests, and what became of each of its Scalers.
struct Version {
    label: String,
    timelines: Vec<Timeline>,
}

pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let manifests = args.files.read()?;
    let compared = manifests::read_all(args.compare.as_slice())?;
    let mut versions = vec![(
        args.files.label(),
        scalers::read(&manifests, args.scaler.as_deref())?,
    )];
    if let Some(path) = &args.compare {
        let label = crate::files::name(path);
        let scalers = scalers::read(&compared, args.scaler.as_deref())
            .with_context(|| format!("--compare {label}"))?;
        versions.push((label, scalers));
    }
    let every: Vec<&Checked> = versions.iter().flat_map(|(_, scalers)| scalers).collect();

    let zone = args.time_zone.clone().or_else(|| {
        every
            .iter()
            .find_map(|each| scalers::zone(&each.scaler.spec))
    });
    let zone = zone.unwrap_or(TimeZone::UTC);
    args.workload
        .divided
        .iter()
        .try_for_each(|name| loads::declared(&every, name).map(drop))?;
    let mut loads = Loads::read(&args.load, &every, &zone)?;
    let period = args.period(loads.extent(), zone)?;
    every
        .iter()
        .try_for_each(|scaler| period.check_polls(scaler))?;
    loads.query(&every, &period).await?;

    let (mut simulated, mut assumed) = (Vec::new(), HashSet::new());
    for ((label, scalers), own) in versions.iter().zip([&manifests, &compared]) {
        let (mut library, mut timelines) = (args.plugins.open()?, Vec::new());
        scalers::plugins::add_to(&mut library, own.iter().chain(&manifests));
        for scaler in scalers {
            // The other version may leave out the workload's manifest.
            let mut stage =
                Stage::new(&scaler.scaler, own.iter().chain(&manifests), &args.workload);
            stage.feed(&scaler.scaler, |name| loads.of(scaler, name))?;
            stage
                .assumptions()
                .iter()
                .filter(|&assumption| assumed.insert(assumption.clone()))
                .for_each(output::note);
            timelines.push(Timeline::play(scaler, stage, &library, &period).await?);
        }
        simulated.push(Version {
            label: label.clone(),
            timelines,
        });
    }

    let (report, chart) = (
        Report::new(&simulated, &period, args.price),
        Chart::new(&simulated, &loads, &period),
    );
    if let Some(path) = &args.plot {
        std::fs::write(path, svg::draw(&chart, &report))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let format = match args.format {
        Format::Text => output::Format::Text,
        Format::Json => output::Format::Json,
        Format::Yaml => output::Format::Yaml,
        Format::Csv => return output::print(&report.csv()?).map(|()| ExitCode::SUCCESS),
    };
    format.print(&report, |page| {
        text::describe(page, &report, &chart, args.all)
    })?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// `data` is the time that the CSV files cover.
    fn period(
        &self,
        data: Option<(Timestamp, Timestamp)>,
        zone: TimeZone,
    ) -> anyhow::Result<Period> {
        let now = times::now();
        let resolve = |when: &When, base| {
            when.resolve(base, now, &zone)
                .map_err(|message| anyhow!(message))
        };
        let from = match (&self.from, data) {
            (Some(from), _) => resolve(from, now)?,
            (None, Some((start, _))) => start,
            (None, None) if self.load.asks_prometheus() => now - WEEK,
            (None, None) => now,
        };
        let to = match (&self.to, data) {
            (Some(to @ When::Relative(offset)), _) if offset.is_negative() => resolve(to, now)?,
            (Some(to), _) => resolve(to, from)?,
            (None, Some((_, end))) if end > from => end,
            (None, _) if self.load.asks_prometheus() => times::later(from, WEEK).min(now),
            (None, _) => times::later(from, WEEK),
        };
        ensure!(
            to > from,
            "it would stop at {to}, which is not after its start at {from}; check --from and --to"
        );
        ensure!(
            to.duration_since(from) <= LONGEST_SPAN,
            "the span is past the limit of 10 years; shorten it"
        );
        Ok(Period { from, to, zone })
    }
}

impl Period {
    fn length(&self) -> SignedDuration {
        self.to.duration_since(self.from)
    }

    fn check_polls(&self, checked: &Checked) -> anyhow::Result<()> {
        let polls = self.length().as_nanos() / checked.plan.interval.as_nanos();
        ensure!(
            polls <= MOST_POLLS || !stage::polls(&checked.plan),
            "{checked} would poll {polls} times, past the limit of {MOST_POLLS}; shorten the span or raise spec.interval"
        );
        Ok(())
    }
}

fn price(text: &str) -> Result<f64, String> {
    let price = text
        .parse()
        .ok()
        .filter(|price| (0.0..1e12).contains(price));
    price.ok_or_else(|| "write a number with a decimal point and no currency, such as 0.05".into())
}

/// A slip such as `--plot scaler.yaml` must not overwrite the manifest.
fn svg_path(text: &str) -> Result<PathBuf, String> {
    let is_svg = text.to_ascii_lowercase().ends_with(".svg");
    is_svg
        .then(|| text.into())
        .ok_or_else(|| "the chart is SVG, so end the name in .svg".into())
}
