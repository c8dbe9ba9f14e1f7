//! Any kind with `/scale` is a target, whenever it arrives and whatever else is broken in the
//! cluster.

use http::Method;
use serde_json::json;
use trimsail_tests::schedules::*;
use trimsail_tests::*;

fn bound_pool(ns: &Namespace, bound: &str) {
    schedule(ns, "pool", &ns.pool_target(), &always(bound));
}

#[test]
fn a_deployment_and_a_stateful_set_sleep_and_wake_at_their_own_sizes() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);
    ns.stateful_set("db", 2);
    let bound_both = |bound| {
        bound_web(&ns, bound);
        schedule(
            &ns,
            "db",
            "target: {kind: StatefulSet, name: db}",
            &always(bound),
        );
    };

    bound_both("replicas: 0");
    ns.wait_for_replicas(WEB, 0);
    ns.wait_for_replicas("statefulset/db", 0);
    assert!(is_ready(&wait_for_baseline(&ns, "db", 0, 2)));

    bound_both("");
    ns.wait_for_replicas(WEB, 3);
    ns.wait_for_replicas("statefulset/db", 2);
}

#[test]
fn a_custom_resource_is_scaled_through_its_own_replicas_path() {
    let ns = Namespace::new();
    ns.define_pools();
    let workers = ns.pool(json!({"size": 4}));
    let _host = ns.host().start();

    bound_pool(&ns, "replicas: 0");
    ns.wait_until(&workers, |pool| pool["spec"]["size"] == 0);
    bound_pool(&ns, "");
    ns.wait_until(&workers, |pool| pool["spec"]["size"] == 4);

    ns.pool(json!({"size": 6}));
    wait_for_baseline(&ns, "pool", 6, 6);
}

#[test]
fn a_kind_whose_crd_arrives_later_or_again_is_scaled_with_no_restart() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    bound_pool(&ns, "min: 5");
    let message = ns.wait_until_not_ready("pool", "KindNotFound");
    assert!(message.contains("Pool"), "{message}");

    ns.define_pools();
    ns.wait_for_replicas(&ns.pool(json!({"size": 1})), 5);
    ns.wait_until_ready("pool");

    ns.undefine_pools();
    ns.wait_until_not_ready("pool", "KindNotFound");
    ns.define_pools();
    ns.wait_for_replicas(&ns.pool(json!({"size": 2})), 5);
    wait_for_baseline(&ns, "pool", 5, 2);
}

#[test]
fn a_custom_resource_with_no_count_is_reported_without_a_hot_loop_and_a_bound_can_set_it() {
    let ns = Namespace::new();
    ns.define_pools();
    let workers = ns.pool(json!({}));
    let proxy = ns.plane().proxy();
    let _host = ns.host().through(&proxy).start();

    bound_pool(&ns, "");
    ns.wait_until_not_ready("pool", "ReplicasUnset");
    proxy.clear();
    consistently(A_WHILE, "retries are few", || {
        proxy.count(|request| request.path.contains("/pools")) < 5
    });

    bound_pool(&ns, "replicas: 3");
    ns.wait_until(&workers, |pool| pool["spec"]["size"] == 3);
    ns.wait_until_ready("pool");
}

#[test]
fn a_custom_resource_with_no_count_follows_a_window_and_comes_back_at_one() {
    let ns = Namespace::new();
    ns.define_pools();
    let _host = ns.host().start();

    for (bound, count) in [("max: 0", 0), ("replicas: 0", 0), ("replicas: 8", 8)] {
        let workers = ns.pool(json!({}));
        bound_pool(&ns, bound);
        ns.wait_until(&workers, |pool| pool["spec"]["size"] == count);

        bound_pool(&ns, "");
        ns.wait_until(&workers, |pool| pool["spec"]["size"] == 1);
        ns.wait_for_no_checkpoint();
        ns.delete(&workers);
    }
}

#[test]
fn a_kind_whose_scale_has_a_map_as_its_selector_is_scaled() {
    let ns = Namespace::new();
    ns.define_pools();
    let workers = ns.pool(json!({"size": 4}));
    let proxy = ns.plane().proxy();
    // No CRD can answer as OpenShift's DeploymentConfig does.
    let as_openshift = Fault::Rewrite(|scale| {
        scale["apiVersion"] = "extensions/v1beta1".into();
        scale["status"]["selector"] = json!({"app": "workers"});
        scale["status"]["targetSelector"] = "app=workers".into();
    });
    let rewrite = proxy.inject(as_openshift, |request| request.path.ends_with("/scale"));
    let _host = ns.host().through(&proxy).start();

    bound_pool(&ns, "replicas: 0");
    assert!(is_ready(&wait_for_baseline(&ns, "pool", 0, 4)));
    bound_pool(&ns, "");

    ns.wait_for_replicas(&workers, 4);
    assert!(rewrite.hits() >= 2);
}

#[test]
fn a_kind_is_watched_once_from_its_first_reference_to_its_last() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _host = ns.host().through(&proxy).start();
    let watches = || {
        proxy
            .open_watches()
            .iter()
            .filter(|watch| watch.path.ends_with("/statefulsets"))
            .count()
    };
    assert_eq!(watches(), 0);

    for name in ["one", "two"] {
        ns.stateful_set(name, 1);
        schedule(
            &ns,
            name,
            &format!("target: {{kind: StatefulSet, name: {name}}}"),
            &always("min: 2"),
        );
        ns.wait_for_replicas(&format!("statefulset/{name}"), 2);
    }
    eventually("there is one watch", || watches() == 1);

    ns.delete("scaler/one");
    ns.wait_until_gone("scaler/one");
    assert_eq!(watches(), 1);
    ns.delete("scaler/two");
    eventually("the watch has ended", || watches() == 0);

    schedule(
        &ns,
        "one",
        "target: {kind: StatefulSet, name: one}",
        &always("min: 3"),
    );
    ns.wait_for_replicas("statefulset/one", 3);
}

#[test]
fn a_dead_api_group_and_a_restart_of_the_api_server_harm_no_scaler() {
    let plane = ControlPlane::start(Options::default());
    plane.declare_api("dead.example", "v1", 1);
    eventually("the group is dead", || {
        plane
            .call(Method::GET, "/apis/dead.example/v1", None)
            .is_err_and(|error| error.code == 503)
    });
    let ns = plane.namespace();
    let mut host = plane.host().start();
    ns.deployment("web", 3);
    bound_web(&ns, "replicas: 0");
    ns.define_pools();
    let workers = ns.pool(json!({"size": 1}));
    bound_pool(&ns, "min: 2");
    ns.wait_for_replicas(WEB, 0);
    ns.wait_for_replicas(&workers, 2);

    plane.restart_api_server(|| plane.compact());

    bound_web(&ns, "");
    bound_pool(&ns, "");
    ns.wait_for_replicas(WEB, 3);
    ns.wait_for_replicas(&workers, 1);
    host.assert_running();
}
