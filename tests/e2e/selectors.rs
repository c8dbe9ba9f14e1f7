//! One Scaler for many workloads, each with a baseline of its own.

use serde_json::Value;
use trimsail_tests::schedules::*;
use trimsail_tests::*;

const EXCLUDE: &str = "trimsail.dev/exclude";

fn skipped(scaler: &Value) -> String {
    scaler["status"]["skipped"].to_string()
}

#[test]
fn each_match_sleeps_and_wakes_at_its_own_size_across_kill_9_and_a_newcomer_joins() {
    let ns = Namespace::new();
    let mut host = ns.host().start();
    ns.deployment("web", 3);
    ns.deployment("off", 0);
    ns.stateful_set("db", 2);

    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));
    ns.wait_for_replicas(WEB, 0);
    ns.wait_for_replicas("statefulset/db", 0);
    ns.deployment("late", 5);
    ns.wait_for_replicas("deployment/late", 0);

    host.kill();
    ns.release_lease();
    schedule(&ns, "nights", EVERYTHING, &always(""));
    let _host = ns.host().start();

    for (workload, count) in [
        (WEB, 3),
        ("statefulset/db", 2),
        ("deployment/late", 5),
        ("deployment/off", 0),
    ] {
        ns.wait_for_replicas(workload, count);
    }
    ns.wait_until("scaler/nights", |scaler| {
        is_ready(scaler) && scaler["status"]["currentReplicas"] == 10
    });
}

#[test]
fn only_the_named_labels_and_kinds_match() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);
    ns.deployment("api", 3);
    ns.stateful_set("web", 3);

    let selector = "{matchExpressions: [{key: app, operator: In, values: [web]}]}";
    schedule(
        &ns,
        "nights",
        &format!("target: {{selector: {selector}, kinds: [Deployment]}}"),
        &always("replicas: 0"),
    );

    ns.wait_for_replicas(WEB, 0);
    assert_eq!(
        ns.wait_until_ready("nights")["status"]["targets"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(
        (
            ns.replicas("deployment/api"),
            ns.replicas("statefulset/web")
        ),
        (3, 3)
    );
}

#[test]
fn a_sleeping_workload_that_leaves_the_selection_gets_its_count_back() {
    let ns = Namespace::new();
    let mut host = ns.host().start();
    let workloads = ["annotated", "labelled", "relabelled", "unseen", "staying"].map(|name| {
        let workload = format!("deployment/{name}");
        ns.deployment(name, 3);
        ns.label(&workload, "sleeps", "nightly");
        workload
    });
    let [annotated, labelled, relabelled, unseen, staying] = &workloads;
    schedule(
        &ns,
        "nights",
        "target: {selector: {matchLabels: {sleeps: nightly}}}",
        &always("replicas: 0"),
    );
    workloads
        .iter()
        .for_each(|workload| ns.wait_for_replicas(workload, 0));

    ns.annotate(annotated, EXCLUDE, "true");
    ns.label(labelled, EXCLUDE, "true");
    ns.label(relabelled, "sleeps", None);
    [annotated, labelled, relabelled]
        .iter()
        .for_each(|workload| ns.wait_for_replicas(workload, 3));

    host.terminate();
    ns.annotate(unseen, EXCLUDE, "true");
    let _host = ns.host().start();
    ns.wait_for_replicas(unseen, 3);
    ns.wait_until("scaler/nights", |scaler| {
        scaler["status"]["targets"]
            .as_array()
            .is_some_and(|all| all.len() == 1)
    });
    assert_eq!(ns.replicas(staying), 0);

    ns.delete("scaler/nights");
    ns.wait_for_replicas(staying, 3);
}

#[test]
fn a_match_with_an_hpa_is_scaled_through_it() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 4);
    ns.hpa("web", 2, 8);

    schedule(&ns, "all", EVERYTHING, &always("min: 6"));
    ns.wait_for_range("web", 6, 8);
    assert_eq!(ns.replicas(WEB), 4);

    schedule(&ns, "all", EVERYTHING, &always("replicas: 0"));
    ns.wait_for_replicas(WEB, 0);
    schedule(&ns, "all", EVERYTHING, &always(""));
    ns.wait_for_replicas(WEB, 4);
    ns.wait_for_range("web", 2, 8);
}

#[test]
fn a_match_wakes_at_its_size_though_its_hpa_came_or_went_during_the_sleep() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("gains", 3);
    ns.deployment("loses", 4);
    ns.hpa("loses", 2, 8);
    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));
    ns.wait_for_replicas("deployment/gains", 0);
    ns.wait_for_replicas("deployment/loses", 0);

    ns.hpa("gains", 2, 8);
    ns.delete("hpa/loses");
    schedule(&ns, "nights", EVERYTHING, &always(""));

    ns.wait_for_replicas("deployment/gains", 3);
    ns.wait_for_replicas("deployment/loses", 4);
}

#[test]
fn a_workload_that_a_named_scaler_takes_over_is_skipped_and_keeps_its_baseline() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _host = ns.host().through(&proxy).start();
    ns.deployment("web", 3);
    ns.deployment("api", 3);
    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));
    ns.wait_for_all_replicas(0);
    proxy.clear();

    bound_web(&ns, "min: 5");

    wait_for_baseline(&ns, "web", 5, 3);
    let mut writes = proxy.requests().into_iter().filter(Request::is_scale_write);
    assert!(
        writes.all(|write| write.body["spec"]["replicas"] == 5),
        "it woke on the way"
    );
    ns.wait_until("scaler/nights", |scaler| {
        is_ready(scaler) && skipped(scaler).contains("web")
    });
    ns.wait_for_replicas("deployment/api", 0);
}

#[test]
fn a_pause_on_one_match_leaves_the_others_to_the_schedule() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);
    ns.deployment("api", 3);
    ns.annotate(WEB, "trimsail.dev/paused", "true");

    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));

    ns.wait_for_replicas("deployment/api", 0);
    stays_at(&ns, WEB, 3);
}

#[test]
fn a_namespace_selector_works_in_the_admin_namespace_and_nowhere_else() {
    let (admin, staging, production) = (Namespace::new(), Namespace::new(), Namespace::new());
    let _host = admin
        .host()
        .args([
            "--watch-namespace",
            staging.name(),
            "--watch-namespace",
            production.name(),
        ])
        .start();
    let staging_object = format!("namespace/{}", staging.name());
    admin.label(&staging_object, "sleeps-with", admin.name());
    staging.deployment("web", 3);
    production.deployment("web", 3);
    let target = format!(
        "target: {{selector: {{}}, namespaceSelector: {{matchLabels: {{sleeps-with: {}}}}}}}",
        admin.name()
    );

    schedule(&production, "nights", &target, &always("replicas: 0"));
    let message = production.wait_until_not_ready("nights", "Forbidden");
    assert!(message.contains("namespaceSelector"), "{message}");
    assert_eq!(staging.replicas(WEB), 3);

    schedule(&admin, "nights", &target, &always("replicas: 0"));
    staging.wait_for_replicas(WEB, 0);
    assert_eq!(production.replicas(WEB), 3);

    admin.label(&staging_object, "sleeps-with", None);
    staging.wait_for_replicas(WEB, 3);
}
