//! Policies that fail, or have yet to answer.

use std::sync::Arc;

use trimsail_engine::{
    Cadence, Direction::*, Evaluation, Failure, Health, PluginState, Reading, Verdict::*,
};

use crate::{harness::*, scripts::*};

fn following(test: Harness) -> Harness {
    let mut test = test.input("queue", Cadence::Polled);
    test.follow("queue");
    test
}

/// The count after each of some polls, an interval apart.
fn poll<const N: usize>(test: &mut Harness, values: [f64; N]) -> [u32; N] {
    values.map(|value| {
        test.wait(15);
        test.read("queue", value)
    })
}

const DOWN: f64 = f64::NAN;

#[test]
fn while_a_policy_fails_another_can_grow_the_baseline_but_not_shrink_it() {
    let mut test = Harness::at(6);
    test.fail(CLOCK);
    assert_eq!([test.want(2), test.want(9), test.want(2)], [6, 9, 9]);
    assert!(test.outcome().reason.contains("not shrinking"));
    assert_eq!(test.say(CLOCK, &[]), 2);
}

#[test]
fn a_bound_still_shrinks_while_another_policy_fails() {
    let mut test = Harness::at(6).fallback(1, 9);
    assert_eq!([test.fail(LOAD), test.say(CLOCK, &[ASLEEP])], [9, 0]);
}

#[test]
fn a_failing_policy_keeps_what_held_the_count_up_and_loses_what_held_it_down() {
    for (verdict, expected) in [
        (ASLEEP, 4),
        (bound(6, 6), 6),
        (bound(None, 2), 4),
        (Pin(9), 9),
        (Pin(1), 4),
    ] {
        let mut test = Harness::at(4);
        test.say(CLOCK, &[verdict]);
        assert_eq!(
            [test.fail(CLOCK), test.restart()],
            [expected; 2],
            "{verdict}"
        );
    }
    for (hold, kept) in [(Both, 8), (Down, 8), (Up, 4)] {
        let mut test = Harness::at(4);
        test.say(CLOCK, &[bound(8, None)]);
        test.say(CLOCK, &[Hold(hold)]);
        assert_eq!([test.fail(CLOCK), test.want(12)], [kept, 12], "{hold:?}");
    }
}

#[test]
fn a_failing_pin_still_beats_a_bound() {
    let mut test = Harness::at(4);
    test.say(LOAD, &[Pin(6)]);
    assert_eq!([test.say(CLOCK, &[ASLEEP]), test.fail(LOAD)], [6, 6]);
    assert_eq!(
        test.outcome().reason,
        "load is failing, so its last minimum stands"
    );
}

#[test]
fn a_plugin_that_goes_missing_wakes_the_workload_and_says_why() {
    let mut test = Harness::at(4);
    test.say(CLOCK, &[ASLEEP]);
    test.set_plugin(CLOCK, PluginState::Missing("no such plugin".into()));
    assert_eq!(test.settle(), 4);
    assert_eq!(
        test.policy(CLOCK).health,
        Health::Failing(Failure::Missing("no such plugin".into()))
    );
    assert_eq!(
        test.outcome().reason,
        "at its baseline of 4 (clock is failing)"
    );
}

#[test]
fn a_plugin_that_is_loading_after_a_restart_leaves_the_workload_asleep() {
    let mut test = Harness::at(4).fallback(1, 9);
    test.say(LOAD, &[ASLEEP]);
    test.set_plugin(LOAD, PluginState::Loading);
    assert_eq!([test.restart(), test.wait(600)], [0, 0]);
    assert_eq!((test.baseline(), test.policy(LOAD).failures), (4, 0));
}

#[test]
fn the_fallback_waits_for_its_failures_in_a_row() {
    let mut test = following(Harness::at(2).fallback(3, 10));
    assert_eq!(
        poll(&mut test, [2.0, DOWN, DOWN, 2.0, DOWN, DOWN, DOWN]),
        [2, 2, 2, 2, 2, 2, 10]
    );
    assert_eq!(
        test.outcome().reason,
        "load is failing, so its fallback of 10 applies"
    );
    assert_eq!(poll(&mut test, [3.0]), [3]);
}

#[test]
fn a_fallback_never_shrinks_and_a_larger_want_beats_it() {
    let mut test = following(Harness::at(8).fallback(1, 5));
    assert_eq!(poll(&mut test, [DOWN, DOWN]), [8, 8]);
    assert_eq!(test.say(CLOCK, &[Want(12)]), 12);
}

#[test]
fn a_fallback_leaves_zero() {
    let mut test = following(Harness::at(2).limits(0, None).fallback(2, 3));
    assert_eq!(poll(&mut test, [0.0, DOWN, DOWN]), [0, 0, 3]);
}

#[test]
fn many_failures_in_one_interval_count_as_one() {
    let mut test = following(Harness::at(2).fallback(2, 10));
    assert_eq!([DOWN; 5].map(|value| test.read("queue", value)), [2; 5]);
    assert_eq!(poll(&mut test, [DOWN]), [10]);
}

#[test]
fn a_policy_with_no_input_reaches_its_fallback_by_the_clock() {
    let mut test = Harness::at(2).fallback(3, 10);
    test.fail(LOAD);
    test.wait(60);
    assert_eq!(test.writes(), [(30, 10)]);
}

#[test]
fn the_count_of_failures_survives_a_restart() {
    let mut test = following(Harness::at(2).fallback(3, 10));
    poll(&mut test, [DOWN, DOWN]);
    test.inputs
        .insert("queue".into(), Arc::new(Reading::Pending));
    assert_eq!(test.restart(), 2);
    assert_eq!(poll(&mut test, [DOWN]), [10]);
}

#[test]
fn a_long_outage_stops_rewriting_the_checkpoint() {
    let mut test = following(Harness::at(2).fallback(2, 10));
    poll(&mut test, [DOWN; 2]);
    test.effects.clear();
    poll(&mut test, [DOWN; 20]);
    assert_eq!(test.effects, []);
}

#[test]
fn waiting_for_a_first_reading_is_no_failure_but_stops_shrinking() {
    let mut test = following(Harness::at(6).fallback(1, 10));
    assert_eq!([test.say(CLOCK, &[Want(2)]), test.wait(600)], [6, 6]);
    assert_eq!(test.policy(LOAD).health, Health::Waiting);
    assert_eq!(test.read("queue", 1.0), 2);
}

#[test]
fn a_want_from_a_checkpoint_is_not_acted_on() {
    let mut test = following(Harness::at(2));
    test.say(CLOCK, &[bound(None, 8)]);
    test.read("queue", 9.0);
    assert_eq!(
        test.saved().rules[0].policies[0].decision.verdicts,
        [Want(9)]
    );
    test.crash();
    test.inputs
        .insert("queue".into(), Arc::new(Reading::Pending));
    assert_eq!(test.scale(3), 3);
}

#[test]
fn state_survives_a_restart_a_reload_and_a_failure_but_not_another_plugin() {
    let mut test = Harness::at(1);
    test.script(LOAD, counter);
    assert_eq!([test.settle(), test.restart(), test.fail(LOAD)], [1, 2, 2]);
    test.script(LOAD, counter);
    assert_eq!(test.settle(), 3);
    test.script("other", counter);
    Arc::make_mut(&mut test.plan.policies[0]).plugin = "other".into();
    assert_eq!(test.settle(), 1);
}

#[test]
fn a_new_version_that_fails_on_old_state_runs_without_it() {
    let mut test = Harness::at(4);
    test.script(LOAD, |_| Evaluation {
        state: Some("old format".into()),
        ..answer(&[])
    });
    test.settle();
    test.script(LOAD, counter);
    assert_eq!(test.settle(), 1);
}
