//! Another writer that keeps undoing the count, as Argo CD does.

use trimsail_engine::{Direction, PAUSE, Verdict::*};

use crate::{harness::*, scripts::*};

fn asleep_and_contested() -> Harness {
    let mut test = Harness::at(4);
    test.say(CLOCK, &[ASLEEP]);
    assert_eq!([test.scale(3), test.scale(3)], [0, 0]);
    assert!(!test.outcome().contested);
    assert_eq!((test.scale(3), test.outcome().contested), (3, true));
    test
}

#[test]
fn shrinking_backs_off_further_each_time_and_the_baseline_is_kept() {
    let mut test = asleep_and_contested();
    assert!(test.outcome().reason.contains("another writer"));
    for pause in [30, 60, 120, 240, 480, 960, 960] {
        assert_eq!(
            [test.wait(pause - 1), test.wait(1), test.scale(3)],
            [3, 0, 3],
            "{pause}"
        );
    }
    assert_eq!(test.say(CLOCK, &[]), 4);
}

#[test]
fn growing_never_backs_off() {
    let mut test = Harness::at(4);
    test.say(CLOCK, &[bound(9, None)]);
    assert_eq!([4; 10].map(|count| test.scale(count)), [9; 10]);
    assert!(test.outcome().contested);
}

#[test]
fn the_back_off_ends_when_the_other_writer_stops() {
    let mut test = asleep_and_contested();
    test.wait(629);
    assert!(test.outcome().contested);
    test.wait(1);
    assert_eq!(
        (test.outcome().contested, test.wake_at(), test.scale(3)),
        (false, None, 0)
    );
}

#[test]
fn writes_that_stand_or_are_far_apart_cause_no_back_off() {
    let mut test = Harness::at(4);
    test.say(CLOCK, &[bound(None, 9)]);
    for count in [5, 6, 7, 8] {
        test.scale(count);
    }
    for _ in 0..5 {
        assert_eq!((test.scale(20), test.outcome().contested), (8, false));
        test.wait(601);
    }
}

#[test]
fn only_a_pause_at_a_count_overrides_the_back_off() {
    assert_eq!(asleep_and_contested().say(PAUSE, &[Pin(1)]), 1);
    assert_eq!(asleep_and_contested().say(PAUSE, &[Hold(Direction::Up)]), 3);
}

#[test]
fn the_back_off_does_not_delay_a_restore() {
    let mut test = Harness::at(2);
    test.say(CLOCK, &[bound(10, None)]);
    assert_eq!([2; 3].map(|count| test.scale(count)), [10; 3]);
    assert!(test.outcome().contested);
    assert_eq!((test.delete(BASE), test.is_leaving(BASE)), (2, false));
}
