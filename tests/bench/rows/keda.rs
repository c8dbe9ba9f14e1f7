//! The work of the rows `start`, `idle` and `edge`, done by KEDA's operator with its client's
//! limits lifted.
//!
//! The operator itself makes only the step from zero, so the fleet wakes from zero and needs no HPA
//! controller.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use trimsail_tests::*;

use super::idle::millicores;
use crate::fleet::*;
use crate::{Bench, Figure, Floor, Timed};

const POLL_SECONDS: u64 = 5;

pub fn measure(bench: &Bench) -> Vec<Figure> {
    let Some((operator, crds)) = bench.keda.as_ref().zip(bench.keda_crds.as_ref()) else {
        return vec![Figure::skipped("KEDA", "name --keda and --keda-crds")];
    };
    let fleet = Fleet::new(bench, bench.fleet);
    let mut floor = Floor::beside(&fleet);
    fleet.scale_all(0);
    fleet.apply(&fs::read_to_string(crds).expect("--keda-crds can be read"));
    let much_later = trigger(Timestamp::now() + Duration::from_secs(6 * 3600));
    fleet.create_all(fleet.names.iter().map(|name| {
        let spec = json!({"scaleTargetRef": {"name": name}, "pollingInterval": POLL_SECONDS, "triggers": much_later});
        json!({"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": {"name": name}, "spec": spec})
    }));

    // Its polls would slow the floor, so that is measured before it starts.
    let floor = bench.median(|| floor.measure());
    let (mut watcher, start) = (fleet.watch("scaledobjects"), Timestamp::now());
    let certificates = Scratch::new();
    let keda = start_operator(operator, fleet.plane(), &certificates);
    let ready = since(
        start,
        last(&watcher.times(bench.fleet, |object| {
            condition(object, "Ready")["status"] == "True"
        })),
    );
    fleet.settle();
    let cpu = millicores(&keda, Duration::from_secs(POLL_SECONDS * 3));
    let resident = Figure::resident("KEDA: resident memory", &keda);

    // Its cron has whole minutes.
    let minute = (Timestamp::now() + ready + floor * 2).as_second() / 60 + 1;
    let edge = Timestamp::from_second(minute * 60).expect("it is soon");
    let mut watcher = fleet.watch("deployments");
    fleet.patch_all(
        "scaledobjects",
        &json!({"spec": {"triggers": trigger(edge)}}),
    );
    sleep(since(Timestamp::now(), edge));
    let woken = since(
        edge,
        last(&watcher.times(bench.fleet, |workload| workload["spec"]["replicas"] != 0)),
    );

    vec![
        Figure::over_floor(
            format!(
                "KEDA, {} ScaledObjects at one edge: the last write",
                bench.fleet
            ),
            &[Timed { time: woken, floor }],
        ),
        Figure::over_floor("KEDA: start to Ready", &[Timed { time: ready, floor }]),
        Figure::new("KEDA: idle CPU", cpu, "mCPU"),
        resident,
    ]
}

/// Active for an hour from the minute of `start`.
fn trigger(start: Timestamp) -> Value {
    let cron = |at: Timestamp| at.strftime("%-M %-H * * *").to_string();
    let end = start + Duration::from_secs(3600);
    json!([{"type": "cron", "metadata": {"timezone": "UTC", "start": cron(start), "end": cron(end), "desiredReplicas": "1"}}])
}

fn start_operator(binary: &Path, plane: &ControlPlane, folder: &Scratch) -> Process {
    let certificate = Certificate::generate();
    folder.write("ca.crt", &certificate.pem);
    folder.write("tls.crt", &certificate.pem);
    folder.write("tls.key", &certificate.key_pem);
    let mut operator = command(binary);
    operator
        .env("KUBECONFIG", plane.kubeconfig())
        .arg("--cert-dir")
        .arg(folder.path());
    operator.envs([
        ("WATCH_NAMESPACE", NAMESPACE),
        ("POD_NAMESPACE", "default"),
        ("KEDA_CLUSTER_OBJECT_NAMESPACE", "default"),
        ("KEDA_SCALEDOBJECT_CTRL_MAX_RECONCILES", "16"),
    ]);
    operator.args(["--kube-api-qps=10000", "--kube-api-burst=10000"]);
    for listener in ["metrics", "health-probe", "metrics-service"] {
        operator.arg(format!(
            "--{listener}-bind-address=127.0.0.1:{}",
            free_port()
        ));
    }
    Process::spawn(&mut operator)
}
