//! `./dev bench`: measures the `trimsail` binary on a real API server, and prints one table.

mod figure;
mod fleet;
mod load;
mod rows;

use std::panic::catch_unwind;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use clap::builder::{PossibleValuesParser, RangedU64ValueParser};
pub use figure::Figure;
use trimsail_tests::{ControlPlane, Options, trimsail_path};

/// Measures trimsail on a real API server. Set TRIMSAIL_BIN to measure another build.
#[derive(Parser)]
#[command(name = "bench", bin_name = "./dev bench")]
pub struct Bench {
    /// The rows to run. All of them when none is named
    #[arg(value_parser = PossibleValuesParser::new(rows::ALL.iter().map(|(name, _)| name)))]
    rows: Vec<String>,
    /// How many times to repeat each measurement. The median is shown
    #[arg(long, default_value_t = 3, value_parser = RangedU64ValueParser::<usize>::new().range(1..=50))]
    pub runs: usize,
    /// How many Scalers make a fleet. The goals are set for 1000
    #[arg(long, default_value_t = 1000, value_parser = RangedU64ValueParser::<usize>::new().range(2..))]
    pub fleet: usize,
    /// KEDA's operator binary, for the row `keda`
    #[arg(long, value_name = "FILE", requires = "keda_crds")]
    pub keda: Option<PathBuf>,
    /// The CRDs of the same KEDA release
    #[arg(long, value_name = "FILE", requires = "keda")]
    pub keda_crds: Option<PathBuf>,
}

impl Bench {
    /// A control plane that nothing else has used.
    pub fn plane(&self) -> ControlPlane {
        ControlPlane::start(Options::default())
    }

    /// The median of `--runs` measurements.
    pub fn median(&self, measure: impl FnMut() -> Duration) -> Duration {
        percentile(
            std::iter::repeat_with(measure).take(self.runs).collect(),
            50,
        )
    }
}

/// By nearest rank.
pub fn percentile(mut samples: Vec<Duration>, percent: usize) -> Duration {
    samples.sort();
    samples[(samples.len() * percent / 100).min(samples.len() - 1)]
}

fn main() -> ExitCode {
    let bench = Bench::parse();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    println!(
        "{} on {cores} cores: fleets of {}, {} runs",
        trimsail_path().display(),
        bench.fleet,
        bench.runs
    );
    if cfg!(debug_assertions) {
        println!(
            "The runner is not optimised, which makes the floor a little slower than it can be."
        );
    }

    let (mut table, mut status) = (Vec::new(), ExitCode::SUCCESS);
    for &(name, measure) in rows::ALL {
        if !bench.rows.is_empty() && !bench.rows.iter().any(|row| row == name) {
            continue;
        }
        let started = Instant::now();
        let figures = catch_unwind(|| measure(&bench)).unwrap_or_else(|_| {
            status = ExitCode::FAILURE;
            vec![Figure::skipped("The row failed", "see the message above")]
        });
        eprintln!("{name} took {:.0?}", started.elapsed());
        for figure in figures {
            eprintln!("  {figure}");
            table.push((name, figure));
        }
    }
    println!("\n{}", figure::table(&table));
    status
}
