//! Schedules act on time, from the clock alone.

use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use trimsail_tests::schedules::*;
use trimsail_tests::*;

#[test]
fn the_count_drops_at_the_edge_of_a_window_and_not_before() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _host = ns.host().through(&proxy).start();
    ns.deployment("web", 2);
    bound_web(&ns, "min: 3");
    ns.wait_for_replicas(WEB, 3);

    let (started, edge) = ((Instant::now(), Timestamp::now()), seconds_from_now(3));
    schedule(&ns, "web", WEB_TARGET, &switch_at(edge, "min: 3", ""));

    // The default stabilisation window is five minutes, so this wait would time out if it applied.
    ns.wait_for_replicas(WEB, 2);
    let write = proxy
        .requests()
        .into_iter()
        .rfind(Request::is_scale_write)
        .unwrap();
    let written_at = started.1 + write.at.duration_since(started.0);
    assert!(written_at >= edge, "written at {written_at}, before {edge}");
}

#[test]
fn a_step_that_passed_while_no_host_ran_is_applied_by_the_next_one() {
    let ns = Namespace::new();
    let mut host = ns.host().start();
    ns.deployment("web", 4);
    bound_web(&ns, "replicas: 0");
    ns.wait_for_replicas(WEB, 0);
    host.terminate();

    let edge = seconds_from_now(0);
    schedule(&ns, "web", WEB_TARGET, &switch_at(edge, "replicas: 0", ""));
    eventually("the edge has passed", || Timestamp::now() > edge);
    let _host = ns.host().start();

    ns.wait_for_replicas(WEB, 4);
}

#[test]
fn a_step_that_passed_while_the_host_was_stopped_is_applied_when_it_goes_on() {
    let ns = Namespace::new();
    let mut host = ns.host().start();
    ns.deployment("web", 4);
    let (edge, ()) = ahead_of_an_edge(|edge| {
        host.thaw();
        schedule(
            &ns,
            "web",
            WEB_TARGET,
            &switch_at(edge, "replicas: 0", "min: 6"),
        );
        eventually("it sleeps", || {
            ns.replicas(WEB) == 0 || Timestamp::now() >= edge
        });
        host.freeze();
    });

    eventually("the edge is well past", || {
        Timestamp::now() > edge + A_WHILE
    });
    host.thaw();

    ns.wait_for_replicas(WEB, 6);
}

#[test]
fn status_gives_the_next_step_as_an_absolute_time_in_the_schedules_zone_not_the_hosts() {
    let ns = Namespace::new();
    let _host = ns
        .host()
        .env("TZ", "America/Denver")
        .env("TZDIR", "/nonexistent")
        .start();
    ns.deployment("web", 1);
    let tomorrow = Timestamp::now() + SignedDuration::from_hours(36);
    let day = tomorrow.strftime("%F");
    let window = format!("{{from: '{day}T12:00', until: '{day}T13:00', min: 7}}");

    schedule(
        &ns,
        "web",
        WEB_TARGET,
        &format!("timeZone: Asia/Shanghai, windows: [{window}]"),
    );

    let scaler = ns.wait_until("scaler/web", |scaler| {
        first_target(scaler)["nextChange"].is_object()
    });
    assert_eq!(
        first_target(&scaler)["nextChange"]["at"],
        format!("{day}T04:00:00Z")
    );
    assert_eq!(first_target(&scaler)["nextChange"]["replicas"], 7);
}

#[test]
fn an_announced_edge_needs_no_other_write_before_the_scale_write() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _host = ns.host().through(&proxy).start();
    ns.deployment("web", 3);
    let is_announced = |checkpoint: &Value| {
        let spec = &checkpoint["spec"];
        spec["configured"] == 3 && spec["announced"][0]["replicas"] == 0
    };

    let _outage = ahead_of_an_edge(|edge| {
        schedule(&ns, "web", WEB_TARGET, &switch_at(edge, "", "replicas: 0"));
        ns.wait_until_ready("web");
        eventually("the edge is announced", || {
            ns.checkpoints().iter().any(is_announced) || Timestamp::now() >= edge
        });
        proxy.inject(Fault::Status(500), |request| {
            request.is_work() && !request.is_scale_write()
        })
    });

    ns.wait_for_replicas(WEB, 0);
}

#[test]
fn awake_until_wakes_a_sleeping_target_until_then() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);
    bound_web(&ns, "replicas: 0");
    ns.wait_for_replicas(WEB, 0);

    ns.annotate(
        WEB,
        "trimsail.dev/awake-until",
        seconds_from_now(3600).to_string().as_str(),
    );
    ns.wait_for_replicas(WEB, 3);
    ns.annotate(
        WEB,
        "trimsail.dev/awake-until",
        seconds_from_now(1).to_string().as_str(),
    );
    ns.wait_for_replicas(WEB, 0);
}

#[test]
fn limits_cut_a_bound_short_and_status_says_so() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);

    schedule(
        &ns,
        "web",
        &format!("{WEB_TARGET}, maxReplicas: 5"),
        &always("min: 9"),
    );
    ns.wait_for_replicas(WEB, 5);
    let scaler = ns.wait_until("scaler/web", |scaler| {
        condition(scaler, "Limited")["status"] == "True"
    });
    assert!(
        condition(&scaler, "Limited")["message"]
            .as_str()
            .unwrap()
            .contains("maxReplicas")
    );

    schedule(
        &ns,
        "web",
        &format!("{WEB_TARGET}, maxReplicas: 9"),
        &always("min: 9"),
    );
    ns.wait_for_replicas(WEB, 9);
    ns.wait_until("scaler/web", |scaler| {
        condition(scaler, "Limited")["status"] != "True"
    });
}
