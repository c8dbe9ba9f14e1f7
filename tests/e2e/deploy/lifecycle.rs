//! The chart on a cluster of its own, from before the install to after the uninstall.

use std::fs;

use serde_json::{Value, json};
use trimsail_tests::schedules::{WEB, bound_web, stays_at};
use trimsail_tests::*;

use super::helm::{Release, may};
use super::{each, monitoring, scenarios};

const SCALER_CRD: &str = "customresourcedefinition/scalers.trimsail.dev";

#[test]
fn the_chart_is_installed_used_watched_upgraded_and_removed_with_no_request_denied() {
    let controllers = &["clusterrole-aggregation"];
    let plane = ControlPlane::start(Options {
        crds: Crds::None,
        audit: true,
        controllers,
        ..Options::default()
    });
    let (admin, shop) = (
        plane.namespace_named("trimsail-system"),
        plane.namespace_named("shop"),
    );
    let world = scenarios::World::around(&admin);
    let mut values = world.values();

    values["crds"] = json!({"install": false});
    let release = Release::install(admin, &values);
    assert!(
        release
            .spawn("trimsail")
            .last_words()
            .contains("trimsail crds | kubectl apply")
    );

    values["crds"] = json!({"compat": true});
    release.upgrade(&checkout("deploy/chart"), &values);
    wait_for_crds(&plane);
    let old = release.start("trimsail");
    assert_least_privilege(&release);
    assert_roles_aggregate(&shop);
    assert_anyone_may_get_only_its_leases(&release);

    world.play(&release, &shop);
    scenarios::select_across_namespaces(&release);
    monitoring::assert_every_query_has_data(&old, &shop);

    shop.deployment("web", 4);
    bound_web(&shop, "replicas: 0");
    shop.wait_for_replicas(WEB, 0);
    eventually("the manual's command lists the baseline", || {
        baselines_as_the_manual_lists_them(&plane).contains("shop Deployment/web 4")
    });
    upgrade_to_a_later_chart(&release, values);
    let new = release.start("trimsail");
    old.stop();
    stays_at(&shop, WEB, 0);
    bound_web(&shop, "max: 1");
    shop.wait_for_replicas(WEB, 1);

    // As docs/install.md has it.
    succeed(plane.kubectl().args([
        "delete",
        "scheduledscalers,custompodautoscalers",
        "--all",
        "--all-namespaces",
    ]));
    succeed(plane.kubectl().args([
        "delete",
        "scalers",
        "--all",
        "--all-namespaces",
        "--timeout=90s",
    ]));
    assert_eq!(shop.replicas(WEB), 4);
    new.stop();
    release.assert_nothing_was_denied();
    release.uninstall();
    assert!(
        release.ns.list("deployments").is_empty()
            && plane.find("clusterrolebinding/trimsail").is_none()
    );
    assert!(plane.get(SCALER_CRD)["metadata"]["deletionTimestamp"].is_null());
    assert!(!shop.list("plugins").is_empty());
    release.upgrade(&checkout("deploy/chart"), &json!({}));
}

fn wait_for_crds(plane: &ControlPlane) {
    for kind in [
        "scalers",
        "scalercheckpoints",
        "plugins",
        "scheduledscalers",
        "custompodautoscalers",
    ] {
        plane.list(kind);
    }
}

fn baselines_as_the_manual_lists_them(plane: &ControlPlane) -> String {
    let manual = fs::read_to_string(checkout("docs/operations.md")).unwrap();
    let (before, after) = manual.split_once("'jsonpath=").unwrap();
    let kind = before
        .rsplit("kubectl get ")
        .next()
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    let format = format!("jsonpath={}", after.split('\'').next().unwrap());
    succeed(
        plane
            .kubectl()
            .args(["get", kind, "--all-namespaces", "--output", &format]),
    )
}

fn assert_least_privilege(release: &Release) {
    assert!(release.may("patch apps deployments/scale", ""));
    assert!(release.may("get coordination.k8s.io leases", ""));
    for action in [
        "get core secrets",
        "list core secrets",
        "watch core secrets",
        "patch apps deployments",
        "update apps statefulsets",
        "delete apps deployments",
        "create core pods",
        "delete core pods",
        "create core pods/exec",
        "patch core configmaps",
        "patch core namespaces",
        "create core serviceaccounts",
        "create rbac.authorization.k8s.io rolebindings",
        "update coordination.k8s.io leases",
    ] {
        for namespace in ["shop", release.ns.name()] {
            assert!(
                !release.may(action, namespace),
                "the host may {action} in {namespace}"
            );
        }
    }
}

fn assert_anyone_may_get_only_its_leases(release: &Release) {
    for (verb, lease, expected) in [
        ("get", "leases/trimsail", "yes"),
        ("get", "leases/trimsail-dry-run", "yes"),
        ("get", "leases/other", "no"),
        ("update", "leases/trimsail", "no"),
    ] {
        let (_, answer, _) = run(release
            .ns
            .kubectl()
            .args(["auth", "can-i", verb, lease, "--as", "anyone"]));
        assert_eq!(answer.trim(), expected, "{verb} {lease}");
    }
}

fn assert_roles_aggregate(ns: &Namespace) {
    for (role, writes) in [("view", false), ("edit", true), ("admin", true)] {
        succeed(ns.kubectl().args([
            "create",
            "rolebinding",
            role,
            "--clusterrole",
            role,
            "--user",
            role,
        ]));
        for kind in ["scalers", "plugins"] {
            let may = |verb: &str, part: &str| {
                may(
                    ns,
                    role,
                    &format!("{verb} trimsail.dev {kind}{part}"),
                    ns.name(),
                )
            };
            eventually(&format!("{role} covers {kind}"), || {
                may("list", "") && may("create", "") == writes
            });
            assert!(!may("patch", "/status"));
        }
        for verb in [
            "get",
            "list",
            "watch",
            "create",
            "update",
            "patch",
            "delete",
            "deletecollection",
        ] {
            let action = format!("{verb} trimsail.dev scalercheckpoints");
            let is_read = ["get", "list", "watch"].contains(&verb);
            assert_eq!(
                may(ns, role, &action, ns.name()),
                is_read,
                "{role}: {action}"
            );
        }
    }
}

/// Its CRDs have one more category, and its values have another config.
fn upgrade_to_a_later_chart(release: &Release, mut values: Value) {
    let folder = Scratch::new();
    succeed(
        command("cp")
            .arg("-R")
            .arg(checkout("deploy/chart"))
            .arg(folder.path()),
    );
    let crds = fs::read_to_string(folder.path().join("chart/files/crds.yaml")).unwrap();
    folder.write(
        "chart/files/crds.yaml",
        crds.replace("    categories:\n", "    categories:\n    - later\n"),
    );
    values["config"]["watchKinds"] =
        json!([{"apiVersion": "v1", "kind": "ConfigMap", "namespaces": ["shop"]}]);

    let template = || release.ns.get("deployment/trimsail")["spec"]["template"].clone();
    let before = template();
    release.upgrade(&folder.path().join("chart"), &values);
    assert_ne!(template(), before, "a new config must roll the pods");
    assert!(
        each(&release.ns.get(SCALER_CRD)["spec"]["names"]["categories"]).contains(&json!("later"))
    );
}
