//! A CustomPodAutoscaler, as a plugin and in its own pod.

use trimsail_tests::guest::Guest;

use super::*;

const OWN: &str = "custompodautoscaler/own";
const PLUGIN: &str = "trimsail.dev/plugin";
const PAUSED: &str = "v1.custompodautoscaler.com/paused-replicas";

fn apply(ns: &Namespace, fields: &str) -> Value {
    ns.apply(&format!(
        "
        apiVersion: custompodautoscaler.com/v1
        kind: CustomPodAutoscaler
        metadata: {{name: own}}
        spec: {{
          scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: web}},
          template: {{spec: {{containers: [{{name: scaler, image: registry.example/scaler}}]}}}},
          {fields}
          }}
        "
    ))
}

/// A folder with the plugin `twelve`, which wants that many.
fn plugins() -> Scratch {
    let folder = Scratch::new();
    folder.write(
        "twelve.wasm",
        Guest::new("(call $want (i32.const 12))").build(),
    );
    folder
}

/// Waits for a pod `own` that is not `earlier`.
#[track_caller]
fn next_pod(ns: &Namespace, earlier: &Value) -> Value {
    ns.wait_until("pod/own", |pod| {
        pod["metadata"]["uid"] != earlier["metadata"]["uid"]
    })
}

#[test]
fn it_is_left_alone_until_it_names_a_plugin_and_then_keeps_its_limits_and_pause() {
    let (ns, plugins) = (Namespace::new(), plugins());
    ns.deployment("web", 1);
    let _host = ns.host().plugin_dir(plugins.path()).start();
    let applied = apply(&ns, "config: [{name: minReplicas, value: '2'}]");
    ns.wait_for_event(OWN, "--cpa-pods");
    assert_eq!(
        (ns.get(OWN), ns.list("scalers"), ns.list("pods")),
        (applied, vec![], vec![])
    );

    ns.annotate(OWN, PLUGIN, "twelve");
    ns.wait_for_replicas(WEB, 10);
    wait_for_reason(&ns, OWN, "Served");
    ns.annotate(OWN, PAUSED, "0");
    ns.wait_for_replicas(WEB, 0);
    ns.annotate(OWN, PAUSED, "soon");
    ns.wait_for_event(OWN, &format!("metadata.annotations.{PAUSED}"));
    wait_for_reason(&ns, OWN, "InvalidPause");
    assert_eq!(ns.replicas(WEB), 0);
    ns.annotate(OWN, PAUSED, None);
    ns.wait_for_replicas(WEB, 10);

    ns.annotate(OWN, PLUGIN, None);
    ns.wait_until_gone("scaler/cpa-own");
    wait_for_reason(&ns, OWN, "NoPlugin");
}

#[test]
fn its_pod_is_kept_replaced_paused_and_retired() {
    let (ns, plugins) = (Namespace::new(), plugins());
    ns.deployment("web", 3);
    let proxy = ns.plane().proxy();
    let _host = ns
        .host()
        .arg("--cpa-pods")
        .plugin_dir(plugins.path())
        .through(&proxy)
        .start();
    let owner = apply(&ns, "");
    wait_for_reason(&ns, OWN, "Provisioned");
    for kind in ["serviceaccount", "role", "rolebinding", "pod"] {
        let metadata = &ns.get(&format!("{kind}/own"))["metadata"];
        assert_eq!(
            metadata["ownerReferences"][0]["uid"], owner["metadata"]["uid"],
            "{kind}"
        );
        assert_eq!(
            metadata["labels"]["v1.custompodautoscaler.com/owned-by"], "own",
            "{kind}"
        );
    }
    wait_until_idle(&proxy);

    let first = ns.get("pod/own");
    ns.delete("pod/own");
    ns.delete("role/own");
    let second = next_pod(&ns, &first);
    apply(
        &ns,
        "roleRequiresMetricsServer: true, config: [{name: interval, value: '5000'}]",
    );
    let third = next_pod(&ns, &second);
    assert_eq!(
        third["spec"]["containers"][0]["env"][2],
        json!({"name": "interval", "value": "5000"})
    );
    assert_eq!(
        ns.get("role/own")["rules"][2]["apiGroups"][0],
        "metrics.k8s.io"
    );

    ns.patch(
        OWN,
        json!({"spec": {"template": {"spec": {"restartPolicy": "Sometimes"}}}}),
    );
    ns.wait_for_event(OWN, "spec.restartPolicy");
    assert_eq!(
        ns.get("pod/own")["metadata"]["uid"],
        third["metadata"]["uid"]
    );
    ns.patch(OWN, json!({"spec": {"template": {"metadata": {"name": "renamed"}, "spec": {"restartPolicy": null}}}}));
    eventually("the pod is renamed", || {
        names(&ns.list("pods")) == ["renamed"]
    });

    ns.annotate(OWN, PAUSED, "0");
    ns.wait_for_replicas(WEB, 0);
    assert_eq!(ns.list("pods").len(), 0);
    ns.annotate(OWN, PAUSED, None);
    ns.wait_until("pod/renamed", |_| true);
    assert_eq!((ns.replicas(WEB), ns.list("scalers").len()), (3, 0));

    ns.annotate(OWN, PLUGIN, "twelve");
    ns.wait_for_replicas(WEB, 10);
    assert_eq!(ns.list("pods").len(), 0);
}

#[test]
fn what_the_user_supplies_is_adopted_and_what_is_anothers_is_spared() {
    let ns = ControlPlane::shared_with_controllers().namespace();
    let _host = ns.host().arg("--cpa-pods").start();
    ns.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}");
    let mut stranger = pod("own", "other");
    stranger["metadata"]["labels"]["v1.custompodautoscaler.com/owned-by"] = "own".into();
    let stranger = ns.apply_object(&stranger);

    apply(
        &ns,
        "provisionServiceAccount: false, provisionRoleBinding: false",
    );
    wait_for_reason(&ns, OWN, "Conflict");
    assert_eq!(
        ns.get("serviceaccount/own")["metadata"]["ownerReferences"][0]["name"],
        "own"
    );
    assert_eq!(
        (ns.find("rolebinding/own"), ns.get("pod/own")),
        (None, stranger)
    );

    ns.patch(OWN, json!({"spec": {"provisionPod": false}}));
    ns.wait_until("pod/own", |pod| {
        pod["metadata"]["ownerReferences"][0]["name"] == "own"
    });
    ns.delete(OWN);
    for kind in ["serviceaccount", "role", "pod"] {
        ns.wait_until_gone(&format!("{kind}/own"));
    }
}
