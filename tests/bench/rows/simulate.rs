//! `trimsail simulate` over long spans, from the start of the process to its end, with plugins
//! compiled already.

use std::path::Path;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use trimsail_tests::*;

use crate::{Bench, Figure};

const FROM: &str = "2027-01-01T00:00:00Z";
const SCHEDULE: &str = "
    policies:
    - plugin: schedule
      config: {timeZone: Europe/Berlin, steps: [{cron: '45 7 * * mon-fri', min: 6}, {cron: '0 19 * * *'}]}";
const HPA: &str = "
    maxReplicas: 60
    inputs: {rps: {prometheus: {endpoint: prometheus, query: rps}}}
    policies: [{plugin: hpa, config: {metrics: [{input: rps, averageValue: 100}]}}]";
const HPA_ON_CPU: &str = "
    maxReplicas: 60
    inputs: {cpu: {resource: {name: cpu}}}
    policies: [{plugin: hpa, config: {metrics: [{input: cpu, averageUtilization: 70}]}}]";

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let files = Scratch::new();
    let by_minute = files.write("minutes.csv", daily_wave(30, 60));
    let by_poll = files.write("polls.csv", daily_wave(30, 15));
    let time = |spec: &str, days: u32, input: Option<(&str, &Path)>| {
        let spec = yaml(&format!(
            "    target: {{apiVersion: apps/v1, kind: Deployment, name: web}}{spec}"
        ));
        let manifest = files.write("scaler.json", scaler("web", spec).to_string());
        let input = input.map(|(name, load)| format!("--input={name}={}", load.display()));
        simulate(bench, &manifest, 1, input.as_deref());
        bench.median_in_turns(|| simulate(bench, &manifest, days, input.as_deref()))
    };
    let [month, tenth] = [30, 3].map(|days| time(HPA, days, Some(("rps", &by_minute))));
    vec![
        Figure::time("Simulate a year of a schedule", time(SCHEDULE, 365, None)).at_most(0.2),
        Figure::time("Simulate a month of hpa at 15 s", month).at_most(1.5),
        Figure::new(
            "The same, against a tenth of the span",
            month.div_duration_f64(tenth),
            "×",
        )
        .at_most(11.0),
        Figure::time(
            "Simulate a month of hpa, with a new value at every poll",
            time(HPA, 30, Some(("rps", &by_poll))),
        ),
        Figure::time(
            "Simulate a month of hpa on each pod's CPU, 3 to 17 pods",
            time(HPA_ON_CPU, 30, Some(("cpu", &by_minute))),
        )
        .at_most(10.0),
    ]
}

fn simulate(bench: &Bench, manifest: &Path, days: u32, input: Option<&str>) -> Duration {
    let mut simulate = bench.trimsail();
    simulate.args([
        "simulate",
        "--replicas=3",
        "--request=cpu=100",
        "-o=json",
        "--from",
        FROM,
        "--to",
        &format!("+{days}d"),
    ]);
    let started = Instant::now();
    succeed(simulate.args(input).arg("-f").arg(manifest));
    started.elapsed()
}

/// From 200 to 1,200 and back each day, with a row every `step` seconds.
fn daily_wave(days: i64, step: usize) -> String {
    let from: Timestamp = FROM.parse().expect("it is a time");
    let row = |second: i64| {
        let value = 700.0 - 500.0 * (second as f64 / 86_400.0 * std::f64::consts::TAU).cos();
        format!("{},{value:.1}\n", from + SignedDuration::from_secs(second))
    };
    (0..days * 86_400).step_by(step).map(row).collect()
}
