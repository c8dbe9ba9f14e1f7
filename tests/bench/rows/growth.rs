//! The rows `memory`, `growth` and `restart`, which share fleets that are slow to set up. Each is
//! measured once, whatever `--runs` says.

use std::thread::sleep;
use std::time::{Duration, Instant};

use trimsail_tests::*;

use crate::edges::Edges;
use crate::fleet::*;
use crate::{Bench, Figure, Timed};

/// Each size in fleets, with its goal for memory in MiB.
const SIZES: [(usize, f64); 3] = [(1, 45.0), (10, 130.0), (50, 500.0)];
const RESTARTED: usize = 10;
/// A Scaler's default `interval`, so that nothing periodic is missed.
const AFTER_RESTART: Duration = Duration::from_secs(15);

struct Times {
    size: usize,
    floor: Duration,
    ready: Duration,
    edge: Duration,
    /// How long before an edge its edit must begin.
    notice: Duration,
    /// The host's, for the start and for one edge with the edit that announces it.
    cpu: Duration,
}

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let (mut figures, mut first) = (Vec::new(), None::<Times>);
    for (fleets, goal) in SIZES {
        let is_in_range = fleets <= RESTARTED || bench.fifty_fleets;
        let [memory, growth] = ["memory", "growth"].map(|row| is_in_range && bench.includes(row));
        let restart = fleets == RESTARTED && bench.includes("restart");
        if !(memory || growth || restart) {
            continue;
        }

        let size = bench.fleet * fleets;
        let fleet = Fleet::new(bench, size);
        let floor = fleet.scale_all(RESTING + 1);
        fleet.add_office_hours();
        let (mut host, ready) = fleet.start(&fleet.host());
        if memory {
            sleep(START_UP);
            let figure = Figure::resident(format!("Resident memory, {size} Scalers"), &host);
            figures.push(figure.at_most(goal).in_row("memory"));
        }
        if growth {
            let mut edges = Edges::new(&fleet, floor);
            if let Some(first) = &first {
                edges = edges.with_notice(first.notice * (size / first.size) as u32);
            }
            let (start_cpu, mut before) = (host.usage().cpu, Duration::ZERO);
            let times = Times {
                size,
                floor,
                ready,
                edge: edges.time_with(|| before = host.usage().cpu),
                notice: edges.notice(),
                cpu: start_cpu + host.usage().cpu - before,
            };
            sleep(START_UP);
            let work = format!("Resident memory after an edge, {size} Scalers with checkpoints");
            figures.push(Figure::resident(work, &host).in_row("growth"));
            match &first {
                Some(first) => figures.extend(compare(first, &times)),
                None => first = Some(times),
            }
        }
        if restart {
            host.terminate();
            figures.extend(start_again(&fleet, floor));
        }
    }
    figures
}

fn compare(small: &Times, large: &Times) -> [Figure; 4] {
    let linear = (large.size / small.size) as f64;
    let growth = |what, of: fn(&Times) -> Duration| {
        let (from, to) = (of(small), of(large));
        let work = format!("{what}, {} Scalers against {}", large.size, small.size);
        let figure = Figure::new(work, to.div_duration_f64(from), "×");
        figure
            .detail(format!("{from:.2?} to {to:.2?}"))
            .in_row("growth")
    };
    [
        growth("The floor", |it| it.floor),
        growth("Start to Ready", |it| it.ready).at_most(linear),
        growth("One schedule edge", |it| it.edge).at_most(linear),
        growth("The host's processor time", |it| it.cpu).at_most(linear),
    ]
}

/// Starts a host on a fleet that another has left, and counts its writes.
fn start_again(fleet: &Fleet, floor: Duration) -> [Figure; 2] {
    let (size, proxy, began) = (fleet.names.len(), fleet.plane().proxy(), Instant::now());
    let host = fleet.host().through(&proxy).spawn();
    // Status says `Ready` already, but the gauge is set only once this host has decided.
    eventually_within(PATIENCE * 10, "the host has decided for all", || {
        sleep(floor / 10);
        host.metrics().get("trimsail_scaler_ready", &[]) == Some(size as f64)
    });
    let time = began.elapsed();
    sleep(AFTER_RESTART);

    let work = format!("Restart of {size} unchanged Scalers: writes, the Lease aside");
    let figures = [
        Figure::new(work, proxy.count(Request::is_work) as f64, "").at_most(0.0),
        Figure::over_floor(
            "The same, until it has decided for all",
            &[Timed { time, floor }],
        ),
    ];
    figures.map(|figure| figure.in_row("restart"))
}
