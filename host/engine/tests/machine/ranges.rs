//! Targets that are autoscalers themselves: an HPA, or a group that accepts 0.

use trimsail_engine::{Direction::*, PAUSE, PluginState, Position, Range, Verdict::*};

use crate::rig::*;

/// An HPA of 2..8 that has its workload at 5.
fn hpa() -> Rig {
    Rig::at(5).hpa(2, 8)
}

fn edit(rig: &mut Rig, min: u32, max: u32) {
    rig.set_range(Range { min, max });
    rig.settle();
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
        let mut rig = hpa();
        rig.say(CLOCK, verdicts);
        assert_eq!(rig.range(), expected, "{verdicts:?}");
        rig.restart();
        rig.say(CLOCK, &[]);
        assert_eq!(
            (rig.range(), rig.writes()),
            ((2, 8), vec![]),
            "{verdicts:?}"
        );
    }
}

#[test]
fn the_limits_clamp_both_ends_and_pause_beats_them() {
    let mut rig = hpa().limits(3, 10);
    rig.say(CLOCK, &[bound(1, 30)]);
    assert_eq!(rig.range(), (3, 10));
    assert!(rig.outcome().limited.is_some());
    rig.say(PAUSE, &[Pin(20)]);
    assert_eq!(rig.range(), (20, 20));
}

#[test]
fn a_maximum_of_zero_puts_the_workload_to_sleep_and_leaves_the_hpa_its_pair() {
    let mut rig = hpa();
    rig.settle();
    rig.scale(7);
    assert_eq!(
        [rig.say(CLOCK, &[ASLEEP]), rig.restart(), rig.scale(3)],
        [0; 3]
    );
    assert_eq!(rig.range(), (2, 8));
    assert_eq!(rig.say(CLOCK, &[]), 7);
}

#[test]
fn a_workload_wakes_inside_the_pair_that_is_then_in_force() {
    let mut rig = hpa();
    rig.say(CLOCK, &[ASLEEP]);
    assert_eq!(
        (rig.say(CLOCK, &[bound(10, 30)]), rig.range()),
        (10, (10, 30))
    );
}

#[test]
fn a_workload_that_is_deployed_during_a_sleep_is_woken() {
    let mut rig = Rig::at(0).hpa(2, 8);
    assert_eq!(
        [
            rig.say(CLOCK, &[ASLEEP]),
            rig.scale(3),
            rig.restart(),
            rig.say(CLOCK, &[])
        ],
        [0, 0, 0, 3]
    );
}

#[test]
fn a_persons_zero_under_an_hpa_stands_and_is_reported() {
    let mut rig = hpa();
    rig.settle();
    assert_eq!(
        [
            rig.scale(0),
            rig.say(CLOCK, &[ASLEEP]),
            rig.say(CLOCK, &[bound(3, None)])
        ],
        [0; 3]
    );
    assert!(rig.outcome().reason.contains("its HPA is off"));
    rig.scale(3);
    assert_eq!(rig.outcome().reason, "clock: at least 3");
}

#[test]
fn an_hpa_whose_own_minimum_is_zero_keeps_it() {
    let mut rig = Rig::at(5).hpa(0, 8);
    assert_eq!((rig.wait(60), rig.scale(0), rig.range()), (5, 0, (0, 8)));
}

#[test]
fn a_group_takes_zero_as_its_pair() {
    let mut rig = Rig::at(5).group(2, 8);
    rig.say(CLOCK, &[ASLEEP]);
    assert_eq!(rig.range(), (0, 0));
    rig.scale(0);
    rig.say(CLOCK, &[]);
    assert_eq!((rig.range(), rig.writes()), ((2, 8), vec![]));
}

#[test]
fn the_end_that_a_person_edits_becomes_the_hpas_own() {
    for (edited, own) in [
        ((6, 40), (2, 40)),
        ((3, 30), (3, 8)),
        ((2, 8), (2, 8)),
        ((10, 30), (10, 30)),
    ] {
        let mut rig = hpa();
        rig.say(CLOCK, &[bound(6, 30)]);
        edit(&mut rig, edited.0, edited.1);
        assert_eq!(rig.range(), (6, 30));
        rig.say(CLOCK, &[]);
        assert_eq!(rig.range(), own, "{edited:?}");
    }
}

#[test]
fn a_want_raises_the_minimum_at_the_pace_of_behavior() {
    let mut rig = Rig::at(2).hpa(2, 50).damped();
    rig.want(20);
    assert_eq!(rig.range(), (6, 50));
    rig.scale(6);
    assert_eq!(rig.range(), (6, 50));
    rig.wait(30);
    assert_eq!(rig.range(), (20, 50));
    rig.want(1);
    rig.wait(299);
    assert_eq!(rig.range(), (20, 50));
    rig.wait(1);
    assert_eq!(rig.range(), (2, 50));
}

#[test]
fn a_raised_minimum_outlasts_an_outage_and_any_number_of_failovers() {
    let mut rig = hpa();
    rig.want(6);
    rig.fail(LOAD);
    rig.restart();
    rig.set_plugin(LOAD, PluginState::Loading);
    rig.restart();
    rig.restart();
    assert_eq!(rig.range(), (6, 8));
    rig.want(3);
    assert_eq!(rig.range(), (3, 8));
}

#[test]
fn a_failing_policy_keeps_the_ends_that_it_raised_and_loses_those_that_it_lowered() {
    for (verdict, expected) in [
        (bound(6, 30), (6, 30)),
        (bound(3, 4), (3, 8)),
        (ASLEEP, (2, 8)),
    ] {
        let mut rig = hpa();
        rig.say(CLOCK, &[verdict]);
        assert_eq!((rig.fail(CLOCK), rig.range()), (5, expected), "{verdict}");
    }
}

#[test]
fn an_hpa_that_moves_its_workload_is_no_rival() {
    let mut rig = hpa();
    rig.say(CLOCK, &[Hold(Up)]);
    for count in [4, 3, 2] {
        rig.scale(count);
    }
    assert_eq!((rig.range(), rig.outcome().contested), ((2, 2), false));
}

#[test]
fn a_writer_that_keeps_resetting_the_pair_is_one() {
    let mut rig = hpa();
    rig.say(CLOCK, &[bound(4, 6)]);
    (0..3).for_each(|_| edit(&mut rig, 2, 8));
    assert_eq!((rig.range(), rig.outcome().contested), ((4, 8), true));
    rig.wait(30);
    assert_eq!(rig.range(), (4, 6));
}

#[test]
fn letting_go_restores_the_pair_and_wakes_the_workload() {
    for verdict in [bound(6, 30), ASLEEP] {
        let mut rig = hpa();
        rig.say(CLOCK, &[verdict]);
        assert_eq!(
            rig.machine().release(second(0)),
            Position {
                replicas: 5,
                range: Some(Range { min: 2, max: 8 })
            }
        );
    }
}
