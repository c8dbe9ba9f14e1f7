//! `trimsail import`, from its input to a scaled workload.

use std::ffi::OsStr;

use super::*;

fn import(path: impl AsRef<OsStr>, flags: &[&str]) -> (i32, String, String) {
    run(trimsail().arg("import").args(flags).arg("-f").arg(path))
}

#[test]
fn every_example_gives_a_scaler_that_the_api_server_and_its_plugins_accept() {
    let (status, scalers, notes) = import(checkout("examples/import"), &["--dry-run-scalers"]);
    assert_eq!(status, 0, "{notes}");
    let (ns, folder) = (Namespace::new(), Scratch::new());
    let here = format!("namespace: {}", ns.name());
    let scalers = scalers
        .replace("namespace: shop", &here)
        .replace("namespace: staging", &here);
    succeed(
        ns.kubectl()
            .args(["apply", "-f"])
            .arg(folder.write("scalers.yaml", &scalers)),
    );
    let stored = ns.list("scalers");
    assert_eq!(
        names(&stored),
        [
            "api",
            "batch",
            "nights",
            "office-hours",
            "renderer",
            "search",
            "worker"
        ]
    );
    for written in documents(&scalers) {
        let stored = ns.get(&format!(
            "scaler/{}",
            written["metadata"]["name"].as_str().unwrap()
        ));
        assert_eq!(
            (&stored["spec"]["dryRun"], &stored["spec"]["policies"]),
            (&json!(true), &written["spec"]["policies"])
        );
    }

    for name in ["api", "batch", "search", "worker", "other"] {
        ns.deployment(name, 2);
    }
    ns.hpa("checkout", 1, 2);
    let _host = ns.host().start();
    for name in ["batch", "nights", "office-hours"] {
        ns.wait_until_ready(name);
    }
    // A policy reads its inputs only once its config has passed.
    for name in ["search", "worker"] {
        assert!(
            ns.wait_until_not_ready(name, "InputFailed")
                .contains("no endpoint named")
        );
    }
}

#[test]
fn the_exit_status_says_whether_everything_carried_over() {
    let folder = Scratch::new();
    let mut whole = hpa("web", 1, 5);
    assert!(
        matches!(import(folder.write("a.json", whole.to_string()), &[]), (0, _, notes) if notes.is_empty())
    );

    whole["spec"]["cooldown"] = 5.into();
    let (status, scalers, notes) = import(folder.write("b.json", whole.to_string()), &[]);
    assert_eq!((status, documents(&scalers).len()), (1, 1));
    assert!(
        notes.contains("b.json:1: HorizontalPodAutoscaler web: spec.cooldown: "),
        "{notes}"
    );

    let (status, _, notes) = import(
        folder.write("c.json", deployment("web", 1).to_string()),
        &[],
    );
    assert!(
        status == 1 && notes.contains("nothing to import"),
        "{notes}"
    );
}

#[test]
fn an_imported_hpa_reaches_the_same_count_as_the_original() {
    let (ns, folder) = (
        ControlPlane::shared_with_controllers().namespace(),
        Scratch::new(),
    );
    let metrics = ns.metrics_api();
    metrics.set_external("backlog", &[("queue", "mail")], "200");
    metrics.set_external("backlog", &[("queue", "other")], "900");
    ns.deployment("web", 2);
    ns.apply(
        "
        apiVersion: autoscaling/v2
        kind: HorizontalPodAutoscaler
        metadata: {name: web}
        spec:
          scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          maxReplicas: 20
          metrics:
            - type: External
              external:
                metric: {name: backlog, selector: {matchLabels: {queue: mail}}}
                target: {type: AverageValue, averageValue: '30'}
          behavior: {scaleUp: {policies: [{type: Pods, value: 10, periodSeconds: 1}]}}
        ",
    );
    ns.wait_for_replicas(WEB, 7);

    let exported = succeed(ns.kubectl().args(["get", "hpa", "-o", "yaml"]));
    let exported = std::fs::File::open(folder.write("hpa.yaml", exported)).unwrap();
    let scalers = succeed(trimsail().args(["import", "-f", "-"]).stdin(exported));
    ns.delete("hpa/web");
    ns.scale(WEB, 2);
    ns.apply(&scalers);
    let _host = ns.host().start();
    ns.wait_until("scaler/web", |it| {
        is_ready(it) && it["status"]["desiredReplicas"] == 7
    });
    ns.wait_for_replicas(WEB, 7);
}
