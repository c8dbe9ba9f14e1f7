//! What moves a count's baseline, and what does not.

use trimsail_engine::{Direction::*, PAUSE, Select, Verdict::*};

use crate::rig::*;

#[test]
fn a_sleeping_workload_wakes_at_its_old_size_even_after_a_restart() {
    let mut rig = Rig::at(7);
    assert_eq!(
        [
            rig.say(CLOCK, &[ASLEEP]),
            rig.restart(),
            rig.say(CLOCK, &[])
        ],
        [0, 0, 7]
    );
}

#[test]
fn status_holds_the_baseline_before_a_write_departs_from_it() {
    let mut rig = Rig::at(7);
    rig.say(CLOCK, &[ASLEEP]);
    let [(_, Effect::Save(saved)), (_, Effect::Count(0)), ..] = &rig.effects[..] else {
        panic!("{:?}", rig.effects)
    };
    assert_eq!(
        (
            saved.count.baseline,
            saved.count.present,
            saved.count.announced[0].value
        ),
        (7, 7, 0)
    );
    assert_eq!(rig.saved().count.announced, []);
}

#[test]
fn a_write_of_the_baseline_waits_for_no_status() {
    let mut rig = Rig::at(7);
    rig.want(9);
    assert_eq!(rig.effects[0].1, Effect::Count(9));
}

#[test]
fn a_persons_count_stands_and_is_the_size_to_wake_at() {
    let mut rig = Rig::at(4);
    rig.say(CLOCK, &[bound(6, None)]);
    assert_eq!(
        [rig.scale(8), rig.say(CLOCK, &[ASLEEP]), rig.say(CLOCK, &[])],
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
        let mut rig = Rig::at(4);
        rig.say(CLOCK, &[verdict]);
        assert_eq!(
            [rig.scale(count), rig.say(CLOCK, &[])],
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
        let mut rig = Rig::at(4);
        rig.say(policy, &[Hold(hold)]);
        assert_eq!(
            [rig.scale(count), rig.say(policy, &[])],
            [count, count],
            "{policy} holds {hold:?}"
        );
    }
}

#[test]
fn replicas_that_the_load_still_needs_come_back_at_once() {
    let mut rig = Rig::at(40).damped();
    rig.want(40);
    assert_eq!(rig.scale(2), 40);
    assert_eq!([rig.want(20), rig.scale(30), rig.scale(2)], [40, 30, 20]);
    rig.behavior().up.select = Select::Disabled;
    assert_eq!(rig.scale(2), 2);
}

#[test]
fn replicas_that_a_person_adds_go_at_the_pace_of_behavior() {
    let mut rig = Rig::at(10).damped();
    rig.behavior().down.rates[0].amount = trimsail_engine::Amount::Pods(5);
    rig.want(10);
    assert_eq!([rig.scale(30), rig.wait(15), rig.wait(45)], [25, 20, 10]);
}

#[test]
fn a_count_set_while_no_host_ran_is_kept_whether_the_sleep_began_or_ended_meanwhile() {
    for (before, after, meanwhile) in [(&[][..], &[ASLEEP][..], 0), (&[ASLEEP], &[], 9)] {
        let mut rig = Rig::at(4);
        rig.say(CLOCK, before);
        rig.crash();
        rig.set_count(9);
        assert_eq!([rig.say(CLOCK, after), rig.say(CLOCK, &[])], [meanwhile, 9]);
    }
}

#[test]
fn a_count_that_the_host_would_write_anyway_is_not_the_baseline() {
    let mut rig = Rig::at(4);
    rig.say(CLOCK, &[bound(6, None)]);
    rig.set_count(0);
    assert_eq!([rig.say(CLOCK, &[ASLEEP]), rig.say(CLOCK, &[])], [0, 4]);
}

#[test]
fn a_workload_is_restored_once_so_a_later_zero_stands() {
    let mut rig = Rig::at(4);
    rig.say(CLOCK, &[ASLEEP]);
    rig.say(CLOCK, &[]);
    assert_eq!(
        [
            rig.scale(0),
            rig.restart(),
            rig.say(CLOCK, &[ASLEEP]),
            rig.say(CLOCK, &[])
        ],
        [0; 4]
    );
}

#[test]
fn a_persons_zero_switches_wants_and_the_minimum_off_while_it_lasts() {
    let mut rig = Rig::at(4).limits(2, 10);
    rig.want(6);
    assert_eq!([rig.scale(0), rig.want(8), rig.restart()], [0; 3]);
    assert!(
        rig.outcome().switched_off && rig.outcome().reason.contains("someone else scaled it to 0")
    );
    assert_eq!((rig.scale(1), rig.outcome().switched_off), (8, false));
}

#[test]
fn a_workload_found_at_zero_is_woken_by_a_bound_but_not_by_a_want() {
    let mut rig = Rig::at(0).limits(2, None);
    assert_eq!([rig.want(5), rig.say(CLOCK, &[bound(1, None)])], [0, 5]);
}

#[test]
fn a_minimum_of_zero_lets_a_want_undo_anyones_zero() {
    let mut rig = Rig::at(0).limits(0, None);
    assert_eq!([rig.want(5), rig.scale(0)], [5, 5]);
}

#[test]
fn while_asleep_a_want_can_raise_the_baseline_but_not_lower_it() {
    for (policy, verdict) in [(CLOCK, ASLEEP), (CLOCK, Pin(0)), (PAUSE, Pin(0))] {
        let mut rig = Rig::at(7);
        rig.say(policy, &[verdict]);
        assert_eq!((rig.want(1), rig.baseline()), (0, 7));
        assert_eq!((rig.want(9), rig.baseline()), (0, 9));
    }
    let mut rig = Rig::at(7);
    rig.say(CLOCK, &[Pin(3)]);
    assert_eq!((rig.want(1), rig.baseline()), (3, 1));
}

#[test]
fn a_workload_keeps_its_size_for_a_window_after_it_wakes() {
    for at_night in [&[Want(0)][..], &[]] {
        let mut rig = Rig::at(7).damped();
        rig.want(7);
        rig.say(CLOCK, &[ASLEEP]);
        rig.say(LOAD, at_night);
        rig.wait(3600);
        assert_eq!(
            [rig.say(CLOCK, &[]), rig.want(1), rig.wait(299), rig.wait(1)],
            [7, 7, 7, 1]
        );
    }
}

#[test]
fn a_dry_run_follows_the_live_count_and_saves_no_want() {
    let mut rig = Rig::at(4).damped();
    rig.plan.dry_run = true;
    rig.want(30);
    assert_eq!(
        (
            rig.wait(600),
            rig.outcome().desired.replicas,
            rig.baseline()
        ),
        (4, 8, 4)
    );
    for count in [20, 10, 20] {
        assert_eq!(
            (rig.scale(count), rig.baseline(), rig.outcome().contested),
            (count, count, false)
        );
    }
    rig.say(CLOCK, &[ASLEEP]);
    assert_eq!(
        (
            rig.outcome().desired.replicas,
            &rig.saved().count.announced[..]
        ),
        (0, &[][..])
    );
}

#[test]
fn letting_go_gives_the_baseline_back_even_when_paused() {
    for policy in [CLOCK, PAUSE] {
        let mut rig = Rig::at(4);
        rig.say(policy, &[Pin(0)]);
        rig.restart();
        assert_eq!(rig.machine().release(second(0)).replicas, 4);
    }
}

#[test]
fn a_write_that_was_given_up_is_ours_if_it_lands_soon_and_a_persons_if_late() {
    for (delay, expected) in [(60, 4), (121, 0)] {
        let mut rig = Rig::at(4);
        rig.timetable(CLOCK, &[(0, &[ASLEEP])]);
        let announcement = rig.next_effect().unwrap();
        rig.apply(announcement);
        assert_eq!(rig.next_effect(), Some(Effect::Count(0)));
        rig.say(CLOCK, &[]);
        rig.wait(delay);
        assert_eq!(rig.scale(0), expected);
    }
}
