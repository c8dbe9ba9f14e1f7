//! What a plugin sees of its snapshot, and what the host takes back. The built-in plugins' tests
//! cover the rest.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use trimsail_engine::{Failure, Reading};
use trimsail_guest::Guest;
use trimsail_sandbox::Limits;

use crate::support::{assert_fails, load, run, run_on, snapshot_in, wanted};

#[tokio::test]
async fn every_call_gets_a_fresh_instance_and_uses_the_same_fuel() {
    let counting =
        "(i32.store (i32.const 1024) (i32.add (i32.load (i32.const 1024)) (i32.const 1)))
                    (call $want (i32.load (i32.const 1024)))";
    let plugin = load(&Guest::new(counting)).await;
    let first = plugin
        .evaluate("{}", &snapshot_in("a"), &Limits::DEFAULT)
        .await;
    assert_eq!(wanted(&first), 1);
    assert_eq!(
        plugin
            .evaluate("{}", &snapshot_in("b"), &Limits::DEFAULT)
            .await,
        first
    );
}

#[tokio::test]
async fn wasi_clocks_show_the_snapshots_time() {
    for clock in [0, 1] {
        let guest = Guest::new(format!(
            "(drop (call $clock_time_get (i32.const {clock}) (i64.const 0) (i32.const 1024)))
             (call $want (i32.wrap_i64 (i64.div_u (i64.load (i32.const 1024)) (i64.const 1000000000))))"
        ));
        let guest = guest.import("clock_time_get", "(param i32 i64 i32) (result i32)");
        assert_eq!(
            i64::from(wanted(&run(&guest).await)),
            snapshot_in("").now.as_second()
        );
    }
}

#[tokio::test]
async fn randomness_follows_from_the_time_and_the_target() {
    let guest =
        Guest::new("(drop (call $random_get (i32.const 1024) (i32.const 4))) (call $want (i32.load (i32.const 1024)))")
            .import("random_get", "(param i32 i32) (result i32)");
    let mut later = snapshot_in("a");
    later.now += SignedDuration::from_secs(1);
    let first = wanted(&run_on(&guest, &snapshot_in("a")).await);
    assert_eq!(wanted(&run_on(&guest, &snapshot_in("a")).await), first);
    assert_ne!(wanted(&run_on(&guest, &snapshot_in("b")).await), first);
    assert_ne!(wanted(&run_on(&guest, &later).await), first);
}

#[tokio::test]
async fn a_call_ignores_time_only_if_nothing_that_it_read_shows_the_time() {
    let clock = |id| {
        format!("(drop (call $clock_time_get (i32.const {id}) (i64.const 0) (i32.const 1024)))")
    };
    let input =
        |form| format!("(call $inputs/{form} (i32.const 0) (i32.const 0) (i32.const 1024))");
    let (of_clock, of_input) = ("(param i32 i64 i32) (result i32)", "(param i32 i32 i32)");
    let random = "(drop (call $random_get (i32.const 1024) (i32.const 4)))";
    for (import, signature, call, ignores_time) in [
        ("inputs/number", of_input, input("number"), true),
        ("inputs/samples", of_input, input("samples"), false),
        ("inputs/pods", of_input, input("pods"), false),
        (
            "clock/now",
            "(result i64)",
            "(drop (call $clock/now))".into(),
            false,
        ),
        ("clock_time_get", of_clock, clock(0), false),
        ("clock_time_get", of_clock, clock(1), false),
        (
            "random_get",
            "(param i32 i32) (result i32)",
            random.into(),
            false,
        ),
    ] {
        let guest =
            Guest::new(format!("{call} (call $want (i32.const 1))")).import(import, signature);
        let evaluation = run(&guest).await;
        assert_eq!(wanted(&evaluation), 1);
        assert_eq!(evaluation.ignores_time, ignores_time, "{call}");
    }
}

#[tokio::test]
async fn the_earliest_wake_counts_and_one_past_the_calendar_is_its_end() {
    for (instants, expected) in [
        (&[9000, 5000, 7000][..], Timestamp::from_second(5).unwrap()),
        (&[i64::MAX], Timestamp::MAX),
    ] {
        let calls: String = instants
            .iter()
            .map(|at| format!("(call $clock/wake-at (i64.const {at}))"))
            .collect();
        let guest =
            Guest::new(calls + "(call $want (i32.const 1))").import("clock/wake-at", "(param i64)");
        assert_eq!(run(&guest).await.wake_at, Some(expected));
    }
}

#[tokio::test]
async fn state_is_kept_only_with_a_decision() {
    let saving = |end: &str| {
        Guest::new(format!(
            "(call $state/save (i32.const 1) (i32.const 1024) (i32.const 3)) {end}"
        ))
        .import("state/save", "(param i32 i32 i32)")
        .text(1024, "new")
    };
    assert_eq!(
        run(&saving("(call $want (i32.const 1))"))
            .await
            .state
            .as_deref(),
        Some("new")
    );
    assert_eq!(
        run(&saving("(call $fail (i32.const 1024) (i32.const 3))"))
            .await
            .state,
        None
    );
}

#[tokio::test]
async fn only_inputs_that_exist_are_noted_as_read() {
    let guest = Guest::new(
        "(call $inputs/number (i32.const 1024) (i32.const 3) (i32.const 2048))
         (if (result i32) (i32.load8_u (i32.const 2048))
           (then (call $fail (i32.load (i32.const 2060)) (i32.load (i32.const 2064))))
           (else (call $want (i32.trunc_f64_u (f64.load (i32.const 2056))))))",
    );
    let guest = guest
        .import("inputs/number", "(param i32 i32 i32)")
        .text(1024, "rps");
    let mut snapshot = snapshot_in("test");
    snapshot
        .world
        .inputs
        .insert("other".into(), Arc::new(Reading::Pending));
    let unknown = run_on(&guest, &snapshot).await;
    assert_fails(&unknown, "there is no input \"rps\"");
    assert!(unknown.inputs_read.is_empty());

    snapshot
        .world
        .inputs
        .insert("rps".into(), Arc::new(Reading::Pending));
    let pending = run_on(&guest, &snapshot).await;
    assert_fails(&pending, "has no reading yet");
    assert_eq!(Vec::from_iter(pending.inputs_read), ["rps"]);

    snapshot.world.inputs.insert(
        "rps".into(),
        Arc::new(Reading::of_number(42.0, snapshot.now)),
    );
    assert_eq!(wanted(&run_on(&guest, &snapshot).await), 42);
}

#[tokio::test]
async fn a_config_that_breaks_the_schema_never_reaches_the_plugin() {
    let schema = r#"{"properties": {"size": {"type": "integer"}}, "additionalProperties": false}"#;
    let plugin =
        load(&Guest::new("(call $say (local.get $config) (local.get $length))").described(schema))
            .await;
    let description = plugin.description().unwrap();
    assert_eq!(
        (
            &*description.name,
            &*description.version,
            &*description.summary
        ),
        ("sample", "1.2", "Test")
    );

    let good = plugin
        .evaluate(r#"{"size":1}"#, &snapshot_in("test"), &Limits::DEFAULT)
        .await;
    assert_eq!(good.result.unwrap().reason, r#"{"size":1}"#);
    let bad = plugin
        .evaluate(r#"{"sise":1}"#, &snapshot_in("test"), &Limits::DEFAULT)
        .await;
    assert_eq!(
        bad.result,
        Err(Failure::Config(
            "config.sise is not a known field; did you mean size?".into()
        ))
    );
    assert_eq!(bad.usage.fuel, 0);
}
