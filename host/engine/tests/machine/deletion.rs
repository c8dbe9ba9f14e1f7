//! Rules that leave: what the target gets back, and when a Scaler may lose its finalizer.

use trimsail_engine::{Direction::*, MatchState, PAUSE, Setting, Verdict::*, WriteResult};

use crate::{harness::*, scripts::*};

fn asleep() -> Harness {
    let mut test = Harness::at(4);
    test.say(CLOCK, &[ASLEEP]);
    test
}

fn blocking_pause(test: &mut Harness) -> Option<String> {
    let outcome = test.outcome().clone();
    test.machine().blocking_pause(&outcome)
}

#[test]
fn a_scaler_is_released_only_once_its_target_is_restored() {
    let mut test = asleep();
    test.scaler(BASE).state = MatchState::Deleting;
    assert_eq!(test.next_write(), Setting::Count(4));
    test.end_write(Setting::Count(4), WriteResult::Refused);
    test.next_effect();
    assert!(test.is_leaving(BASE));

    assert_eq!((test.settle(), test.is_leaving(BASE)), (4, false));
    assert_eq!(test.stored, None);
}

#[test]
fn a_scaler_is_not_released_while_a_write_of_its_own_may_land() {
    for lands in [true, false] {
        let mut test = Harness::at(4);
        test.timetable(CLOCK, &[(0, &[ASLEEP])]);
        let sent = test.next_write();
        test.end_write(sent, WriteResult::Unanswered);
        test.delete(BASE);
        test.wait(60);
        assert!(test.is_leaving(BASE));

        if lands {
            test.set(sent);
        }
        assert_eq!((test.wait(60), test.is_leaving(BASE)), (4, false));
    }
}

#[test]
fn deleting_one_scaler_leaves_the_target_to_the_others() {
    let mut test = asleep().layer("sale", 10);
    test.say("sale", &[bound(2, None)]);
    assert_eq!((test.delete("sale"), test.is_leaving("sale")), (0, false));
    assert_eq!(test.delete(BASE), 4);
}

#[test]
fn a_hidden_scaler_takes_over_a_sleeping_target_without_waking_it() {
    let mut test = asleep();
    test.add_scaler("next", None);
    test.timetable("next", &[(0, &[ASLEEP])]);
    test.delete(BASE);
    assert_eq!(
        (test.writes(), test.is_leaving(BASE)),
        (vec![(0, 0)], false)
    );
    assert_eq!(test.say("next", &[]), 4);
}

#[test]
fn on_delete_is_remembered_for_a_scaler_that_went_while_no_host_ran() {
    for (keeps, expected) in [(false, 4), (true, 0)] {
        let mut test = asleep();
        test.scaler(BASE).rule.keeps_on_delete = keeps;
        test.settle();
        test.scalers.clear();
        assert_eq!((test.restart(), test.stored), (expected, None));
    }
}

#[test]
fn keep_applies_to_a_deletion_and_not_to_a_target_that_stops_matching() {
    for (state, expected) in [(MatchState::Deleting, 0), (MatchState::Withdrawn, 4)] {
        let mut test = asleep();
        test.scaler(BASE).rule.keeps_on_delete = true;
        assert_eq!(test.set_state(BASE, state), expected);
        assert_eq!((test.is_leaving(BASE), test.stored), (false, None));
    }
}

#[test]
fn a_pause_on_the_workload_holds_the_count_and_the_scaler_until_it_lifts() {
    for (pause, held) in [(FROZEN, 0), (Hold(Up), 0), (Pin(2), 2)] {
        let mut test = asleep();
        test.say(PAUSE, &[pause]);
        assert_eq!(
            [test.delete(BASE), test.restart(), test.wait(3600)],
            [held; 3]
        );
        assert!(test.is_leaving(BASE));
        assert_eq!(blocking_pause(&mut test), Some(pause.to_string()));

        assert_eq!((test.say(PAUSE, &[]), test.is_leaving(BASE)), (4, false));
    }
}

#[test]
fn a_pause_in_the_other_direction_does_not_delay_a_deletion() {
    let mut test = asleep();
    test.say(PAUSE, &[Hold(Down)]);
    assert_eq!((test.delete(BASE), test.is_leaving(BASE)), (4, false));
}

#[test]
fn a_pause_that_fails_delays_a_deletion_and_says_why() {
    let mut test = asleep();
    test.fail(PAUSE);
    assert_eq!((test.delete(BASE), test.is_leaving(BASE)), (0, true));
    assert_eq!(blocking_pause(&mut test).as_deref(), Some("it trapped"));
}

#[test]
fn a_count_set_by_hand_during_the_pause_outlasts_the_deletion() {
    let mut test = asleep();
    test.say(PAUSE, &[FROZEN]);
    test.delete(BASE);
    assert_eq!([test.scale(9), test.say(PAUSE, &[])], [9, 9]);
}

#[test]
fn the_baseline_outlasts_a_pause_when_the_finalizer_is_removed_by_force() {
    let mut test = asleep();
    test.say(PAUSE, &[FROZEN]);
    test.scalers.clear();
    assert_eq!(
        [test.settle(), test.restart(), test.say(PAUSE, &[])],
        [0, 0, 4]
    );
}

#[test]
fn a_paused_scaler_that_owes_nothing_waits_across_a_restart() {
    let mut test = Harness::at(4);
    test.say(PAUSE, &[FROZEN]);
    test.delete(BASE);
    test.restart();
    assert!(test.is_leaving(BASE));
}

#[test]
fn a_pause_moves_nothing_on_a_target_that_no_rule_applies_to() {
    for pause in [FROZEN, Hold(Up), Hold(Down), Pin(0)] {
        let mut test = Harness::at(4).hpa(2, 8);
        test.set_state(BASE, MatchState::Withdrawn);
        assert_eq!((test.say(PAUSE, &[pause]), test.range()), (4, (2, 8)));
        assert_eq!(test.stored, None, "{pause}");
    }
}

#[test]
fn paused_replicas_lets_go_of_a_target_that_stops_matching() {
    let mut test = Harness::at(4);
    test.say(PAUSE, &[Pin(0)]);
    test.set_state(BASE, MatchState::Withdrawn);
    assert_eq!([test.scale(3), test.restart()], [3, 3]);
}
