//! A cluster that the first release put to sleep wakes at its old sizes, however the upgrade goes.

use serde_json::{Value, json};
use trimsail_tests::schedules::*;
use trimsail_tests::*;

const PAUSED: &str = "deployment/paused";
const SCRATCH: &str = "statefulset/scratch";
const SHRINKING: &str = "deployment/shrinking";

/// The workloads that the fixture's Scalers must go on holding, or keep state for.
const HELD: [&str; 6] = ["api", "paused", "search", "shrinking", "web", "worker"];

/// The head of the fixture says what is in it.
fn asleep_under_the_release(ns: Namespace) -> Namespace {
    ns.load_fixture("status-format-1.yaml");
    ns
}

fn checkpointed(ns: &Namespace) -> Vec<String> {
    let name = |checkpoint: &Value| {
        checkpoint["spec"]["target"]["name"]
            .as_str()
            .map(String::from)
    };
    let mut names: Vec<String> = ns.checkpoints().iter().filter_map(name).collect();
    // It has one only until it has been woken.
    names.retain(|name| name != "scratch");
    names.sort();
    names
}

#[track_caller]
fn wait_until_migrated(ns: &Namespace) {
    eventually("every Scaler is Ready in format 2", || {
        let is_done = |scaler| is_ready(scaler) && scaler["status"]["formatVersion"] == 2;
        let scalers = ns.list("scalers");
        scalers.iter().all(is_done)
    });
    eventually("each has one checkpoint", || checkpointed(ns) == HELD);
}

fn is_count_or_range_write(request: &Request) -> bool {
    request.is_scale_write()
        || (request.is_write() && request.path.contains("/horizontalpodautoscalers/"))
}

fn end_the_night(ns: &Namespace) {
    let policies = scheduled("any", WEB_TARGET, &always(""))["spec"]["policies"].take();
    for scaler in ["web", "api", "nights"] {
        let patch = json!({"spec": {"policies": policies}});
        ns.patch(&format!("scaler/{scaler}"), patch);
    }
    ns.annotate(PAUSED, "trimsail.dev/paused-replicas", None);
}

#[track_caller]
fn assert_wakes_at_the_old_sizes(ns: &Namespace) {
    for (workload, count) in [
        (WEB, 5),
        ("deployment/worker", 3),
        ("deployment/search", 6),
        (PAUSED, 4),
        (SCRATCH, 2),
    ] {
        ns.wait_for_replicas(workload, count);
    }
    ns.wait_for_range("api", 2, 8);
    ns.wait_for_range("search", 3, 9);
}

/// Without its state, `gradient` would not know that it has just shrunk the workload, and would do
/// so again.
#[track_caller]
fn assert_kept_the_policys_state(ns: &Namespace) {
    // Only a host that has run the policy reports on a new spec.
    ns.patch("scaler/shrinking", json!({"spec": {"maxReplicas": 50}}));
    ns.wait_until_ready("shrinking");
    ns.wait_for_checkpoint("shrinking", |spec| {
        saved_state(spec).is_some_and(|state| state.contains("periodFrom"))
    });
    stays_at(ns, SHRINKING, 5);
}

#[test]
fn a_cluster_upgraded_while_asleep_stays_asleep_and_wakes_at_its_old_sizes() {
    let ns = asleep_under_the_release(Namespace::new());
    let proxy = ns.plane().proxy();

    let _host = ns.host().through(&proxy).start();

    wait_until_migrated(&ns);
    // Selectors now skip it, as each sleep would delete its volumes.
    ns.wait_for_replicas(SCRATCH, 2);
    assert_kept_the_policys_state(&ns);
    let moves_another =
        |request: &Request| is_count_or_range_write(request) && !request.path.contains("/scratch/");
    assert_eq!(proxy.count(moves_another), 0);

    end_the_night(&ns);
    assert_wakes_at_the_old_sizes(&ns);
    eventually("only the policy's state is left to remember", || {
        checkpointed(&ns) == ["shrinking"]
    });
}

#[test]
fn a_night_that_ends_during_the_upgrade_ends_at_the_old_sizes() {
    let ns = asleep_under_the_release(Namespace::new());
    end_the_night(&ns);

    let _host = ns.host().start();

    assert_wakes_at_the_old_sizes(&ns);
}

#[test]
fn scalers_that_are_deleted_during_the_upgrade_give_the_old_sizes_back() {
    let ns = asleep_under_the_release(Namespace::new());
    ns.annotate(PAUSED, "trimsail.dev/paused-replicas", None);
    ns.delete("scalers");

    let _host = ns.host().start();

    assert_wakes_at_the_old_sizes(&ns);
    eventually("they are gone", || ns.list("scalers").is_empty());
    ns.wait_for_no_checkpoint();
}

#[test]
fn a_host_that_is_killed_halfway_through_the_migration_loses_nothing() {
    let ns = asleep_under_the_release(Namespace::new());
    let proxy = ns.plane().proxy();
    let hosts = ns.host().through(&proxy);
    let kill_once = |what: &str, holds: &dyn Fn() -> bool| {
        let mut host = hosts.spawn();
        eventually(what, holds);
        host.kill();
        ns.release_lease();
    };
    let no_status = proxy.inject(Fault::Status(500), Request::is_status_write);

    let one_missing = proxy.inject(Fault::Status(500), |request| {
        request.is_checkpoint_write() && request.body["spec"]["target"]["name"] == "worker"
    });
    kill_once("some checkpoints exist, and one cannot", &|| {
        one_missing.hits() > 0 && checkpointed(&ns).len() >= 2
    });
    drop(one_missing);

    let refused = no_status.hits();
    kill_once("all exist, and status does not say so", &|| {
        no_status.hits() > refused && checkpointed(&ns) == HELD
    });
    // The release could still be put back, and would not know of such a write.
    assert_eq!(proxy.count(is_count_or_range_write), 0);
    drop(no_status);

    let _host = hosts.start();
    wait_until_migrated(&ns);
    assert_kept_the_policys_state(&ns);
    end_the_night(&ns);
    assert_wakes_at_the_old_sizes(&ns);
}

#[test]
fn a_host_without_the_crd_changes_nothing_and_names_the_command() {
    let plane = ControlPlane::start(Options::default());
    let crd = "customresourcedefinition/scalercheckpoints.trimsail.dev";
    plane.delete(crd);
    plane.wait_until_gone(crd);
    let ns = asleep_under_the_release(plane.namespace());

    assert_refuses_to_start(&ns, ns.host(), &plane.proxy(), "trimsail crds");

    plane.install_crds(Crds::Own);
    let _host = ns.host().start();
    assert_wakes_at_the_old_sizes(&ns);
}

#[test]
fn a_host_with_the_releases_roles_changes_nothing_and_names_the_command() {
    for scope in [Scope::Cluster, Scope::Namespaced] {
        let (admin, shop) = (Namespace::new(), asleep_under_the_release(Namespace::new()));
        let roles = admin.install_roles(scope, &[&shop]);
        let served_role = match scope {
            Scope::Cluster => format!("clusterrole/{}", roles.name()),
            Scope::Namespaced => format!("role/{}", roles.name()),
        };
        forbid_checkpoints(&shop, &served_role);
        forbid_checkpoints(&admin, &format!("role/{}-lease", roles.name()));
        eventually("the rules are gone", || {
            let may_list =
                |ns: &Namespace| roles.may("list", "scalercheckpoints.trimsail.dev", ns.name());
            !may_list(&shop) && !may_list(&admin)
        });

        assert_refuses_to_start(&shop, roles.host(), &roles.proxy(), "helm upgrade");
    }
}

fn forbid_checkpoints(ns: &Namespace, role: &str) {
    let mut rules = ns.get(role)["rules"].take();
    let list = rules.as_array_mut().unwrap();
    list.retain(|rule| rule["resources"][0] != "scalercheckpoints");
    ns.patch(role, json!({"rules": rules}));
}

/// It writes nothing, not even the Lease, so a host of the release that still runs goes on leading.
#[track_caller]
fn assert_refuses_to_start(ns: &Namespace, hosts: HostBuilder, proxy: &Proxy, command: &str) {
    end_the_night(ns);

    let mut host = hosts.through(proxy).spawn();

    assert!(!host.wait_for_exit().success());
    assert!(host.log().contains(command), "{}", host.log());
    assert_eq!(proxy.count(Request::is_write), 0);
}

#[test]
fn a_namespace_that_refuses_checkpoints_holds_up_no_other_of_the_same_selector() {
    let [admin, shop, refusing] = [(); 3].map(|()| Namespace::new());
    let entry = |ns: &Namespace| {
        ns.deployment("web", 0);
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": ns.name(), "name": "web",
               "configured": 0, "actual": 0, "desired": 0, "baseline": 5})
    };
    let targets = [entry(&shop), entry(&refusing)];
    let status = json!({"formatVersion": 1, "observedGeneration": 1, "targets": targets});
    let target = "target: {selector: {}, namespaceSelector: {}}";
    schedule(&admin, "nights", target, &always(""));
    admin.patch("scaler/nights/status", json!({"status": status}));
    let webhook = refusing.webhook(&["scalercheckpoints"], Admission::Deny);

    let namespaces = format!("--watch-namespace={},{}", shop.name(), refusing.name());
    let _host = admin.host().arg(namespaces).start();
    shop.wait_for_replicas(WEB, 5);
    admin.wait_until_not_ready("nights", "WriteFailed");

    drop(webhook);
    refusing.wait_for_replicas(WEB, 5);
    admin.wait_until_ready("nights");
}
