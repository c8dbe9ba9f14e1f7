//! `./dev chaos`: seeded, bounded fault scenarios, checked against the API server's audit log.

mod audit;
mod cache;
mod churn;
mod clock;
mod fleet;
mod flood;
mod kills;
mod leader;
mod recreate;
mod storms;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clap::Parser;
use clap::builder::{PossibleValuesParser, RangedU64ValueParser};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use trimsail_tests::{ControlPlane, Namespace, Options};

/// Panics if a promise is broken, and otherwise says what it did.
type Scenario = fn(&mut Run) -> String;

const SCENARIOS: &[(&str, Scenario)] = &[
    ("kills", kills::run),
    ("leader", leader::run),
    ("storms", storms::run),
    ("recreate", recreate::run),
    ("clock", clock::run),
    ("cache", cache::run),
    ("flood", flood::run),
    ("churn", churn::run),
];

/// Runs trimsail through faults, on a real API server. Set TRIMSAIL_BIN to try another build.
#[derive(Parser)]
#[command(name = "chaos", bin_name = "./dev chaos")]
struct Args {
    /// The scenarios to run. All of them when none is named
    #[arg(value_parser = PossibleValuesParser::new(SCENARIOS.iter().map(|(name, _)| name)))]
    scenarios: Vec<String>,
    /// Fixes every choice that a scenario makes. Random when absent
    #[arg(long)]
    seed: Option<u64>,
    /// The run inside `./dev test`: small, and with no check of speed
    #[arg(long)]
    short: bool,
    /// Workloads in a fleet
    #[arg(long, default_value_t = 40, default_value_if("short", "true", "8"))]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(4..=1000))]
    fleet: usize,
    /// How many hosts `kills` kills
    #[arg(long, default_value_t = 200, default_value_if("short", "true", "8"))]
    kills: usize,
    /// How many times the other scenarios repeat each fault
    #[arg(long, default_value_t = 3, default_value_if("short", "true", "1"))]
    rounds: usize,
    /// How long `churn` lasts
    #[arg(long, default_value_t = 1200, default_value_if("short", "true", "0"))]
    churn_seconds: u64,
    /// Leave a silent watch for the host to find, which takes five minutes, in place of closing it
    #[arg(long)]
    wait_out_silence: bool,
}

/// What a scenario has to work with.
struct Run<'a> {
    args: &'a Args,
    ns: &'a Namespace,
    rng: StdRng,
}

impl Run<'_> {
    /// Lets a random time pass, so that what follows strikes at a random instant.
    fn dither(&mut self, most_millis: u64) {
        sleep(Duration::from_micros(
            self.rng.random_range(0..most_millis * 1000),
        ));
    }
}

fn main() -> ExitCode {
    let args = Args::parse();
    let seed = args.seed.unwrap_or_else(|| rand::random::<u32>().into());
    println!("seed {seed}");
    let plane = ControlPlane::start(Options {
        audit: true,
        ..Options::default()
    });

    let mut status = ExitCode::SUCCESS;
    for &(name, scenario) in SCENARIOS {
        if !args.scenarios.is_empty() && !args.scenarios.iter().any(|wanted| wanted == name) {
            continue;
        }
        let started = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let ns = plane.namespace_named(name);
            let summary = scenario(&mut Run {
                args: &args,
                ns: &ns,
                rng: StdRng::seed_from_u64(seed),
            });
            audit::check_versions(&ns);
            summary
        }));
        let took = format!("{:.0?}", started.elapsed());
        match outcome {
            Ok(summary) => println!("ok      {name:9} {took:>6}  {summary}"),
            Err(_) => {
                println!(
                    "FAILED  {name:9} {took:>6}  repeat it with the same flags and: {name} --seed {seed}"
                );
                status = ExitCode::FAILURE;
            }
        }
    }
    status
}
