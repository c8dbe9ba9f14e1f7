//! A Scaler that is deleted, or made a dry run, restores the baseline, unless the target is paused.

use serde_json::json;
use trimsail_tests::schedules::*;
use trimsail_tests::*;

fn set_dry_run(ns: &Namespace, scaler: &str, is_on: bool) {
    ns.patch(
        &format!("scaler/{scaler}"),
        json!({"spec": {"dryRun": is_on}}),
    );
}

#[test]
fn making_a_sleeping_scaler_a_dry_run_gives_the_count_back() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    put_web_to_sleep(&ns, 5);

    set_dry_run(&ns, "web", true);

    ns.wait_for_replicas(WEB, 5);
    ns.wait_for_no_checkpoint();
}

#[test]
fn a_scaler_that_is_made_a_dry_run_and_deleted_at_once_gives_the_count_back() {
    let ns = Namespace::new();
    let mut host = ns.host().start();
    put_web_to_sleep(&ns, 5);

    host.terminate();
    set_dry_run(&ns, "web", true);
    ns.delete("scaler/web");
    let _host = ns.host().start();

    ns.wait_until_gone("scaler/web");
    assert_eq!(ns.replicas(WEB), 5);
}

#[test]
fn toggling_a_dry_run_between_two_overlapping_scalers_keeps_the_baseline() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    put_web_to_sleep(&ns, 5);
    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));
    ns.wait_until_ready("nights");

    for is_on in [true, false, true, false] {
        set_dry_run(&ns, "web", is_on);
        ns.wait_until("scaler/web", is_current);
        assert_eq!(ns.replicas(WEB), 0);
    }
    ns.delete("scalers");

    eventually("both are gone", || ns.list("scalers").is_empty());
    assert_eq!(ns.replicas(WEB), 5);
}

#[test]
fn a_deleted_scaler_waits_for_a_pause_on_the_workload_or_the_namespace() {
    let ns = Namespace::new();
    let _host = ns.host().start();

    for paused in [WEB, &format!("namespace/{}", ns.name())] {
        put_web_to_sleep(&ns, 5);
        ns.annotate(paused, "trimsail.dev/paused", "true");
        ns.wait_for_condition("web", "Paused");

        ns.delete("scaler/web");
        let message = ns.wait_until_not_ready("web", "DeletionPaused");
        assert!(message.contains("paused"), "{message}");
        stays_at(&ns, WEB, 0);

        ns.annotate(paused, "trimsail.dev/paused", None);
        ns.wait_until_gone("scaler/web");
        assert_eq!(ns.replicas(WEB), 5);
    }
}

#[test]
fn a_pause_on_the_scaler_itself_goes_with_it() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    put_web_to_sleep(&ns, 5);
    ns.annotate("scaler/web", "trimsail.dev/paused", "true");
    ns.wait_for_condition("web", "Paused");

    ns.delete("scaler/web");

    ns.wait_until_gone("scaler/web");
    assert_eq!(ns.replicas(WEB), 5);
}

#[test]
fn on_delete_keep_is_remembered_for_a_scaler_that_goes_while_no_host_runs() {
    let ns = Namespace::new();
    let mut host = ns.host().start();
    ns.deployment("web", 5);
    let fields = format!("{WEB_TARGET}, onDelete: Keep");
    schedule(&ns, "web", &fields, &always("replicas: 2"));
    wait_for_baseline(&ns, "web", 2, 5);

    host.terminate();
    ns.delete("scaler/web");
    ns.wait_until_gone("scaler/web");
    let _host = ns.host().start();

    ns.wait_for_no_checkpoint();
    assert_eq!(ns.replicas(WEB), 2);
}

#[test]
fn a_scaler_does_not_hold_up_the_deletion_of_its_namespace_even_under_a_pause() {
    let ns = Namespace::new();
    let _host = ns.host().admin_namespace(Namespace::new().name()).start();
    let namespace = format!("namespace/{}", ns.name());
    put_web_to_sleep(&ns, 5);
    ns.annotate(&namespace, "trimsail.dev/paused", "true");
    ns.wait_for_condition("web", "Paused");

    ns.delete(&namespace);
    // The namespace controller, which does not run here, would do this.
    for kind in ["scalers", "scalercheckpoints", "deployments"] {
        ns.delete(kind);
    }

    ns.wait_until_gone("scaler/web");
}
