//! Only the holder of the Lease writes, and another host carries on where it stopped.

use std::time::{Duration, Instant};

use trimsail_tests::schedules::*;
use trimsail_tests::*;

const SHORT_LEASE: [&str; 2] = ["--lease-duration", "6s"];

#[test]
fn a_standby_writes_nothing_until_the_leader_releases_the_lease_on_sigterm() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    // Far longer than any wait, so that only a release can hand over.
    let hosts = ns.host().args(["--lease-duration", "10m"]);
    let mut leader = hosts.start();
    wait_for("a leader", || ns.lease_holder());
    let standby = hosts.through(&proxy).start();
    ns.deployment("web", 7);
    bound_web(&ns, "replicas: 0");
    wait_for_baseline(&ns, "web", 0, 7);
    assert_eq!(proxy.count(Request::is_write), 0);
    assert_eq!(
        (standby.get("/healthz").0, standby.get("/readyz").0),
        (200, 200)
    );

    assert!(leader.terminate().success());

    bound_web(&ns, "");
    ns.wait_for_replicas(WEB, 7);
}

#[test]
fn a_standby_takes_over_when_the_lease_of_a_killed_leader_expires() {
    let ns = Namespace::new();
    let mut leader = ns.host().args(SHORT_LEASE).start();
    ns.deployment("web", 7);
    bound_web(&ns, "replicas: 0");
    ns.wait_for_replicas(WEB, 0);
    let first = ns.lease_holder();
    let _standby = ns.host().args(SHORT_LEASE).start();

    leader.kill();
    bound_web(&ns, "");

    ns.wait_for_replicas(WEB, 7);
    assert_ne!(ns.lease_holder(), first);
}

#[test]
fn a_leader_whose_renewals_hang_stops_writing_and_leads_again_when_they_pass() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _host = ns.host().args(SHORT_LEASE).through(&proxy).start();
    ns.deployment("web", 1);
    bound_web(&ns, "min: 2");
    wait_for_baseline(&ns, "web", 2, 1);

    let hang = proxy.inject(Fault::Hold, Request::is_lease);
    let expiry = Instant::now() + Duration::from_secs(6);
    eventually("the Lease has expired", || Instant::now() > expiry);
    proxy.clear();
    bound_web(&ns, "min: 5");
    consistently(A_WHILE, "the host writes nothing", || {
        proxy.count(Request::is_work) == 0
    });

    drop(hang);
    ns.wait_for_replicas(WEB, 5);
}

#[test]
fn a_leader_that_wakes_from_a_freeze_does_not_write_over_its_successor() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let mut old = ns.host().args(SHORT_LEASE).through(&proxy).start();
    ns.deployment("web", 1);
    bound_web(&ns, "replicas: 2");
    wait_for_baseline(&ns, "web", 2, 1);
    let _new = ns.host().start();

    old.freeze();
    bound_web(&ns, "replicas: 5");
    ns.wait_for_replicas(WEB, 5);
    proxy.clear();
    old.thaw();

    old.get("/healthz");
    consistently(A_WHILE, "the old leader writes nothing", || {
        proxy.count(Request::is_work) == 0
    });
}

/// The write stays in flight until the result is dropped.
fn kill_a_leader_as_it_writes_zero(ns: &Namespace, proxy: &Proxy) -> Injected {
    let mut old = ns.host().through(proxy).start();
    ns.deployment("web", 3);
    let in_flight = proxy.inject(Fault::Hold, Request::is_scale_write);
    bound_web(ns, "replicas: 0");
    eventually("the write is in flight", || in_flight.hits() > 0);
    old.kill();
    ns.release_lease();
    in_flight
}

#[test]
fn a_write_delayed_in_flight_does_not_undo_a_newer_leaders() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let in_flight = kill_a_leader_as_it_writes_zero(&ns, &proxy);
    bound_web(&ns, "replicas: 5");
    let mut new = ns.host().start();
    ns.wait_for_replicas(WEB, 5);
    // With no host left, a stale write that landed would stay for us to see.
    new.kill();

    drop(in_flight);

    stays_at(&ns, WEB, 5);
}

#[test]
fn a_deleted_scaler_stays_to_undo_the_write_that_a_dead_leader_left_in_flight() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let in_flight = kill_a_leader_as_it_writes_zero(&ns, &proxy);
    ns.delete("scaler/web");
    let _new = ns.host().start();
    eventually("the successor has taken it up", || {
        ns.list("scalers")
            .iter()
            .all(|scaler| scaler["status"]["reason"] == "giving back its baseline")
    });
    assert_eq!(ns.list("scalers").len(), 1);
    let mut watcher = ns.watch(WEB);

    drop(in_flight);

    watcher.times(1, |web| web["spec"]["replicas"] == 0);
    eventually("the Scaler is gone", || ns.list("scalers").is_empty());
    assert_eq!(ns.replicas(WEB), 3);
}

#[test]
fn hosts_with_their_own_namespaces_and_leases_share_a_cluster() {
    let (admin, listed, labelled, neither) = (
        Namespace::new(),
        Namespace::new(),
        Namespace::new(),
        Namespace::new(),
    );
    let shard =
        |ns: &Namespace| admin.label(&format!("namespace/{}", ns.name()), "shard", admin.name());
    shard(&labelled);
    let hosts = admin.plane().host().admin_namespace(admin.name());
    let _one = hosts
        .clone()
        .args(["--lease-name", "one", "--watch-namespace", listed.name()])
        .start();
    let _two = hosts
        .args([
            "--lease-name",
            "two",
            "--namespace-selector",
            &format!("shard={}", admin.name()),
        ])
        .start();

    for ns in [&neither, &listed, &labelled] {
        ns.deployment("web", 1);
        bound_web(ns, "min: 2");
    }

    listed.wait_for_replicas(WEB, 2);
    labelled.wait_for_replicas(WEB, 2);
    stays_at(&neither, WEB, 1);
    shard(&neither);
    neither.wait_for_replicas(WEB, 2);
}
