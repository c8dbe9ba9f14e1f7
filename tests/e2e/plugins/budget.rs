//! Each namespace's Plugins have a memory budget. Each of these small components counts as 1 MiB.

use trimsail_guest::pinning;

use super::*;

const ROOM_FOR_TWO: &str = "pluginMemoryPerNamespace: 2Mi";

fn install_running(ns: &Namespace, name: &str, count: u32) {
    install(ns, name, &pinning(count));
    wait_until_running(ns, name, &pinning(count));
}

#[test]
fn a_plugin_past_its_namespaces_budget_is_refused_until_there_is_room() {
    let (full, other) = (Namespace::new(), Namespace::new());
    let builder = full.host().args(["--watch-namespace", other.name()]);
    let _host = builder.config(ROOM_FOR_TWO).start();
    install_running(&full, "first", 2);
    install_running(&full, "second", 3);

    install(&full, "third", &pinning(4));
    scale_by(&full, "web", "{plugin: third}");
    wait_for_plugin_failure(&full, "third", "OverBudget", "past their budget of 2 MiB");
    let message = full.wait_until_not_ready("web", "PluginNotFound");
    assert!(message.contains("pluginMemoryPerNamespace"), "{message}");
    install_running(&other, "third", 4);

    full.delete("plugin/first");
    full.wait_for_replicas("deployment/web", 4);

    // A new version needs room beside the one that it replaces.
    store(&full, "third", &pinning(5));
    wait_for_plugin_failure(&full, "third", "OverBudget", "still running");
    assert_pins(&full, "api", "third", 4);
    full.delete("plugin/second");
    full.wait_for_replicas("deployment/web", 5);
}

#[test]
fn a_restart_gives_the_budget_to_the_plugins_that_were_running() {
    let ns = Namespace::new();
    let start = |cache: &Scratch| {
        ns.host()
            .cache_dir(cache.path())
            .config(ROOM_FOR_TWO)
            .start()
    };
    let (first_cache, second_cache) = (Scratch::new(), Scratch::new());
    let mut host = start(&first_cache);
    install_running(&ns, "running-a", 2);
    install_running(&ns, "running-b", 3);
    let refused = ["a", "b", "c", "x", "y", "z"];
    for (count, name) in (4..).zip(refused) {
        install(&ns, name, &pinning(count));
        wait_for_plugin_failure(&ns, name, "OverBudget", "past their budget");
    }

    host.terminate();
    let _host = start(&second_cache);

    assert_pins(&ns, "web", "running-a", 2);
    assert_pins(&ns, "api", "running-b", 3);
}
