//! Workloads and their pods. No kubelet runs, so a test plays its part.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{Client, PATIENCE, eventually, wait::poll};

/// A Deployment labelled `app: NAME`, as its pods are. Each pod requests 100m of CPU and 100Mi of
/// memory.
pub fn deployment(name: &str, replicas: u32) -> Value {
    let labels = json!({"app": name});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod_spec()},
        },
    })
}

/// An HPA on the CPU of the Deployment with the same name.
pub fn hpa(name: &str, min: u32, max: u32) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name},
        "spec": {"scaleTargetRef": target, "minReplicas": min, "maxReplicas": max},
    })
}

/// A pending pod that the Deployment `app` selects.
pub fn pod(name: &str, app: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": app}}, "spec": pod_spec()})
}

/// The patch to `/status` of a pod that has been running and ready for an hour, at 127.0.0.1.
pub fn ready_status() -> Value {
    let since = Timestamp::now() - SignedDuration::from_hours(1);
    json!({"status": {
        "phase": "Running",
        "startTime": since,
        "podIP": "127.0.0.1",
        "podIPs": [{"ip": "127.0.0.1"}],
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": since}],
    }})
}

fn pod_spec() -> Value {
    let resources = json!({"requests": {"cpu": "100m", "memory": "100Mi"}});
    json!({"containers": [{"name": "app", "image": "registry.example/app", "resources": resources}]})
}

impl Client {
    /// Applies [`deployment`].
    #[track_caller]
    pub fn deployment(&self, name: &str, replicas: u32) -> Value {
        self.apply_object(&deployment(name, replicas))
    }

    #[track_caller]
    pub fn stateful_set(&self, name: &str, replicas: u32) -> Value {
        let mut object = deployment(name, replicas);
        object["kind"] = "StatefulSet".into();
        self.apply_object(&object)
    }

    /// Applies [`hpa`].
    #[track_caller]
    pub fn hpa(&self, name: &str, min: u32, max: u32) -> Value {
        self.apply_object(&hpa(name, min, max))
    }

    /// Applies [`pod`].
    #[track_caller]
    pub fn pod(&self, name: &str, app: &str) -> Value {
        self.apply_object(&pod(name, app))
    }

    /// Reports [`ready_status`].
    #[track_caller]
    pub fn mark_ready(&self, pod: &str) {
        self.patch(&format!("pod/{pod}/status"), ready_status());
    }

    /// Reports `count` ready replicas, as the workload's controller would.
    #[track_caller]
    pub fn report_replicas(&self, reference: &str, count: u32) {
        self.patch(
            &format!("{reference}/status"),
            json!({"status": {"replicas": count, "readyReplicas": count}}),
        );
    }

    /// The count that a workload is set to.
    #[track_caller]
    pub fn replicas(&self, reference: &str) -> u32 {
        self.get(&format!("{reference}/scale"))["spec"]["replicas"]
            .as_u64()
            .unwrap_or(0) as u32
    }

    /// What `kubectl scale` does.
    #[track_caller]
    pub fn scale(&self, reference: &str, replicas: u32) {
        self.patch(
            &format!("{reference}/scale"),
            json!({"spec": {"replicas": replicas}}),
        );
    }

    /// Waits until every Deployment here is set to `replicas`.
    #[track_caller]
    pub fn wait_for_all_replicas(&self, replicas: u32) {
        eventually(&format!("every Deployment has {replicas} replicas"), || {
            let all = self.list("deployments");
            !all.is_empty()
                && all
                    .iter()
                    .all(|workload| workload["spec"]["replicas"] == replicas)
        });
    }

    #[track_caller]
    pub fn wait_for_replicas(&self, reference: &str, replicas: u32) {
        let reached = poll(PATIENCE, || {
            (self.replicas(reference) == replicas).then_some(())
        });
        assert!(
            reached.is_some(),
            "{reference} never reached {replicas} replicas; it has {}",
            self.replicas(reference)
        );
    }

    /// The minimum and maximum of an HPA.
    #[track_caller]
    pub fn range(&self, hpa: &str) -> (u32, u32) {
        let spec = &self.get(&format!("hpa/{hpa}"))["spec"];
        let end = |field: &str| spec[field].as_u64().expect("an HPA has both ends") as u32;
        (end("minReplicas"), end("maxReplicas"))
    }

    #[track_caller]
    pub fn wait_for_range(&self, hpa: &str, min: u32, max: u32) {
        let reached = poll(PATIENCE, || (self.range(hpa) == (min, max)).then_some(()));
        assert!(
            reached.is_some(),
            "the HPA {hpa} never reached {:?}; it has {:?}",
            (min, max),
            self.range(hpa)
        );
    }
}
