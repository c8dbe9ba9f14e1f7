//! How verdicts, the limits and the pause combine.

use trimsail_engine::{
    Decision, Direction::*, Failure, Health, PAUSE, PluginState, Stage, Verdict::*,
};

use crate::{harness::*, scripts::*};

#[test]
fn with_no_verdict_nothing_is_written() {
    let mut test = Harness::at(4);
    assert_eq!((test.wait(3600), test.writes()), (4, vec![]));
    assert_eq!(test.outcome().reason, "at its baseline of 4");
}

#[test]
fn the_largest_want_wins_and_is_named() {
    let mut test = Harness::at(4);
    test.want(6);
    assert_eq!(
        (test.say(CLOCK, &[Want(2), Want(9)]), test.baseline()),
        (9, 9)
    );
    assert!(test.outcome().reason.starts_with("clock: "));
    assert_eq!(test.say(CLOCK, &[Want(2)]), 6);
    assert_eq!(test.outcome().reason, "load: want 6");
}

#[test]
fn the_baseline_stays_when_a_want_goes() {
    let mut test = Harness::at(4);
    test.want(9);
    assert_eq!(test.say(LOAD, &[]), 9);
}

#[test]
fn bounds_apply_in_turn_then_the_last_pin_then_the_holds() {
    for (first, second, expected) in [
        (&[bound(6, None)][..], &[][..], 6),
        (&[bound(2, 9)], &[], 4),
        (&[bound(8, None)], &[bound(None, 3)], 3),
        (&[bound(None, 3)], &[bound(8, None)], 8),
        (&[Pin(7)], &[bound(None, 3)], 7),
        (&[Pin(7)], &[Pin(2)], 2),
        (&[Hold(Up)], &[Pin(7)], 4),
        (&[Hold(Up)], &[Pin(2)], 2),
        (&[Hold(Down)], &[ASLEEP], 4),
        (&[Hold(Down)], &[bound(6, None)], 6),
        (&[Hold(Both), Want(9)], &[], 4),
        (&[Hold(Up), Want(9)], &[Hold(Down)], 4),
    ] {
        let mut test = Harness::at(4);
        test.timetable(LOAD, &[(0, first)]);
        assert_eq!(
            test.say(CLOCK, second),
            expected,
            "{first:?}, then {second:?}"
        );
    }
}

#[test]
fn a_bound_is_not_damped_either_way() {
    let mut test = Harness::at(4).damped();
    assert_eq!(test.say(CLOCK, &[bound(100, None)]), 100);
    assert_eq!(test.say(CLOCK, &[]), 4);
}

#[test]
fn the_limits_beat_every_listed_verdict_and_say_so() {
    for (verdict, expected, limit) in [
        (Want(90), 10, "maxReplicas 10"),
        (bound(50, None), 10, "maxReplicas 10"),
        (Pin(50), 10, "maxReplicas 10"),
        (ASLEEP, 2, "minReplicas 2"),
    ] {
        let mut test = Harness::at(4).limits(2, 10);
        assert_eq!(test.say(CLOCK, &[verdict]), expected, "{verdict}");
        let outcome = test.outcome();
        assert!(
            outcome.reason.ends_with(&format!("held to {limit}")),
            "{outcome:?}"
        );
        assert!(
            outcome.rules[0]
                .limited
                .as_ref()
                .is_some_and(|why| why.contains(limit) && why.contains(CLOCK)),
            "{outcome:?}"
        );
    }
    assert_eq!(Harness::at(40).limits(2, 10).say(CLOCK, &[FROZEN]), 10);
}

#[test]
fn a_want_under_the_minimum_and_a_bound_inside_the_limits_are_routine() {
    for verdict in [Want(0), bound(10, None)] {
        let mut test = Harness::at(4).limits(2, 10);
        test.say(CLOCK, &[verdict]);
        assert_eq!(test.outcome_of(BASE).limited, None, "{verdict}");
    }
}

#[test]
fn a_want_reaches_zero_only_when_the_minimum_is_zero() {
    assert_eq!(Harness::at(4).want(0), 1);
    assert_eq!(Harness::at(4).say(CLOCK, &[Pin(0)]), 0);
    let mut test = Harness::at(4).limits(0, None);
    assert_eq!([test.want(0), test.restart(), test.want(3)], [0, 0, 3]);
}

#[test]
fn a_verdict_above_a_thousand_needs_a_maximum() {
    for verdict in [Want(1001), Pin(u32::MAX), bound(1001, None)] {
        let mut test = Harness::at(4);
        assert_eq!(test.say(LOAD, &[verdict]), 4);
        let health = &test.policy(LOAD).health;
        assert!(
            matches!(health, Health::Failing(Failure::Other(cause)) if cause.contains("set spec.maxReplicas"))
        );
        assert_eq!(
            Harness::at(4).limits(None, 1001).say(LOAD, &[verdict]),
            1001
        );
    }
    assert_eq!(Harness::at(4).want(1000), 1000);
}

#[test]
fn a_bound_that_crosses_is_a_failure() {
    let mut test = Harness::at(4);
    assert_eq!(
        (test.say(LOAD, &[bound(9, 8)]), test.policy(LOAD).failures),
        (4, 1)
    );
}

#[test]
fn pause_beats_the_limits_and_every_policy() {
    let mut test = Harness::at(4).limits(2, 10);
    test.say(CLOCK, &[Pin(6), FROZEN]);
    assert_eq!(
        [
            test.say(PAUSE, &[Pin(0)]),
            test.say(PAUSE, &[Pin(50)]),
            test.say(PAUSE, &[FROZEN])
        ],
        [0, 50, 50]
    );
    assert_eq!(test.outcome().reason, "pause: hold");
}

#[test]
fn not_being_paused_is_a_reason_only_after_a_pause() {
    let not_paused = |_: &_| {
        Ok(Decision {
            verdicts: vec![],
            reason: "not paused".into(),
        })
        .into()
    };
    let mut test = Harness::at(4);
    test.script(PAUSE, not_paused);
    assert_eq!(
        (test.settle(), test.outcome().reason.as_str()),
        (4, "at its baseline of 4")
    );
    test.say(PAUSE, &[Pin(0)]);
    test.script(PAUSE, not_paused);
    assert_eq!(
        (test.settle(), test.outcome().reason.as_str()),
        (4, "at its baseline of 4 (pause: not paused)")
    );
}

#[test]
fn a_pause_one_way_lets_the_count_move_the_other() {
    let mut test = Harness::at(4);
    test.say(PAUSE, &[Hold(Down)]);
    assert_eq!([test.want(2), test.want(8), test.want(3)], [4, 8, 8]);
    assert_eq!(
        [test.say(PAUSE, &[Hold(Up)]), test.want(8), test.want(2)],
        [3, 3, 2]
    );
}

#[test]
fn pause_needs_no_input_and_no_other_plugin() {
    let mut test = Harness::at(4).fallback(1, 9);
    test.set_plugin(CLOCK, PluginState::Loading);
    test.script(LOAD, |_| failure("connection refused"));
    assert_eq!(test.say(PAUSE, &[Pin(0)]), 0);
}

#[test]
fn a_pause_that_fails_holds_both_ways() {
    let mut test = Harness::at(4);
    test.fail(PAUSE);
    assert_eq!([test.want(9), test.want(1)], [4, 4]);
    assert_eq!(
        test.outcome().reason,
        "pause is failing, so the count is held"
    );
    assert_eq!(test.say(PAUSE, &[]), 1);
}

#[test]
fn nothing_moves_until_pause_has_answered() {
    let mut test = Harness::at(1).damped();
    assert_eq!(test.want(50), 5);
    test.set_plugin(PAUSE, PluginState::Loading);
    assert_eq!(test.wait(600), 5);
    assert_eq!(test.say(PAUSE, &[]), 10);
}

#[test]
fn a_pause_in_an_old_checkpoint_drives_no_write() {
    let mut test = Harness::at(4);
    test.say(PAUSE, &[Pin(0)]);
    test.crash();
    test.set_count(6);
    test.set_plugin(PAUSE, PluginState::Loading);
    assert_eq!([test.wait(60), test.say(PAUSE, &[])], [6, 6]);
    assert_eq!(test.writes(), [(0, 0)]);
}

#[test]
fn the_steps_show_how_the_count_came_about() {
    let mut test = Harness::at(4).limits(None, 20).damped();
    test.timetable(CLOCK, &[(0, &[bound(None, 6)])]);
    test.timetable(LOAD, &[(0, &[Want(30)])]);
    test.next_effect();
    let steps: Vec<_> = test
        .outcome()
        .steps
        .iter()
        .map(|step| (step.stage, step.result.min))
        .collect();
    assert_eq!(
        steps,
        [
            (Stage::Baseline, 4),
            (Stage::Want, 30),
            (Stage::Limits, 20),
            (Stage::Damping, 8),
            (Stage::Bound, 6)
        ]
    );
    assert_eq!(test.outcome().reason, "clock: at most 6");
}
