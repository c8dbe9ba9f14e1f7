//! When a policy runs.

use std::sync::Arc;

use jiff::SignedDuration;
use trimsail_engine::{Cadence, Evaluation, Labels, PAUSE, Verdict::*, World};

use crate::rig::*;

#[test]
fn a_change_of_count_runs_no_policy() {
    let mut rig = Rig::at(4);
    rig.script(LOAD, |snapshot| {
        answer(&[Want(snapshot.world.target.counts.configured + 1)])
    });
    assert_eq!([rig.settle(), rig.scale(9)], [5, 5]);
    rig.world.target.json = r#"{"spec": {"replicas": 5}}"#.into();
    assert_eq!((rig.wait(3600), rig.runs_of(LOAD)), (5, vec![0]));
}

#[test]
fn an_edit_of_labels_or_annotations_runs_every_policy_at_once() {
    let places: [fn(&mut World) -> &mut Arc<Labels>; 4] = [
        |world| &mut world.target.labels,
        |world| &mut world.target.annotations,
        |world| &mut world.scaler_annotations,
        |world| &mut world.namespace_annotations,
    ];
    for place in places {
        let mut rig = Rig::at(4);
        for value in ["a", "a", "b"] {
            rig.wait(1);
            *place(&mut rig.world) = Arc::new([("key".into(), value.into())].into());
        }
        rig.settle();
        assert_eq!([rig.runs_of(LOAD), rig.runs_of(PAUSE)], [[0, 1, 3]; 2]);
    }
}

#[test]
fn a_new_config_or_plugin_runs_the_policy() {
    let mut rig = Rig::at(4);
    rig.wait(1);
    Arc::make_mut(&mut rig.plan.policies[0]).config = r#"{"n": 1}"#.into();
    rig.wait(1);
    assert!(rig.is_current());
    rig.script(LOAD, |_| answer(&[]));
    assert!(!rig.is_current());
    rig.wait(1);
    assert_eq!(
        (rig.runs_of(LOAD), rig.runs_of(CLOCK)),
        (vec![0, 1, 2], vec![0, 1])
    );
}

#[test]
fn a_policy_that_is_removed_takes_its_bound_with_it() {
    let mut rig = Rig::at(4);
    rig.say(CLOCK, &[ASLEEP]);
    rig.plan.policies.pop();
    assert_eq!(rig.settle(), 4);
}

#[test]
fn each_reading_of_an_input_runs_only_the_policies_that_read_it() {
    let mut rig = Rig::at(4)
        .input("queue", Cadence::Polled)
        .input("unread", Cadence::Polled);
    rig.follow("queue");
    for (input, value) in [
        ("queue", 4.0),
        ("queue", 4.0),
        ("unread", 1.0),
        ("queue", f64::NAN),
        ("queue", 4.0),
    ] {
        rig.wait(1);
        rig.read(input, value);
    }
    rig.wait(3600);
    assert_eq!(
        (rig.runs_of(LOAD), rig.runs_of(CLOCK)),
        (vec![0, 1, 2, 4, 5], vec![0])
    );
}

#[test]
fn a_watched_input_counts_once_an_interval_and_its_last_change_is_not_lost() {
    let mut rig = Rig::at(1).input("setting", Cadence::Watched);
    rig.follow("setting");
    for value in 1..=20 {
        rig.wait(1);
        rig.read("setting", value.into());
    }
    rig.wait(60);
    assert_eq!(rig.writes(), [(2, 2), (17, 16), (32, 20)]);
}

#[test]
fn a_policy_runs_at_the_time_that_it_asks_for_and_not_between() {
    let mut rig = Rig::at(4);
    rig.timetable(CLOCK, &[(100, &[ASLEEP]), (5000, &[])]);
    rig.wait(100_000);
    assert_eq!(
        (rig.runs_of(CLOCK), rig.writes()),
        (vec![0, 100, 5000], vec![(100, 0), (5000, 4)])
    );
    assert_eq!(rig.wake_at(), None);
}

#[test]
fn a_time_in_the_past_runs_it_a_second_on() {
    let mut rig = Rig::at(4);
    rig.script(CLOCK, |_| Evaluation {
        wake_at: Some(jiff::Timestamp::MIN),
        ..answer(&[])
    });
    rig.wait(3);
    assert_eq!(rig.runs_of(CLOCK), [0, 1, 2, 3]);
}

#[test]
fn a_policy_that_fails_or_asks_for_nothing_runs_every_interval() {
    let mut rig = Rig::at(4);
    rig.plan.interval = SignedDuration::from_secs(20);
    rig.script(LOAD, |_| Evaluation {
        wake_at: None,
        ..answer(&[])
    });
    rig.fail(CLOCK);
    rig.wait(60);
    assert_eq!(
        [rig.runs_of(LOAD), rig.runs_of(CLOCK)],
        [[0, 20, 40, 60]; 2]
    );
}

#[test]
fn a_standby_sleeps_on_whatever_status_announces() {
    let mut rig = Rig::at(4);
    rig.timetable(CLOCK, &[(0, &[ASLEEP])]);
    let announcement = rig.next_effect().unwrap();
    rig.apply(announcement);
    assert_eq!(rig.standby().wake_at(second(3600)), None);
}

#[test]
fn a_late_host_applies_the_step_that_it_missed() {
    let mut rig = Rig::at(4);
    rig.timetable(
        CLOCK,
        &[
            (0, &[ASLEEP]),
            (100, &[bound(9, None)]),
            (200, &[bound(6, None)]),
        ],
    );
    rig.settle();
    rig.now = second(900);
    rig.settle();
    assert_eq!(rig.writes(), [(0, 0), (900, 6)]);
}

#[test]
fn a_clock_that_jumps_back_is_followed() {
    let mut rig = Rig::at(4);
    rig.timetable(CLOCK, &[(100, &[ASLEEP])]);
    assert_eq!(rig.wait(200), 0);
    rig.now = second(50);
    assert_eq!([rig.settle(), rig.wait(50)], [4, 0]);
}
