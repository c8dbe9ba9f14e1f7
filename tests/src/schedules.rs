//! Scalers on the `schedule` policy, which is the simplest way for a test to move a target.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::{Namespace, consistently, eventually, scaler, yaml};

/// How long a test looks for a change that must not come.
pub const A_WHILE: Duration = Duration::from_secs(2);

pub const WEB: &str = "deployment/web";
pub const WEB_TARGET: &str = "target: {apiVersion: apps/v1, kind: Deployment, name: web}";
pub const EVERYTHING: &str = "target: {selector: {}}";

/// Applies a Scaler whose one policy is `schedule`. `fields` and `config` are the insides of YAML
/// flow mappings.
#[track_caller]
pub fn schedule(ns: &Namespace, name: &str, fields: &str, config: &str) {
    ns.apply_object(&scheduled(name, fields, config));
}

/// The Scaler that [`schedule`] applies.
#[track_caller]
pub fn scheduled(name: &str, fields: &str, config: &str) -> Value {
    scaler(
        name,
        yaml(&format!(
            "{{{fields}, policies: [{{plugin: schedule, config: {{{config}}}}}]}}"
        )),
    )
}

/// A schedule under which `bound`, such as `replicas: 0`, always applies. An empty one bounds
/// nothing.
pub fn always(bound: &str) -> String {
    format!("steps: [{{cron: '@yearly', {bound}}}]")
}

/// Applies the Scaler `web`, which keeps the Deployment `web` under `bound`.
#[track_caller]
pub fn bound_web(ns: &Namespace, bound: &str) {
    schedule(ns, "web", WEB_TARGET, &always(bound));
}

/// Makes the Deployment `web` with this many replicas, and waits until the Scaler `web` has put it
/// to sleep.
#[track_caller]
pub fn put_web_to_sleep(ns: &Namespace, replicas: u32) {
    ns.deployment("web", replicas);
    bound_web(ns, "replicas: 0");
    wait_for_baseline(ns, "web", 0, replicas);
}

/// Waits until a new object would be younger than all that exist, since creation times have whole
/// seconds.
pub fn wait_for_the_next_second() {
    let next = seconds_from_now(0);
    eventually("the next second", || Timestamp::now() > next);
}

/// A schedule with one edge, so that a slow machine cannot miss it: `before` applies until `edge`,
/// then `after`.
pub fn switch_at(edge: Timestamp, before: &str, after: &str) -> String {
    format!(
        "{}, windows: [{{from: '2020-01-01T00:00', until: '{edge}', {before}}}]",
        always(after)
    )
}

/// A whole second, at least this far ahead.
pub fn seconds_from_now(seconds: i64) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second() + seconds + 1)
        .expect("it is not the year 10000")
}

/// Has `prepare` set up for an edge, and returns the edge with its result while that is still
/// ahead. A slow machine gets further tries with later edges, so `prepare` must return once its
/// edge has passed.
#[track_caller]
pub fn ahead_of_an_edge<T>(mut prepare: impl FnMut(Timestamp) -> T) -> (Timestamp, T) {
    for lead in [3, 12, 48] {
        let edge = seconds_from_now(lead);
        let prepared = prepare(edge);
        if Timestamp::now() < edge {
            return (edge, prepared);
        }
    }
    panic!("every edge passed before the test was set up for it");
}

pub fn first_target(scaler: &Value) -> &Value {
    &scaler["status"]["targets"][0]
}

#[track_caller]
pub fn stays_at(ns: &Namespace, reference: &str, replicas: u32) {
    consistently(
        A_WHILE,
        &format!("{reference} has {replicas} replicas"),
        || ns.replicas(reference) == replicas,
    );
}

/// Waits until the Scaler has seen the target at `configured`, and reports `baseline`.
#[track_caller]
pub fn wait_for_baseline(ns: &Namespace, scaler: &str, configured: u32, baseline: u32) -> Value {
    ns.wait_until(&format!("scaler/{scaler}"), |scaler| {
        // A status from before a write, or for an older spec, can hold the same two numbers.
        let (target, is_current) = (
            first_target(scaler),
            scaler["status"]["observedGeneration"] == scaler["metadata"]["generation"],
        );
        is_current
            && [
                &target["configured"],
                &target["desired"],
                &target["baseline"],
            ] == [configured, configured, baseline]
    })
}
