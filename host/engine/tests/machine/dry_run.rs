//! A Scaler with `spec.dryRun`, which the real machine sees as withdrawn, and a machine that is
//! itself a dry run.

use trimsail_engine::{MatchState, PAUSE, Range, Verdict::*};

use crate::{harness::*, scripts::*};

#[test]
fn turning_a_sleeping_scaler_into_a_dry_run_gives_the_count_back() {
    let mut test = Harness::at(4);
    test.say(CLOCK, &[ASLEEP]);
    assert_eq!(test.set_state(BASE, MatchState::Withdrawn), 4);
    assert_eq!(test.stored, None);
    assert_eq!(test.delete(BASE), 4);
}

#[test]
fn toggling_it_on_overlapping_scalers_never_loses_the_baseline() {
    use MatchState::{Applies, Withdrawn};

    let mut test = Harness::at(4).layer("night", 10);
    test.say(CLOCK, &[ASLEEP]);
    test.say("night", &[ASLEEP]);
    for (scaler, state, expected) in [
        (BASE, Withdrawn, 0),
        ("night", Withdrawn, 4),
        (BASE, Applies, 0),
        ("night", Applies, 0),
        ("night", Withdrawn, 0),
        (BASE, Withdrawn, 4),
    ] {
        assert_eq!(
            [test.set_state(scaler, state), test.restart()],
            [expected; 2]
        );
    }
}

#[test]
fn a_paused_count_is_not_written_to_a_target_that_has_only_a_dry_run() {
    let mut test = Harness::at(4);
    test.scaler(BASE).state = MatchState::Withdrawn;
    test.say(PAUSE, &[Pin(2)]);
    assert_eq!(test.effects, []);
}

#[test]
fn a_dry_host_restores_nothing_and_leaves_a_checkpoint_as_it_is() {
    let mut test = Harness::at(4);
    test.say(CLOCK, &[ASLEEP]);
    test.effects.clear();
    test.crash();
    test.is_dry_run = true;

    test.say(CLOCK, &[]);
    assert_eq!(test.outcome().desired.replicas, 4);
    test.delete(BASE);
    test.wait(3600);
    assert_eq!(test.effects, []);
}

#[test]
fn a_dry_run_shows_a_range_and_an_edge_but_announces_neither() {
    let mut test = Harness::at(5).hpa(2, 8);
    test.is_dry_run = true;
    test.timetable(CLOCK, &[(0, &[bound(6, 30)]), (100, &[ASLEEP])]);
    test.settle();
    assert_eq!(
        test.outcome().desired.range,
        Some(Range { min: 6, max: 30 })
    );

    let checkpoint = test.machine().checkpoint();
    assert!(!checkpoint.is_owed(second(3600)));
    assert_eq!(checkpoint.next_change.unwrap().to.replicas, 0);
    assert_eq!(test.effects, []);
}
