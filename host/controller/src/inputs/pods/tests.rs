use serde_json::{Value, json};

use super::*;
use crate::watches::Stored;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn trim(pod: &Value) -> Arc<PodRecord> {
    Arc::new(
        PodRecord::trim(
            &Kind::of::<k8s_openapi::api::core::v1::Pod>(),
            &pod.to_string(),
        )
        .unwrap(),
    )
}

fn ago(minutes: i64) -> Timestamp {
    NOW - SignedDuration::from_mins(minutes)
}

fn pod(name: &str, phase: &str, minutes_old: i64) -> Arc<PodRecord> {
    trim(
        &json!({"metadata": {"name": name}, "status": {"phase": phase, "startTime": ago(minutes_old)}}),
    )
}

/// The values that pods get from measurements of 7 with these names and ages in minutes.
fn join(
    pods: &[Arc<PodRecord>],
    default: Option<f64>,
    ages: &[(&str, i64)],
) -> Result<Vec<Option<f64>>, ReadError> {
    let list = PodList::new(
        pods.to_vec(),
        ReadOptions {
            default,
            ..ReadOptions::default()
        },
        NOW,
    )?;
    let measurement = |&(name, age): &(&str, i64)| {
        (
            name.into(),
            Measurement {
                value: Some(7.0),
                at: ago(age),
                ..Measurement::default()
            },
        )
    };
    Ok(list
        .join(ages.iter().map(measurement).collect(), |_| None)?
        .iter()
        .map(|sample| sample.value)
        .collect())
}

#[test]
fn requests_cover_containers_and_sidecars_unless_the_pod_has_its_own() {
    let container = |name, requests| json!({"name": name, "resources": {"requests": requests}});
    let mut spec = json!({
        "containers": [container("app", json!({"cpu": "100m", "memory": "1Gi"}))],
        "initContainers": [container("setup", json!({"cpu": "4"})), container("proxy", json!({"cpu": "200m"}))],
    });
    spec["initContainers"][1]["restartPolicy"] = "Always".into();
    let record = trim(&json!({"spec": spec}));
    assert_eq!(record.request(ResourceName::Cpu, None), Some(0.3));
    assert_eq!(record.request(ResourceName::Memory, None), None);
    assert_eq!(
        record.request(ResourceName::Memory, Some("app")),
        Some(1_073_741_824.0)
    );
    assert_eq!(record.request(ResourceName::Cpu, Some("setup")), None);

    spec["resources"] = json!({"requests": {"cpu": "2"}});
    let record = trim(&json!({"spec": spec}));
    assert_eq!(
        [None, Some("app")].map(|only| record.request(ResourceName::Cpu, only)),
        [Some(2.0), Some(0.1)]
    );
}

#[test]
fn a_stale_sample_is_a_missing_one_and_only_stale_ones_are_a_failure() {
    let pods = [pod("a", "Running", 60), pod("b", "Running", 60)];
    assert_eq!(
        join(&pods, Some(0.0), &[("a", 6), ("b", 1), ("stranger", 1)]),
        Ok(vec![None, Some(7.0)])
    );
    assert!(
        join(&pods, Some(0.0), &[("a", 6), ("stranger", 1)])
            .unwrap_err()
            .to_string()
            .contains("stale")
    );
}

#[test]
fn no_sample_at_all_is_a_failure_unless_the_pods_are_new_or_there_is_a_default() {
    let pods = [pod("a", "Running", 6), pod("b", "Pending", 6)];
    assert!(
        join(&pods, None, &[("stranger", 1)])
            .unwrap_err()
            .to_string()
            .contains("empty")
    );
    assert_eq!(join(&pods, Some(2.0), &[]), Ok(vec![Some(2.0), None]));
    assert_eq!(join(&[pod("a", "Running", 4)], None, &[]), Ok(vec![None]));
    assert_eq!(join(&[], None, &[]), Ok(vec![]));
}

#[test]
fn too_many_pods_are_refused_but_finished_ones_do_not_count() {
    let mut pods = vec![pod("a", "Running", 1); limits::PODS];
    pods.push(pod("evicted", "Failed", 1));
    assert_eq!(
        join(&pods, None, &[]).map(|values| values.len()),
        Ok(limits::PODS)
    );
    pods.push(pod("b", "Pending", 1));
    assert!(
        join(&pods, None, &[])
            .unwrap_err()
            .to_string()
            .contains("more than 5000 pods")
    );
}
