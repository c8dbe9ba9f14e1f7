//! A plugin that misbehaves fails alone. The sandbox's own tests go through each limit in detail.

use trimsail_guest::{Guest, looping, pinning, slow_to_compile, trapping};
use trimsail_tests::schedules::*;

use super::*;

/// Each plugin's name and code, and what its Scaler must say.
fn misbehaving() -> Vec<(&'static str, Vec<u8>, &'static str)> {
    let sleeping = Guest::new(
        "(i32.store (i32.const 1040) (i32.const 1)) (i64.store (i32.const 1048) (i64.const 3600000000000))
         (call $want (call $poll_oneoff (i32.const 1024) (i32.const 2048) (i32.const 1) (i32.const 3072)))",
    );
    let recursing = Guest::new("(call $dive)")
        .with("(func $dive (result i32) (i32.add (call $dive) (i32.const 1)))");
    let saving = Guest::new(
        "(call $state/save (i32.const 1) (i32.const 4096) (i32.const 9000)) unreachable",
    );
    let logging = Guest::new(
        "(loop (call $log/write (i32.const 2) (i32.const 1024) (i32.const 7)) (br 0)) unreachable",
    );
    let opening = Guest::new(
        "(if (call $fd_prestat_get (i32.const 3) (i32.const 2048)) (then (return (call $fail (i32.const 1024) (i32.const 9)))))
         (call $pin (i32.const 9))",
    );
    let opening = opening
        .import("fd_prestat_get", "(param i32 i32) (result i32)")
        .text(1024, "no folder");
    let verdicts = "(call $decide (i32.const 4096) (i32.const 1000) (i32.const 0) (i32.const 0))";
    vec![
        ("loop", looping(), "ran out of fuel"),
        ("trap", trapping(), "crashed"),
        (
            "sleep",
            sleeping
                .import("poll_oneoff", "(param i32 i32 i32 i32) (result i32)")
                .build(),
            "tried to sleep",
        ),
        (
            "memory",
            Guest::new("(drop (memory.grow (i32.const 60000))) unreachable").build(),
            "64 MiB of memory",
        ),
        ("stack", recursing.build(), "overflowed its stack"),
        (
            "state",
            saving.import("state/save", "(param i32 i32 i32)").build(),
            "4 KiB of state",
        ),
        (
            "log",
            logging
                .import("log/write", "(param i32 i32 i32)")
                .text(1024, "chatter")
                .build(),
            "limits.",
        ),
        (
            "verdicts",
            Guest::new(verdicts).build(),
            "more than 16 verdicts",
        ),
        ("billions", pinning(4_000_000_000), "set spec.maxReplicas"),
        ("files", opening.build(), "no folder"),
    ]
}

#[test]
fn each_misbehaving_plugin_fails_alone_while_a_neighbours_schedule_goes_on() {
    let (flood, slow, neighbour) = (Namespace::new(), Namespace::new(), Namespace::new());
    let served = [
        "--watch-namespace",
        flood.name(),
        "--watch-namespace",
        slow.name(),
    ];
    let mut host = neighbour.host().args(served).start();
    neighbour.deployment("web", 1);
    bound_web(&neighbour, "replicas: 2");
    neighbour.wait_for_replicas(WEB, 2);

    let cases = misbehaving();
    for (name, component, _) in &cases {
        plugin(
            &flood,
            name,
            json!({"source": store(&flood, name, component), "limits": {"time": "200ms", "fuel": "10M"}}),
        );
        scale_by(&flood, name, &format!("{{plugin: {name}}}"));
    }
    for (name, _, words) in &cases {
        let message = flood.wait_until_not_ready(name, "PolicyFailed");
        assert!(message.contains(words), "{name}: {message}");
        assert_eq!(flood.replicas(&format!("deployment/{name}")), 1);
    }

    install(&slow, "slow", &slow_to_compile());
    wait_for_plugin_failure(&slow, "slow", "Loading", "compiled");
    schedule(
        &neighbour,
        "web",
        WEB_TARGET,
        &switch_at(seconds_from_now(1), "replicas: 2", "replicas: 5"),
    );
    neighbour.wait_for_replicas(WEB, 5);
    install(&neighbour, "rule", &pinning(3));
    assert_pins(&neighbour, "api", "rule", 3);

    // New bytes stop the compile of the old, or they would wait for their namespace's one turn.
    store(&slow, "slow", &pinning(7));
    wait_until_running(&slow, "slow", &pinning(7));
    assert!(host.terminate().success());
}
