//! A host that cannot start, or is not ready, says why.

use serde_json::json;
use trimsail_tests::*;

use super::helm::{Release, serving_only};

#[test]
fn a_pod_with_a_bad_config_ends_naming_the_key() {
    let ns = Namespace::new();
    let mut values = serving_only(&ns);
    values["config"] =
        json!({"endpoints": {"prometheus": {"url": "http://127.0.0.1:0", "tokenfile": "/token"}}});
    let log = Release::install(ns, &values).spawn("trimsail").last_words();
    assert!(
        ["--config", "tokenfile", "tokenFile"]
            .iter()
            .all(|part| log.contains(part)),
        "{log}"
    );
}

#[test]
fn a_host_that_cannot_reach_the_api_server_ends_with_one_line_and_the_fix() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _outage = proxy.inject(Fault::Refuse, |_| true);
    let mut host = ns.host().through(&proxy).spawn();
    assert_eq!(host.wait_for_exit().code(), Some(1));
    let log = host.log();
    assert_eq!(log.lines().count(), 1, "{log}");
    assert!(
        log.contains("cannot use the API server at https://127.0.0.1:")
            && log.contains("--kubeconfig"),
        "{log}"
    );
}

#[test]
fn a_pod_without_its_role_is_alive_but_not_ready_and_names_the_rule_until_it_has_it() {
    let ns = Namespace::new();
    let values = serving_only(&ns);
    let release = Release::install(ns, &values);
    release.ns.delete("role/trimsail");
    eventually("the role is gone", || {
        !release.may("list trimsail.dev scalers", release.ns.name())
    });

    let pod = release.spawn("trimsail");
    let rule =
        r#"{apiGroups: ["trimsail.dev"], resources: ["scalers"], verbs: [get, list, watch]}"#;
    eventually("it names the rule", || {
        pod.probe("readinessProbe")
            .is_some_and(|(code, why)| code == 503 && why.contains(rule))
    });
    assert_eq!(pod.probe("livenessProbe").unwrap().0, 200);
    release.upgrade(&checkout("deploy/chart"), &values);
    eventually("it is ready", || {
        matches!(pod.probe("readinessProbe"), Some((200, _)))
    });
}
