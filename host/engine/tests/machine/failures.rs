//! Policies that fail, or have yet to answer.

use std::sync::Arc;

use trimsail_engine::{
    Cadence, Direction::*, Evaluation, Failure, Health, PluginState, Reading, Snapshot, Verdict::*,
};

use crate::rig::*;

fn following(rig: Rig) -> Rig {
    let mut rig = rig.input("queue", Cadence::Polled);
    rig.follow("queue");
    rig
}

/// The count after each of some polls, an interval apart.
fn poll<const N: usize>(rig: &mut Rig, values: [f64; N]) -> [u32; N] {
    values.map(|value| {
        rig.wait(15);
        rig.read("queue", value)
    })
}

const DOWN: f64 = f64::NAN;

#[test]
fn while_a_policy_fails_another_can_grow_the_baseline_but_not_shrink_it() {
    let mut rig = Rig::at(6);
    rig.fail(CLOCK);
    assert_eq!([rig.want(2), rig.want(9), rig.want(2)], [6, 9, 9]);
    assert!(rig.outcome().reason.contains("not shrinking"));
    assert_eq!(rig.say(CLOCK, &[]), 2);
}

#[test]
fn a_bound_still_shrinks_while_another_policy_fails() {
    let mut rig = Rig::at(6).fallback(1, 9);
    assert_eq!([rig.fail(LOAD), rig.say(CLOCK, &[ASLEEP])], [9, 0]);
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
        let mut rig = Rig::at(4);
        rig.say(CLOCK, &[verdict]);
        assert_eq!([rig.fail(CLOCK), rig.restart()], [expected; 2], "{verdict}");
    }
    for (hold, kept) in [(Both, 8), (Down, 8), (Up, 4)] {
        let mut rig = Rig::at(4);
        rig.say(CLOCK, &[bound(8, None)]);
        rig.say(CLOCK, &[Hold(hold)]);
        assert_eq!([rig.fail(CLOCK), rig.want(12)], [kept, 12], "{hold:?}");
    }
}

#[test]
fn a_failing_pin_still_beats_a_bound() {
    let mut rig = Rig::at(4);
    rig.say(LOAD, &[Pin(6)]);
    assert_eq!([rig.say(CLOCK, &[ASLEEP]), rig.fail(LOAD)], [6, 6]);
    assert_eq!(
        rig.outcome().reason,
        "load is failing, so its last minimum stands"
    );
}

#[test]
fn a_plugin_that_goes_missing_wakes_the_workload_and_says_why() {
    let mut rig = Rig::at(4);
    rig.say(CLOCK, &[ASLEEP]);
    rig.set_plugin(CLOCK, PluginState::Missing("no such plugin".into()));
    assert_eq!(rig.settle(), 4);
    assert_eq!(
        rig.saved().policies[1].health,
        Health::Failing(Failure::Missing("no such plugin".into()))
    );
    assert_eq!(
        rig.outcome().reason,
        "at its baseline of 4 (clock is failing)"
    );
}

#[test]
fn a_plugin_that_is_loading_after_a_restart_leaves_the_workload_asleep() {
    let mut rig = Rig::at(4).fallback(1, 9);
    rig.say(LOAD, &[ASLEEP]);
    rig.set_plugin(LOAD, PluginState::Loading);
    assert_eq!([rig.restart(), rig.wait(600)], [0, 0]);
    assert_eq!((rig.baseline(), rig.saved().policies[0].failures), (4, 0));
}

#[test]
fn the_fallback_waits_for_its_failures_in_a_row() {
    let mut rig = following(Rig::at(2).fallback(3, 10));
    assert_eq!(
        poll(&mut rig, [2.0, DOWN, DOWN, 2.0, DOWN, DOWN, DOWN]),
        [2, 2, 2, 2, 2, 2, 10]
    );
    assert_eq!(
        rig.outcome().reason,
        "load is failing, so its fallback of 10 applies"
    );
    assert_eq!(poll(&mut rig, [3.0]), [3]);
}

#[test]
fn a_fallback_never_shrinks_and_a_larger_want_beats_it() {
    let mut rig = following(Rig::at(8).fallback(1, 5));
    assert_eq!(poll(&mut rig, [DOWN, DOWN]), [8, 8]);
    assert_eq!(rig.say(CLOCK, &[Want(12)]), 12);
}

#[test]
fn a_fallback_leaves_zero() {
    let mut rig = following(Rig::at(2).limits(0, None).fallback(2, 3));
    assert_eq!(poll(&mut rig, [0.0, DOWN, DOWN]), [0, 0, 3]);
}

#[test]
fn many_failures_in_one_interval_count_as_one() {
    let mut rig = following(Rig::at(2).fallback(2, 10));
    assert_eq!([DOWN; 5].map(|value| rig.read("queue", value)), [2; 5]);
    assert_eq!(poll(&mut rig, [DOWN]), [10]);
}

#[test]
fn a_policy_with_no_input_reaches_its_fallback_by_the_clock() {
    let mut rig = Rig::at(2).fallback(3, 10);
    rig.fail(LOAD);
    rig.wait(60);
    assert_eq!(rig.writes(), [(30, 10)]);
}

#[test]
fn the_count_of_failures_survives_a_restart() {
    let mut rig = following(Rig::at(2).fallback(3, 10));
    poll(&mut rig, [DOWN, DOWN]);
    rig.world
        .inputs
        .insert("queue".into(), Arc::new(Reading::Pending));
    assert_eq!(rig.restart(), 2);
    assert_eq!(poll(&mut rig, [DOWN]), [10]);
}

#[test]
fn a_long_outage_stops_rewriting_status() {
    let mut rig = following(Rig::at(2).fallback(2, 10));
    poll(&mut rig, [DOWN; 2]);
    rig.effects.clear();
    poll(&mut rig, [DOWN; 20]);
    assert_eq!(rig.effects, []);
}

#[test]
fn waiting_for_a_first_reading_is_no_failure_but_stops_shrinking() {
    let mut rig = following(Rig::at(6).fallback(1, 10));
    assert_eq!([rig.say(CLOCK, &[Want(2)]), rig.wait(600)], [6, 6]);
    assert_eq!(rig.saved().policies[0].health, Health::Waiting);
    assert_eq!(rig.read("queue", 1.0), 2);
}

#[test]
fn a_want_from_status_is_not_acted_on() {
    let mut rig = following(Rig::at(2));
    rig.read("queue", 9.0);
    rig.crash();
    rig.world
        .inputs
        .insert("queue".into(), Arc::new(Reading::Pending));
    assert_eq!(rig.scale(3), 3);
}

/// Wants one more than it saved last, and fails on state that it cannot read.
fn counter(snapshot: &Snapshot) -> Evaluation {
    match snapshot.state.as_deref().unwrap_or("0").parse::<u32>() {
        Ok(last) => Evaluation {
            state: Some((last + 1).to_string()),
            ..answer(&[Want(last + 1)])
        },
        Err(_) => failure("unreadable state"),
    }
}

#[test]
fn state_survives_a_restart_a_reload_and_a_failure_but_not_another_plugin() {
    let mut rig = Rig::at(1);
    rig.script(LOAD, counter);
    assert_eq!([rig.settle(), rig.restart(), rig.fail(LOAD)], [1, 2, 2]);
    rig.script(LOAD, counter);
    assert_eq!(rig.settle(), 3);
    rig.script("other", counter);
    Arc::make_mut(&mut rig.plan.policies[0]).plugin = "other".into();
    assert_eq!(rig.settle(), 1);
}

#[test]
fn a_new_version_that_fails_on_old_state_runs_without_it() {
    let mut rig = Rig::at(4);
    rig.script(LOAD, |_| Evaluation {
        state: Some("old format".into()),
        ..answer(&[])
    });
    rig.settle();
    rig.script(LOAD, counter);
    assert_eq!(rig.settle(), 1);
}

#[test]
fn state_past_its_share_of_status_is_a_failure() {
    for (limit, expected) in [(10, 9), (9, 4)] {
        let mut rig = Rig::at(4);
        rig.settle();
        rig.machine().limit_state(limit);
        rig.script(LOAD, |_| Evaluation {
            state: Some("x".repeat(10)),
            ..answer(&[Want(9)])
        });
        assert_eq!(rig.settle(), expected);
    }
}
