//! Releases that serve part of a cluster.

use std::sync::LazyLock;

use serde_json::{Value, json};
use trimsail_tests::schedules::{WEB, always, bound_web, schedule, stays_at};
use trimsail_tests::*;

use super::helm::{Release, render, serving_only};
use super::{scenarios, text};

/// Its audit log shows any request that is denied.
fn plane() -> &'static ControlPlane {
    static PLANE: LazyLock<ControlPlane> = LazyLock::new(|| {
        ControlPlane::start(Options {
            crds: Crds::Compat,
            audit: true,
            ..Options::default()
        })
    });
    &PLANE
}

#[test]
fn a_namespace_only_release_does_everything_with_roles_alone() {
    let (admin, shop, other) = (
        plane().namespace(),
        plane().namespace(),
        plane().namespace(),
    );
    let world = scenarios::World::around(&admin);
    let mut values = world.values();
    values
        .as_object_mut()
        .unwrap()
        .append(serving_only(&shop).as_object_mut().unwrap());
    for object in render(&checkout("deploy/chart"), &values).unwrap() {
        assert!(
            object["metadata"]["namespace"].is_string(),
            "a {} is cluster-wide",
            object["kind"]
        );
    }

    let release = Release::install(admin, &values);
    let pod = release.start("trimsail");
    world.play(&release, &shop);
    pod.stop();
    release.assert_nothing_was_denied();
    assert!(release.may("list apps deployments", shop.name()));
    assert!(!release.may("list apps deployments", other.name()));
}

#[test]
fn a_missing_permission_shows_the_rules_to_add_and_adding_them_mends_it() {
    let ns = Namespace::new();
    ns.define_pools();
    let pool = ns.pool(json!({"size": 1}));
    let mut values = serving_only(&ns);
    let release = Release::install(ns, &values);
    let (ns, _pod) = (&release.ns, release.start("trimsail"));
    schedule(ns, "pool", &ns.pool_target(), &always("replicas: 3"));

    let mut rules: Vec<Value> = Vec::new();
    while let Some(rule) = wait_for("the count, or a further rule", || {
        let scaler = ns.get("scaler/pool");
        let message = condition(&scaler, "Ready")["message"]
            .as_str()
            .unwrap_or_default();
        let rule = message
            .find("{apiGroups")
            .zip(message.rfind('}'))
            .map(|(start, end)| yaml(&message[start..=end]));
        if ns.replicas(&pool) == 3 {
            Some(None)
        } else {
            rule.filter(|rule| !rules.contains(rule)).map(Some)
        }
    }) {
        rules.push(rule);
        values["rbac"] = json!({"extraRules": rules});
        release.upgrade(&checkout("deploy/chart"), &values);
    }
    let mut resources: Vec<_> = rules
        .iter()
        .map(|rule| text(&rule["resources"][0]))
        .collect();
    resources.dedup();
    assert_eq!(resources, ["pools", "pools/scale"]);
    ns.wait_until_ready("pool");
}

#[test]
fn two_shards_each_scale_their_own_namespaces_and_hand_one_over_asleep() {
    let (first, second) = (plane().namespace(), plane().namespace());
    let assign =
        |ns: &Namespace, shard: &str| ns.label(&format!("namespace/{}", ns.name()), "shard", shard);
    for (ns, shard) in [(&first, "a"), (&second, "b")] {
        assign(ns, shard);
        ns.deployment("web", 4);
        bound_web(ns, "replicas: 0");
    }
    let shards =
        ["a", "b"].map(|name| json!({"name": name, "namespaceSelector": format!("shard={name}")}));
    let release = Release::install(
        plane().namespace(),
        &json!({"shards": shards, "crds": {"install": false}}),
    );

    let _a = release.start("trimsail-a");
    first.wait_for_replicas(WEB, 0);
    stays_at(&second, WEB, 4);
    let b = release.start("trimsail-b");
    second.wait_for_replicas(WEB, 0);
    assert_eq!(release.ns.list("leases").len(), 2);

    b.stop();
    assign(&second, "a");
    bound_web(&second, "");
    second.wait_for_replicas(WEB, 4);
    release.assert_nothing_was_denied();
}

#[test]
fn cpa_pods_lets_the_host_provision_a_pod_with_its_widest_role() {
    let ns = plane().namespace();
    let mut values = serving_only(&ns);
    values["cpaPods"] = true.into();
    let release = Release::install(ns, &values);
    let (ns, _pod) = (&release.ns, release.start("trimsail"));
    ns.deployment("web", 1);
    ns.apply(
        "
        apiVersion: custompodautoscaler.com/v1
        kind: CustomPodAutoscaler
        metadata: {name: own-image}
        spec:
          template: {spec: {containers: [{name: scaler, image: registry.example/scaler}]}}
          scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          roleRequiresMetricsServer: true
          roleRequiresArgoRollouts: true
        ",
    );
    for kind in ["serviceaccount", "role", "rolebinding", "pod"] {
        ns.wait_until(&format!("{kind}/own-image"), |_| true);
    }
    ns.annotate(
        "custompodautoscaler/own-image",
        "v1.custompodautoscaler.com/paused-replicas",
        "2",
    );
    ns.wait_for_replicas(WEB, 2);
    ns.wait_until_gone("pod/own-image");
    release.assert_nothing_was_denied();
    for action in [
        "get core secrets",
        "escalate rbac.authorization.k8s.io roles",
        "bind rbac.authorization.k8s.io roles",
    ] {
        assert!(!release.may(action, ns.name()), "{action}");
    }
}
