//! The objects that run a CustomPodAutoscaler in its own pod, as its operator makes them.

use serde_json::{Value, json};

use super::{cpa_config, reader::Field, spec::scale_target};

/// The label that holds the name of the CustomPodAutoscaler.
pub const OWNED_BY: &str = "v1.custompodautoscaler.com/owned-by";
const MANAGED_BY: (&str, &str) = (
    "app.kubernetes.io/managed-by",
    "custom-pod-autoscaler-operator",
);
const RBAC: &str = "rbac.authorization.k8s.io";

pub(super) const FLAGS: [&str; 6] = [
    "provisionServiceAccount",
    "provisionRole",
    "provisionRoleBinding",
    "provisionPod",
    "roleRequiresMetricsServer",
    "roleRequiresArgoRollouts",
];

/// Four objects, each in the CustomPodAutoscaler's namespace and without an owner yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Provision {
    pub service_account: Part,
    pub role: Part,
    pub role_binding: Part,
    pub pod: Part,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub object: Value,
    /// If not, the user supplies an object of that name, which is only adopted.
    pub is_provisioned: bool,
}

pub(super) fn read(root: &Field<'_>) -> Option<Provision> {
    let (spec, own) = (root.get("spec"), &root.peek()["metadata"]);
    let (name, namespace) = (&own["name"], &own["namespace"]);
    let [account, role, binding, pod, metrics, rollouts] = FLAGS.map(|flag| spec.get(flag).flag());
    let labels = json!({MANAGED_BY.0: MANAGED_BY.1, OWNED_BY: name});
    let metadata = json!({"name": name, "namespace": namespace, "labels": labels});
    let rules = rules(metrics == Some(true), rollouts == Some(true));
    let part = |flag: Option<bool>, object| Part {
        object,
        is_provisioned: flag.unwrap_or(true),
    };

    let provision = pod_of(&spec, &metadata, pod != Some(false)).map(|object| Provision {
        service_account: part(account, json!({"metadata": metadata})),
        role: part(role, json!({"metadata": metadata, "rules": rules})),
        role_binding: part(
            binding,
            json!({
                "metadata": metadata,
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
                "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": name},
            }),
        ),
        pod: part(pod, object),
    });
    spec.finish(provision)
}

fn rules(metrics: bool, rollouts: bool) -> Vec<Value> {
    let rule = |groups: &[&str], resources: &[&str]| json!({"apiGroups": groups, "resources": resources, "verbs": ["*"]});
    let apps = [
        "deployments",
        "deployments/scale",
        "replicasets",
        "replicasets/scale",
        "statefulsets",
        "statefulsets/scale",
    ];
    let rules = [
        Some(rule(
            &[""],
            &[
                "pods",
                "replicationcontrollers",
                "replicationcontrollers/scale",
            ],
        )),
        Some(rule(&["apps"], &apps)),
        metrics.then(|| {
            rule(
                &[
                    "metrics.k8s.io",
                    "custom.metrics.k8s.io",
                    "external.metrics.k8s.io",
                ],
                &["*"],
            )
        }),
        rollouts.then(|| rule(&["argoproj.io"], &["rollouts", "rollouts/scale"])),
    ];
    rules.into_iter().flatten().collect()
}

/// `shared` is the metadata that all four objects have.
fn pod_of(spec: &Field<'_>, shared: &Value, is_provisioned: bool) -> Option<Value> {
    let template = spec.get("template");
    template.take();
    let injected = environment(spec, &shared["namespace"]);
    let listed = template.get("spec").get("containers");
    let containers: Vec<Value> = listed
        .items()
        .iter()
        .filter_map(|one| container(one, injected.as_ref()?))
        .collect();
    if is_provisioned && listed.items().is_empty() {
        return listed.refuse(format!(
            "list the pod's containers, or name a plugin in {}",
            cpa_config::PLUGIN
        ));
    }

    let mut pod = template
        .get("spec")
        .peek()
        .as_object()
        .cloned()
        .unwrap_or_default();
    pod.insert("containers".into(), containers.into());
    pod.insert("serviceAccountName".into(), shared["name"].clone());
    // The older spelling of the same field.
    pod.remove("serviceAccount");
    injected
        .map(|_| json!({"metadata": pod_metadata(&template.get("metadata"), shared), "spec": pod}))
}

fn pod_metadata(written: &Field<'_>, shared: &Value) -> Value {
    let mut metadata = shared.clone();
    if let Some(name) = written.get("name").text() {
        metadata["name"] = name.into();
    }
    let namespace = written.get("namespace");
    if namespace
        .text()
        .is_some_and(|other| shared["namespace"] != other)
    {
        namespace
            .loss("the pod runs in the CustomPodAutoscaler's own namespace; remove this field");
    }
    for group in ["labels", "annotations"] {
        for (key, value) in written.get(group).entries() {
            if shared[group][key].is_null() {
                metadata[group][key] = value.text().unwrap_or_default().into();
            }
        }
    }
    metadata
}

/// What each container gets after its own variables.
fn environment(spec: &Field<'_>, namespace: &Value) -> Option<Vec<Value>> {
    let config = cpa_config::entries(spec);
    let config: Vec<_> = config
        .iter()
        .map(|(name, value)| (name.as_str(), value.text().unwrap_or_default()))
        .collect();
    let target = scale_target(&spec.get("scaleTargetRef"))?;
    // In the operator's order, for scripts that compare the text.
    let (kind, name) = (json!(target.kind), json!(target.name));
    let api_version = target
        .api_version
        .map(|version| format!(",\"apiVersion\":{}", json!(version)));
    let reference = format!(
        "{{\"kind\":{kind},\"name\":{name}{}}}",
        api_version.unwrap_or_default()
    );
    let own = [
        ("scaleTargetRef", reference),
        ("namespace", namespace.as_str().unwrap_or_default().into()),
    ];
    Some(
        own.into_iter()
            .chain(config)
            .map(|(name, value)| json!({"name": name, "value": value}))
            .collect(),
    )
}

fn container(written: &Field<'_>, injected: &[Value]) -> Option<Value> {
    let own = written
        .required("give the container a name and an image")?
        .get("env")
        .items();
    let mut container = written.peek().as_object()?.clone();
    container.insert(
        "env".into(),
        own.iter()
            .map(Field::peek)
            .chain(injected)
            .cloned()
            .collect(),
    );
    Some(container.into())
}
