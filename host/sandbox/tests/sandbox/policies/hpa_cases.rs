//! The `hpa` policy against the shared cases, when they are there.

use std::path::Path;

use jiff::ToSpan;
use serde_json::{Value, json};
use trimsail_engine::{Failure, Pod, PodSample, Readiness, Verdict};

use super::{NOW, Scene, per_pod, series, time};

#[test]
#[cfg_attr(not(shared_cases), ignore = "there is no ../shared/cases")]
fn every_shared_hpa_case_passes() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/cases/hpa.jsonl");
    let cases = std::fs::read_to_string(path).unwrap();
    assert!(!cases.is_empty());
    for case in cases
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let (name, expect, run) = (&case["name"], &case["expect"], scene(&case).run());
        match (run.result, expect["error"].as_str()) {
            (Ok(decision), None) => {
                assert_eq!(
                    decision.verdicts,
                    [Verdict::Want(count(&expect["replicas"]))],
                    "{name}"
                )
            }
            (Err(Failure::Other(cause)), Some(error)) => {
                let expected = if error == "missing_request" {
                    "has no cpu request"
                } else {
                    "no ready pod has a sample"
                };
                assert!(cause.contains(expected), "{name}: {cause}");
            }
            (result, _) => panic!("{name}: {result:?}"),
        }
        if let Some(percent) = expect["utilisation"].as_u64() {
            assert_eq!(
                run.logs[0].message,
                format!("load is at {percent}% of requests"),
                "{name}"
            );
        }
    }
}

fn count(value: &Value) -> u32 {
    value.as_u64().unwrap().try_into().unwrap()
}

/// Stray samples are left out, as the host leaves them out.
fn scene(case: &Value) -> Scene {
    let (metric, pods) = (
        &case["metric"],
        case["pods"].as_array().map_or(&[][..], Vec::as_slice),
    );
    let level = json!(format!("{}m", metric["target_milli"]));
    let (field, goal) = match metric["kind"].as_str().unwrap() {
        "utilisation" => ("averageUtilization", metric["target_percent"].clone()),
        "total_value" => ("value", level),
        _ => ("averageValue", level),
    };
    let reading = match metric["values_milli"].as_array() {
        Some(values) => series(
            &values
                .iter()
                .map(|value| value.as_f64().unwrap() / 1000.0)
                .collect::<Vec<_>>(),
            true,
        ),
        None => per_pod(
            metric["resource"].as_str(),
            pods.iter()
                .map(|pod| sample(pod, metric["container"].as_u64())),
        ),
    };
    let ready = pods
        .iter()
        .filter(|pod| pod["phase"] == "Running" && pod["ready"] == true)
        .count();
    Scene::new(
        "hpa",
        json!({"metrics": [{"input": "load", field: goal}], "tolerance": case["tolerance"]}),
    )
    .counts(
        count(&case["spec_replicas"]),
        count(&case["status_replicas"]),
        ready as u32,
    )
    .input("load", reading)
}

fn sample(pod: &Value, container: Option<u64>) -> PodSample {
    let total = |field: &str| match container {
        Some(index) => pod[field][index as usize].as_f64(),
        None => pod[field].as_array()?.iter().map(Value::as_f64).sum(),
    };
    let ago = |field: &str| {
        pod[field]
            .as_i64()
            .map(|seconds| time(NOW) - seconds.seconds())
    };
    let readiness = match pod["ready"].as_bool() {
        Some(true) => Readiness::Ready,
        Some(false) => Readiness::NotReady,
        None => Readiness::Unreported,
    };
    let about = Pod {
        phase: serde_json::from_value(pod["phase"].clone()).unwrap(),
        deleting: pod["deleting"] == true,
        started_at: ago("started_s_ago"),
        readiness,
        readiness_changed_at: ago("ready_changed_s_ago"),
        ..Pod::default()
    };
    PodSample {
        pod: about.into(),
        value: pod["value_milli"]
            .as_f64()
            .or_else(|| total("usage_milli"))
            .map(|milli| milli / 1000.0),
        request: total("request_milli").map(|milli| milli / 1000.0),
        ..super::pod(None)
    }
}
