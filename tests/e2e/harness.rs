//! The harness keeps the promises that the other tests rely on.

use std::net::TcpStream;

use axum::routing::get;
use axum::{Json, Router};
use http::Method;
use serde_json::json;
use trimsail_tests::*;

#[test]
fn a_private_control_plane_aggregates_audits_restarts_and_stops() {
    let plane = ControlPlane::start(Options {
        crds: Crds::None,
        audit: true,
        controllers: &["deployment", "replicaset"],
        ..Options::default()
    });
    let ns = plane.namespace();
    ns.deployment("web", 1);
    let pod = wait_for("a pod", || ns.list("pods").pop());
    ns.mark_ready(pod["metadata"]["name"].as_str().unwrap());
    ns.wait_until("deployment/web", |web| web["status"]["readyReplicas"] == 1);

    let group =
        json!({"kind": "APIResourceList", "groupVersion": "test.example/v1", "resources": []});
    let router = Router::new().route("/apis/test.example/v1", get(Json(group.clone())));
    let server = Server::https(router, &Certificate::generate());
    plane.register_api("test.example", "v1", server.port());
    eventually("the group is served", || {
        plane
            .call(Method::GET, "/apis/test.example/v1", None)
            .is_ok_and(|reply| reply == group)
    });

    let proxy = plane.proxy();
    let scale = || {
        let mut kubectl = command("kubectl");
        kubectl.arg("--kubeconfig").arg(proxy.kubeconfig());
        run(kubectl.args([
            "scale",
            "deployment/web",
            "--replicas=2",
            "--namespace",
            ns.name(),
        ]))
        .0
    };
    // Not 409, which kubectl retries for five minutes.
    let refusal = proxy.inject(Fault::Status(403), Request::is_scale_write);
    assert_eq!(
        (scale(), refusal.hits(), ns.replicas("deployment/web")),
        (1, 1, 1)
    );
    drop(refusal);
    let _loss = proxy.inject(Fault::DropReply, Request::is_scale_write);
    assert_eq!((scale(), ns.replicas("deployment/web")), (1, 2));
    let scalers: Vec<_> = plane
        .audit_log()
        .into_iter()
        .filter(|e| e["objectRef"]["subresource"] == "scale")
        .collect();
    assert!(
        scalers
            .iter()
            .any(|event| event["verb"] == "patch" && event["user"]["username"] == "trimsail")
    );

    plane.compact();
    plane.restart_api_server(|| assert!(plane.call(Method::GET, "/readyz", None).is_err()));
    assert_eq!(ns.replicas("deployment/web"), 2);

    let port = plane
        .request(Method::GET, "/")
        .build()
        .unwrap()
        .url()
        .port()
        .unwrap();
    drop((ns, plane));
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
}
