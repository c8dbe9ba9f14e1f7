//! What objects of the served kinds ask for, and what is said of their faults.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::scaler::OnDelete;

const HPA: &str = "target: {kind: HorizontalPodAutoscaler, name: web}";
const WORKLOAD: &str = "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}";
const TEMPLATE: &str =
    "template: {spec: {containers: [{name: c, image: i, env: [{name: maxReplicas, value: '7'}]}]}}";
const PLUGIN: &str = "trimsail.dev/plugin: mine";

fn object(annotations: &str, spec: &str) -> Value {
    let text = format!(
        "{{metadata: {{name: a, namespace: shop, annotations: {{{annotations}}}}}, spec: {{{spec}}}}}"
    );
    serde_saphyr::from_str(&text).unwrap()
}

fn scheduled(spec: &str) -> DesiredState {
    ForeignKind::ScheduledScaler.desired_state(&object("", spec), false)
}

fn custom(annotations: &str, rest: &str, cpa_pods: bool) -> DesiredState {
    ForeignKind::CustomPodAutoscaler.desired_state(
        &object(annotations, &format!("{WORKLOAD}, {rest}")),
        cpa_pods,
    )
}

#[track_caller]
fn present<T: std::fmt::Debug>(desired: Desired<T>) -> T {
    let Desired::Present(value) = desired else {
        panic!("it is {desired:?}")
    };
    value
}

fn fields(desired: &DesiredState, severity: Severity) -> Vec<&str> {
    desired
        .findings
        .iter()
        .filter(|found| found.severity == severity)
        .map(|found| found.field.as_str())
        .collect()
}

#[test]
fn steps_become_a_schedule_whatever_their_unused_numbers_hold() {
    let desired = scheduled(&format!(
        "{HPA}, timeZone: Local, steps: [{{runat: '30 8 * * *', mode: range, minReplicas: 3, maxReplicas: 2000, \
         replicas: null}}, {{runat: '@midnight', mode: fixed, replicas: 2, minReplicas: -1}}]"
    ));
    assert_eq!(desired.findings, []);
    let steps = json!([{"runat": "30 8 * * *", "min": 3, "max": 2000}, {"runat": "@midnight", "replicas": 2}]);
    let expected = json!({
        "target": {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "name": "web"},
        "maxReplicas": 2000,
        "onDelete": "Keep",
        "policies": [{"plugin": "schedule", "config": {"steps": steps}}],
    });
    assert_eq!(json!(present(desired.scaler)), expected);
}

#[test]
fn only_a_schedule_that_puts_a_workload_to_sleep_is_undone_by_deletion() {
    let steps = "steps: [{runat: '@daily', mode: fixed, replicas: 0}]";
    assert!(present(scheduled(&format!("{HPA}, {steps}")).scaler).restores());
    let group = present(
        scheduled(&format!(
            "target: {{kind: InstanceGroup, name: g}}, {steps}"
        ))
        .scaler,
    );
    assert_eq!(
        (group.on_delete, group.target.api_version.as_deref()),
        (Some(OnDelete::Keep), Some("compute/v1"))
    );
}

#[test]
fn a_broken_scheduled_scaler_changes_nothing_and_names_the_field() {
    let step = |step: &str| {
        format!("{HPA}, steps: [{{runat: '@daily', mode: fixed, replicas: 1}}, {{{step}}}]")
    };
    for (spec, field) in [
        ("target: {kind: hpa, name: web}".into(), "spec.target.kind"),
        ("target: {kind: InstanceGroup}".into(), "spec.target.name"),
        (format!("{HPA}, timeZone: JST"), "spec.timeZone"),
        (format!("{HPA}, steps: {{runat: '@daily'}}"), "spec.steps"),
        (
            step("runat: '0 0 9 31 APR *', mode: fixed, replicas: 1"),
            "spec.steps[1].runat",
        ),
        (
            step("runat: '@daily', mode: Fixed, replicas: 1"),
            "spec.steps[1].mode",
        ),
        (
            step("runat: '@daily', mode: fixed"),
            "spec.steps[1].replicas",
        ),
        (
            step("runat: '@daily', mode: fixed, replicas: 1.5"),
            "spec.steps[1].replicas",
        ),
        (
            step("runat: '@daily', mode: range, maxReplicas: 7"),
            "spec.steps[1].minReplicas",
        ),
        (
            step("runat: '@daily', mode: range, minReplicas: 9, maxReplicas: 3"),
            "spec.steps[1].minReplicas",
        ),
    ] {
        let desired = scheduled(&spec);
        assert_eq!(
            (&desired.scaler, fields(&desired, Severity::Fault)),
            (&Desired::Unchanged, vec![field]),
            "{spec}"
        );
    }
}

#[test]
fn an_unknown_field_is_reported_and_the_rest_applies() {
    let desired = scheduled(&format!(
        "{HPA}, steps: [{{runat: '@daily', mode: fixed, replicas: 1, cpu: 50}}]"
    ));
    assert_eq!(fields(&desired, Severity::Loss), ["spec.steps[0].cpu"]);
    assert_eq!(present(desired.scaler).policies.len(), 1);
}

#[test]
fn a_step_is_reported_once_the_target_holds_it() {
    let steps = "[{runat: '@daily', mode: fixed, replicas: 2}, \
                 {runat: '@weekly', mode: range, minReplicas: 2, maxReplicas: 2}]";
    let spec = present(scheduled(&format!("{HPA}, steps: {steps}")).scaler);
    let mode = |reason: &str, max: u32| {
        let pair = json!({"min": 2, "max": 2});
        let status = json!({"targets": [{
            "apiVersion": "", "kind": "", "namespace": "", "name": "",
            "configured": 2, "actual": 2, "desired": 2, "baseline": 2,
            "range": {"configured": {"min": 2, "max": max}, "desired": pair, "baseline": pair},
            "policies": [{"name": "schedule", "reason": reason, "verdicts": [{"bound": pair}]}],
        }]});
        scheduled::applied(&spec, &serde_json::from_value(status).unwrap()).map(|step| step.mode)
    };
    assert_eq!(
        [
            mode("step @daily", 2),
            mode("step @weekly", 2),
            mode("step @daily", 9)
        ],
        [Some("fixed"), Some("range"), None]
    );
}

#[test]
fn a_misspelt_key_of_an_annotated_input_is_named() {
    let annotations = format!(
        "{PLUGIN}, trimsail.dev/inputs: 'depth: {{http: {{endpoint: queue, pionter: /n}}}}'"
    );
    let desired = custom(&annotations, TEMPLATE, true);
    assert_eq!(
        fields(&desired, Severity::Loss),
        ["metadata.annotations.trimsail.dev/inputs.depth.http.pionter"]
    );
}

#[test]
fn a_plugin_gets_the_settings_and_an_input_for_each_metric() {
    let config = "config: [{name: interval, value: '1500'}, {name: minReplicas, value: '0'}, {name: own, value: x}, \
                  {name: downscaleStabilization, value: '180'}, {name: runMode, value: per-resource}, \
                  {name: kubernetesMetricSpecs, value: \"- type: Resource\\n  resource: {name: cpu}\"}]";
    let annotations =
        format!("{PLUGIN}, trimsail.dev/inputs: 'depth: {{http: {{endpoint: queue}}}}'");
    let desired = custom(&annotations, &format!("{TEMPLATE}, {config}"), true);
    assert_eq!(
        (&desired.findings, &desired.pod),
        (&vec![], &Desired::Absent)
    );
    let spec = present(desired.scaler);
    let plan = spec.plan().unwrap();
    assert_eq!(
        (plan.limits.min, plan.limits.max, plan.interval.as_millis()),
        (Some(0), Some(7), 1500)
    );
    assert_eq!(plan.behavior.unwrap().down.window.as_secs(), 180);
    assert_eq!(
        json!(spec.inputs),
        json!({"depth": {"http": {"endpoint": "queue"}}, "metric-0": {"resource": {"name": "cpu"}}})
    );
    let config = json!(spec.policies[0].config);
    let specs: Value =
        serde_json::from_str(config["kubernetesMetricSpecs"].as_str().unwrap()).unwrap();
    assert_eq!(
        (&config["own"], &specs[0]["resource"]["name"]),
        (&json!("x"), &json!("cpu"))
    );
}

#[test]
fn a_plugin_has_the_runtimes_defaults() {
    let spec = present(custom(PLUGIN, "", false).scaler);
    let plan = spec.plan().unwrap();
    assert_eq!(
        (plan.limits.min, plan.limits.max, plan.interval.as_secs()),
        (Some(1), Some(10), 15)
    );
    assert_eq!(
        (plan.behavior, json!(spec.inputs)),
        (None, json!({"pods": {"pods": {}}}))
    );
}

#[test]
fn a_bad_setting_keeps_the_pod_and_one_that_needs_a_pod_is_reported() {
    let with = |name: &str, value: &str| {
        custom(
            PLUGIN,
            &format!("config: [{{name: {name}, value: '{value}'}}]"),
            true,
        )
    };
    for (name, value) in [
        ("interval", "15s"),
        ("minReplicas", "11"),
        ("runMode", "pod"),
        ("kubernetesMetricSpecs", "[{"),
    ] {
        let desired = with(name, value);
        assert_eq!(
            fields(&desired, Severity::Fault),
            ["spec.config[0].value"],
            "{name}"
        );
        assert_eq!(
            (desired.scaler, desired.pod),
            (Desired::Unchanged, Desired::Unchanged)
        );
    }
    for (name, value) in [
        ("interval", "10"),
        ("postScale", "{}"),
        ("downscaleStabilization", "9999"),
    ] {
        assert_eq!(
            fields(&with(name, value), Severity::Loss),
            ["spec.config[0].value"],
            "{name}"
        );
    }
}

#[test]
fn a_pod_is_wanted_only_under_the_flag_and_while_not_paused() {
    assert_eq!(custom("", TEMPLATE, false).pod, Desired::Unchanged);
    assert!(matches!(
        custom("", TEMPLATE, true),
        DesiredState {
            scaler: Desired::Absent,
            pod: Desired::Present(_),
            ..
        }
    ));
    for (value, losses) in [("0", 0), ("true", 1)] {
        let paused = custom(&format!("{}: '{value}'", custom::PAUSED), TEMPLATE, true);
        assert_eq!(
            (&paused.pod, fields(&paused, Severity::Loss).len()),
            (&Desired::Absent, losses)
        );
        assert_eq!(present(paused.scaler).policies, []);
    }
}

#[test]
fn the_pod_stays_in_its_namespace_under_its_own_account() {
    let template = "template: {metadata: {name: p, namespace: other, labels: {team: x, v1.custompodautoscaler.com/owned-by: b}}, \
                    spec: {serviceAccountName: admin, containers: [{name: c, env: [{name: k, value: '1'}]}]}}";
    let desired = custom(
        "",
        &format!("{template}, provisionRole: false, config: [{{name: k, value: '2'}}]"),
        true,
    );
    assert_eq!(
        fields(&desired, Severity::Loss),
        ["spec.template.metadata.namespace"]
    );
    let Provision { role, pod, .. } = present(desired.pod);
    assert_eq!((role.is_provisioned, pod.is_provisioned), (false, true));
    let labels = json!({"team": "x", provision::OWNED_BY: "a", "app.kubernetes.io/managed-by": "custom-pod-autoscaler-operator"});
    assert_eq!(
        pod.object["metadata"],
        json!({"name": "p", "namespace": "shop", "labels": labels})
    );
    let env = json!([
        {"name": "k", "value": "1"},
        {"name": "scaleTargetRef", "value": r#"{"kind":"Deployment","name":"web","apiVersion":"apps/v1"}"#},
        {"name": "namespace", "value": "shop"},
        {"name": "k", "value": "2"},
    ]);
    assert_eq!(
        pod.object["spec"],
        json!({"serviceAccountName": "a", "containers": [{"name": "c", "env": env}]})
    );
}

fn any_json() -> impl Strategy<Value = Value> {
    let words = "target steps runat mode kind name replicas template spec containers env config value metadata labels \
                 scaleTargetRef fixed InstanceGroup @daily interval kubernetesMetricSpecs";
    let word = prop::sample::select(
        words
            .split_whitespace()
            .map(String::from)
            .collect::<Vec<_>>(),
    );
    let leaf = prop_oneof![
        Just(Value::Null),
        (-2..5).prop_map(Value::from),
        word.clone().prop_map(Value::from)
    ];
    leaf.prop_recursive(6, 96, 6, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((word.clone(), inner), 0..8).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_spec_gives_a_valid_scaler_or_a_fault(spec in any_json()) {
        for (foreign, annotations) in
            [(ForeignKind::ScheduledScaler, ""), (ForeignKind::CustomPodAutoscaler, ""), (ForeignKind::CustomPodAutoscaler, PLUGIN)]
        {
            let mut object = object(annotations, "");
            object["spec"] = spec.clone();
            let desired = foreign.desired_state(&object, true);
            match (&desired.scaler, &desired.pod) {
                (Desired::Present(spec), _) => prop_assert!(spec.plan().is_ok()),
                (_, Desired::Present(_)) => {}
                _ => prop_assert!(!fields(&desired, Severity::Fault).is_empty()),
            }
        }
    }
}
