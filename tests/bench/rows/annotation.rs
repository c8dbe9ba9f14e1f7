//! Someone pauses one workload while the rest of the fleet keeps the host writing.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::fleet::*;
use crate::{Bench, Figure, percentile};

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let fleet = Fleet::new(bench, bench.fleet);
    let spec = office_hours();
    fleet.add_scalers(|_| spec.clone());
    let (_host, time_to_ready) = fleet.start(&fleet.host());
    fleet.add_probe();

    // Each steps up and down once a minute, at seconds of its own.
    let path = fleet.path("scalers");
    let busy = fleet.names.iter().enumerate().map(|(index, name)| {
        let (up, down) = (index % 60, (index + 30) % 60);
        let spec = on_schedule(&format!(
            "steps: [{{cron: '{up} * * * * *', min: 3}}, {{cron: '{down} * * * * *'}}]"
        ));
        (format!("{path}/{name}"), json!({"spec": spec}))
    });
    fleet.call_all(http::Method::PATCH, busy);
    sleep(time_to_ready * 2);

    let sample = |_| {
        sleep(Duration::from_millis(rand::random_range(20..80)));
        let (asked, written) = fleet.move_probe();
        since(asked, written)
    };
    let samples: Vec<Duration> = (0..bench.runs * 100).map(sample).collect();
    let work = format!(
        "Annotation to write, p99, while the fleet makes {} changes a minute",
        bench.fleet * 2
    );
    let detail = format!(
        "median {:.1?} of {}",
        percentile(samples.clone(), 50),
        samples.len()
    );
    vec![
        Figure::time(work, percentile(samples, 99))
            .at_most(0.05)
            .detail(detail),
    ]
}
