//! Objects with new UIDs: a restore from a backup, and a workload or HPA that is made again.

use jiff::SignedDuration;
use trimsail_engine::{Checkpoint, MatchState, RETENTION, Range, Verdict, Verdict::*};

use crate::{harness::*, scripts::*};

fn under(verdict: Verdict, mut test: Harness) -> Harness {
    test.say(CLOCK, &[verdict]);
    test
}

/// Restores the workload, and returns its checkpoint, which is yet to arrive.
fn restore_workload(test: &mut Harness) -> Checkpoint {
    test.recreate(test.count());
    test.predecessors.remove(0)
}

#[test]
fn a_restored_workload_returns_to_its_old_size_in_any_order_of_arrival() {
    for (verdict, held) in [(ASLEEP, 0), (bound(12, None), 12), (Pin(1), 1)] {
        for is_checkpoint_first in [true, false] {
            let mut test = under(verdict, Harness::at(5));
            let checkpoint = restore_workload(&mut test);
            let scalers = std::mem::take(&mut test.scalers);
            test.effects.clear();
            test.wait(5);

            if is_checkpoint_first {
                test.predecessors.push(checkpoint);
                test.wait(5);
                test.scalers = scalers;
            } else {
                test.scalers = scalers;
                test.wait(3600);
                test.predecessors.push(checkpoint);
            }
            assert_eq!((test.wait(3600), test.writes()), (held, vec![]));
            assert_eq!(test.predecessors, []);
            assert_eq!([test.restart(), test.say(CLOCK, &[])], [held, 5]);
        }
    }
}

#[test]
fn a_checkpoint_is_adopted_after_the_host_has_written_and_restarted() {
    let mut test = under(ASLEEP, Harness::at(5));
    let checkpoint = restore_workload(&mut test);
    assert_eq!([test.say(CLOCK, &[Pin(2)]), test.restart()], [2, 2]);
    test.predecessors.push(checkpoint);
    assert_eq!(test.say(CLOCK, &[]), 5);
}

#[test]
fn a_checkpoint_is_adopted_after_a_crash_that_hid_our_own_write() {
    let mut test = under(Pin(9), Harness::at(5));
    let checkpoint = restore_workload(&mut test);
    test.say(CLOCK, &[Pin(12)]);
    test.timetable(CLOCK, &[]);
    let sent = test.next_write();
    test.set(sent);
    assert_eq!(test.restart(), 9);

    test.predecessors.push(checkpoint);
    assert_eq!(test.settle(), 5);
}

#[test]
fn a_backup_restored_after_the_sleep_has_ended_wakes_at_once() {
    let mut test = under(ASLEEP, Harness::at(5));
    test.scaler(BASE).rule.is_selector = true;
    let checkpoint = restore_workload(&mut test);
    assert_eq!(test.say(CLOCK, &[]), 0);
    test.predecessors.push(checkpoint);
    assert_eq!(test.settle(), 5);
    assert_eq!((test.stored, test.predecessors), (None, vec![]));
}

#[test]
fn a_backup_taken_between_a_write_and_its_checkpoint_is_adopted() {
    let mut test = Harness::at(5);
    test.timetable(CLOCK, &[(0, &[ASLEEP])]);
    test.next_write();
    test.recreate(0);
    assert_eq!([test.settle(), test.say(CLOCK, &[])], [0, 5]);
}

#[test]
fn a_count_that_a_person_sets_after_the_restore_beats_a_late_checkpoint() {
    let mut test = under(ASLEEP, Harness::at(5));
    let checkpoint = restore_workload(&mut test);
    test.say(CLOCK, &[]);
    test.scale(2);
    test.predecessors.push(checkpoint);
    assert_eq!(test.settle(), 2);
}

#[test]
fn a_workload_whose_scaler_is_not_restored_wakes_after_half_a_minute() {
    let mut test = under(ASLEEP, Harness::at(5));
    test.recreate(0);
    test.scalers.clear();
    assert_eq!([test.wait(29), test.wait(1)], [0, 5]);
}

#[test]
fn under_keep_the_baseline_waits_an_hour_for_its_scaler() {
    for (delay, expected) in [(3599, 5), (3600, 0)] {
        let mut test = Harness::at(5);
        test.scaler(BASE).rule.keeps_on_delete = true;
        test.say(CLOCK, &[ASLEEP]);
        test.recreate(0);
        let scalers = std::mem::take(&mut test.scalers);
        assert_eq!(test.wait(delay), 0);
        test.scalers = scalers;
        assert_eq!(test.say(CLOCK, &[]), expected);
    }
}

#[test]
fn a_policys_state_comes_back_with_the_checkpoint() {
    let mut test = Harness::at(1);
    test.script(LOAD, counter);
    assert_eq!([test.settle(), test.restart(), test.restart()], [1, 2, 3]);
    test.recreate(3);
    assert_eq!(test.settle(), 4);
}

#[test]
fn a_restored_floor_stands_while_its_policy_fails() {
    let mut test = Harness::at(4).layer("sale", 10);
    test.say("sale", &[Want(9)]);
    test.recreate(9);
    assert_eq!([test.fail("sale"), test.say("sale", &[])], [9, 4]);
}

#[test]
fn a_recreated_workload_keeps_its_baseline_only_at_our_last_count_or_at_one() {
    for (count, expected) in [(0, 5), (1, 5), (3, 3)] {
        let mut test = under(ASLEEP, Harness::at(5));
        test.recreate(count);
        assert_eq!(
            [test.settle(), test.restart(), test.say(CLOCK, &[])],
            [0, 0, expected],
            "{count}"
        );
    }
}

#[test]
fn a_new_workload_of_one_replica_that_no_rule_matches_is_left_alone() {
    let mut test = under(ASLEEP, Harness::at(5));
    test.recreate(1);
    assert_eq!(test.set_state(BASE, MatchState::Withdrawn), 1);
    assert_eq!((test.stored, test.predecessors), (None, vec![]));
}

#[test]
fn a_predecessor_stays_until_its_successors_checkpoint_is_stored() {
    for effects_before_the_crash in 0..4 {
        let mut test = under(ASLEEP, Harness::at(5));
        test.recreate(1);
        for _ in 0..effects_before_the_crash {
            let effect = test.next_effect().unwrap();
            test.apply(effect);
        }
        assert_eq!([test.restart(), test.say(CLOCK, &[])], [0, 5]);
    }
}

#[test]
fn a_restored_hpa_gets_its_own_range_back_whenever_it_arrives() {
    for is_hpa_last in [false, true] {
        let mut test = under(bound(12, 12), Harness::at(5).hpa(2, 8));
        test.scale(12);
        let checkpoint = restore_workload(&mut test);
        test.delete_hpa();
        test.settle();

        if !is_hpa_last {
            test.create_hpa(Range::exactly(12));
            test.settle();
        }
        test.predecessors.push(checkpoint);
        test.wait(60);
        test.restart();
        if is_hpa_last {
            test.create_hpa(Range::exactly(12));
        }
        test.say(CLOCK, &[]);
        assert_eq!(test.range(), (2, 8), "{is_hpa_last}");
    }
}

#[test]
fn a_recreated_hpa_keeps_its_own_range_only_if_it_comes_back_with_ours() {
    for (min, max, expected) in [(12, 12, (2, 8)), (3, 9, (3, 9))] {
        let mut test = under(bound(12, 12), Harness::at(5).hpa(2, 8));
        test.create_hpa(Range { min, max });
        test.settle();
        assert_eq!(test.range(), (12, 12));
        test.say(CLOCK, &[]);
        assert_eq!(test.range(), expected);
    }
}

#[test]
fn the_range_of_an_hpa_that_has_gone_is_kept_for_seven_days() {
    let mut test = under(bound(12, 12), Harness::at(5).hpa(2, 8));
    test.delete_hpa();
    test.set_state(BASE, MatchState::Withdrawn);
    test.wait((RETENTION - SignedDuration::from_secs(1)).as_secs());
    test.restart();
    let saved = test.saved().autoscaler.as_ref().unwrap();
    assert_eq!(saved.range.baseline, Range { min: 2, max: 8 });
    test.wait(1);
    assert_eq!(test.stored, None);
}

#[test]
fn a_sleeping_workload_wakes_when_an_hpa_has_come_or_gone_meanwhile() {
    let mut test = under(ASLEEP, Harness::at(5));
    test.create_hpa(Range { min: 2, max: 8 });
    assert_eq!([test.settle(), test.say(CLOCK, &[])], [0, 5]);

    test.say(CLOCK, &[ASLEEP]);
    test.delete_hpa();
    assert_eq!([test.settle(), test.say(CLOCK, &[])], [0, 5]);
}
