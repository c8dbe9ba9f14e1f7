//! The API server takes the printed definitions, and they take what the originals did.

use serde_json::json;
use trimsail_tests::*;

#[test]
fn a_scheduled_scaler_is_stored_whatever_it_holds() {
    let stored = Namespace::new().apply(
        "
        apiVersion: scaling.k8s.restdev.com/v1alpha1
        kind: ScheduledScaler
        metadata: {name: odd}
        spec:
          owner: me
          target: {kind: hpa}
          steps: [{runat: '*/5 * * * *', mode: Fixed, replicas: '2', minReplicas: null}]
        status: {mode: range}
        ",
    );
    assert_eq!(
        (
            &stored["spec"]["owner"],
            &stored["spec"]["steps"][0]["replicas"]
        ),
        (&json!("me"), &json!("2"))
    );
    assert_eq!(stored["status"]["mode"], "range");
}

#[test]
fn a_custom_pod_autoscaler_keeps_its_whole_template() {
    let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
    let stored = Namespace::new().apply_object(&json!({
        "apiVersion": "custompodautoscaler.com/v1",
        "kind": "CustomPodAutoscaler",
        "metadata": {"name": "web"},
        "spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "template": template},
    }));
    assert_eq!(stored["spec"]["template"], template);
}
