//! Working out a schedule's next edge early, and announcing it.

use trimsail_engine::{Cadence, Evaluation, PAUSE, Verdict};

use crate::{harness::*, scripts::*};

/// The second and the count of the next change.
fn next(test: &mut Harness) -> Option<(i64, u32)> {
    test.machine()
        .next_change()
        .map(|next| (elapsed(next.at), next.to.replicas))
}

fn sleeping_at_1000() -> Harness {
    let mut test = Harness::at(4);
    test.timetable(CLOCK, &[(1000, &[ASLEEP]), (2000, &[])]);
    test.settle();
    test
}

#[test]
fn at_an_edge_the_write_comes_first() {
    let mut test = Harness::at(4);
    test.timetable(
        CLOCK,
        &[(100, &[ASLEEP]), (200, &[bound(9, None)]), (300, &[])],
    );
    test.wait(400);
    for (edge, count) in [(100, 0), (200, 9), (300, 4)] {
        assert_eq!(
            test.effects.iter().find(|(at, _)| *at == edge),
            Some(&(edge, write(count)))
        );
    }
}

#[test]
fn the_next_change_is_the_first_edge_that_moves_the_target() {
    let mut test = Harness::at(4);
    test.timetable(LOAD, &[(50, &[bound(None, 9)])]);
    test.timetable(CLOCK, &[(100, &[bound(2, None)]), (200, &[bound(6, None)])]);
    test.settle();
    assert_eq!(next(&mut test), Some((200, 6)));
    assert_eq!(
        test.machine().next_change().unwrap().reason,
        "clock: at least 6"
    );
    test.scale(7);
    assert_eq!(next(&mut test), Some((50, 7)));
    test.wait(200);
    assert_eq!(next(&mut test), None);
}

#[test]
fn the_end_of_a_pause_is_known_early() {
    let mut test = sleeping_at_1000();
    test.timetable(PAUSE, &[(0, &[FROZEN]), (1500, &[])]);
    test.settle();
    assert_eq!(next(&mut test), Some((1500, 0)));
}

#[test]
fn a_crash_just_after_an_announced_write_loses_nothing() {
    let mut test = sleeping_at_1000();
    test.wait(999);
    test.now = second(1000);
    assert_eq!(test.next_effect(), Some(write(0)));
    test.set_count(0);
    test.now = second(5000);
    assert_eq!(test.restart(), 4);
}

#[test]
fn the_announced_count_is_a_persons_before_its_edge() {
    let mut test = sleeping_at_1000();
    test.wait(500);
    assert_eq!(test.saved().count.announced[0].value, 0);
    test.crash();
    test.set_count(0);
    assert_eq!(test.wait(5000), 0);
}

#[test]
fn an_announcement_permits_no_write_before_its_edge() {
    let mut test = sleeping_at_1000();
    test.wait(500);
    assert_eq!(test.saved().count.announced[0].value, 0);
    test.timetable(CLOCK, &[(0, &[ASLEEP])]);
    assert!(matches!(test.next_effect(), Some(Effect::Save(_))));
}

#[test]
fn an_edge_costs_its_own_run_and_one_early_one() {
    let entries: Vec<(i64, &[Verdict])> = (1..20)
        .map(|n| (n * 100, &[ASLEEP][..n as usize % 2]))
        .collect();
    let mut test = Harness::at(4);
    test.timetable(CLOCK, &entries);
    test.settle();
    let before = test.scripts.calls();
    test.wait(1000);
    assert_eq!(
        (test.scripts.calls() - before, next(&mut test)),
        (20, Some((1100, 0)))
    );
}

#[test]
fn an_edit_just_before_an_edge_discards_the_early_answers() {
    let mut test = Harness::at(4);
    test.script(CLOCK, |snapshot| {
        let (step, big) = (
            elapsed(snapshot.now) / 100,
            !snapshot.world.scaler_annotations.is_empty(),
        );
        let verdicts = [bound(if big { 9 } else { 6 }, None)];
        Evaluation {
            wake_at: Some(second(step * 100 + 100)),
            ..answer(&verdicts[..usize::from(step >= 2)])
        }
    });
    test.settle();
    assert_eq!(next(&mut test), Some((200, 6)));
    test.now = second(100);
    test.scaler(BASE).rule.annotations = one_annotation();
    test.settle();
    assert_eq!(next(&mut test), Some((200, 9)));
}

#[test]
fn a_policy_that_reads_a_polled_input_is_not_run_early() {
    let mut test = Harness::at(4).input("queue", Cadence::Polled);
    test.script(LOAD, |_| Evaluation {
        inputs_read: ["queue".into()].into(),
        wake_at: Some(second(60)),
        ..answer(&[])
    });
    test.settle();
    assert_eq!(test.scripts.calls(), test.runs.len());
}
