//! A target has one writer. A dry run writes nothing, so it conflicts with no other Scaler.

use serde_json::json;
use trimsail_tests::schedules::*;
use trimsail_tests::*;

#[test]
fn a_workload_with_an_hpa_is_left_alone_until_the_hpa_goes() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);
    ns.hpa("web", 2, 8);

    bound_web(&ns, "min: 5");
    let message = ns.wait_until_not_ready("web", "Conflict");
    assert!(
        message.contains("HorizontalPodAutoscaler") && message.contains("target"),
        "{message}"
    );
    assert_eq!(ns.replicas(WEB), 3);

    ns.delete("hpa/web");
    ns.wait_for_replicas(WEB, 5);
    ns.wait_until_ready("web");

    ns.hpa("web", 2, 8);
    ns.wait_until_not_ready("web", "Conflict");
}

#[test]
fn a_workload_with_a_scaled_object_is_left_alone() {
    let ns = Namespace::new();
    ns.apply_object(&open_crd("keda.sh", "v1alpha1", "ScaledObject"));
    ns.apply(
        "
        apiVersion: keda.sh/v1alpha1
        kind: ScaledObject
        metadata: {name: by-queue}
        spec: {scaleTargetRef: {name: web}}
        ",
    );
    let _host = ns.host().start();
    ns.deployment("web", 3);

    bound_web(&ns, "min: 5");

    let message = ns.wait_until_not_ready("web", "Conflict");
    assert!(
        message.contains("ScaledObject") && message.contains("by-queue"),
        "{message}"
    );
    assert_eq!(ns.replicas(WEB), 3);
}

#[test]
fn the_older_of_two_scalers_keeps_the_target_whose_baseline_outlives_it() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);
    bound_web(&ns, "replicas: 0");
    ns.wait_for_replicas(WEB, 0);
    // The newer name sorts first, so that only age can decide.
    wait_for_the_next_second();

    schedule(&ns, "newer", WEB_TARGET, &always("min: 5"));
    let message = ns.wait_until_not_ready("newer", "Conflict");
    assert!(
        message.contains("Scaler") && message.contains("web"),
        "{message}"
    );
    assert!(is_ready(&ns.get("scaler/web")));
    assert_eq!(ns.replicas(WEB), 0);

    ns.delete("scaler/web");
    wait_for_baseline(&ns, "newer", 5, 3);
}

#[test]
fn a_dry_run_beside_an_hpa_reports_its_count_and_writes_none() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _host = ns.host().through(&proxy).start();
    ns.deployment("web", 3);
    ns.hpa("web", 2, 8);

    schedule(
        &ns,
        "web",
        &format!("{WEB_TARGET}, dryRun: true"),
        &always("min: 5"),
    );

    let status = &ns.wait_until_ready("web")["status"];
    assert_eq!(
        (&status["currentReplicas"], &status["desiredReplicas"]),
        (&json!(3), &json!(5))
    );
    assert!(
        status["reason"]
            .as_str()
            .unwrap()
            .to_lowercase()
            .contains("dry run"),
        "{status}"
    );
    ns.delete("scaler/web");
    ns.wait_until_gone("scaler/web");
    assert_eq!(
        proxy.count(|request| request.is_write() && request.path.contains("/deployments/")),
        0
    );
}

#[test]
fn an_older_dry_run_does_not_keep_a_real_scaler_from_its_target() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    ns.deployment("web", 3);
    schedule(
        &ns,
        "preview",
        &format!("{WEB_TARGET}, dryRun: true"),
        &always("min: 9"),
    );
    ns.wait_until_ready("preview");

    bound_web(&ns, "min: 5");

    ns.wait_for_replicas(WEB, 5);
    ns.wait_until("scaler/preview", |preview| {
        is_ready(preview) && preview["status"]["currentReplicas"] == 5
    });
}

#[test]
fn the_dry_run_flag_covers_every_scaler_until_the_host_runs_without_it() {
    let ns = Namespace::new();
    let mut host = ns.host().arg("--dry-run").start();
    ns.deployment("web", 3);

    bound_web(&ns, "replicas: 0");
    ns.wait_until("scaler/web", |scaler| {
        scaler["status"]["desiredReplicas"] == 0
    });
    stays_at(&ns, WEB, 3);

    host.terminate();
    let _host = ns.host().start();
    wait_for_baseline(&ns, "web", 0, 3);
}

#[test]
fn a_writer_that_keeps_reverting_the_count_is_named_and_only_shrinking_backs_off() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    let sync = || {
        let path = format!("{}?fieldManager=argocd-controller", ns.path(WEB));
        ns.call(
            http::Method::PATCH,
            &path,
            Some(&json!({"spec": {"replicas": 6}})),
        )
        .unwrap();
    };
    let is_contested = || condition(&ns.get("scaler/web"), "Ready")["reason"] == "Contested";
    ns.deployment("web", 6);
    bound_web(&ns, "max: 2");
    wait_for_baseline(&ns, "web", 2, 6);

    // Each revert follows the host's write at once, as a GitOps controller's does.
    for _ in 0..10 {
        sync();
        eventually("the host answers", || {
            ns.replicas(WEB) == 2 || is_contested()
        });
        if is_contested() {
            break;
        }
    }

    let message = ns.wait_until_not_ready("web", "Contested");
    assert!(
        message.contains("argocd-controller") && message.contains("ignoreDifferences"),
        "{message}"
    );
    stays_at(&ns, WEB, 6);
    bound_web(&ns, "min: 9");
    for _ in 0..3 {
        ns.wait_for_replicas(WEB, 9);
        sync();
    }
}
