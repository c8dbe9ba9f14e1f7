//! Plugin objects: their status, the order of lookup, limits and schemas.

use std::time::Duration;

use trimsail_guest::{Guest, pinning, trapping};

use super::*;

#[test]
fn a_plugin_follows_its_config_map_and_its_status_says_what_runs() {
    let ns = Namespace::new();
    let builder = ns.host();
    let mut host = builder.start();
    plugin(
        &ns,
        "rule",
        json!({"source": {"configMap": {"name": "rule", "key": "code.wasm"}}}),
    );
    scale_by(&ns, "web", "{plugin: rule}");
    wait_for_plugin_failure(
        &ns,
        "rule",
        "SourceUnavailable",
        "kubectl create configmap rule",
    );
    assert!(
        ns.wait_until_not_ready("web", "PluginNotFound")
            .contains("there is no ConfigMap rule")
    );

    let described = Guest::new("(call $pin (i32.const 3))")
        .described("{}")
        .build();
    store(&ns, "rule", &described);
    assert_eq!(
        wait_until_running(&ns, "rule", &described)["status"]["version"],
        "1.2"
    );
    ns.wait_for_replicas("deployment/web", 3);

    store(&ns, "rule", &trapping());
    let status = wait_for_plugin_failure(&ns, "rule", "Refused", "fails on every Scaler");
    assert_eq!(
        (&status["digest"], &status["refused"]["digest"]),
        (&digest(&described).into(), &digest(&trapping()).into())
    );
    assert_pins(&ns, "api", "rule", 3);

    store(&ns, "rule", &pinning(5));
    assert_eq!(
        wait_until_running(&ns, "rule", &pinning(5))["status"]["refused"],
        Value::Null
    );
    ["deployment/web", "deployment/api"]
        .iter()
        .for_each(|target| ns.wait_for_replicas(target, 5));
    let settled = ns.wait_until("plugin/rule", |plugin| plugin["status"]["scalers"] == 2);
    let table = succeed(ns.kubectl().args(["get", "plugins", "--no-headers"]));
    assert_eq!(
        table.split_whitespace().take(4).collect::<Vec<_>>(),
        ["rule", "2", "True", "Running"]
    );

    host.terminate();
    let _host = builder.start();
    ns.scale("deployment/web", 9);
    ns.wait_for_replicas("deployment/web", 5);
    consistently(
        Duration::from_secs(3),
        "the status is not written again",
        || ns.get("plugin/rule") == settled,
    );
}

#[test]
fn a_name_means_the_namespaces_plugin_then_the_admins_then_the_file() {
    let (admin, shop, other, folder) = (
        Namespace::new(),
        Namespace::new(),
        Namespace::new(),
        Scratch::new(),
    );
    folder.write("rule.wasm", pinning(2));
    install(&admin, "rule", &pinning(3));
    install(&shop, "rule", &pinning(4));
    install(&shop, "private", &pinning(4));
    let builder = shop
        .host()
        .admin_namespace(admin.name())
        .args(["--watch-namespace", other.name()]);
    let _host = builder.plugin_dir(folder.path()).start();
    assert_pins(&shop, "web", "rule", 4);
    assert_pins(&other, "web", "rule", 3);
    scale_by(&other, "nosy", "{plugin: private}");
    assert!(
        !other
            .wait_until_not_ready("nosy", "PluginNotFound")
            .contains("did you mean")
    );

    shop.delete("plugin/rule");
    shop.wait_for_replicas("deployment/web", 3);
    admin.wait_until("plugin/rule", |plugin| plugin["status"]["scalers"] == 2);
    admin.delete("plugin/rule");
    shop.wait_for_replicas("deployment/web", 2);
}

#[test]
fn a_reserved_name_a_limit_and_a_schema_are_each_enforced() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    install(&ns, "pause", &pinning(9));
    wait_for_plugin_failure(&ns, "pause", "InvalidSpec", "reserved");

    let large =
        Guest::new("(drop (memory.grow (i32.const 1600))) (call $pin (i32.const 6))").build();
    let limited = |memory: &str| {
        plugin(
            &ns,
            "large",
            json!({"source": store(&ns, "large", &large), "limits": {"memory": memory}}),
        )
    };
    install(&ns, "large", &large);
    scale_by(&ns, "web", "{plugin: large}");
    assert!(
        ns.wait_until_not_ready("web", "PolicyFailed")
            .contains("raise limits.memory")
    );
    limited("1Gi");
    wait_for_plugin_failure(
        &ns,
        "large",
        "InvalidSpec",
        "spec.limits.memory: it is out of range",
    );
    limited("128Mi");
    ns.wait_for_replicas("deployment/web", 6);
    limited("32Mi");
    wait_for_plugin_failure(&ns, "large", "Refused", "more than 32 MiB of memory");

    let schema =
        r#"{"properties": {"perPod": {"type": "integer"}}, "additionalProperties": false}"#;
    install(
        &ns,
        "checked",
        &Guest::new("(call $pin (i32.const 7))")
            .described(schema)
            .build(),
    );
    scale_by(&ns, "api", "{plugin: checked, config: {perpod: 3}}");
    assert!(
        ns.wait_until_not_ready("api", "InvalidConfig")
            .contains("perPod")
    );
    scale_by(&ns, "api", "{plugin: checked, config: {perPod: 3}}");
    ns.wait_for_replicas("deployment/api", 7);
}

#[test]
fn the_api_server_refuses_a_plugin_without_exactly_one_source() {
    let ns = Namespace::new();
    let apply = |source: &str| {
        ns.try_apply(&format!(
            "{{apiVersion: trimsail.dev/v1alpha1, kind: Plugin, metadata: {{name: a}}, spec: {{source: {source}}}}}"
        ))
    };
    for source in ["{}", "{oci: r.example/a, configMap: {name: a, key: a}}"] {
        assert!(
            apply(source)
                .unwrap_err()
                .message
                .contains("exactly one of oci and configMap")
        );
    }
    apply("{oci: r.example/a}").unwrap();
}

#[test]
fn a_file_stands_in_when_plugins_may_not_be_read_but_not_during_an_outage() {
    let (ns, folder) = (Namespace::new(), Scratch::new());
    folder.write("rule.wasm", pinning(2));
    install(&ns, "rule", &pinning(3));
    let proxy = ns.plane().proxy();
    let of_plugins = |request: &Request| request.path.ends_with("/plugins");
    let outage = proxy.inject(Fault::Status(500), of_plugins);
    let host = ns.host().through(&proxy).plugin_dir(folder.path()).start();
    scale_by(&ns, "web", "{plugin: rule}");
    host.wait_for_log(&digest(&pinning(2)));
    ns.wait_until_not_ready("web", "Starting");
    assert_eq!(ns.replicas("deployment/web"), 1);

    let denial = proxy.inject(Fault::Status(403), of_plugins);
    drop(outage);
    ns.wait_for_replicas("deployment/web", 2);
    scale_by(&ns, "api", "{plugin: other}");
    assert!(
        ns.wait_until_not_ready("api", "PluginNotFound")
            .contains("Plugin objects cannot be read")
    );
    drop(denial);
    ns.wait_for_replicas("deployment/web", 3);
}

#[test]
fn a_host_with_a_namespace_selector_loads_only_the_plugins_that_it_serves() {
    let (admin, chosen, later) = (Namespace::new(), Namespace::new(), Namespace::new());
    let choose =
        |ns: &Namespace| ns.label(&format!("namespace/{}", ns.name()), "shard", admin.name());
    choose(&chosen);
    install(&later, "rule", &pinning(4));
    install(&chosen, "rule", &pinning(3));
    let selector = ["--namespace-selector", &format!("shard={}", admin.name())];
    let _host = admin
        .plane()
        .host()
        .admin_namespace(admin.name())
        .args(selector)
        .start();
    assert_pins(&chosen, "web", "rule", 3);
    wait_until_running(&chosen, "rule", &pinning(3));
    assert_eq!(later.get("plugin/rule")["status"], Value::Null);
    choose(&later);
    assert_pins(&later, "web", "rule", 4);
}
