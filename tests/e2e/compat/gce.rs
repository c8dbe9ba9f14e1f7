//! A GCE autoscaler as a target.

use super::compute::{Google, HOME};
use super::*;

fn bound_pool(ns: &Namespace, name: &str, target: &str, bound: &str) {
    let fields =
        format!("interval: 1s, target: {{apiVersion: compute/v1, kind: InstanceGroup, {target}}}");
    schedule(ns, name, &fields, &always(bound));
}

#[test]
fn a_zonal_autoscaler_sleeps_and_gets_its_own_range_back_after_a_crash() {
    let (ns, google, pool) = (Namespace::new(), Google::start(), format!("{HOME}/pool"));
    google.put(&pool, 2, 8);
    let proxy = ns.plane().proxy();
    let builder = google.host(&ns, ns.name()).through(&proxy);
    let mut host = builder.start();
    bound_pool(&ns, "pool", "name: pool", "min: 4");
    google.wait_for_range(&pool, 4, 8);
    ns.wait_for_event("instancegroup/pool", "from 2..8 to 4..8");
    ns.wait_until_ready("pool");
    wait_until_idle(&proxy);

    // Only the end that a person changes becomes the baseline.
    google.put(&pool, 4, 12);
    ns.wait_until("scaler/pool", |it| {
        first_target(it)["range"]["baseline"] == json!({"min": 2, "max": 12})
    });
    bound_pool(&ns, "pool", "name: pool", "replicas: 0");
    ns.wait_for_event("instancegroup/pool", "to 0..0");
    let zeros = json!({"autoscalingPolicy": {"minNumReplicas": 0, "maxNumReplicas": 0}});
    assert_eq!(google.cloud().patches[1..], [zeros]);

    host.kill();
    ns.release_lease();
    ns.delete("scaler/pool");
    let _host = builder.start();
    ns.wait_until_gone("scaler/pool");
    assert_eq!(google.range(&pool), json!([2, 12]));
    assert_eq!(google.cloud().tokens, ["machine"; 2]);
}

#[test]
fn a_regional_autoscaler_is_written_with_a_key_through_every_kind_of_refusal() {
    let (ns, google, pool) = (
        Namespace::new(),
        Google::start(),
        "other/regions/europe-west4/pool",
    );
    let target = "name: pool, project: other, region: europe-west4";
    let _host = google
        .host(&ns, ns.name())
        .env("GOOGLE_APPLICATION_CREDENTIALS", google.key_file())
        .start();
    bound_pool(&ns, "pool", target, "min: 4");
    assert!(
        ns.wait_until_not_ready("pool", "TargetNotFound")
            .contains("other/regions/europe-west4")
    );

    google.cloud().refusals = ["forbidden"; 100].into();
    google.put(pool, 2, 8);
    assert!(
        ns.wait_until_not_ready("pool", "Forbidden")
            .contains("compute.autoscalers.update")
    );

    google.cloud().failure = Some("the minimum is too large");
    google.cloud().refusals.clear();
    assert!(
        ns.wait_until_not_ready("pool", "WriteFailed")
            .contains("the minimum is too large")
    );
    assert_eq!(ns.events("instancegroup/pool").len(), 0);

    google.cloud().refusals = ["rateLimitExceeded"].into();
    bound_pool(&ns, "pool", target, "min: 3");
    assert!(
        ns.wait_until_not_ready("pool", "WriteFailed")
            .contains("Compute Engine")
    );
    eventually("the rate limit is met", || {
        google.cloud().refusals.is_empty()
    });
    google.cloud().failure = None;
    google.cloud().tokens.push("someone else");
    google.wait_for_range(pool, 3, 8);
    ns.wait_until_ready("pool");
    let cloud = google.cloud();
    assert_eq!(cloud.tokens, ["key", "someone else", "key"]);
    assert!(
        cloud
            .requests
            .iter()
            .all(|path| !path.contains("computeMetadata"))
    );
}

#[test]
fn without_a_grant_or_with_a_name_that_is_a_path_nothing_is_asked_of_google() {
    let (ns, outsider, google) = (Namespace::new(), Namespace::new(), Google::start());
    let _host = google
        .host(&ns, ns.name())
        .args(["--watch-namespace", outsider.name()])
        .start();
    bound_pool(&outsider, "home", "name: pool", "min: 1");
    bound_pool(
        &outsider,
        "named",
        "name: pool, project: home, zone: z",
        "min: 1",
    );
    bound_pool(
        &ns,
        "third",
        "name: pool, project: third, zone: z",
        "min: 1",
    );
    bound_pool(
        &ns,
        "path",
        "name: ../../../../third/zones/z/autoscalers/pool, project: home, zone: z",
        "min: 1",
    );
    for (ns, scaler) in [(&outsider, "home"), (&outsider, "named"), (&ns, "third")] {
        assert!(
            ns.wait_until_not_ready(scaler, "Forbidden")
                .contains("gce.projects")
        );
    }
    assert!(
        ns.wait_until_not_ready("path", "InvalidSpec")
            .contains("spec.target.name")
    );
    assert_eq!(google.cloud().requests, [""; 0]);
}

#[test]
fn a_scheduled_scaler_keeps_its_group_after_a_failover_to_another_zone() {
    let (ns, google) = (Namespace::new(), Google::start());
    let (pool, namesake) = (format!("{HOME}/pool"), "home/zones/us-central1-b/pool");
    google.put(&pool, 2, 8);
    google.put(namesake, 1, 3);
    let set_minimum = |min: u32| {
        let step = format!("mode: range, minReplicas: {min}, maxReplicas: 30");
        let mut object = scheduled_scaler("hours", &step);
        object["spec"]["target"] = json!({"kind": "InstanceGroup", "name": "pool"});
        ns.apply_object(&object);
    };
    let builder = google.host(&ns, ns.name());
    let mut first = builder.start();
    set_minimum(4);
    google.wait_for_range(&pool, 4, 30);
    ns.wait_until("scheduledscaler/hours", |it| {
        it["metadata"]["annotations"]["trimsail.dev/gce-location"] == HOME
    });

    first.kill();
    ns.release_lease();
    google.cloud().zone = Some("us-central1-b");
    let _second = builder.start();
    set_minimum(5);
    google.wait_for_range(&pool, 5, 30);

    // A Scaler that is made again, as after a restore, has the same zone.
    let uid = ns.get("scaler/ss-hours")["metadata"]["uid"].clone();
    ns.delete("scaler/ss-hours");
    let scaler = ns.wait_until("scaler/ss-hours", |it| it["metadata"]["uid"] != uid);
    assert_eq!(scaler["spec"]["target"]["zone"], "us-central1-a");
    set_minimum(6);
    google.wait_for_range(&pool, 6, 30);
    assert_eq!(google.range(namesake), json!([1, 3]));
}

#[test]
fn a_scaler_with_no_zone_keeps_its_group_when_the_leader_moves_to_another_zone() {
    let (ns, google) = (Namespace::new(), Google::start());
    let (pool, namesake) = (format!("{HOME}/pool"), "home/zones/us-central1-b/pool");
    google.put(&pool, 2, 8);
    google.put(namesake, 1, 3);
    let raise_to = |min: u32| {
        bound_pool(&ns, "pool", "name: pool", &format!("min: {min}"));
        google.wait_for_range(&pool, min, 8);
        ns.wait_until_ready("pool");
    };
    let hosts = google.host(&ns, ns.name());
    let mut host = hosts.start();
    raise_to(4);

    google.cloud().zone = Some("us-central1-b");
    // At 2 it is at its own range, so the last leader starts with nothing owed.
    for min in [2, 5] {
        host.terminate();
        host = hosts.start();
        raise_to(min);
    }

    assert_eq!(google.range(namesake), json!([1, 3]));
}

#[test]
fn an_older_scaler_with_no_grant_does_not_keep_a_group_from_one_that_has_it() {
    let (ns, outsider, google) = (Namespace::new(), Namespace::new(), Google::start());
    let (pool, target) = (
        format!("{HOME}/pool"),
        "name: pool, project: home, zone: us-central1-a",
    );
    google.put(&pool, 2, 8);
    let hosts = google.host(&ns, ns.name());
    let _host = hosts.args(["--watch-namespace", outsider.name()]).start();
    bound_pool(&outsider, "pool", target, "min: 7");
    outsider.wait_until_not_ready("pool", "Forbidden");
    wait_for_the_next_second();

    bound_pool(&ns, "pool", target, "min: 4");

    google.wait_for_range(&pool, 4, 8);
    ns.wait_until_ready("pool");
}

#[test]
fn a_group_that_the_first_release_put_to_sleep_gets_its_own_range_back() {
    let (ns, google, pool) = (Namespace::new(), Google::start(), format!("{HOME}/pool"));
    google.put(&pool, 0, 0);
    ns.load_fixture("status-format-1-gce.yaml");

    let _host = google.host(&ns, ns.name()).start();
    ns.wait_until("scaler/pool", |scaler| {
        is_ready(scaler) && scaler["status"]["formatVersion"] == 2
    });
    assert!(google.cloud().patches.is_empty());

    bound_pool(&ns, "pool", "name: pool", "");
    google.wait_for_range(&pool, 2, 8);
}
