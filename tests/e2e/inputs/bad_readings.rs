//! Whatever a server answers, or fails to, the workload keeps its size and status has the cause.

use axum::response::Redirect;
use http::StatusCode;
use jiff::{SignedDuration, Timestamp};

use super::*;

#[test]
fn a_bad_reading_is_never_zero_load_even_with_a_default_and_delays_no_other_scaler() {
    let (ns, api) = (Namespace::new(), Endpoint::start());
    let host = host_with(&ns, &api).start();
    api.hang("/hung");
    api.set("/nan", "NaN");
    api.set("/infinite", "+Inf\n");
    api.set("/negative", "-1");
    api.set("/page", "<html>0</html>");
    api.set("/error", (StatusCode::INTERNAL_SERVER_ERROR, "0"));
    api.set("/redirect", Redirect::temporary("/elsewhere"));
    api.set("/elsewhere", "0");
    api.set("/oversized", "0".repeat((1 << 20) + 1));
    let cases = [
        ("nan", "the value is NaN"),
        ("infinite", "the value is inf"),
        ("negative", "a value is negative"),
        ("page", "it is text where a number is needed"),
        ("error", "endpoint api: it answered 500"),
        ("absent", "it answered 404"),
        ("redirect", "redirects are not followed"),
        ("oversized", "larger than the limit of 1 MiB"),
        ("hung", "no answer within 10s"),
    ];
    for (name, _) in cases.iter().rev() {
        follow(
            &ns,
            name,
            &format!("{{http: {{endpoint: api, path: /{name}}}, default: 0}}"),
        );
    }
    api.set("/empty", "");
    follow(&ns, "empty", "{http: {endpoint: api, path: /empty}}");
    follow(
        &ns,
        "defaulted",
        "{http: {endpoint: api, path: /empty}, default: 10}",
    );
    api.set("/good", "50");
    follow(&ns, "good", "{http: {endpoint: api, path: /good}}");

    reaches(&ns, "good", 5);
    reaches(&ns, "defaulted", 1);
    is_refused(&ns, "empty", "the reply is empty");
    cases
        .iter()
        .for_each(|(name, cause)| is_refused(&ns, name, cause));
    assert_eq!(
        condition(&ns.get("scaler/hung"), "Ready")["reason"],
        "InputFailed"
    );
    assert_eq!(api.hits("/elsewhere"), 0);
    assert!(
        api.hits("/good") > api.hits("/hung") + 1,
        "the good input waited for the hung one"
    );
    assert!(
        host.metrics()
            .get("trimsail_input_failures_total", &[("source", "http")])
            >= Some(8.0)
    );

    let version = || ns.get("scaler/error")["metadata"]["resourceVersion"].clone();
    let before = version();
    after_polls(|| api.hits("/error"));
    assert_eq!(version(), before, "a lasting fault rewrote status");
    api.set("/hung", "40");
    reaches(&ns, "hung", 4);
    ns.wait_until_ready("hung");
}

#[test]
fn a_sample_older_than_max_age_is_a_failure_and_an_adapters_has_no_max_age_by_default() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    let old = ns
        .metrics_api()
        .taken_at(Timestamp::now() - SignedDuration::from_mins(6));
    old.set_external("depth", &[], "10");
    follow(
        &ns,
        "total",
        "{externalMetric: {metric: {name: depth}}, default: 0, maxAge: 5m}",
    );
    follow(&ns, "patient", "{externalMetric: {metric: {name: depth}}}");
    ns.deployment("pods", START);
    ns.ready_pods("pods", START)
        .iter()
        .for_each(|pod| old.set_usage(pod, "1m", "1Mi"));
    follow(&ns, "pods", "{resource: {name: cpu}}");

    reaches(&ns, "patient", 1);
    is_refused(&ns, "total", "stale: it is older than 5m");
    is_refused(&ns, "pods", "stale: it is older than 5m");
}

#[test]
fn the_default_covers_an_adapters_404_for_no_series_but_not_its_outage() {
    let ns = Namespace::new();
    let adapter = ns.metrics_api();
    adapter.fail(Some(StatusCode::SERVICE_UNAVAILABLE));
    let _host = ns.host().start();
    let metric = "metric: {name: depth}";
    let object =
        format!("objectMetric: {{{metric}, describedObject: {{kind: Service, name: web}}}}");
    follow(&ns, "object", &format!("{{{object}, default: 20}}"));
    follow(
        &ns,
        "external",
        &format!("{{externalMetric: {{{metric}}}, default: 20}}"),
    );
    follow(
        &ns,
        "pods",
        &format!("{{podsMetric: {{{metric}}}, default: 20}}"),
    );
    ns.ready_pods("pods", START);
    follow(&ns, "no-default", &format!("{{{object}}}"));
    for name in ["object", "external", "pods"] {
        is_refused(&ns, name, "answered 503");
    }

    adapter.fail(Some(StatusCode::NOT_FOUND));
    reaches(&ns, "object", 2);
    reaches(&ns, "external", 2);
    reaches(&ns, "pods", 2 * START);
    is_refused(&ns, "no-default", "could not find the metric");
}
