//! What each kind of work costs the API server, counted at a proxy.

use std::time::Duration;

use serde_json::{Value, json};
use trimsail_tests::schedules::*;
use trimsail_tests::*;

const FLEET: usize = 5;

/// Makes a Deployment of 2 replicas, and a Scaler of the same name. `spec` lacks only the target.
fn add_scaler(ns: &Namespace, name: &str, spec: &str) {
    ns.create_all([deployment(name, 2)]);
    apply_scaler(ns, name, spec);
}

fn apply_scaler(ns: &Namespace, name: &str, spec: &str) {
    let mut spec = yaml(spec);
    spec["target"] = json!({"kind": "Deployment", "name": name});
    ns.apply_object(&scaler(name, spec));
}

fn on_schedule(config: &str) -> String {
    format!("policies: [{{plugin: schedule, config: {{{config}}}}}]")
}

const ON_LOAD: &str = "
    interval: 1s
    behavior: {immediate: true}
    inputs: {load: {http: {endpoint: api, path: /load}}}
    policies: [{plugin: hpa, config: {metrics: [{input: load, averageValue: 10}]}}]
";

/// A host behind a proxy, and the server of its load, which needs 2 replicas.
fn host_with_load(ns: &Namespace) -> (HostBuilder, Proxy, Endpoint) {
    let (proxy, api) = (ns.plane().proxy(), Endpoint::start());
    api.set("/load", "20");
    let endpoint = format!("--endpoint=api={}", api.url());
    (ns.host().through(&proxy).arg(endpoint), proxy, api)
}

fn wait_until_all_ready(ns: &Namespace) {
    eventually("every Scaler is Ready", || {
        ns.list("scalers").iter().all(is_ready)
    });
}

fn paths(requests: &[Request]) -> Vec<String> {
    let describe = |it: &Request| format!("{} {} {}", it.method, it.path, it.body);
    requests.iter().map(describe).collect()
}

#[test]
fn a_new_scaler_costs_one_status_and_a_rising_metric_no_finalizer_or_checkpoint() {
    let ns = Namespace::new();
    let (hosts, proxy, api) = host_with_load(&ns);
    let tonight = switch_at(seconds_from_now(6 * 3600), "", "replicas: 0");
    let names = |index| [format!("scheduled-{index}"), format!("loaded-{index}")];
    ns.create_all((0..FLEET).flat_map(names).map(|name| deployment(&name, 2)));
    let add_pair = |index| {
        let [scheduled, loaded] = names(index);
        apply_scaler(&ns, &scheduled, &on_schedule(&tonight));
        apply_scaler(&ns, &loaded, ON_LOAD);
    };

    // The first may say `Starting` as well, if the first list or the plugins are slow to come.
    add_pair(0);
    let _host = hosts.start();
    wait_until_all_ready(&ns);
    let writes = proxy.wait_until_quiet();
    assert!(
        writes.iter().all(Request::is_status_write),
        "{:#?}",
        paths(&writes)
    );

    proxy.clear();
    (1..FLEET).for_each(add_pair);
    wait_until_all_ready(&ns);
    let writes = proxy.wait_until_quiet();
    let is_one_each =
        writes.len() == (FLEET - 1) * 2 && writes.iter().all(Request::is_status_write);
    assert!(is_one_each, "{:#?}", paths(&writes));

    proxy.clear();
    api.set("/load", "30");
    (0..FLEET).for_each(|index| ns.wait_for_replicas(&format!("deployment/loaded-{index}"), 3));

    // Each has its count, its status and its Event.
    let writes = proxy.wait_until_quiet();
    assert_eq!(proxy.count(Request::is_scale_write), FLEET);
    assert_eq!(writes.len(), FLEET * 3, "{:#?}", paths(&writes));
}

#[test]
fn only_the_count_is_left_to_write_at_a_scalers_first_edge() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _host = ns.host().through(&proxy).start();
    let (_, name) = ahead_of_an_edge(|edge| {
        let name = format!("web-{}", edge.as_second());
        add_scaler(&ns, &name, &on_schedule(&switch_at(edge, "", "max: 0")));
        ns.wait_until_ready(&name);
        proxy.clear();
        name
    });

    ns.wait_for_replicas(&format!("deployment/{name}"), 0);

    let is_its = |it: &Request| it.is_work() && format!("{}{}", it.path, it.body).contains(&name);
    let first = proxy.requests().into_iter().find(is_its).unwrap();
    assert!(first.is_scale_write(), "{first:?}");
}

#[test]
fn a_restart_of_an_unchanged_fleet_writes_only_the_lease() {
    let ns = Namespace::new();
    let (hosts, proxy, api) = host_with_load(&ns);
    let soon = seconds_from_now(800);
    let (falls_asleep, wakes) = (switch_at(soon, "", "max: 0"), switch_at(soon, "max: 0", ""));
    add_scaler(&ns, "idle", &on_schedule(&always("")));
    add_scaler(&ns, "announced", &on_schedule(&falls_asleep));
    add_scaler(&ns, "asleep", &on_schedule(&wakes));
    add_scaler(&ns, "loaded", ON_LOAD);
    add_scaler(&ns, "layered", ON_LOAD);
    let layer = "target: {selector: {matchLabels: {app: layered}}}, priority: 10";
    schedule(&ns, "sale", layer, &switch_at(soon, "min: 4", ""));

    ns.create_all(["a", "b", "c"].map(|name| {
        let mut preview = deployment(name, 2);
        preview["metadata"]["labels"]["preview"] = "true".into();
        preview
    }));
    ns.hpa("a", 2, 8);
    let previews = "target: {selector: {matchLabels: {preview: 'true'}}}";
    schedule(&ns, "nights", previews, &wakes);

    plugins::install(&ns, "pinning", &guest::pinning(3));
    add_scaler(&ns, "pinned", "policies: [{plugin: pinning}]");
    let gradient = "
        interval: 1s
        inputs: {load: {http: {endpoint: api, path: /load}}}
        policies:
          - plugin: gradient
            config: {scaleOut: {signals: [{input: load, setpoint: 10}], cooldown: 1h}}
    ";
    add_scaler(&ns, "stateful", gradient);
    ns.report_replicas("deployment/stateful", 2);

    let mut host = hosts.start();
    wait_until_all_ready(&ns);
    ns.wait_for_checkpoint("stateful", |spec| saved_state(spec).is_some());
    ns.wait_until("plugin/pinning", |it: &Value| it["status"]["scalers"] == 1);
    proxy.wait_until_quiet();
    host.terminate();
    proxy.clear();

    // As in a new pod in a large cluster, plugins are ready before Scalers, or after, and readings
    // come last.
    let (cache, polls) = (Scratch::new(), api.hits("/load"));
    api.set_with("/load", |_| {
        tokio::task::block_in_place(|| std::thread::sleep(Duration::from_millis(500)));
        "20"
    });
    let slow_list = proxy.inject(Fault::Hold, |it| it.path.ends_with("/scalers"));
    let host = hosts.cache_dir(cache.path()).spawn();
    eventually("the Scalers are being listed", || slow_list.hits() > 0);
    std::thread::sleep(A_WHILE * 2);
    drop(slow_list);
    eventually("every Scaler is found Ready", || {
        let ready = host.metrics().get("trimsail_scaler_ready", &[]);
        ready == Some(ns.list("scalers").len() as f64) && api.hits("/load") > polls + 1
    });

    assert_eq!(paths(&proxy.wait_until_quiet()), [""; 0]);
}

#[test]
fn an_idle_host_makes_no_request_but_lease_renewals() {
    let ns = Namespace::new();
    let proxy = ns.plane().proxy();
    let _host = ns.host().through(&proxy).start();
    ns.deployment("web", 3);
    schedule(
        &ns,
        "web",
        &format!("{WEB_TARGET}, interval: 1s"),
        &always("min: 5"),
    );
    ns.wait_for_event(WEB, "to 5");
    wait_for_baseline(&ns, "web", 5, 3);
    // Other tests add CRDs to this cluster, which rightly makes the host look at what is served.
    let asks = |request: &Request| !request.is_lease() && request.path.contains("/namespaces/");
    eventually("the host has settled", || {
        proxy.clear();
        std::thread::sleep(A_WHILE);
        proxy.count(asks) == 0
    });

    consistently(Duration::from_secs(5), "the host asks for nothing", || {
        proxy.count(asks) == 0
    });
    eventually("the Lease is renewed", || {
        proxy.count(|request| request.is_lease() && request.is_write()) > 0
    });
}
