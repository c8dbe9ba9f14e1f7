//! A metric or a source that is down must not shrink a workload, nor keep it from sleeping.

use trimsail_engine::{Cadence, Direction::Down, PAUSE, Verdict, Verdict::*};

use crate::{harness::*, scripts::*};

/// What `hpa` answers when the larger of its two metrics fails.
const ONE_METRIC_DOWN: &[Verdict] = &[Want(2), Hold(Down)];

fn at_twenty_with_one_metric_down() -> Harness {
    let mut test = Harness::at(20).damped();
    test.want(20);
    test.say(LOAD, ONE_METRIC_DOWN);
    assert_eq!([test.wait(3600), test.restart(), test.wait(3600)], [20; 3]);
    test
}

/// The load needs 2, a floor holds it at 20, and then the source goes down.
fn under_a_floor_with_the_source_down(floor: &'static str) -> Harness {
    let mut test = Harness::at(2)
        .layer("sale", 10)
        .input("queue", Cadence::Polled);
    test.follow("queue");
    test.read("queue", 2.0);
    test.say(floor, &[bound(20, None)]);
    test.read("queue", f64::NAN);
    test
}

#[test]
fn a_failed_metric_leaves_the_baseline_for_a_deletion_or_the_end_of_a_pause() {
    assert_eq!(at_twenty_with_one_metric_down().delete(BASE), 20);

    let mut test = at_twenty_with_one_metric_down();
    test.say(PAUSE, &[Pin(5)]);
    assert_eq!([test.wait(3600), test.say(PAUSE, &[])], [5, 20]);
}

#[test]
fn a_failed_metric_does_not_block_a_sleep() {
    let mut test = at_twenty_with_one_metric_down();
    assert_eq!(
        [
            test.say(CLOCK, &[ASLEEP]),
            test.wait(3600),
            test.say(CLOCK, &[])
        ],
        [0, 0, 20]
    );
}

#[test]
fn the_remaining_metric_can_still_grow_it() {
    let mut test = at_twenty_with_one_metric_down();
    assert_eq!(test.say(LOAD, &[Want(30), Hold(Down)]), 30);
}

#[test]
fn it_shrinks_again_once_every_metric_answers() {
    let mut test = at_twenty_with_one_metric_down();
    assert_eq!(test.want(2), 2);
}

#[test]
fn a_floor_that_ends_during_an_outage_stays_until_there_is_a_reading() {
    for floor in [CLOCK, "sale"] {
        let mut test = under_a_floor_with_the_source_down(floor);
        assert_eq!(
            [test.say(floor, &[]), test.restart(), test.wait(3600)],
            [20; 3]
        );
        assert!(test.outcome().reason.contains("not shrinking"));
        assert_eq!(test.read("queue", 3.0), 3);
    }
}

#[test]
fn a_sleep_applies_while_the_source_is_down() {
    for sleep in [CLOCK, "sale"] {
        let mut test = under_a_floor_with_the_source_down(CLOCK);
        test.say(CLOCK, &[]);
        assert_eq!(test.say(sleep, &[ASLEEP]), 0);
    }
}
