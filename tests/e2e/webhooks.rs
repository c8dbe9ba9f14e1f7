//! An admission webhook that denies, alters or delays the host's writes is reported, and costs no
//! baseline.

use trimsail_tests::schedules::*;
use trimsail_tests::*;

#[track_caller]
fn assert_backs_off(webhook: &Webhook) {
    let before = webhook.hits();
    consistently(A_WHILE, "retries are few", || webhook.hits() - before < 10);
}

#[test]
fn a_refused_count_checkpoint_or_finalizer_is_reported_until_it_is_allowed() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);

    for resource in ["deployments/scale", "scalercheckpoints", "scalers"] {
        let webhook = ns.webhook(&[resource], Admission::Deny);
        bound_web(&ns, "min: 5");
        let message = ns.wait_until_not_ready("web", "WriteFailed");
        assert!(message.contains(Webhook::REFUSAL), "{resource}: {message}");
        assert_backs_off(&webhook);

        drop(webhook);
        ns.wait_for_replicas(WEB, 5);
        ns.wait_until_ready("web");
        ns.delete("scaler/web");
        ns.wait_until_gone("scaler/web");
        ns.wait_for_no_checkpoint();
        assert_eq!(ns.replicas(WEB), 3);
    }
}

#[test]
fn a_count_that_a_webhook_alters_is_named_backs_off_and_is_not_the_baseline() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);
    let webhook = ns.webhook(&["deployments/scale"], Admission::Set("/spec/replicas", 47));

    bound_web(&ns, "replicas: 60");
    let message = ns.wait_until_not_ready("web", "WriteFailed");
    assert!(message.contains("47"), "{message}");
    assert_backs_off(&webhook);
    let events = ns.events(WEB).len();
    assert!(events < 10, "{events} Events");

    drop(webhook);
    bound_web(&ns, "");
    assert!(is_ready(&wait_for_baseline(&ns, "web", 3, 3)));
}

#[test]
fn an_hpa_whose_range_a_webhook_alters_comes_back_as_it_was() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 4);
    ns.hpa("web", 3, 9);
    let target = "target: {kind: HorizontalPodAutoscaler, name: web}";
    let webhook = ns.webhook(
        &["horizontalpodautoscalers"],
        Admission::Set("/spec/minReplicas", 2),
    );

    schedule(&ns, "web", target, &always("min: 6"));
    ns.wait_until_not_ready("web", "WriteFailed");
    assert_eq!(ns.range("web"), (2, 9));
    assert_backs_off(&webhook);

    drop(webhook);
    schedule(&ns, "web", target, &always(""));
    ns.wait_for_range("web", 3, 9);
}

#[test]
fn a_webhook_that_hangs_in_one_namespace_holds_up_no_count_status_or_deletion_in_another() {
    let (ns, stuck) = (Namespace::new(), Namespace::new());
    // Were they to queue together, these Scalers would fill every place for minutes.
    let flags = [
        "--watch-namespace",
        stuck.name(),
        "--max-concurrent-writes",
        "4",
    ];
    let _host = ns.host().args(flags).start();
    let resources = [
        "scalers",
        "scalers/status",
        "scalercheckpoints",
        "deployments/scale",
    ];
    let webhook = stuck.webhook(&resources, Admission::Hang);
    stuck.create_all((0..60).flat_map(|index| {
        let name = format!("app-{index}");
        let target = format!("target: {{kind: Deployment, name: {name}}}");
        [
            deployment(&name, 3),
            scheduled(&name, &target, &always("replicas: 0")),
        ]
    }));
    eventually("a write hangs", || webhook.hits() > 0);

    put_web_to_sleep(&ns, 5);
    ns.delete("scaler/web");
    ns.wait_until_gone("scaler/web");
    assert_eq!(ns.replicas(WEB), 5);

    drop(webhook);
    stuck.wait_for_all_replicas(0);
}
