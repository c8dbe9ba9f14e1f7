//! A fault in one place does not stop the host, and a host that is stopped says so.

use std::time::Duration;

use http::Method;
use serde_json::json;
use trimsail_tests::schedules::*;
use trimsail_tests::*;

#[test]
fn a_host_with_roles_alone_goes_on_after_a_failover_and_after_a_restart() {
    let (admin, shop) = (Namespace::new(), Namespace::new());
    let hosts = admin.install_roles(Scope::Namespaced, &[&shop]).host();
    let mut leader = hosts.start();
    put_web_to_sleep(&shop, 5);
    let mut standby = hosts.start();

    leader.terminate();
    bound_web(&shop, "max: 2");
    wait_for_baseline(&shop, "web", 2, 5);

    standby.terminate();
    let _host = hosts.start();
    bound_web(&shop, "");
    wait_for_baseline(&shop, "web", 5, 5);
}

#[test]
fn a_served_namespace_that_is_deleted_or_denies_access_stops_no_other() {
    let [admin, shop, deleted, denied] = [(); 4].map(|()| Namespace::new());
    let roles = admin.install_roles(Scope::Namespaced, &[&deleted, &denied, &shop]);
    let proxy = roles.proxy();
    let hosts = roles.host().through(&proxy);
    let mut host = hosts.start();
    let assert_works = || {
        put_web_to_sleep(&shop, 5);
        shop.delete("scaler/web");
        shop.wait_until_gone("scaler/web");
        assert_eq!(shop.replicas(WEB), 5);
    };

    for ns in [&deleted, &denied] {
        ns.delete(&format!("rolebinding/{}", roles.name()));
        eventually("access is denied", || {
            !roles.may("list", "scalers.trimsail.dev", ns.name())
        });
    }
    remove_namespace(&deleted);
    // RBAC does not end a watch that is open.
    proxy.expire_watches();
    assert_works();

    host.terminate();
    let _host = hosts.start();
    assert_works();
}

/// Also does the last step of the namespace controller, which does not run here.
fn remove_namespace(ns: &Namespace) {
    let reference = format!("namespace/{}", ns.name());
    ns.delete(&reference);
    let mut object = ns.get(&reference);
    object["spec"]["finalizers"] = json!([]);
    ns.call(
        Method::PUT,
        &ns.path(&format!("{reference}/finalize")),
        Some(&object),
    )
    .unwrap();
    ns.wait_until_gone(&reference);
}

#[test]
fn a_pause_does_not_wait_for_a_selectors_looping_plugin_to_visit_every_match() {
    const MATCHES: usize = 100;
    let ns = Namespace::new();
    let host = ns.host().start();
    ns.create_all((0..MATCHES).map(|index| deployment(&format!("app-{index:02}"), 3)));
    let source = plugins::store(&ns, "slow", &guest::looping());
    plugins::plugin(
        &ns,
        "slow",
        json!({"source": source, "limits": {"fuel": "5G", "time": "1s"}}),
    );
    let calls = || {
        let calls = host
            .metrics()
            .get("trimsail_evaluations_total", &[("plugin", "slow")]);
        calls.unwrap_or(0.0) as usize
    };
    ns.scaler(
        "all",
        &format!("{{{EVERYTHING}, policies: [{{plugin: slow}}]}}"),
    );
    eventually("the plugin has run", || calls() > 0);

    let before = calls();
    ns.annotate("deployment/app-99", "trimsail.dev/paused-replicas", "1");
    ns.wait_for_replicas("deployment/app-99", 1);

    let meanwhile = calls() - before;
    assert!(
        meanwhile < MATCHES / 4,
        "the pause waited for {meanwhile} calls"
    );
}

#[test]
fn a_selectors_150_writes_are_all_made_after_a_storm_of_429s() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _host = ns.host().through(&proxy).start();
    ns.create_all((0..150).map(|index| deployment(&format!("app-{index}"), 3)));
    let storm = proxy.inject(Fault::Throttle(1), Request::is_scale_write);

    schedule(&ns, "all", EVERYTHING, &always("replicas: 0"));
    eventually("the storm has struck", || storm.hits() > 0);
    consistently(Duration::from_secs(8), "nothing has passed", || {
        ns.replicas("deployment/app-0") == 3
    });
    drop(storm);

    ns.wait_for_all_replicas(0);
    ns.wait_until_ready("all");
}

/// Strikes a leader's requests with 403, and expects it to step down and later to recover.
#[track_caller]
fn assert_steps_down(matches: fn(&Request) -> bool) {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let host = ns.host().through(&proxy).start();
    put_web_to_sleep(&ns, 5);
    host.wait_until_can_act(true);

    let refusal = proxy.inject(Fault::Status(403), matches);
    proxy.expire_watches();
    bound_web(&ns, "max: 1");
    host.wait_until_can_act(false);
    eventually("it has given up the Lease", || ns.lease_holder().is_none());
    assert_eq!(host.get("/healthz").0, 200);

    drop(refusal);
    wait_for_baseline(&ns, "web", 1, 5);
    host.wait_until_can_act(true);
}

#[test]
fn a_leader_that_cannot_list_its_checkpoints_fails_readyz_and_gives_up_the_lease() {
    assert_steps_down(|request| request.path.contains("/scalercheckpoints"));
}

#[test]
fn a_leader_that_can_write_no_status_fails_readyz_and_gives_up_the_lease() {
    assert_steps_down(Request::is_status_write);
}

#[test]
fn a_leader_that_is_refused_in_one_namespace_of_two_keeps_the_lease() {
    let (ns, denied) = (Namespace::new(), Namespace::new());
    let proxy = ns.plane().proxy();
    let host = ns
        .host()
        .args(["--watch-namespace", denied.name()])
        .through(&proxy)
        .start();
    put_web_to_sleep(&ns, 5);
    let (holder, inside) = (ns.lease_holder(), format!("/namespaces/{}/", denied.name()));

    let refusal = proxy.inject(Fault::Status(403), move |request| {
        request.path.contains(&inside)
    });
    proxy.expire_watches();
    eventually("it is refused", || refusal.hits() > 0);

    // A host steps down after 30 seconds.
    consistently(Duration::from_secs(36), "it is ready and leads", || {
        host.get("/readyz").0 == 200 && ns.lease_holder() == holder
    });
    host.wait_until_can_act(true);
}

#[test]
fn a_scaler_whose_workloads_can_no_longer_be_watched_says_so() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _host = ns.host().through(&proxy).start();
    put_web_to_sleep(&ns, 5);
    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));
    ns.wait_until_ready("nights");

    let outage = proxy.inject(Fault::Status(500), |request| {
        request.path.ends_with("/deployments")
    });
    proxy.expire_watches();
    for scaler in ["web", "nights"] {
        let message = ns.wait_until_not_ready(scaler, "TargetUnavailable");
        assert!(message.contains("cannot watch deployments"), "{message}");
    }

    drop(outage);
    ns.wait_until_ready("web");
    ns.wait_until_ready("nights");
}

#[test]
fn a_list_that_hangs_in_one_namespace_holds_up_no_selector_in_another() {
    let (ns, slow) = (Namespace::new(), Namespace::new());
    let proxy = ns.plane().proxy();
    let list = slow.path("deployments");
    let hang = proxy.inject(Fault::Hold, move |request| request.path == list);
    let hosts = ns.host().args(["--watch-namespace", slow.name()]);
    let _host = hosts.through(&proxy).start();
    ns.deployment("web", 3);

    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));

    ns.wait_for_replicas(WEB, 0);
    assert!(hang.hits() > 0);
}
