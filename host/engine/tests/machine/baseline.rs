//! What moves a count's baseline, and what does not.

use trimsail_engine::{Direction::*, PAUSE, Select, Setting, Verdict::*, WriteResult};

use crate::{harness::*, scripts::*};

#[test]
fn a_sleeping_workload_wakes_at_its_old_size_even_after_a_restart() {
    let mut test = Harness::at(7);
    assert_eq!(
        [
            test.say(CLOCK, &[ASLEEP]),
            test.restart(),
            test.say(CLOCK, &[])
        ],
        [0, 0, 7]
    );
}

#[test]
fn the_checkpoint_holds_the_baseline_before_a_write_departs_from_it() {
    let mut test = Harness::at(7);
    test.say(CLOCK, &[ASLEEP]);
    let [
        (_, Effect::Save(saved)),
        (_, Effect::Write(Setting::Count(0))),
        ..,
    ] = &test.effects[..]
    else {
        panic!("{:?}", test.effects)
    };
    assert_eq!(
        (
            saved.count.baseline,
            saved.count.present,
            saved.count.announced[0].value
        ),
        (7, 7, 0)
    );
    assert_eq!(test.saved().count.announced, []);
}

#[test]
fn a_write_of_the_baseline_waits_for_no_checkpoint() {
    let mut test = Harness::at(7);
    test.want(9);
    assert_eq!(test.effects[0].1, write(9));
}

#[test]
fn a_persons_count_stands_and_is_the_size_to_wake_at() {
    let mut test = Harness::at(4);
    test.say(CLOCK, &[bound(6, None)]);
    assert_eq!(
        [
            test.scale(8),
            test.say(CLOCK, &[ASLEEP]),
            test.say(CLOCK, &[])
        ],
        [8, 0, 8]
    );
}

#[test]
fn a_count_that_is_reverted_does_not_move_the_baseline() {
    for (verdict, count, kept) in [
        (ASLEEP, 3, 0),
        (bound(6, None), 5, 6),
        (Pin(2), 9, 2),
        (bound(1, None), 0, 4),
    ] {
        let mut test = Harness::at(4);
        test.say(CLOCK, &[verdict]);
        assert_eq!(
            [test.scale(count), test.say(CLOCK, &[])],
            [kept, 4],
            "{verdict}"
        );
    }
}

#[test]
fn a_count_set_during_a_pause_or_a_freeze_outlasts_it() {
    for (policy, hold, count) in [
        (PAUSE, Both, 9),
        (PAUSE, Both, 0),
        (PAUSE, Down, 9),
        (CLOCK, Up, 2),
    ] {
        let mut test = Harness::at(4);
        test.say(policy, &[Hold(hold)]);
        assert_eq!(
            [test.scale(count), test.say(policy, &[])],
            [count, count],
            "{policy} holds {hold:?}"
        );
    }
}

#[test]
fn replicas_that_the_load_still_needs_come_back_at_once() {
    let mut test = Harness::at(40).damped();
    test.want(40);
    assert_eq!(test.scale(2), 40);
    assert_eq!([test.want(20), test.scale(30), test.scale(2)], [40, 30, 20]);
    test.behavior().up.select = Select::Disabled;
    test.settle();
    assert_eq!(test.scale(2), 2);
}

#[test]
fn replicas_that_a_person_adds_go_at_the_pace_of_behavior() {
    let mut test = Harness::at(10).damped();
    test.behavior().down.rates[0].amount = trimsail_engine::Amount::Pods(5);
    test.want(10);
    assert_eq!([test.scale(30), test.wait(15), test.wait(45)], [25, 20, 10]);
}

#[test]
fn a_count_set_while_no_host_ran_is_kept_whether_the_sleep_began_or_ended_meanwhile() {
    for (before, after, meanwhile) in [(&[][..], &[ASLEEP][..], 0), (&[ASLEEP], &[], 9)] {
        let mut test = Harness::at(4);
        test.say(CLOCK, before);
        test.crash();
        test.set_count(9);
        assert_eq!(
            [test.say(CLOCK, after), test.say(CLOCK, &[])],
            [meanwhile, 9]
        );
    }
}

#[test]
fn a_count_that_the_host_would_write_anyway_is_not_the_baseline() {
    let mut test = Harness::at(4);
    test.say(CLOCK, &[bound(6, None)]);
    test.set_count(0);
    assert_eq!([test.say(CLOCK, &[ASLEEP]), test.say(CLOCK, &[])], [0, 4]);
}

#[test]
fn a_workload_is_restored_once_so_a_later_zero_stands() {
    let mut test = Harness::at(4);
    test.say(CLOCK, &[ASLEEP]);
    test.say(CLOCK, &[]);
    assert_eq!(
        [
            test.scale(0),
            test.restart(),
            test.say(CLOCK, &[ASLEEP]),
            test.say(CLOCK, &[])
        ],
        [0; 4]
    );
}

#[test]
fn a_persons_zero_switches_wants_and_the_minimum_off_while_it_lasts() {
    let mut test = Harness::at(4).limits(2, 10);
    test.want(6);
    assert_eq!([test.scale(0), test.want(8), test.restart()], [0; 3]);
    assert!(
        test.outcome().switched_off
            && test
                .outcome()
                .reason
                .contains("someone else scaled it to 0")
    );
    assert_eq!((test.scale(1), test.outcome().switched_off), (8, false));
}

#[test]
fn a_workload_found_at_zero_is_woken_by_a_bound_but_not_by_a_want() {
    let mut test = Harness::at(0).limits(2, None);
    assert_eq!([test.want(5), test.say(CLOCK, &[bound(1, None)])], [0, 5]);
}

#[test]
fn a_minimum_of_zero_lets_a_want_undo_anyones_zero() {
    let mut test = Harness::at(0).limits(0, None);
    assert_eq!([test.want(5), test.scale(0)], [5, 5]);
}

#[test]
fn while_asleep_a_want_can_raise_the_baseline_but_not_lower_it() {
    for (policy, verdict) in [(CLOCK, ASLEEP), (CLOCK, Pin(0)), (PAUSE, Pin(0))] {
        let mut test = Harness::at(7);
        test.say(policy, &[verdict]);
        assert_eq!((test.want(1), test.baseline()), (0, 7));
        assert_eq!((test.want(9), test.baseline()), (0, 9));
    }
    let mut test = Harness::at(7);
    test.say(CLOCK, &[Pin(3)]);
    assert_eq!((test.want(1), test.baseline()), (3, 1));
}

#[test]
fn a_workload_keeps_its_size_for_a_window_after_it_wakes() {
    for at_night in [&[Want(0)][..], &[]] {
        let mut test = Harness::at(7).damped();
        test.want(7);
        test.say(CLOCK, &[ASLEEP]);
        test.say(LOAD, at_night);
        test.wait(3600);
        assert_eq!(
            [
                test.say(CLOCK, &[]),
                test.want(1),
                test.wait(299),
                test.wait(1)
            ],
            [7, 7, 7, 1]
        );
    }
}

#[test]
fn a_dry_run_follows_the_live_count_and_saves_no_want() {
    let mut test = Harness::at(4).damped();
    test.is_dry_run = true;
    test.want(30);
    assert_eq!(
        (
            test.wait(600),
            test.outcome().desired.replicas,
            test.machine().baseline().replicas
        ),
        (4, 8, 4)
    );
    for count in [20, 10, 20] {
        assert_eq!(
            (
                test.scale(count),
                test.machine().baseline().replicas,
                test.outcome().contested
            ),
            (count, count, false)
        );
    }
    test.say(CLOCK, &[ASLEEP]);
    assert_eq!(test.outcome().desired.replicas, 0);
    assert_eq!(test.machine().checkpoint().count.announced, []);
    assert_eq!(test.effects, []);
}

#[test]
fn deleting_the_scaler_gives_the_baseline_back_even_when_the_scaler_itself_is_paused() {
    let mut test = Harness::at(4);
    test.say(CLOCK, &[Pin(0)]);
    assert_eq!([test.restart(), test.delete(BASE)], [0, 4]);

    let mut test = Harness::at(4);
    test.script(PAUSE, |snapshot| {
        let is_paused = !snapshot.world.scaler_annotations.is_empty();
        answer(&[Pin(0)][..usize::from(is_paused)])
    });
    test.scaler(BASE).rule.annotations = one_annotation();
    assert_eq!(
        [test.settle(), test.restart(), test.delete(BASE)],
        [0, 0, 4]
    );
}

#[test]
fn a_write_that_was_given_up_is_ours_if_it_lands_soon_and_a_persons_if_late() {
    for (delay, expected) in [(60, 4), (121, 0)] {
        let mut test = Harness::at(4);
        test.timetable(CLOCK, &[(0, &[ASLEEP])]);
        assert_eq!(test.next_write(), Setting::Count(0));
        test.end_write(Setting::Count(0), WriteResult::Unanswered);
        test.say(CLOCK, &[]);
        test.wait(delay);
        assert_eq!(test.scale(0), expected);
    }
}
