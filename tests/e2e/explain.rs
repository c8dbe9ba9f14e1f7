//! `explain` and `targets` tell a tenant about an admin's rule, and tell anyone when the host that
//! wrote a status has stopped.

use std::path::Path;

use trimsail_tests::schedules::*;
use trimsail_tests::*;

/// What a command prints, its warnings first.
#[track_caller]
fn ask(ns: &Namespace, kubeconfig: &Path, args: &[&str]) -> String {
    let (_, stdout, stderr) = run(trimsail()
        .args(args)
        .args(["-n", ns.name(), "--kubeconfig"])
        .arg(kubeconfig));
    stderr + &stdout
}

fn first_line_says(text: &str, words: &str) -> bool {
    text.lines()
        .next()
        .is_some_and(|line| line.to_lowercase().contains(words))
}

#[test]
fn a_tenant_is_told_which_admins_rule_holds_its_workload_and_until_when() {
    let (admin, shop) = (Namespace::new(), Namespace::new());
    let kubeconfig = shop.reader_kubeconfig();
    let mut host = admin
        .install_roles(Scope::Namespaced, &[&admin, &shop])
        .host()
        .start();
    shop.deployment("web", 5);
    let target = "target: {selector: {}, namespaceSelector: {}}";
    schedule(
        &admin,
        "shutdown",
        target,
        "windows: [{until: '2035-01-01', replicas: 0}]",
    );
    shop.wait_for_checkpoint("web", |spec| {
        spec["configured"] == 0 && !spec["nextChange"].is_null()
    });

    let text = ask(&shop, &kubeconfig, &["explain", "deploy/web"]);
    assert!(text.contains("shutdown") && text.contains("2035"), "{text}");
    assert!(
        !text.contains("No Scaler scales") && !first_line_says(&text, "no host"),
        "{text}"
    );

    host.terminate();
    let text = ask(&shop, &kubeconfig, &["explain", "deploy/web"]);
    assert!(first_line_says(&text, "no host"), "{text}");
}

#[test]
fn explain_and_targets_say_first_that_no_host_runs_behind_a_ready_status() {
    let ns = Namespace::new();
    // An admin would also see the cluster-wide selectors of other tests, and their stopped hosts.
    let kubeconfig = ns.reader_kubeconfig();
    let assert_warns = |expected: bool| {
        for command in [&["explain", "web"][..], &["targets"]] {
            let text = ask(&ns, &kubeconfig, command);
            assert!(text.contains("web"), "{text}");
            assert_eq!(first_line_says(&text, "no host"), expected, "{text}");
        }
    };
    ns.deployment("web", 5);
    bound_web(&ns, "replicas: 0");

    let mut dry = ns.host().arg("--dry-run").start();
    ns.wait_until_ready("web");
    dry.terminate();
    assert_warns(true);

    let mut host = ns.host().start();
    wait_for_baseline(&ns, "web", 0, 5);
    assert_warns(false);
    let text = ask(&ns, &kubeconfig, &["explain", "web"]);
    assert!(!text.to_lowercase().contains("dry run"), "{text}");

    host.terminate();
    assert_warns(true);
}
