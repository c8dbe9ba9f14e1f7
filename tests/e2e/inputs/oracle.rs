//! trimsail and the real HPA controller reach the same count on random pods and samples.
//!
//! Each case has two StatefulSets that select the same pods, one for each autoscaler. No controller
//! runs for that kind, so the pods stay as they are made. The cases keep clear of the deliberate
//! differences: there is no surge, some pod is always ready, and targets are primes, so that no
//! count falls where the HPA's floating point rounds the wrong way.

use jiff::{SignedDuration, Timestamp};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const CASES: usize = 21;

struct Case<'a> {
    ns: &'a Namespace,
    api: MetricsApi,
    now: Timestamp,
    name: String,
    random: StdRng,
}

#[test]
fn the_hpa_policy_agrees_with_the_hpa_controller() {
    let ns = ControlPlane::shared_with_controllers().namespace();
    let now = Timestamp::now();
    let case = |index: usize| {
        let (api, random) = (
            ns.metrics_api().taken_at(now),
            StdRng::seed_from_u64(index as u64),
        );
        let mut case = Case {
            ns: &ns,
            api,
            now,
            name: format!("case-{index}"),
            random,
        };
        let start = case.make_workloads();
        case.make_autoscalers(index, start);
        (case.name, start)
    };
    let cases: Vec<_> = (0..CASES).map(case).collect();
    let _host = ns.host().start();

    let mut moves = Vec::new();
    for (name, start) in cases {
        let hpa = ns.wait_until(&format!("hpa/{name}"), |hpa| {
            condition(hpa, "ScalingActive")["status"] == "True"
                && hpa["status"]["currentReplicas"] == hpa["status"]["desiredReplicas"]
        });
        let expected = ns.replicas(&format!("statefulset/{name}"));
        assert_eq!(hpa["status"]["desiredReplicas"], expected);
        ns.delete(&format!("hpa/{name}"));
        ns.wait_until(&format!("scaler/{name}"), |scaler| {
            is_ready(scaler) && scaler["status"]["desiredReplicas"] == expected
        });
        ns.wait_for_replicas(&format!("statefulset/{name}-twin"), expected);
        moves.push(expected.cmp(&start));
    }
    moves.sort();
    moves.dedup();
    assert_eq!(moves.len(), 3, "the cases should grow, shrink and stay");
}

impl Case<'_> {
    /// Returns their count.
    fn make_workloads(&mut self) -> u32 {
        let (count, level) = (
            self.random.random_range(2..=6),
            self.random.random_range(8..=110),
        );
        let ready = (0..count)
            .filter(|&index| self.make_pod(index, level))
            .count();
        if self.random.random_bool(0.3) {
            let evicted = format!("{}-evicted", self.name);
            self.ns.pod(&evicted, &self.name);
            self.ns.patch(
                &format!("pod/{evicted}/status"),
                json!({"status": {"phase": "Failed"}}),
            );
            self.api.set_usage(&evicted, "900m", "900Mi");
        }
        for name in [self.name.clone(), format!("{}-twin", self.name)] {
            let mut set = deployment(&self.name, count);
            (set["kind"], set["metadata"]["name"]) = ("StatefulSet".into(), name.as_str().into());
            self.ns.apply_object(&set);
            self.ns.patch(
                &format!("statefulset/{name}/status"),
                json!({"status": {"replicas": count, "readyReplicas": ready}}),
            );
        }
        count
    }

    /// Returns whether it is ready.
    fn make_pod(&mut self, index: u32, level: u32) -> bool {
        let pod = format!("{}-{index}", self.name);
        // The phase, readiness, and the seconds since it started and since readiness changed.
        let (phase, ready, started, changed, has_sample) = match self.random.random_range(0..10) {
            0 if index > 0 => ("Pending", false, 5, 5, false),
            1 if index > 0 => ("Running", true, 3600, 3500, false),
            2 if index > 0 => ("Running", false, 3600, 3590, true),
            3 if index > 0 => ("Running", false, 3600, 60, true),
            // It starts in the future, so that it stays new however long the test takes.
            4 if index > 0 => ("Running", true, -3600, -3600, true),
            _ => ("Running", true, 3600, 3500, true),
        };
        let ago = |seconds| self.now - SignedDuration::from_secs(seconds);
        let condition = json!({"type": "Ready", "status": if ready { "True" } else { "False" }, "lastTransitionTime": ago(changed)});
        self.ns.pod(&pod, &self.name);
        let status = json!({"phase": phase, "startTime": ago(started), "conditions": [condition]});
        self.ns
            .patch(&format!("pod/{pod}/status"), json!({"status": status}));
        if has_sample {
            let load = level + self.random.random_range(0..15);
            let nanocores = load * 1_000_000 + self.random.random_range(0..1_000_000);
            self.api
                .set_usage(&pod, &format!("{nanocores}n"), &format!("{load}Mi"));
            self.api
                .set_pod_metric(&pod, "sessions", &format!("{}m", load * 997));
        }
        ready
    }

    fn make_autoscalers(&mut self, index: usize, count: u32) {
        let name = self.name.as_str();
        let goal = [53, 59, 61, 67][self.random.random_range(0..4)];
        let total = self.random.random_range(goal / 3..goal * 2);
        self.api
            .set_external(name, &[("shard", "a")], &(total * count - 7).to_string());
        self.api.set_external(name, &[("shard", "b")], "7");
        self.api
            .set_object_metric(&format!("services/{name}"), "latency", &total.to_string());
        let service = json!({"apiVersion": "v1", "kind": "Service", "name": name});
        // The HPA's type and the input's, their common fields, and the target.
        let (kind, source, fields, (target_type, target)) = match index % 7 {
            0 | 1 => (
                "Resource",
                "resource",
                json!({"name": "cpu"}),
                ("Utilization", json!(goal)),
            ),
            2 => (
                "Resource",
                "resource",
                json!({"name": "memory"}),
                ("AverageValue", json!(format!("{goal}Mi"))),
            ),
            3 => (
                "ContainerResource",
                "resource",
                json!({"name": "cpu", "container": "app"}),
                ("Utilization", json!(goal)),
            ),
            4 => (
                "Pods",
                "podsMetric",
                json!({"metric": {"name": "sessions"}}),
                ("AverageValue", json!(goal)),
            ),
            5 => (
                "External",
                "externalMetric",
                json!({"metric": {"name": name}}),
                ("AverageValue", json!(goal)),
            ),
            _ => (
                "Object",
                "objectMetric",
                json!({"describedObject": service, "metric": {"name": "latency"}}),
                ("Value", json!(goal)),
            ),
        };
        let field = if target_type == "Utilization" {
            "averageUtilization".into()
        } else {
            camel_case(target_type)
        };
        let workload =
            |name: &str| json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name});
        let spec = json!({
            "target": workload(&format!("{name}-twin")),
            "interval": "5s",
            "inputs": {"load": {source: fields, "maxAge": "1h"}},
            "policies": [{"plugin": "hpa", "config": {"metrics": [{"input": "load", &field: target}]}}],
        });
        autoscale(self.ns, name, spec);

        let mut metric = fields;
        metric["target"] = json!({"type": target_type, field: target});
        let unlimited = json!({"stabilizationWindowSeconds": 0, "policies": [{"type": "Pods", "value": 100, "periodSeconds": 1}]});
        self.ns.apply_object(&json!({
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": name},
            "spec": {
                "scaleTargetRef": workload(name),
                "maxReplicas": 100,
                "metrics": [{"type": kind, camel_case(kind): metric}],
                "behavior": {"scaleUp": unlimited, "scaleDown": unlimited},
            },
        }));
    }
}

fn camel_case(name: &str) -> String {
    name[..1].to_lowercase() + &name[1..]
}
