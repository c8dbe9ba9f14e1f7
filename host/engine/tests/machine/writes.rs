//! Writes that a webhook alters, or that get no answer.

use trimsail_engine::{Range, Setting, Verdict::*, WriteResult};

use crate::{harness::*, scripts::*};

/// A webhook that allows no count, and no minimum, below 2.
fn at_least_two(setting: Setting) -> Setting {
    match setting {
        Setting::Count(count) => Setting::Count(count.max(2)),
        Setting::Range(Range { min, max }) => Setting::Range(Range {
            min: min.max(2),
            max: max.max(2),
        }),
    }
}

fn with_webhook(mut test: Harness) -> Harness {
    test.webhook = at_least_two;
    test
}

#[test]
fn an_altered_write_is_tried_again_ever_more_slowly_and_names_the_result() {
    let mut test = with_webhook(Harness::at(5));
    assert_eq!([test.say(CLOCK, &[ASLEEP]), test.wait(3000)], [2, 2]);
    let times: Vec<i64> = test.writes().iter().map(|&(at, _)| at).collect();
    assert_eq!(times, [0, 30, 90, 210, 450, 930, 1890, 2850]);

    let altered = *test.machine().altered().unwrap();
    assert_eq!(
        (altered.asked, altered.stored),
        (Setting::Count(0), Setting::Count(2))
    );
    assert!(!test.outcome().contested);
}

#[test]
fn the_webhooks_count_never_becomes_the_baseline() {
    for is_killed_at_once in [false, true] {
        let mut test = with_webhook(Harness::at(5));
        test.timetable(CLOCK, &[(0, &[ASLEEP])]);
        let sent = test.next_write();
        test.apply(Effect::Write(sent));
        if is_killed_at_once {
            test.crash();
        }
        assert_eq!([test.settle(), test.say(CLOCK, &[])], [2, 5]);
        assert_eq!(test.machine().altered(), None);
    }
}

#[test]
fn the_webhooks_range_never_becomes_the_hpas_own() {
    let mut test = with_webhook(Harness::at(5).hpa(3, 9));
    test.say(CLOCK, &[bound(1, None)]);
    assert_eq!(test.range(), (2, 9));
    test.restart();
    test.say(CLOCK, &[]);
    assert_eq!(test.range(), (3, 9));
}

#[test]
fn an_altered_count_and_an_altered_range_each_keep_their_back_off() {
    let mut test = with_webhook(Harness::at(5).hpa(1, 9));
    test.say(CLOCK, &[bound(4, None)]);
    test.effects.clear();
    test.say(CLOCK, &[ASLEEP]);
    test.wait(100);
    assert_eq!((test.count(), test.range()), (2, (2, 9)));
    assert_eq!(test.writes(), [(0, 0), (30, 0), (90, 0)]);
}

#[test]
fn the_write_goes_through_once_the_webhook_is_removed() {
    let mut test = with_webhook(Harness::at(5));
    test.say(CLOCK, &[ASLEEP]);
    test.webhook = |setting| setting;
    assert_eq!([test.wait(29), test.wait(1)], [2, 0]);
    assert_eq!(test.machine().altered(), None);
}

#[test]
fn a_webhook_that_alters_the_baseline_does_not_hold_a_deleted_scaler_for_ever() {
    let mut test = with_webhook(Harness::at(1));
    test.say(CLOCK, &[bound(6, None)]);
    assert_eq!((test.delete(BASE), test.is_leaving(BASE)), (2, false));
    assert_eq!(test.stored, None);
    test.wait(3600);
    assert_eq!(test.writes(), [(0, 6), (0, 1)]);
    assert_eq!(test.machine().altered(), None);
}

#[test]
fn an_unanswered_write_stays_announced_until_a_later_write_shows_that_it_never_landed() {
    let mut test = Harness::at(4);
    test.timetable(CLOCK, &[(0, &[Pin(9)])]);
    let sent = test.next_write();
    test.end_write(sent, WriteResult::Unanswered);
    test.say(CLOCK, &[]);
    test.wait(119);
    assert_eq!(test.saved().count.announced[0].value, 9);

    test.wait(1);
    assert_eq!((test.writes(), test.stored), (vec![(120, 4)], None));
}

#[test]
fn a_write_that_meets_a_conflict_is_decided_again_on_what_is_there() {
    let mut test = Harness::at(4);
    test.timetable(CLOCK, &[(0, &[bound(6, None)])]);
    let sent = test.next_write();
    test.end_write(sent, WriteResult::Conflict);
    assert_eq!([test.scale(8), test.say(CLOCK, &[])], [8, 8]);
    assert_eq!(test.writes(), []);
}
