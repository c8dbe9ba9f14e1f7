//! Helm 4 applies server-side. It upgrades a release whose count or range a Scaler holds, as
//! docs/gitops.md says.

use trimsail_tests::schedules::*;
use trimsail_tests::*;

const TEMPLATE: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  {{- with .Values.replicas }}
  replicas: {{ . }}
  {{- end }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: 'registry.example/app:{{ .Release.Revision }}'}]}
{{- with .Values.minReplicas }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: {{ . }}
  maxReplicas: 8
{{- end }}
";

/// Installs or upgrades a release of `web`, with a new image each time. The error is Helm's
/// complaint.
fn upgrade(ns: &Namespace, flags: &str) -> Result<(), String> {
    let chart = Scratch::new();
    chart.write("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    chart.write("templates/web.yaml", TEMPLATE);

    let mut helm = command("helm");
    helm.args(["upgrade", "--install", "--reset-values", "web"])
        .arg(chart.path())
        .args(["--namespace", ns.name(), "--kubeconfig"])
        .arg(ns.plane().kubeconfig())
        .args(flags.split_whitespace());
    match run(&mut helm) {
        (0, ..) => Ok(()),
        (_, _, complaint) => Err(complaint),
    }
}

fn installed(flags: &str) -> (Namespace, Host) {
    let ns = Namespace::new();
    upgrade(&ns, flags).unwrap();
    let host = ns.host().start();
    (ns, host)
}

#[test]
fn an_upgrade_does_not_conflict_with_a_held_hpa_or_one_that_was_held() {
    let (ns, _host) = installed("--set minReplicas=2");
    let hold = |bound: &str, min: u32, max: u32| {
        let target = "target: {kind: HorizontalPodAutoscaler, name: web}";
        schedule(&ns, "web", target, &always(bound));
        ns.wait_for_range("web", min, max);
        ns.wait_until("hpa/web", |hpa| {
            let managers = hpa["metadata"]["managedFields"].as_array().unwrap();
            managers.iter().all(|entry| entry["manager"] != "trimsail")
        });
    };

    hold("min: 12", 12, 12);
    upgrade(&ns, "--set minReplicas=2").unwrap();
    ns.wait_for_range("web", 12, 12);

    hold("", 2, 8);
    upgrade(&ns, "--set minReplicas=3").unwrap();
    assert_eq!(ns.range("web"), (3, 8));
}

#[test]
fn an_upgrade_does_not_conflict_with_a_sleep_and_sets_the_size_to_wake_at() {
    let (ns, _host) = installed("--set replicas=3");
    bound_web(&ns, "replicas: 0");
    wait_for_baseline(&ns, "web", 0, 3);

    upgrade(&ns, "--set replicas=5").unwrap();
    wait_for_baseline(&ns, "web", 0, 5);

    bound_web(&ns, "");
    ns.wait_for_replicas(WEB, 5);
}

/// A release of 3 under a floor of 6, which an upgrade has just failed on.
fn in_conflict() -> (Namespace, Host) {
    let (ns, host) = installed("--set replicas=3");
    bound_web(&ns, "min: 6");
    wait_for_baseline(&ns, "web", 6, 3);

    let complaint = upgrade(&ns, "--set replicas=3").unwrap_err();
    assert!(
        complaint.contains(r#"conflict with "trimsail" with subresource "scale""#),
        "{complaint}"
    );
    (ns, host)
}

#[test]
fn a_chart_that_drops_its_count_gets_past_a_floor_and_never_moves_the_count_again() {
    let (ns, _host) = in_conflict();
    let mut watcher = ns.watch(WEB);

    upgrade(&ns, "").unwrap();
    watcher.times(1, |web| {
        assert_eq!(web["spec"]["replicas"], 6);
        true
    });

    bound_web(&ns, "");
    wait_for_baseline(&ns, "web", 3, 3);
    upgrade(&ns, "").unwrap();
    assert_eq!(ns.replicas(WEB), 3);
}

#[test]
fn forcing_conflicts_gets_past_a_floor_which_comes_back_over_the_charts_count() {
    let (ns, _host) = in_conflict();

    upgrade(&ns, "--set replicas=4 --force-conflicts").unwrap();
    wait_for_baseline(&ns, "web", 6, 4);

    bound_web(&ns, "");
    ns.wait_for_replicas(WEB, 4);
}
