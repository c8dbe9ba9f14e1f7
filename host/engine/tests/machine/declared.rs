//! Counts that a manifest declares while a rule holds the target elsewhere.

use trimsail_engine::{Setting, Verdict::*};

use crate::{harness::*, scripts::*};

/// Declared at 3, and then put to sleep.
fn asleep(mut test: Harness) -> Harness {
    test.set_declared(3);
    test.say(CLOCK, &[ASLEEP]);
    test
}

fn release(test: &mut Harness, count: u32) -> u32 {
    test.set_declared(count);
    test.settle()
}

#[test]
fn a_new_size_declared_during_a_sleep_is_the_size_to_wake_at() {
    for size in [5, 2] {
        for mut test in [asleep(Harness::at(3)), asleep(Harness::at(3).hpa(1, 8))] {
            assert_eq!(
                [
                    release(&mut test, size),
                    test.restart(),
                    test.say(CLOCK, &[])
                ],
                [0, 0, size]
            );
        }
    }
}

#[test]
fn it_counts_when_declared_while_no_host_ran() {
    let mut test = asleep(Harness::at(3));
    test.crash();
    assert_eq!([release(&mut test, 5), test.say(CLOCK, &[])], [0, 5]);
}

#[test]
fn it_counts_under_a_floor_or_a_pin() {
    for verdict in [bound(9, None), Pin(9)] {
        let mut test = Harness::at(3);
        test.say(CLOCK, &[verdict]);
        assert_eq!([release(&mut test, 5), test.say(CLOCK, &[])], [9, 5]);
    }
}

#[test]
fn the_same_size_applied_again_does_not_undo_what_the_load_earned() {
    let mut test = Harness::at(3);
    test.set_declared(3);
    test.want(8);
    test.say(LOAD, &[]);
    test.say(CLOCK, &[ASLEEP]);
    test.restart();
    assert_eq!([release(&mut test, 3), test.say(CLOCK, &[])], [0, 8]);
}

#[test]
fn a_declared_zero_is_no_size() {
    let mut test = Harness::at(3);
    test.say(CLOCK, &[bound(9, None)]);
    assert_eq!([release(&mut test, 0), test.say(CLOCK, &[])], [9, 3]);
}

#[test]
fn only_a_count_that_is_undone_and_forgotten_is_reported() {
    let mut test = asleep(Harness::at(3));
    test.set_count(7);
    assert_eq!(test.next_write(), Setting::Count(0));
    assert_eq!(test.machine().rejected_count(), Some(7));
    test.settle();
    assert_eq!(test.machine().rejected_count(), None);

    test.set_declared(5);
    assert_eq!(test.next_write(), Setting::Count(0));
    assert_eq!(test.machine().rejected_count(), None);
}
