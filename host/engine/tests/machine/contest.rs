//! Another writer that keeps undoing the count, as Argo CD does.

use trimsail_engine::{Direction, PAUSE, Verdict::*};

use crate::rig::*;

fn asleep_and_contested() -> Rig {
    let mut rig = Rig::at(4);
    rig.say(CLOCK, &[ASLEEP]);
    assert_eq!([rig.scale(3), rig.scale(3)], [0, 0]);
    assert!(!rig.outcome().contested);
    assert_eq!((rig.scale(3), rig.outcome().contested), (3, true));
    rig
}

#[test]
fn shrinking_backs_off_further_each_time_and_the_baseline_is_kept() {
    let mut rig = asleep_and_contested();
    assert!(rig.outcome().reason.contains("another writer"));
    for pause in [30, 60, 120, 240, 480, 960, 960] {
        assert_eq!(
            [rig.wait(pause - 1), rig.wait(1), rig.scale(3)],
            [3, 0, 3],
            "{pause}"
        );
    }
    assert_eq!(rig.say(CLOCK, &[]), 4);
}

#[test]
fn growing_never_backs_off() {
    let mut rig = Rig::at(4);
    rig.say(CLOCK, &[bound(9, None)]);
    assert_eq!([4; 10].map(|count| rig.scale(count)), [9; 10]);
    assert!(rig.outcome().contested);
}

#[test]
fn the_contest_ends_when_the_other_writer_stops() {
    let mut rig = asleep_and_contested();
    rig.wait(629);
    assert!(rig.outcome().contested);
    rig.wait(1);
    assert_eq!(
        (rig.outcome().contested, rig.wake_at(), rig.scale(3)),
        (false, None, 0)
    );
}

#[test]
fn writes_that_stand_or_are_far_apart_are_no_contest() {
    let mut rig = Rig::at(4);
    rig.say(CLOCK, &[bound(None, 9)]);
    for count in [5, 6, 7, 8] {
        rig.scale(count);
    }
    for _ in 0..5 {
        assert_eq!((rig.scale(20), rig.outcome().contested), (8, false));
        rig.wait(601);
    }
}

#[test]
fn only_a_pause_at_a_count_overrides_the_back_off() {
    assert_eq!(asleep_and_contested().say(PAUSE, &[Pin(1)]), 1);
    assert_eq!(asleep_and_contested().say(PAUSE, &[Hold(Direction::Up)]), 3);
}
