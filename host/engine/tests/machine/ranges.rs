//! Targets that are autoscalers themselves: an HPA, or a group that accepts 0.

use trimsail_engine::{Direction::*, PAUSE, PluginState, Range, Verdict::*};

use crate::{harness::*, scripts::*};

/// An HPA of 2..8 that has its workload at 5.
fn hpa() -> Harness {
    Harness::at(5).hpa(2, 8)
}

fn edit(test: &mut Harness, min: u32, max: u32) {
    test.set_range(Range { min, max });
    test.settle();
}

#[test]
fn each_verdict_reshapes_the_pair_and_its_own_comes_back() {
    for (verdicts, expected) in [
        (&[bound(6, 30)][..], (6, 30)),
        (&[bound(4, None)], (4, 8)),
        (&[bound(12, None)], (12, 12)),
        (&[bound(None, 1)], (1, 1)),
        (&[bound(0, None)], (1, 8)),
        (&[Want(6)], (6, 8)),
        (&[Want(1)], (2, 8)),
        (&[Want(50)], (8, 8)),
        (&[Want(50), bound(None, 30)], (30, 30)),
        (&[Pin(20)], (20, 20)),
        (&[Hold(Down)], (5, 8)),
        (&[Hold(Up)], (2, 5)),
        (&[Hold(Both)], (5, 5)),
    ] {
        let mut test = hpa();
        test.say(CLOCK, verdicts);
        assert_eq!(test.range(), expected, "{verdicts:?}");
        test.restart();
        test.say(CLOCK, &[]);
        assert_eq!(
            (test.range(), test.writes()),
            ((2, 8), vec![]),
            "{verdicts:?}"
        );
    }
}

#[test]
fn the_limits_clamp_both_ends_and_pause_beats_them() {
    let mut test = hpa().limits(3, 10);
    test.say(CLOCK, &[bound(1, 30)]);
    assert_eq!(test.range(), (3, 10));
    assert!(test.outcome_of(BASE).limited.is_some());
    test.say(PAUSE, &[Pin(20)]);
    assert_eq!(test.range(), (20, 20));
}

#[test]
fn a_maximum_of_zero_puts_the_workload_to_sleep_and_leaves_the_hpa_its_pair() {
    let mut test = hpa();
    test.settle();
    test.scale(7);
    assert_eq!(
        [test.say(CLOCK, &[ASLEEP]), test.restart(), test.scale(3)],
        [0; 3]
    );
    assert_eq!(test.range(), (2, 8));
    assert_eq!(test.say(CLOCK, &[]), 7);
}

#[test]
fn a_workload_wakes_inside_the_pair_that_is_then_in_force() {
    let mut test = hpa();
    test.say(CLOCK, &[ASLEEP]);
    assert_eq!(
        (test.say(CLOCK, &[bound(10, 30)]), test.range()),
        (10, (10, 30))
    );
}

#[test]
fn a_workload_that_is_deployed_during_a_sleep_is_woken() {
    let mut test = Harness::at(0).hpa(2, 8);
    assert_eq!(
        [
            test.say(CLOCK, &[ASLEEP]),
            test.scale(3),
            test.restart(),
            test.say(CLOCK, &[])
        ],
        [0, 0, 0, 3]
    );
}

#[test]
fn a_persons_zero_under_an_hpa_stands_and_is_reported() {
    let mut test = hpa();
    test.settle();
    assert_eq!(
        [
            test.scale(0),
            test.say(CLOCK, &[ASLEEP]),
            test.say(CLOCK, &[bound(3, None)])
        ],
        [0; 3]
    );
    assert!(test.outcome().reason.contains("its HPA is off"));
    test.scale(3);
    assert_eq!(test.outcome().reason, "clock: at least 3");
}

#[test]
fn an_hpa_whose_own_minimum_is_zero_keeps_it() {
    let mut test = Harness::at(5).hpa(0, 8);
    assert_eq!((test.wait(60), test.scale(0), test.range()), (5, 0, (0, 8)));
}

#[test]
fn a_group_takes_zero_as_its_pair() {
    let mut test = Harness::at(5).group(2, 8);
    test.say(CLOCK, &[ASLEEP]);
    assert_eq!(test.range(), (0, 0));
    test.scale(0);
    test.say(CLOCK, &[]);
    assert_eq!((test.range(), test.writes()), ((2, 8), vec![]));
}

#[test]
fn the_end_that_a_person_edits_becomes_the_hpas_own() {
    for (edited, own) in [
        ((6, 40), (2, 40)),
        ((3, 30), (3, 8)),
        ((2, 8), (2, 8)),
        ((10, 30), (10, 30)),
    ] {
        let mut test = hpa();
        test.say(CLOCK, &[bound(6, 30)]);
        edit(&mut test, edited.0, edited.1);
        assert_eq!(test.range(), (6, 30));
        test.say(CLOCK, &[]);
        assert_eq!(test.range(), own, "{edited:?}");
    }
}

#[test]
fn a_want_raises_the_minimum_at_the_pace_of_behavior() {
    let mut test = Harness::at(2).hpa(2, 50).damped();
    test.want(20);
    assert_eq!(test.range(), (6, 50));
    test.scale(6);
    assert_eq!(test.range(), (6, 50));
    test.wait(30);
    assert_eq!(test.range(), (20, 50));
    test.want(1);
    test.wait(299);
    assert_eq!(test.range(), (20, 50));
    test.wait(1);
    assert_eq!(test.range(), (2, 50));
}

#[test]
fn a_raised_minimum_outlasts_an_outage_and_any_number_of_failovers() {
    let mut test = hpa();
    test.want(6);
    test.fail(LOAD);
    test.restart();
    test.set_plugin(LOAD, PluginState::Loading);
    test.restart();
    test.restart();
    assert_eq!(test.range(), (6, 8));
    test.want(3);
    assert_eq!(test.range(), (3, 8));
}

#[test]
fn a_failing_policy_keeps_the_ends_that_it_raised_and_loses_those_that_it_lowered() {
    for (verdict, expected) in [
        (bound(6, 30), (6, 30)),
        (bound(3, 4), (3, 8)),
        (ASLEEP, (2, 8)),
    ] {
        let mut test = hpa();
        test.say(CLOCK, &[verdict]);
        assert_eq!((test.fail(CLOCK), test.range()), (5, expected), "{verdict}");
    }
}

#[test]
fn an_hpa_that_moves_its_workload_is_no_competing_writer() {
    let mut test = hpa();
    test.say(CLOCK, &[Hold(Up)]);
    for count in [4, 3, 2] {
        test.scale(count);
    }
    assert_eq!((test.range(), test.outcome().contested), ((2, 2), false));
}

#[test]
fn a_writer_that_keeps_resetting_the_pair_causes_a_back_off() {
    let mut test = hpa();
    test.say(CLOCK, &[bound(4, 6)]);
    (0..3).for_each(|_| edit(&mut test, 2, 8));
    assert_eq!((test.range(), test.outcome().contested), ((4, 8), true));
    test.wait(30);
    assert_eq!(test.range(), (4, 6));
}

#[test]
fn deleting_the_scaler_restores_the_pair_and_wakes_the_workload() {
    for verdict in [bound(6, 30), ASLEEP] {
        let mut test = hpa();
        test.say(CLOCK, &[verdict]);
        assert_eq!((test.delete(BASE), test.range()), (5, (2, 8)));
    }
}

#[test]
fn a_stored_sleep_stops_nothing_until_its_policy_has_run_again() {
    for mut test in [Harness::at(5), hpa()] {
        test.say(CLOCK, &[ASLEEP]);
        test.crash();
        test.set_count(7);
        test.timetable(CLOCK, &[(0, &[])]);
        test.set_plugin(CLOCK, PluginState::Loading);
        assert_eq!(test.settle(), 7);

        test.set_plugin(CLOCK, PluginState::Ready { digest: "v".into() });
        assert_eq!((test.settle(), test.baseline()), (7, 7));
    }
}

#[test]
fn a_selector_leaves_the_hpa_of_a_stopped_workload_alone() {
    let mut test = Harness::at(0).hpa(2, 8);
    test.scaler(BASE).rule.is_selector = true;
    test.say(CLOCK, &[bound(12, None)]);
    assert_eq!((test.count(), test.range()), (0, (2, 8)));
    assert!(test.outcome_of(BASE).skips_stopped);
}
