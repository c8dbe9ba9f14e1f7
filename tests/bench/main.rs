//! `./dev bench`: measures the `trimsail` binary on a real API server, and prints one table.

mod args;
mod bench;
mod edges;
mod figure;
mod fleet;
mod floor;
mod load;
mod rows;
mod table;
mod turns;

use std::process::ExitCode;
use std::thread;
use std::time::Instant;

use args::Args;
use bench::{Bench, percentile};
use clap::Parser;
use figure::Figure;
use floor::{Floor, Timed};
use rows::Row;
use table::Line;
use trimsail_tests::trimsail_path;
use turns::Turns;

fn main() -> ExitCode {
    let args = Args::parse();
    describe(&args);

    let (mut lines, mut status) = (Vec::new(), ExitCode::SUCCESS);
    for row in rows::ALL {
        let Some(&name) = row.names.iter().find(|name| args.includes(name)) else {
            continue;
        };
        let started = Instant::now();
        let mut builds = measure(row, &args).into_iter().map(|result| {
            let figures = result.unwrap_or_else(|_| {
                status = ExitCode::FAILURE;
                vec![Figure::skipped("The row failed", "see the message above")]
            });
            figures.into_iter()
        });
        let (own, mut other) = (builds.next().into_iter().flatten(), builds.next());

        eprintln!("{name} took {:.0?}", started.elapsed());
        for figure in own {
            let line = Line {
                row: figure.row.unwrap_or(name),
                against: other.as_mut().and_then(Iterator::next),
                figure,
            };
            eprintln!("  {line}");
            lines.push(line);
        }
    }
    println!("\n{}", table::markdown(&lines));
    status
}

fn describe(args: &Args) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let (program, Args { fleet, runs, .. }) = (trimsail_path(), args);
    println!(
        "{} on {cores} cores: fleets of {fleet}, {runs} runs",
        program.display()
    );
    if let Some(other) = &args.against {
        println!("Against {}", other.display());
    }
    if cfg!(debug_assertions) {
        println!(
            "The runner is not optimised, which makes the floor a little slower than it can be."
        );
    }
}

/// This build's figures, and then the other's if it can do the row.
fn measure(row: &Row, args: &Args) -> Vec<thread::Result<Vec<Figure>>> {
    let other = args.against.clone();
    let builds = match other.filter(|program| row.can_compare(program)) {
        Some(other) => {
            let [first, second] = Turns::pair();
            vec![(trimsail_path(), Some(first)), (other, Some(second))]
        }
        None => vec![(trimsail_path(), None)],
    };
    thread::scope(|scope| {
        let spawn = |(program, turns)| {
            scope.spawn(move || (row.measure)(&Bench::new(args, program, turns)))
        };
        let threads: Vec<_> = builds.into_iter().map(spawn).collect();
        threads.into_iter().map(|thread| thread.join()).collect()
    })
}
