//! What each source becomes, and what is said of the rest.

use serde_json::{Value, json};

use trimsail_api::compat::Severity;

use crate::{Imported, import};

const WEB: &str = "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}";

struct Outcome {
    specs: Vec<Value>,
    imported: Imported,
}

fn read(text: &str) -> Outcome {
    let known = ["prom=http://prometheus:9090/".parse().unwrap()];
    let imported = import(&trimsail_manifests::parse("f", text).unwrap(), &known);
    Outcome {
        specs: imported
            .scalers
            .iter()
            .map(|scaler| json!(scaler.spec))
            .collect(),
        imported,
    }
}

fn object(kind: &str, spec: &str) -> String {
    format!("---\n{{kind: {kind}, metadata: {{name: web, namespace: shop}}, spec: {{{spec}}}}}\n")
}

fn annotated(kind: &str, name: &str, annotations: &str) -> String {
    let namespace = if kind == "Namespace" {
        ""
    } else {
        "namespace: shop, "
    };
    format!(
        "---\n{{apiVersion: apps/v1, kind: {kind}, metadata: {{name: {name}, {namespace}annotations: {{{annotations}}}}}}}\n"
    )
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

impl Outcome {
    /// The fields that are named at this severity.
    fn fields(&self, severity: Severity) -> Vec<&str> {
        let findings = self
            .imported
            .findings
            .iter()
            .filter(|finding| finding.severity == severity);
        findings
            .filter_map(|finding| finding.problem.message.split(": ").nth(1))
            .collect()
    }

    #[track_caller]
    fn whole(&self) -> &Value {
        assert!(
            self.imported
                .findings
                .iter()
                .all(|finding| finding.severity == Severity::Note),
            "{:?}",
            self.imported.findings
        );
        assert_eq!(self.specs.len(), 1);
        &self.specs[0]
    }
}

#[test]
fn an_hpa_keeps_its_metrics_limits_and_behavior() {
    let spec = "minReplicas: 2, maxReplicas: 9, metrics: [\
        {type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 60}}}, \
        {type: Pods, pods: {metric: {name: HTTP_rps}, target: {type: AverageValue, averageValue: 500m}}}, \
        {type: Object, object: {describedObject: {kind: Ingress, name: i}, metric: {name: http_rps}, target: {type: Value, value: 2k}}}, \
        {type: External, external: {metric: {name: lag, selector: {matchLabels: {a: b}}}, target: {type: AverageValue, averageValue: '30'}}}], \
        behavior: {scaleUp: {tolerance: 50m}, scaleDown: {policies: [{type: Pods, value: 1, periodSeconds: 60}]}}";
    let expected = "
        target: {apiVersion: apps/v1, kind: Deployment, name: web}
        minReplicas: 2
        maxReplicas: 9
        inputs:
          cpu: {resource: {name: cpu, container: app}}
          http-rps: {podsMetric: {metric: {name: HTTP_rps}}}
          http-rps-3: {objectMetric: {describedObject: {kind: Ingress, name: i}, metric: {name: http_rps}}}
          lag: {externalMetric: {metric: {name: lag, selector: {matchLabels: {a: b}}}}}
        policies:
          - plugin: hpa
            config:
              tolerance: {up: 50m}
              metrics:
                - {input: cpu, averageUtilization: 60}
                - {input: http-rps, averageValue: 500m}
                - {input: http-rps-3, value: 2k}
                - {input: lag, averageValue: 30}
        behavior: {scaleDown: {policies: [{type: Pods, value: 1, periodSeconds: 60}]}}";
    assert_eq!(
        *read(&object(
            "HorizontalPodAutoscaler",
            &format!("{WEB}, {spec}")
        ))
        .whole(),
        yaml(expected)
    );
}

#[test]
fn an_hpa_with_no_metrics_scales_on_cpu() {
    for (rest, percent) in [("", 80), ("targetCPUUtilizationPercentage: 55", 55)] {
        let outcome = read(&object(
            "HorizontalPodAutoscaler",
            &format!("{WEB}, maxReplicas: 3, {rest}"),
        ));
        assert_eq!(
            outcome.whole()["policies"][0]["config"]["metrics"][0]["averageUtilization"],
            percent
        );
    }
}

#[test]
fn a_misspelt_field_is_named_and_a_wrong_one_refuses_its_object_alone() {
    let hpa = |rest: &str| object("HorizontalPodAutoscaler", &format!("{WEB}, {rest}"));
    let outcome = read(
        &(hpa("maxReplicas: many") + &hpa("maxReplicas: 3, behavior: {scaleDown: {window: 5}}")),
    );
    assert_eq!(outcome.fields(Severity::Fault), ["spec.maxReplicas"]);
    assert_eq!(
        (outcome.fields(Severity::Loss), outcome.specs.len()),
        (vec!["spec.behavior.scaleDown.window"], 1)
    );
}

#[test]
fn a_misspelt_kind_is_an_error_and_an_unrelated_one_is_counted() {
    let outcome = read(
        &["ScaledObjects", "Service", "Service"]
            .map(|kind| object(kind, ""))
            .concat(),
    );
    assert_eq!(
        (
            outcome.fields(Severity::Fault),
            json!(outcome.imported.skipped)
        ),
        (vec!["kind"], json!({"Service": 2}))
    );
}

#[test]
fn keda_triggers_become_inputs_and_each_total_gets_the_fallback() {
    let spec = "scaleTargetRef: {name: web}, pollingInterval: 10, fallback: {failureThreshold: 3, replicas: 6}, triggers: [\
        {type: prometheus, metadata: {serverAddress: 'http://prometheus:9090', query: up, threshold: '100', activationThreshold: '5.5'}}, \
        {type: metrics-api, name: jobs, metricType: Value, metadata: {url: 'https://api:8443/v1/stats?q=1', valueLocation: 'a\\.b.0', targetValue: '8'}}, \
        {type: cpu, metricType: Utilization, metadata: {value: '60'}}, \
        {type: cron, metadata: {timezone: Asia/Tokyo, start: 0 8 * * *, end: 0 18 * * *, desiredReplicas: '4'}}]";
    let expected = "
        target: {apiVersion: apps/v1, kind: Deployment, name: web}
        minReplicas: 0
        maxReplicas: 100
        interval: 10s
        onDelete: Keep
        inputs:
          cpu: {resource: {name: cpu}}
          jobs: {http: {endpoint: api-8443, path: '/v1/stats?q=1', pointer: /a.b/0}}
          prometheus: {prometheus: {endpoint: prom, query: up}, default: 0.0}
        policies:
          - plugin: hpa
            config:
              metrics:
                - &prometheus {input: prometheus, averageValue: 100, activation: 5.5}
                - &jobs {input: jobs, value: 8, activation: 0}
                - {input: cpu, averageUtilization: 60}
          - {plugin: hpa, name: prometheus-or-fallback, config: {metrics: [*prometheus]}, fallback: {after: 4, replicas: 6}}
          - {plugin: hpa, name: jobs-or-fallback, config: {metrics: [*jobs]}, fallback: {after: 4, replicas: 6}}
          - {plugin: schedule, config: {timeZone: Asia/Tokyo, windows: [{start: 0 8 * * *, end: 0 18 * * *, min: 4}]}}";
    let outcome = read(&object("ScaledObject", spec));
    assert_eq!(*outcome.whole(), yaml(expected));
    assert!(
        outcome.imported.findings[0]
            .problem
            .message
            .contains("--endpoint api-8443=https://api:8443,")
    );
}

#[test]
fn cron_triggers_alone_set_the_count_and_the_largest_wins() {
    let cron = |zone: &str, count: u32| {
        format!(
            "{{type: cron, metadata: {{timezone: {zone}, start: 0 8 * * *, end: 0 9 * * *, desiredReplicas: {count}}}}}"
        )
    };
    let spec = format!(
        "{WEB}, minReplicaCount: 1, triggers: [{}, {}]",
        cron("UTC", 9),
        cron("Asia/Tokyo", 3)
    );
    let expected = "
        timeZone: UTC
        steps: [{name: outside the windows, cron: '@daily', replicas: 1}]
        windows:
          - {start: CRON_TZ=Asia/Tokyo 0 8 * * *, end: CRON_TZ=Asia/Tokyo 0 9 * * *, replicas: 3}
          - {start: 0 8 * * *, end: 0 9 * * *, replicas: 9}";
    assert_eq!(
        read(&object("ScaledObject", &spec)).whole()["policies"][0]["config"],
        yaml(expected)
    );
}

#[test]
fn a_scaler_that_lacks_a_trigger_is_a_dry_run_and_no_login_is_printed() {
    let spec = format!(
        "{WEB}, cooldownPeriod: 30, triggers: [{{type: kafka, metadata: {{topic: t}}}}, {{type: prometheus, \
         authenticationRef: {{name: a}}, metadata: {{serverAddress: 'http://me:hunter2@p', query: up, threshold: 1}}}}]"
    );
    let outcome = read(&object("ScaledObject", &spec));
    let lost = [
        "spec.triggers[0]",
        "spec.triggers[1].metadata.serverAddress",
        "spec.triggers[1].authenticationRef",
        "spec.cooldownPeriod",
    ];
    assert_eq!(
        (outcome.fields(Severity::Loss), &outcome.specs[0]["dryRun"]),
        (lost.to_vec(), &json!(true))
    );
    assert!(!format!("{:?}{:?}", outcome.specs, outcome.imported.findings).contains("hunter2"));
}

#[test]
fn kedas_own_hpa_is_left_for_its_scaled_object() {
    let hpa = "{kind: HorizontalPodAutoscaler, metadata: {name: k, namespace: shop, ownerReferences: [{kind: ScaledObject, name: web}]}}\n";
    assert_eq!(
        read(hpa).fields(Severity::Loss),
        ["metadata.ownerReferences"]
    );
    let owner = object(
        "ScaledObject",
        &format!(
            "{WEB}, triggers: [{{type: memory, metadata: {{type: AverageValue, value: 1Gi}}}}]"
        ),
    );
    assert_eq!(read(&format!("{hpa}{owner}")).whole()["minReplicas"], 1);
}

#[test]
fn a_schedule_joins_the_scaler_that_replaces_its_hpa_and_limits_make_room() {
    let hpa = object(
        "HorizontalPodAutoscaler",
        &format!("{WEB}, minReplicas: 3, maxReplicas: 8"),
    );
    let steps = "steps: [{runat: '@daily', mode: range, minReplicas: 2, maxReplicas: 30}]";
    let scheduled = object(
        "ScheduledScaler",
        &format!("target: {{kind: HorizontalPodAutoscaler, name: web}}, {steps}"),
    );
    let sleeper = annotated("Deployment", "web", "downscaler/downtime: always");
    for (other, max, names) in [
        (scheduled, 30, &["hpa", "schedule"][..]),
        (sleeper, 8, &["hpa", "floor", "schedule"]),
    ] {
        let outcome = read(&(other + &hpa));
        assert_eq!(
            (
                &outcome.whole()["minReplicas"],
                &outcome.whole()["maxReplicas"]
            ),
            (&Value::Null, &json!(max))
        );
        assert_eq!(
            outcome.imported.scalers[0]
                .spec
                .policies
                .iter()
                .map(|it| it.name())
                .collect::<Vec<_>>(),
            names
        );
    }
}

#[test]
fn two_scalers_never_share_a_name_and_a_shared_target_is_reported() {
    let hpa = object("HorizontalPodAutoscaler", &format!("{WEB}, maxReplicas: 8"));
    let outcome = read(&hpa.repeat(2));
    let names: Vec<_> = outcome
        .imported
        .scalers
        .iter()
        .filter_map(|it| it.metadata.name.as_deref())
        .collect();
    assert_eq!(
        (names, outcome.fields(Severity::Loss).len()),
        (vec!["web", "web-2"], 1)
    );
}

#[test]
fn a_custom_pod_autoscaler_needs_its_plugin_named() {
    let outcome = read(&object("CustomPodAutoscaler", WEB));
    assert_eq!(
        (outcome.fields(Severity::Fault), outcome.specs.len()),
        (vec!["metadata.annotations.trimsail.dev/plugin"], 0)
    );
}

#[test]
fn an_aperture_autoscaler_becomes_a_gradient_on_its_queries() {
    let policy = |signal: &str| {
        format!(
            "apiVersion: fluxninja.com/v1alpha1\nkind: Policy\nmetadata: {{name: p}}\nspec: {{circuit: {{components: [\
             {{query: {{promql: {{query_string: load, evaluation_interval: 5s, out_ports: {{output: {{signal_name: LOAD}}}}}}}}}}, \
             {{auto_scale: {{auto_scaler: {{scaling_parameters: {{scale_in_cooldown: 40s, max_scale_out_percentage: 25}}, \
             scaling_backend: {{kubernetes_replicas: {{min_replicas: '1', max_replicas: '9223372036854775807', \
             kubernetes_object_selector: {{namespace: shop, api_version: apps/v1, kind: Deployment, name: web}}}}}}, \
             scale_in_controllers: [{{controller: {{periodic: {{period: 60s, scale_in_percentage: 10}}}}}}], \
             scale_out_controllers: [{{alerter: {{alert_name: a}}, controller: {{gradient: {{parameters: {{max_gradient: 2}}, \
             in_ports: {{signal: {{signal_name: {signal}}}, setpoint: {{constant_signal: {{value: 0.5}}}}}}}}}}}}]}}}}}}]}}}}"
        )
    };
    let expected = json!({
        "scaleOut": {"signals": [{"input": "load", "setpoint": 0.5, "maxGradient": 2}], "maxPercent": 25},
        "scaleIn": {"signals": [], "periodic": {"period": "60s", "percent": 10}, "cooldown": "40s"},
    });
    let outcome = read(&policy("LOAD"));
    let spec = outcome.whole();
    assert_eq!(
        (
            &spec["policies"][0]["config"],
            &spec["interval"],
            &spec["maxReplicas"]
        ),
        (&expected, &json!("5s"), &Value::Null)
    );
    assert_eq!(
        outcome.imported.scalers[0].metadata.namespace.as_deref(),
        Some("shop")
    );
    assert!(
        read(&policy("COMPUTED")).fields(Severity::Fault)[0]
            .ends_with("in_ports.signal.signal_name")
    );
}

#[test]
fn a_workload_inherits_its_namespaces_downtime_and_an_excluded_one_is_named() {
    let namespace = annotated(
        "Namespace",
        "shop",
        "downscaler/uptime: Mon-Fri 07:30-24:00 Europe/Berlin",
    );
    let own = annotated(
        "Deployment",
        "web",
        "downscaler/downtime-replicas: '1', downscaler/exclude-until: '2027-01-05 08:00'",
    );
    let outcome = read(
        &[
            namespace,
            own,
            annotated("StatefulSet", "db", "downscaler/exclude: 'true'"),
        ]
        .concat(),
    );
    assert_eq!(
        outcome.fields(Severity::Loss),
        ["metadata.annotations.downscaler/exclude"]
    );
    assert_eq!(
        (&outcome.specs[0]["target"], &outcome.specs[0]["dryRun"]),
        (&json!({"selector": {}}), &json!(true))
    );
    let expected = "
        timeZone: Europe/Berlin
        steps: [{name: outside uptime, cron: '@daily', max: 1}]
        windows: [{name: uptime, start: 30 7 * * mon-fri, end: 0 0 * * tue-sat}]";
    assert_eq!(outcome.specs[1]["policies"][0]["config"], yaml(expected));
    let annotations = json!(outcome.imported.scalers[1].metadata.annotations);
    assert_eq!(
        annotations,
        json!({"trimsail.dev/awake-until": "2027-01-05T08:00:00Z"})
    );
}

#[test]
fn downtime_that_cannot_be_read_makes_no_scaler() {
    for annotation in [
        "downscaler/uptime: Mon-Fri 08:00-18:00",
        "downscaler/downtime: Mon-Fri 20:00-06:00 UTC",
        "downscaler/downscale-period: Mon-Fri 19:00-20:00 UTC",
        "downscaler/downtime-replicas: '1'",
        "downscaler/downtime: always, downscaler/downtime-replicas: 50%",
    ] {
        let outcome = read(&annotated("Deployment", "web", annotation));
        assert_eq!(
            (outcome.specs.len(), outcome.fields(Severity::Fault).len()),
            (0, 1),
            "{annotation}"
        );
    }
}

#[test]
fn a_sleep_info_becomes_a_selector_that_is_a_dry_run_while_too_wide() {
    let base = "weekdays: 1-5, sleepAt: '20:00', wakeUpAt: '08:30', timeZone: Europe/Rome, suspendStatefulSets: false";
    let expected = "
        target: {kinds: [Deployment], selector: {matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}}
        policies:
          - plugin: schedule
            config:
              timeZone: Europe/Rome
              steps: [{name: sleep, cron: 00 20 * * 1-5, max: 0}, {name: wake, cron: 30 08 * * 1-5}]";
    let with = |rest: &str| read(&object("SleepInfo", &format!("{base}, {rest}")));
    assert_eq!(
        *with("excludeRef: [{matchLabels: {tier: db}}]").whole(),
        yaml(expected)
    );
    let api = "[{apiVersion: apps/v1, kind: Deployment, name: api}]";
    assert_eq!(
        with(&format!("includeRef: {api}")).whole()["target"]["name"],
        "api"
    );
    let outcome = with(&format!("suspendCronJobs: true, excludeRef: {api}"));
    assert_eq!(
        outcome.fields(Severity::Loss),
        ["spec.suspendCronJobs", "spec.excludeRef[0]"]
    );
    assert_eq!(outcome.specs[0]["dryRun"], true);
}

#[test]
fn thousands_of_objects_of_one_name_get_unique_names_and_short_findings() {
    let hpa = object("HorizontalPodAutoscaler", &format!("{WEB}, maxReplicas: 3"));
    let sleep = object(
        "SleepInfo",
        "weekdays: '*', sleepAt: '20:00', wakeUpAt: '08:00'",
    );
    let imported = read(&(hpa + &sleep).repeat(1000)).imported;

    let names = imported
        .scalers
        .iter()
        .map(|scaler| scaler.metadata.name.as_deref().unwrap());
    let expected = (2..=2000).map(|number| format!("web-{number}"));
    assert!(names.skip(1).eq(expected));

    let last = &imported.findings.last().unwrap().problem.message;
    assert!(
        last.ends_with("web, web and 980 more") && last.len() < 300,
        "{last}"
    );
}
