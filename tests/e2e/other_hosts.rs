//! Two hosts with different Leases never fight over a Scaler or a target, and a dry run disturbs
//! nothing.

use trimsail_tests::schedules::*;
use trimsail_tests::*;

const OTHER_LEASE: [&str; 2] = ["--lease-name", "other"];

/// Starts a second host beside one that has put `web` to sleep, and lets `end` remove the first.
#[track_caller]
fn assert_waits_and_takes_over(ns: &Namespace, first: HostBuilder, end: impl FnOnce(&mut Host)) {
    let mut first = first.start();
    put_web_to_sleep(ns, 5);
    let proxy = ns.plane().proxy();

    let second = ns.host().args(OTHER_LEASE).through(&proxy).start();
    let line = second.wait_for_log("another host");
    assert!(line.contains("WARN"), "{line}");
    ns.wait_for_warning("scaler/web", "OtherHost");
    consistently(A_WHILE, "the second host writes only Events", || {
        proxy.count(|request| request.is_work() && !request.path.ends_with("/events")) == 0
    });

    end(&mut first);
    let lease = format!("{}/other", ns.name());
    ns.wait_until("scaler/web", |scaler| {
        scaler["status"]["host"]["lease"] == lease
    });
    assert_eq!(ns.replicas(WEB), 0);
    bound_web(ns, "");
    ns.wait_for_replicas(WEB, 5);
}

#[test]
fn a_second_host_says_so_and_waits_until_the_first_ones_lease_expires() {
    let ns = Namespace::new();
    let first = ns.host().args(["--lease-duration", "10s"]);
    assert_waits_and_takes_over(&ns, first, |first| first.kill());
}

#[test]
fn a_second_host_takes_over_once_the_first_ones_lease_is_gone() {
    let ns = Namespace::new();
    let first = ns.host().args(["--lease-duration", "10m"]);
    assert_waits_and_takes_over(&ns, first, |first| {
        first.kill();
        ns.delete("lease/trimsail");
    });
}

#[test]
fn a_second_host_takes_over_a_namespace_that_the_first_no_longer_serves() {
    let ns = Namespace::new();
    let namespace = format!("namespace/{}", ns.name());
    ns.label(&namespace, "shard", ns.name());
    let first = ns.plane().host().admin_namespace(ns.name());
    let first = first.arg(format!("--namespace-selector=shard={}", ns.name()));
    assert_waits_and_takes_over(&ns, first, |_| ns.label(&namespace, "shard", None));
}

#[test]
fn a_scaler_whose_target_another_host_holds_is_not_ready_and_writes_no_count() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _first = ns.host().through(&proxy).start();
    ns.deployment("web", 5);
    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));
    wait_for_baseline(&ns, "nights", 0, 5);
    let _second = ns.host().args(OTHER_LEASE).start();

    // Only the second host sees the new Scaler.
    let _blind = proxy.inject(Fault::Silence, |watch| watch.path.ends_with("/scalers"));
    bound_web(&ns, "min: 9");

    let message = ns.wait_until_not_ready("web", "OtherHost");
    assert!(
        message.contains(&format!("{}/trimsail", ns.name())),
        "{message}"
    );
    stays_at(&ns, WEB, 0);
}

#[test]
fn a_dry_run_host_writes_nothing_beside_a_real_one_and_restores_nothing_without_it() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let mut real = ns.host().start();
    put_web_to_sleep(&ns, 5);
    let checkpoint = ns.wait_for_checkpoint("web", |spec| spec["configured"] == 0);

    let dry = ns.host().arg("--dry-run").through(&proxy).start();
    eventually("it holds a Lease of its own", || dry.is_leader());
    assert!(ns.find("lease/trimsail-dry-run").is_some());
    consistently(A_WHILE, "it writes only that Lease", || {
        proxy.count(Request::is_work) == 0
    });

    real.terminate();
    ns.delete("scaler/web");
    stays_at(&ns, WEB, 0);
    let is_change = |request: &Request| {
        request.is_work() && !request.is_status_write() && !request.path.ends_with("/events")
    };
    assert_eq!(proxy.count(is_change), 0);
    assert_eq!(
        ns.checkpoints()[0]["spec"]["baseline"],
        checkpoint["spec"]["baseline"]
    );

    let _real = ns.host().start();
    ns.wait_until_gone("scaler/web");
    assert_eq!(ns.replicas(WEB), 5);
}
