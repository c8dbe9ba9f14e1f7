//! A custom resource with no count in its spec, of whose size the host has only a guess.

use trimsail_engine::{PAUSE, Verdict::*, WriteResult};

use crate::{harness::*, scripts::*};

fn unset(guess: u32) -> Harness {
    let mut test = Harness::at(guess);
    test.observation.is_unset = true;
    test
}

#[test]
fn it_stays_unset_while_no_rule_needs_a_replica() {
    let mut test = unset(3);
    test.say(CLOCK, &[bound(None, 9)]);
    assert_eq!(test.effects, []);
}

#[test]
fn it_sleeps_and_wakes_at_the_guess() {
    let mut test = unset(3);
    assert_eq!(
        [
            test.say(CLOCK, &[ASLEEP]),
            test.restart(),
            test.say(CLOCK, &[])
        ],
        [0, 0, 3]
    );
}

#[test]
fn a_windows_count_does_not_become_its_baseline() {
    let mut test = unset(1);
    assert_eq!(
        [
            test.say(CLOCK, &[bound(6, None)]),
            test.restart(),
            test.say(CLOCK, &[])
        ],
        [6, 6, 1]
    );
}

#[test]
fn a_rule_that_needs_a_replica_writes_the_guess_once() {
    for verdict in [Want(1), bound(1, None), Pin(1)] {
        let mut test = unset(1);
        test.say(CLOCK, &[verdict]);
        test.wait(3600);
        assert_eq!(test.writes(), [(0, 1)], "{verdict}");
    }
}

#[test]
fn a_count_that_the_server_drops_is_not_written_in_a_loop() {
    let mut test = unset(1);
    test.timetable(CLOCK, &[(0, &[bound(1, None)])]);
    let sent = test.next_write();
    test.end_write(sent, WriteResult::Accepted(sent));
    assert_eq!(test.next_effect(), None);
}

#[test]
fn a_pause_leaves_it_unset() {
    let mut test = unset(1);
    test.say(PAUSE, &[FROZEN]);
    test.say(CLOCK, &[bound(1, None)]);
    assert_eq!(test.writes(), []);
}
