//! `watch` inputs: their values, their grants, and the life of the watch behind them.

use jiff::{Timestamp, ToSpan, tz::TimeZone};

use super::*;

const BY_NAME: &str = "{watch: {apiVersion: v1, kind: ConfigMap, name: a, pointer: /data/depth}}";

#[test]
fn objects_are_read_by_name_or_selector_in_the_scalers_namespace_alone() {
    let (ns, other) = (Namespace::new(), Namespace::new());
    let _host = ns.host().args(["--watch-namespace", other.name()]).start();
    config_map(&other, "a", json!({"depth": "90"}));
    follow(&other, "named", BY_NAME);
    reaches(&other, "named", 9);
    follow(&ns, "named", BY_NAME);
    is_refused(&ns, "named", "there is no ConfigMap named a");
    let selector = "selector: {matchLabels: {part: queue}}, pointer: /data/depth";
    follow(
        &ns,
        "selected",
        &format!("{{watch: {{apiVersion: v1, kind: ConfigMap, {selector}}}, default: 10}}"),
    );
    reaches(&ns, "selected", 1);

    config_map(&ns, "a", json!({"depth": "40"}));
    config_map(&ns, "b", json!({"depth": "20\n"}));
    reaches(&ns, "named", 4);
    reaches(&ns, "selected", 6);
    ns.delete("configmap/a");
    reaches(&ns, "selected", 2);
    fails_with(&ns, "named", "there is no ConfigMap named a");
    assert_eq!(replicas(&ns, "named"), 4);
}

#[test]
fn a_watch_starts_with_its_first_reference_stops_with_its_last_and_starts_again() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let host = ns.host().through(&proxy).start();
    let state = || {
        let (metrics, labels) = (host.metrics(), [("kind", "ConfigMap")]);
        let streams = proxy
            .open_watches()
            .iter()
            .filter(|watch| watch.path.ends_with("/configmaps"))
            .count();
        (
            streams,
            metrics.get("trimsail_watch_references", &labels),
            metrics.get("trimsail_watch_objects", &labels),
        )
    };
    config_map(&ns, "a", json!({"depth": "40", "other": "50"}));
    assert_eq!(state(), (0, None, None));
    follow(&ns, "one", BY_NAME);
    follow(&ns, "two", &BY_NAME.replace("depth", "other"));
    eventually("two inputs share one watch", || {
        state() == (1, Some(2.0), Some(1.0))
    });
    ns.delete("scaler/one");
    eventually("one reference is left", || {
        state() == (1, Some(1.0), Some(1.0))
    });
    ns.delete("scaler/two");
    eventually("the watch and its gauges are gone", || {
        state() == (0, None, None)
    });

    config_map(&ns, "a", json!({"depth": "70"}));
    follow(&ns, "three", &BY_NAME.replace("}}", "}, maxAge: 1s}"));
    reaches(&ns, "three", 7);
    let outage = proxy.inject(Fault::Status(500), |request| {
        request.path.ends_with("/configmaps")
    });
    proxy.close_watches();
    fails_with(&ns, "three", "cannot watch configmaps");
    config_map(&ns, "a", json!({"depth": "80"}));
    drop(outage);
    reaches(&ns, "three", 8);
}

#[test]
fn only_granted_kinds_are_watched_also_when_their_crd_comes_later() {
    let ns = Namespace::new();
    let kinds = "watchKinds: [{apiVersion: inputs.example/v1, kind: Backlog}, {apiVersion: v1, kind: Node}]";
    let _host = ns.host().config(kinds).start();
    let watch = |api_version: &str, kind: &str| {
        let input = format!(
            "{{watch: {{apiVersion: {api_version}, kind: {kind}, name: a, pointer: /depth}}}}"
        );
        follow(&ns, &kind.to_lowercase(), &input);
    };
    [
        ("inputs.example/v1", "Backlog"),
        ("v1", "ConfigMap"),
        ("v1", "Secret"),
        ("v1", "Node"),
    ]
    .into_iter()
    .for_each(|(api_version, kind)| watch(api_version, kind));
    is_refused(&ns, "configmap", "watching ConfigMap is not granted");
    is_refused(&ns, "secret", "never reads Secrets");
    is_refused(&ns, "node", "a Node is in no namespace");
    is_refused(&ns, "backlog", "install its CRD");

    ns.apply_object(&open_crd("inputs.example", "v1", "Backlog"));
    ns.apply("{apiVersion: inputs.example/v1, kind: Backlog, metadata: {name: a}, depth: 60}");
    reaches(&ns, "backlog", 6);
}

#[test]
fn a_schedule_takes_its_dates_from_a_config_map() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    let today = Timestamp::now().to_zoned(TimeZone::UTC).date();
    config_map(
        &ns,
        "holidays",
        json!({"dates": format!("# closed\n{today}\n{}\n", today + 1.day())}),
    );
    workload(
        &ns,
        "web",
        "holidays: {watch: {apiVersion: v1, kind: ConfigMap, name: holidays, pointer: /data/dates}}",
        "[{plugin: schedule, config: {windows: [{datesFrom: holidays, replicas: 0}]}}]",
    );
    reaches(&ns, "web", 0);
    config_map(&ns, "holidays", json!({"dates": ""}));
    reaches(&ns, "web", START);
    ns.wait_until_ready("web");
}
