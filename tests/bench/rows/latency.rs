//! The work of the row `edge`, with an API server that is far away, as a managed cluster's is.

use std::time::Duration;

use trimsail_tests::*;

use crate::edges::Edges;
use crate::fleet::*;
use crate::{Bench, Figure, Floor, Timed};

const LATENCY: Duration = Duration::from_millis(50);
/// Of 600 seats in all, this gives the host's priority level 5.
const SHARES: u32 = 2;

/// What the proxy saw from the edit that announces an edge until the cluster is quiet again.
struct Traffic {
    most_in_flight: usize,
    rejections: usize,
}

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let fleet = Fleet::new(bench, bench.fleet);
    let mut floor = Floor::beside(&fleet);
    fleet.add_office_hours();
    let account = fleet.plane().flow_controlled_account();
    let proxy = account.proxy();
    let (_host, _) = fleet.start(&fleet.namespaced_host().through(&proxy));

    // `slowdown` is roughly how much longer the host takes to answer an edit.
    let mut edges = |work: &str, slowdown: u32| {
        let edges = Edges::new(&fleet, floor.latest * slowdown);
        let (runs, traffic) = run_edges(bench, edges, &mut floor, &proxy);
        let detail = format!("at most {} writes in flight", traffic.most_in_flight);
        (Figure::over_floor(work, &runs).detail(detail), traffic)
    };

    // The proxy shares the machine, so this shows what it costs by itself.
    let work = format!("{} Scalers at one edge, through a proxy", bench.fleet);
    let (near, _) = edges(&work, 1);
    let _delay = proxy.inject(Fault::Delay(LATENCY), |_| true);
    let (far, _) = edges(&format!("The same, with {LATENCY:?} of latency"), 1);
    let mut figures = vec![near, far];

    // A release with a fixed limit on writes takes many minutes for each edge here.
    if bench.program == trimsail_path() {
        account.limit_to(SHARES);
        let (limited, traffic) = edges("The same, in a low priority level too", 3);
        figures.extend([
            limited,
            Figure::new("Requests that got 429", traffic.rejections as f64, "")
                .detail("from the edit to the last Event"),
        ]);
    }
    figures
}

/// Also gives the traffic of the median run.
fn run_edges(
    bench: &Bench,
    mut edges: Edges<'_>,
    floor: &mut Floor,
    proxy: &Proxy,
) -> (Vec<Timed>, Traffic) {
    let mut traffic = Vec::new();
    let runs = floor.runs(bench, || {
        let time = edges.time_with(|| proxy.clear());
        traffic.push(Traffic {
            most_in_flight: proxy.most_writes_in_flight(),
            rejections: proxy.count_replies(429),
        });
        time
    });
    let median = runs.iter().position(|&run| run == Timed::median(&runs));
    let traffic = traffic.swap_remove(median.expect("a median is one of the runs"));
    (runs, traffic)
}
