//! Each way in which a plugin can misbehave is contained, and reported with its fix.

use std::time::Duration;

use trimsail_guest::{self as guest, Guest};
use trimsail_sandbox::{Limits, Sandbox, limits};

use crate::support::{assert_fails, load, run, run_on, snapshot_in, wanted};

/// Repeats `step` and then wants 1.
fn repeating(times: u32, step: &str) -> Guest {
    Guest::new(format!(
        "(loop {step} (br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const {times}))))
         (call $want (i32.const 1))"
    ))
}

#[tokio::test]
async fn an_endless_loop_runs_out_of_fuel() {
    let plugin = Sandbox::for_tests()
        .load("test", guest::looping())
        .await
        .unwrap();
    let limits = Limits {
        fuel: 10_000_000,
        ..Limits::DEFAULT
    };
    let evaluation = plugin.evaluate("{}", &snapshot_in("test"), &limits).await;
    assert_fails(&evaluation, "ran out of fuel (10000000 units)");
    assert_eq!(evaluation.usage.fuel, limits.fuel);
}

#[tokio::test]
async fn a_loop_of_costly_host_calls_runs_out_of_time() {
    let guest = Guest::new(
        "(loop (call $target/json (i32.const 1024)) (global.set $free (i32.const 0x20000)) (br 0)) unreachable",
    )
    .import("target/json", "(param i32)");
    let mut snapshot = snapshot_in("test");
    snapshot.world.target.json = "x".repeat(500_000).into();
    let limits = Limits {
        time: Duration::from_millis(50),
        ..Limits::DEFAULT
    };
    assert_fails(
        &load(&guest).await.evaluate("{}", &snapshot, &limits).await,
        "ran for more than 50ms",
    );
}

#[tokio::test]
async fn time_off_the_processor_does_not_count() {
    let plugin = load(&repeating(10_000_000, "")).await;
    let (snapshot, limits) = (
        snapshot_in("frozen"),
        Limits {
            time: Duration::from_millis(500),
            ..Limits::DEFAULT
        },
    );
    let freeze = async {
        tokio::task::yield_now().await;
        std::thread::sleep(limits.time * 2);
    };
    let (evaluation, ()) = tokio::join!(plugin.evaluate("{}", &snapshot, &limits), freeze);
    assert_eq!(wanted(&evaluation), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn more_tenants_than_permits_wait_and_none_fails() {
    let plugin = load(&repeating(2_000_000, "").with("(memory 1) (memory 1) (memory 1)")).await;
    let calls = (0..40).map(|tenant| {
        let plugin = plugin.clone();
        async move {
            plugin
                .evaluate(
                    "{}",
                    &snapshot_in(&format!("tenant-{tenant}")),
                    &Limits::DEFAULT,
                )
                .await
        }
    });
    let evaluations = calls.collect::<tokio::task::JoinSet<_>>().join_all().await;
    assert!(evaluations.iter().all(|evaluation| wanted(evaluation) == 1));
}

#[tokio::test]
async fn sleeping_is_refused_but_a_wait_of_no_time_is_not() {
    let sleeping = |nanoseconds: u64| {
        Guest::new(format!(
            "(i32.store (i32.const 1040) (i32.const 1)) (i64.store (i32.const 1048) (i64.const {nanoseconds}))
             (call $want (call $poll_oneoff (i32.const 1024) (i32.const 2048) (i32.const 1) (i32.const 3072)))"
        ))
        .import("poll_oneoff", "(param i32 i32 i32 i32) (result i32)")
    };
    assert_fails(&run(&sleeping(3_600_000_000_000)).await, "tried to sleep");
    assert_eq!(wanted(&run(&sleeping(0)).await), 0);
}

#[tokio::test]
async fn memory_is_limited_over_all_memories_together() {
    let growing = |pages: u32| {
        Guest::new(format!(
            "(drop (memory.grow 0 (i32.const {pages}))) (drop (memory.grow 1 (i32.const {pages}))) (call $want (i32.const 1))"
        ))
        .with("(memory 0)")
    };
    let within = run(&growing(500)).await;
    assert_eq!(
        (wanted(&within), within.usage.memory_bytes),
        (1, 1003 << 16)
    );
    assert_fails(&run(&growing(600)).await, "more than 64 MiB of memory");
}

#[tokio::test]
async fn a_table_counts_as_memory() {
    let guest = Guest::new("(call $want (table.grow (ref.null func) (i32.const 100000000)))")
        .with("(table 0 funcref)");
    assert_fails(&run(&guest).await, "more than 64 MiB of memory");
}

#[tokio::test]
async fn deep_recursion_overflows_only_the_plugins_stack() {
    let guest = Guest::new("(call $dive)")
        .with("(func $dive (result i32) (i32.add (call $dive) (i32.const 1)))");
    assert_fails(&run(&guest).await, "overflowed its stack of 1 MiB");
}

#[tokio::test]
async fn a_flood_of_log_and_output_is_dropped_and_the_call_goes_on() {
    let step = "(call $log/write (i32.const 1) (i32.const 1024) (i32.const 900))
                (i32.store (i32.const 2048) (i32.const 1024)) (i32.store (i32.const 2052) (i32.const 900))
                (if (call $fd_write (i32.const 2) (i32.const 2048) (i32.const 1) (i32.const 2056)) (then unreachable))";
    let guest = repeating(500, step)
        .import("log/write", "(param i32 i32 i32)")
        .import("fd_write", "(param i32 i32 i32 i32) (result i32)")
        .text(1024, &"chatter\x1b\n".repeat(100));
    let evaluation = run(&guest).await;
    assert_eq!(wanted(&evaluation), 1);
    let (last, kept) = evaluation.logs.split_last().unwrap();
    assert_eq!(kept.len(), limits::LOG_LINES);
    assert!(kept.iter().all(|line| line.message == "chatter") && last.message.contains("dropped"));
}

#[tokio::test]
async fn state_past_the_limit_fails_the_call_and_keeps_the_old_state() {
    let saving = |bytes: usize| {
        Guest::new(format!(
            "(call $state/save (i32.const 1) (i32.const 4096) (i32.const {bytes})) (call $want (i32.const 1))"
        ))
        .import("state/save", "(param i32 i32 i32)")
    };
    let mut snapshot = snapshot_in("test");
    snapshot.state = Some("old".into());
    assert_eq!(
        run_on(&saving(limits::STATE_BYTES), &snapshot)
            .await
            .state
            .unwrap()
            .len(),
        limits::STATE_BYTES
    );
    let evaluation = run_on(&saving(limits::STATE_BYTES + 1), &snapshot).await;
    assert_fails(&evaluation, "more than 4 KiB of state");
    assert_eq!(evaluation.state, snapshot.state);
}

#[tokio::test]
async fn a_flood_of_verdicts_fails_the_call() {
    let deciding = |count: usize| {
        Guest::new(format!(
            "(drop (memory.grow (i32.const 400)))
             (call $decide (i32.const 0x30000) (i32.const {count}) (i32.const 0) (i32.const 0))"
        ))
    };
    assert_eq!(
        run(&deciding(limits::VERDICTS))
            .await
            .result
            .unwrap()
            .verdicts
            .len(),
        limits::VERDICTS
    );
    assert_fails(
        &run(&deciding(limits::VERDICTS + 1)).await,
        "more than 16 verdicts",
    );
    assert_fails(&run(&deciding(1_000_000)).await, "more than 1 MiB at once");
}

#[tokio::test]
async fn a_reason_and_a_failure_become_one_short_line() {
    let text = "a\x1b[0m\r\n".repeat(400);
    let reason =
        run(&Guest::new("(call $say (i32.const 1024) (i32.const 2800))").text(1024, &text)).await;
    let failure =
        run(&Guest::new("(call $fail (i32.const 1024) (i32.const 2800))").text(1024, &text)).await;
    let (reason, failure) = (
        reason.result.unwrap().reason,
        failure.result.unwrap_err().to_string(),
    );
    assert_eq!(
        (reason.len(), failure.len()),
        (limits::REASON_BYTES, limits::MESSAGE_BYTES)
    );
    assert!(!reason.contains(char::is_control) && !failure.contains(char::is_control));
}

#[tokio::test]
async fn an_answer_that_is_not_well_formed_fails_the_call() {
    for body in [
        "(i32.const -4)",
        "(call $verdict (i32.const 9) (i32.const 1))",
        "(call $say (i32.const 0) (i32.const 900000))",
    ] {
        assert_fails(&run(&Guest::new(body)).await, "the plugin crashed");
    }
}

#[tokio::test]
async fn calendar_calls_are_counted() {
    let asking = |times| {
        repeating(
            times,
            "(call $calendar/to-local (i64.const 0) (i32.const 0) (i32.const 0) (i32.const 1024))",
        )
        .import("calendar/to-local", "(param i64 i32 i32 i32)")
    };
    assert_eq!(wanted(&run(&asking(limits::CALENDAR_CALLS)).await), 1);
    assert_fails(
        &run(&asking(limits::CALENDAR_CALLS + 1)).await,
        "calendar calls",
    );
}

#[tokio::test]
async fn a_crash_is_reported_with_the_plugins_last_error() {
    let guest =
        Guest::new("(call $log/write (i32.const 3) (i32.const 1024) (i32.const 19)) unreachable")
            .import("log/write", "(param i32 i32 i32)")
            .text(1024, "panicked at a.rs:3\n");
    assert_fails(&run(&guest).await, "the plugin crashed: panicked at a.rs:3");
    let silent = Sandbox::for_tests()
        .load("test", guest::trapping())
        .await
        .unwrap();
    assert_fails(
        &silent
            .evaluate("{}", &snapshot_in("test"), &Limits::DEFAULT)
            .await,
        "the plugin crashed: wasm trap",
    );
    let exiting = Guest::new("(call $proc_exit (i32.const 0)) unreachable")
        .import("proc_exit", "(param i32)");
    assert_fails(&run(&exiting).await, "the plugin exited");
}

#[tokio::test]
async fn there_are_no_files_environment_or_arguments() {
    const BAD_DESCRIPTOR: u32 = 8;
    let first_folder =
        Guest::new("(call $want (call $fd_prestat_get (i32.const 3) (i32.const 1024)))")
            .import("fd_prestat_get", "(param i32 i32) (result i32)");
    assert_eq!(wanted(&run(&first_folder).await), BAD_DESCRIPTOR);
    for sizes in ["environ_sizes_get", "args_sizes_get"] {
        let guest = Guest::new(format!(
            "(i32.store (i32.const 1024) (i32.const 99)) (drop (call ${sizes} (i32.const 1024) (i32.const 1028)))
             (call $want (i32.load (i32.const 1024)))"
        ));
        assert_eq!(
            wanted(&run(&guest.import(sizes, "(param i32 i32) (result i32)")).await),
            0,
            "{sizes}"
        );
    }
}

#[tokio::test]
async fn no_socket_can_be_made() {
    const ACCESS_DENIED: u32 = 1;
    for protocol in ["tcp", "udp"] {
        let create = format!(
            r#"(import "wasi:sockets/{protocol}-create-socket@0.2.0" "create-{protocol}-socket" (func $create (param i32 i32)))"#
        );
        let guest = Guest::new(
            "(call $create (i32.const 0) (i32.const 1024))
             (if (i32.eqz (i32.load8_u (i32.const 1024))) (then unreachable))
             (call $want (i32.load8_u (i32.const 1028)))",
        );
        assert_eq!(
            wanted(&run(&guest.import_from(SOCKETS, &create)).await),
            ACCESS_DENIED,
            "{protocol}"
        );
    }
}

/// As much of `wasi:sockets` as it takes to ask for a socket.
const SOCKETS: &str = "package wasi:sockets@0.2.0;
    interface network {
        enum ip-address-family { ipv4, ipv6 }
        enum error-code {
            unknown, access-denied, not-supported, invalid-argument, out-of-memory, timeout, concurrency-conflict,
            not-in-progress, would-block, invalid-state, new-socket-limit, address-not-bindable, address-in-use,
            remote-unreachable, connection-refused, connection-reset, connection-aborted, datagram-too-large,
            name-unresolvable, temporary-resolver-failure, permanent-resolver-failure,
        }
    }
    interface tcp { resource tcp-socket; }
    interface udp { resource udp-socket; }
    interface tcp-create-socket {
        use network.{ip-address-family, error-code};
        use tcp.{tcp-socket};
        create-tcp-socket: func(address-family: ip-address-family) -> result<tcp-socket, error-code>;
    }
    interface udp-create-socket {
        use network.{ip-address-family, error-code};
        use udp.{udp-socket};
        create-udp-socket: func(address-family: ip-address-family) -> result<udp-socket, error-code>;
    }
    world sockets { import tcp-create-socket; import udp-create-socket; }";
