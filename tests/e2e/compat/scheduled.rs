//! A ScheduledScaler through its life.

use http::Method;

use super::*;

const HOURS: &str = "scheduledscaler/hours";
const RANGE: &str = "mode: range, minReplicas: 6, maxReplicas: 30";

fn shop(ns: Namespace) -> Namespace {
    ns.deployment("web", 3);
    ns.hpa("web", 2, 8);
    ns
}

fn step_of(object: &Value) -> Value {
    json!(["mode", "minReplicas", "maxReplicas"].map(|field| &object["status"][field]))
}

#[test]
fn it_sets_the_range_reports_it_and_outlasts_a_bad_edit() {
    let ns = shop(Namespace::new());
    let proxy = ns.plane().proxy();
    let _host = ns.host().through(&proxy).start();
    ns.apply_object(&scheduled_scaler("hours", RANGE));
    ns.wait_for_range("web", 6, 30);
    ns.wait_until(HOURS, |it| {
        step_of(it) == json!(["range", 6, 30]) && condition(it, "Ready")["status"] == "True"
    });
    wait_until_idle(&proxy);

    let scaler = ns.get("scaler/ss-hours");
    ns.apply_object(&scheduled_scaler("hours", "mode: fixed"));
    assert_eq!(
        ns.wait_for_event(HOURS, "spec.steps[0].replicas: it is missing")["type"],
        "Warning"
    );
    assert_eq!(
        step_of(&wait_for_reason(&ns, HOURS, "InvalidSpec")),
        json!(["range", 6, 30])
    );
    assert_eq!(ns.get("scaler/ss-hours")["spec"], scaler["spec"]);

    ns.annotate(HOURS, "trimsail.dev/paused", "true");
    ns.wait_until("scaler/ss-hours", |it| {
        condition(it, "Paused")["status"] == "True"
    });
    ns.annotate(HOURS, "trimsail.dev/paused", None);
    ns.apply_object(&scheduled_scaler("hours", "mode: fixed, replicas: 4"));
    ns.wait_until(HOURS, |it| step_of(it) == json!(["fixed", 4, 4]));
    assert_eq!(ns.range("web"), (4, 4));
    assert_eq!(
        first_target(&ns.get("scaler/ss-hours"))["range"]["baseline"],
        json!({"min": 2, "max": 8})
    );

    ns.delete("scaler/ss-hours");
    ns.wait_until("scaler/ss-hours", |it| {
        it["metadata"]["uid"] != scaler["metadata"]["uid"]
    });
}

#[test]
fn another_scaler_of_the_same_name_is_reported_and_left_alone() {
    let ns = shop(Namespace::new());
    let theirs = ns.scaler("ss-hours", "target: {kind: Deployment, name: other}");
    let _host = ns.host().start();
    ns.apply_object(&scheduled_scaler("hours", RANGE));
    ns.wait_for_event(HOURS, "ss-hours, is taken");
    assert_eq!(ns.get("scaler/ss-hours")["spec"], theirs["spec"]);
    ns.delete("scaler/ss-hours");
    ns.wait_for_range("web", 6, 30);
}

#[test]
fn a_dry_run_and_a_standby_write_nothing() {
    let ns = shop(Namespace::new());
    ns.apply_object(&scheduled_scaler("hours", RANGE));
    ns.apply_object(&scheduled_scaler("broken", "mode: Fixed"));
    ns.apply(
        "
        apiVersion: coordination.k8s.io/v1
        kind: Lease
        metadata: {name: trimsail}
        spec: {holderIdentity: another, leaseDurationSeconds: 300}
        ",
    );
    let dry_run = ns.host().arg("--dry-run").start();
    dry_run.wait_for_log("spec.steps[0].mode");
    let standby = ns.host().start();
    standby.wait_for_log("serving another autoscaler's kind");
    consistently(A_WHILE, "nothing is written", || {
        ns.list("scalers").is_empty()
            && ns.list("events").is_empty()
            && ns.get(HOURS)["status"].is_null()
    });
    ns.patch("lease/trimsail", json!({"spec": {"holderIdentity": null}}));
    ns.wait_for_range("web", 6, 30);
}

#[test]
fn deletion_takes_the_scaler_and_leaves_the_range_unless_the_workload_sleeps() {
    let ns = shop(ControlPlane::shared_with_controllers().namespace());
    let _host = ns.host().start();
    let mut held = scheduled_scaler("hours", RANGE);
    held["metadata"]["finalizers"] = json!(["test.example/hold"]);
    ns.apply_object(&held);
    ns.wait_for_range("web", 6, 30);
    // The Scaler does not block its owner's deletion, so the garbage collector may end the
    // foreground phase before it has looked at the Scaler. Asking again starts another.
    let foreground = json!({"propagationPolicy": "Foreground"});
    eventually("the garbage collector takes the Scaler", || {
        ns.call(Method::DELETE, &ns.path(HOURS), Some(&foreground))
            .unwrap();
        ns.find("scaler/ss-hours").is_none()
    });
    consistently(A_WHILE, "it is left alone", || {
        ns.list("scalers").is_empty() && ns.range("web") == (6, 30)
    });

    ns.wait_for_replicas(WEB, 6);
    ns.apply_object(&scheduled_scaler("nights", "mode: fixed, replicas: 0"));
    ns.wait_for_replicas(WEB, 0);
    ns.delete("scheduledscaler/nights");
    ns.wait_until_gone("scaler/ss-nights");
    assert_eq!((ns.replicas(WEB), ns.range("web")), (6, (6, 30)));
}

#[test]
fn it_works_under_the_original_definitions_which_may_arrive_later() {
    let open = open_crd("scaling.k8s.restdev.com", "v1alpha1", "ScheduledScaler");
    let mut spec_only = open.clone();
    let schema = &mut spec_only["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let anything = schema.take();
    *schema = json!({"type": "object", "properties": {"spec": anything}});
    let plane = ControlPlane::start(Options::default());
    let (ns, proxy) = (shop(plane.namespace()), plane.proxy());
    let _host = ns.host().through(&proxy).start();

    plane.apply_object(&spec_only);
    ns.apply_object(&scheduled_scaler("hours", RANGE));
    ns.wait_for_range("web", 6, 30);
    ns.wait_for_event(HOURS, "no room for status");
    wait_until_idle(&proxy);

    plane.apply_object(&open);
    eventually("status is kept", || {
        ns.patch(HOURS, json!({"status": {"mode": "range"}}))["status"].is_object()
    });
    ns.apply_object(&scheduled_scaler("hours", "mode: fixed, replicas: 4"));
    ns.wait_until(HOURS, |it| step_of(it) == json!(["fixed", 4, 4]));
}

#[test]
fn it_is_served_while_another_namespace_denies_access_or_is_gone() {
    let (ns, denying) = (shop(Namespace::new()), Namespace::new());
    denying.apply_object(&scheduled_scaler("hours", RANGE));
    let proxy = ns.plane().proxy();
    let denied = format!("/namespaces/{}", denying.name());
    let denial = proxy.inject(Fault::Status(403), move |request| {
        request.path.ends_with(&denied) || request.path.contains(&format!("{denied}/"))
    });
    let others = [
        "--watch-namespace",
        denying.name(),
        "--watch-namespace",
        "deleted",
    ];
    let _host = ns.host().args(others).through(&proxy).spawn();

    ns.apply_object(&scheduled_scaler("hours", RANGE));
    ns.wait_for_range("web", 6, 30);
    wait_for_reason(&ns, HOURS, "Served");
    assert_eq!(denying.find("scaler/ss-hours"), None);

    drop(denial);
    denying.wait_until("scaler/ss-hours", |_| true);
}
