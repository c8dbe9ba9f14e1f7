//! A Scaler with a priority applies on top of a workload's own rule, which comes back afterwards.

use trimsail_tests::schedules::*;
use trimsail_tests::*;

const API: &str = "deployment/api";

fn layer(ns: &Namespace, name: &str, priority: u32, bound: &str) {
    schedule(
        ns,
        name,
        &format!("{EVERYTHING}, priority: {priority}"),
        &always(bound),
    );
}

/// `web`, of 2, is held at 3 by its own Scaler. `api`, at 4, has an HPA of 2 to 8.
fn with_own_rules() -> (Namespace, Host) {
    let ns = Namespace::new();
    let host = ns.host().start();
    ns.deployment("web", 2);
    ns.deployment("api", 4);
    ns.hpa("api", 2, 8);
    bound_web(&ns, "replicas: 3");
    wait_for_baseline(&ns, "web", 3, 2);
    (ns, host)
}

#[test]
fn a_selector_that_an_older_one_hides_is_not_ready_and_applies_with_a_priority() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 5);
    schedule(&ns, "weekends", EVERYTHING, &always(""));
    wait_for_the_next_second();

    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));
    let message = ns.wait_until_not_ready("nights", "Hidden");
    assert!(
        message.contains("weekends") && message.contains("priority"),
        "{message}"
    );
    ns.wait_until_ready("weekends");
    assert_eq!(ns.replicas(WEB), 5);

    layer(&ns, "nights", 10, "replicas: 0");
    ns.wait_for_replicas(WEB, 0);
    ns.wait_until_ready("nights");
}

#[test]
fn a_sales_floor_applies_over_scalers_and_hpas_and_lowers_no_range() {
    let (ns, _host) = with_own_rules();
    ns.deployment("search", 10);
    ns.hpa("search", 10, 50);

    layer(&ns, "sale", 10, "min: 6");
    ns.wait_for_replicas(WEB, 6);
    ns.wait_for_range("api", 6, 8);
    ns.wait_until_ready("sale");
    assert_eq!(ns.range("search"), (10, 50));
    let message = ns.wait_for_condition("web", "Overridden");
    assert!(message.contains("sale"), "{message}");

    ns.delete("scaler/sale");
    ns.wait_until_gone("scaler/sale");
    assert_eq!((ns.replicas(WEB), ns.range("api")), (3, (2, 8)));
    ns.wait_until("scaler/web", |scaler| {
        is_ready(scaler) && condition(scaler, "Overridden")["status"] != "True"
    });
}

#[test]
fn a_nights_sleep_applies_over_scalers_and_hpas_and_each_wakes_to_its_own_rule() {
    let (ns, _host) = with_own_rules();

    layer(&ns, "nights", 10, "replicas: 0");
    ns.wait_for_all_replicas(0);

    layer(&ns, "nights", 10, "");
    wait_for_baseline(&ns, "web", 3, 2);
    ns.wait_for_replicas(API, 4);
    ns.wait_for_range("api", 2, 8);
}

#[test]
fn the_highest_priority_has_the_last_word_and_a_pause_beats_it() {
    let (ns, _host) = with_own_rules();

    layer(&ns, "sale", 10, "min: 9");
    layer(&ns, "budget", 20, "max: 5");
    ns.wait_for_condition("sale", "Overridden");
    ns.wait_for_replicas(WEB, 5);

    layer(&ns, "sale", 30, "min: 9");
    ns.wait_for_replicas(WEB, 9);

    ns.annotate("scaler/web", "trimsail.dev/paused-replicas", "1");
    ns.wait_for_replicas(WEB, 1);
}

#[test]
fn a_layers_want_is_a_floor_while_it_stands_and_never_the_baseline() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);
    let want = |count: u32| {
        let policies = format!("[{{plugin: formula, config: {{expression: '{count}'}}}}]");
        let fields = format!("priority: 10, behavior: {{immediate: true}}, policies: {policies}");
        ns.scaler("load", &format!("{{{WEB_TARGET}, {fields}}}"));
    };

    want(7);
    wait_for_baseline(&ns, "load", 7, 3);

    want(1);
    wait_for_baseline(&ns, "load", 3, 3);
}

#[test]
fn a_layer_that_fails_leaves_the_rule_beneath_it_working() {
    let (ns, _host) = with_own_rules();

    ns.scaler(
        "broken",
        &format!("{{{EVERYTHING}, priority: 10, policies: [{{plugin: absent}}]}}"),
    );
    ns.wait_until_not_ready("broken", "PluginNotFound");
    bound_web(&ns, "replicas: 0");

    ns.wait_for_replicas(WEB, 0);
    ns.wait_until_ready("web");
}

#[test]
fn a_selector_says_when_it_matches_a_namespace_that_its_host_does_not_serve() {
    let (admin, served, unserved) = (Namespace::new(), Namespace::new(), Namespace::new());
    let roles = admin.install_roles(Scope::Cluster, &[&admin, &served]);
    let _host = roles.host().start();
    let join = |ns: &Namespace| {
        ns.deployment("web", 3);
        ns.label(
            &format!("namespace/{}", ns.name()),
            "sleeps-with",
            admin.name(),
        );
    };
    let namespaces = format!("{{matchLabels: {{sleeps-with: {}}}}}", admin.name());
    let target = format!("target: {{selector: {{}}, namespaceSelector: {namespaces}}}");

    join(&served);
    schedule(&admin, "nights", &target, &always("replicas: 0"));
    let scaler = wait_for_baseline(&admin, "nights", 0, 3);
    assert_ne!(condition(&scaler, "Unserved")["status"], "True");

    join(&unserved);
    let message = admin.wait_for_condition("nights", "Unserved");
    assert!(message.contains(unserved.name()), "{message}");
    assert_eq!(unserved.replicas(WEB), 3);
}
