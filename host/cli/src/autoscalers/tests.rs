use std::collections::HashMap;

use k8s_openapi::api::apps::v1::Deployment;
use serde::de::DeserializeOwned;
use trimsail_api::{Scaler, ScalerCheckpoint};
use trimsail_controller::discovery::Kind;

use super::*;

const NAMED: &str = "target: {kind: Deployment, name: web}";
const SELECTOR: &str = "target: {selector: {matchLabels: {tier: front}}}";
const LISTED: &str = "targets: [{apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web, \
                      configured: 0, actual: 0, desired: 0, baseline: 5}]";

fn yaml<T: DeserializeOwned>(text: &str) -> T {
    serde_saphyr::from_str(text).unwrap()
}

fn scaler(name: &str, year: u32, spec: &str, status: &str) -> Scaler {
    let at = format!("{year}-01-01T00:00:00Z");
    yaml(&format!(
        "{{metadata: {{namespace: shop, name: {name}, creationTimestamp: '{at}'}}, spec: {{{spec}}}, \
         status: {{conditions: [{{type: Ready, status: 'True', lastTransitionTime: '{at}'}}], {status}}}}}"
    ))
}

fn checkpoint(uid: &str, fields: &str) -> ScalerCheckpoint {
    yaml(&format!(
        "{{metadata: {{namespace: shop}}, spec: {{formatVersion: 1, baseline: 5, configured: 0, \
         target: {{apiVersion: apps/v1, kind: Deployment, name: web, uid: {uid}}}, {fields}}}}}"
    ))
}

/// The rules of the Deployment `shop/web`.
fn rules(scalers: Vec<Scaler>, checkpoints: Vec<ScalerCheckpoint>) -> Vec<String> {
    let workload = Workload {
        kind: &Kind::of::<Deployment>(),
        metadata: &yaml("{namespace: shop, name: web, uid: now, labels: {tier: front}}"),
    };
    let rules = ScalerIndex::new(scalers, checkpoints, HashMap::new()).rules(workload);
    rules.iter().map(ScaledBy::to_string).collect()
}

#[test]
fn a_checkpoint_shows_a_layer_that_the_user_cannot_read() {
    let held = "reason: 'schedule: night (Scaler admin/nights, priority 10)', rules: [
        {namespace: shop, name: web}, {namespace: admin, name: nights, priority: 10},
        {namespace: admin, name: cap, priority: 20}]";
    let own = || vec![scaler("web", 2020, NAMED, LISTED)];
    assert_eq!(
        rules(own(), vec![checkpoint("now", held)]),
        [
            "Scaler/web (overridden)",
            "Scaler/nights (priority 10)",
            "Scaler/cap (priority 20)"
        ]
    );
    assert_eq!(rules(own(), vec![checkpoint("old", held)]), ["Scaler/web"]);
}

#[test]
fn a_target_that_is_cut_from_status_is_found_by_the_selector() {
    let cut = |spec| vec![scaler("all", 2020, spec, "omittedTargets: 200")];
    assert_eq!(rules(cut(SELECTOR), vec![]), ["Scaler/all"]);

    let other_tier = SELECTOR.replace("front", "back");
    assert_eq!(rules(cut(&other_tier), vec![]), [""; 0]);
}

#[test]
fn the_base_hides_other_selectors_but_no_dry_run() {
    let scalers = vec![
        scaler("a-newer", 2022, SELECTOR, ""),
        scaler("older", 2021, SELECTOR, LISTED),
        scaler("trial", 2023, &format!("{SELECTOR}, dryRun: true"), LISTED),
    ];
    assert_eq!(
        rules(scalers, vec![]),
        [
            "Scaler/older",
            "Scaler/a-newer (hidden)",
            "Scaler/trial (dry run)"
        ]
    );
}

#[test]
fn a_skip_counts_only_for_the_workload_that_it_names() {
    for (message, expected) in [
        ("web is controlled by Operator a", "Scaler/all (skipped)"),
        ("web-2 is controlled by Operator a", "Scaler/all"),
        ("web: awake-until is no time", "Scaler/all"),
    ] {
        let status = format!("omittedTargets: 1, skipped: ['Deployment shop/{message}']");
        let scalers = vec![scaler("all", 2020, SELECTOR, &status)];
        assert_eq!(rules(scalers, vec![]), [expected]);
    }
}
