//! A mistake in one Scaler is named in its status, loses no count, and touches no other Scaler.

use trimsail_tests::schedules::*;
use trimsail_tests::*;

#[test]
fn each_mistake_is_named_on_its_own_scaler_while_a_neighbour_works() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    let schedule = |config: &str| format!("policies: [{{plugin: schedule, config: {{{config}}}}}]");
    let window = |window: &str| schedule(&format!("windows: [{{{window}, replicas: 1}}]"));
    let mistakes = [
        (
            "zone",
            schedule(&format!("timeZone: Europe/Berlim, {}", always("min: 1"))),
            "InvalidConfig",
            "Europe/Berlim",
        ),
        ("key", schedule("stepz: []"), "InvalidConfig", "stepz"),
        (
            "never",
            schedule("steps: [{cron: '0 0 30 2 *', min: 1}]"),
            "InvalidConfig",
            "steps[0]",
        ),
        (
            "crossed",
            schedule(&always("min: 5, max: 2")),
            "InvalidConfig",
            "steps[0]",
        ),
        (
            "empty",
            window("start: '0 8 * * *', end: '0 8 * * *'"),
            "InvalidConfig",
            "windows[0]",
        ),
        (
            "backwards",
            window("from: '2030-01-02T00:00', until: '2030-01-01T00:00'"),
            "InvalidConfig",
            "windows[0]",
        ),
        (
            "plugin",
            "policies: [{plugin: shedule}]".into(),
            "PluginNotFound",
            "shedule",
        ),
        (
            "twins",
            "policies: [{plugin: schedule}, {plugin: schedule}]".into(),
            "InvalidSpec",
            "spec.policies[1].name",
        ),
        (
            "interval",
            "interval: 10ms".into(),
            "InvalidSpec",
            "spec.interval",
        ),
        (
            "huge",
            schedule(&always("replicas: 2000000000")),
            "PolicyFailed",
            "maxReplicas",
        ),
    ];
    for (name, fields, ..) in &mistakes {
        ns.deployment(name, 3);
        ns.scaler(
            name,
            &format!("{{target: {{kind: Deployment, name: {name}}}, {fields}}}"),
        );
    }
    ns.deployment("web", 3);
    bound_web(&ns, "min: 5");

    ns.wait_for_replicas(WEB, 5);
    for (name, _, reason, named) in mistakes {
        let message = ns.wait_until_not_ready(name, reason);
        assert!(message.contains(named), "{name}: {message}");
        assert_eq!(ns.replicas(&format!("deployment/{name}")), 3, "{name}");
    }
}

#[test]
fn the_api_server_refuses_what_the_schema_can_tell_is_wrong() {
    let ns = Namespace::new();
    let try_spec = |spec: &str| {
        ns.try_apply(&format!(
            "{{apiVersion: trimsail.dev/v1alpha1, kind: Scaler, metadata: {{name: web}}, spec: {{{spec}}}}}"
        ))
    };
    for (spec, named) in [
        (
            format!("{WEB_TARGET}, minReplicas: 5, maxReplicas: 2"),
            "minReplicas is above maxReplicas",
        ),
        (format!("{WEB_TARGET}, minReplicas: -1"), "spec.minReplicas"),
        (format!("{WEB_TARGET}, onDelete: Forget"), "Restore"),
        (format!("{WEB_TARGET}, polices: []"), "polices"),
        ("target: {kind: Deployment}".into(), "name or selector"),
        ("target: {name: web}".into(), "kind"),
    ] {
        let refusal = try_spec(&spec).unwrap_err().message;
        assert!(refusal.contains(named), "{spec}: {refusal}");
    }
    try_spec(&format!(
        "{WEB_TARGET}, minReplicas: 2, maxReplicas: 2, onDelete: Keep"
    ))
    .unwrap();
    try_spec(&format!(
        "{WEB_TARGET}, policies: [{{plugin: hpa, config: {{a: [1]}}}}]"
    ))
    .unwrap();
}

#[test]
fn a_missing_target_is_named_and_scaled_when_it_appears() {
    let ns = Namespace::new();
    let _host = ns.host().start();

    bound_web(&ns, "min: 5");
    let message = ns.wait_until_not_ready("web", "TargetNotFound");
    assert!(
        message.contains("Deployment") && message.contains("web"),
        "{message}"
    );

    ns.deployment("web", 1);
    ns.wait_for_replicas(WEB, 5);
    ns.wait_until_ready("web");
}

#[test]
fn a_kind_that_is_misspelt_or_cannot_be_scaled_is_named() {
    let ns = Namespace::new();
    let _host = ns.host().start();

    schedule(
        &ns,
        "typo",
        "target: {apiVersion: apps/v1, kind: Deploymnet, name: web}",
        &always("min: 1"),
    );
    schedule(
        &ns,
        "daemons",
        "target: {apiVersion: apps/v1, kind: DaemonSet, name: web}",
        &always("min: 1"),
    );

    let typo = ns.wait_until_not_ready("typo", "KindNotFound");
    assert!(typo.contains("Deploymnet"), "{typo}");
    let daemons = ns.wait_until_not_ready("daemons", "KindNotFound");
    assert!(
        daemons.contains("DaemonSet") && daemons.contains("scale"),
        "{daemons}"
    );
}

#[test]
fn a_schedule_that_breaks_wakes_its_sleeping_target_at_the_old_size() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 7);
    bound_web(&ns, "max: 0");
    ns.wait_for_replicas(WEB, 0);

    schedule(
        &ns,
        "web",
        WEB_TARGET,
        &format!("timeZone: Nowhere, {}", always("max: 0")),
    );

    ns.wait_until_not_ready("web", "InvalidConfig");
    ns.wait_for_replicas(WEB, 7);
}

#[test]
fn a_saved_count_outlives_a_broken_spec_and_a_restart_during_it() {
    let ns = Namespace::new();
    let mut host = ns.host().start();
    ns.deployment("web", 7);
    bound_web(&ns, "replicas: 0");
    ns.wait_for_replicas(WEB, 0);

    schedule(
        &ns,
        "web",
        &format!("{WEB_TARGET}, interval: soon"),
        &always("replicas: 0"),
    );
    ns.wait_until_not_ready("web", "InvalidSpec");
    host.terminate();
    let _host = ns.host().start();
    schedule(
        &ns,
        "web",
        "target: {kind: Deploymnet, name: web}",
        &always("replicas: 0"),
    );
    ns.wait_until_not_ready("web", "KindNotFound");
    bound_web(&ns, "");

    ns.wait_for_replicas(WEB, 7);
}
