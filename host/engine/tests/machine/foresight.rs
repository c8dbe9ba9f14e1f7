//! Working out a schedule's next edge early, and announcing it.

use trimsail_engine::{Cadence, Evaluation, PAUSE, Verdict};

use crate::rig::*;

/// The second and the count of the next change.
fn next(rig: &mut Rig) -> Option<(i64, u32)> {
    rig.machine()
        .next_change()
        .map(|next| (elapsed(next.at), next.to.replicas))
}

fn sleeping_at_1000() -> Rig {
    let mut rig = Rig::at(4);
    rig.timetable(CLOCK, &[(1000, &[ASLEEP]), (2000, &[])]);
    rig.settle();
    rig
}

#[test]
fn at_an_edge_the_write_comes_first() {
    let mut rig = Rig::at(4);
    rig.timetable(
        CLOCK,
        &[(100, &[ASLEEP]), (200, &[bound(9, None)]), (300, &[])],
    );
    rig.wait(400);
    for (edge, count) in [(100, 0), (200, 9), (300, 4)] {
        assert_eq!(
            rig.effects.iter().find(|(at, _)| *at == edge),
            Some(&(edge, Effect::Count(count)))
        );
    }
}

#[test]
fn the_next_change_is_the_first_edge_that_moves_the_target() {
    let mut rig = Rig::at(4);
    rig.timetable(LOAD, &[(50, &[bound(None, 9)])]);
    rig.timetable(CLOCK, &[(100, &[bound(2, None)]), (200, &[bound(6, None)])]);
    rig.settle();
    assert_eq!(next(&mut rig), Some((200, 6)));
    assert_eq!(
        rig.machine().next_change().unwrap().reason,
        "clock: at least 6"
    );
    rig.scale(7);
    assert_eq!(next(&mut rig), Some((50, 7)));
    rig.wait(200);
    assert_eq!(next(&mut rig), None);
}

#[test]
fn the_end_of_a_pause_is_foreseen() {
    let mut rig = sleeping_at_1000();
    rig.timetable(PAUSE, &[(0, &[FROZEN]), (1500, &[])]);
    rig.settle();
    assert_eq!(next(&mut rig), Some((1500, 0)));
}

#[test]
fn a_crash_just_after_an_announced_write_loses_nothing() {
    let mut rig = sleeping_at_1000();
    rig.now = second(1000);
    assert_eq!(rig.next_effect(), Some(Effect::Count(0)));
    rig.set_count(0);
    rig.now = second(5000);
    assert_eq!(rig.restart(), 4);
}

#[test]
fn the_announced_count_is_a_persons_before_its_edge() {
    let mut rig = sleeping_at_1000();
    rig.crash();
    rig.set_count(0);
    assert_eq!(rig.wait(5000), 0);
}

#[test]
fn an_announcement_permits_no_write_before_its_edge() {
    let mut rig = sleeping_at_1000();
    rig.timetable(CLOCK, &[(0, &[ASLEEP])]);
    assert!(matches!(rig.next_effect(), Some(Effect::Save(_))));
}

#[test]
fn an_edge_costs_its_own_run_and_one_early_one() {
    let entries: Vec<(i64, &[Verdict])> = (1..20)
        .map(|n| (n * 100, &[ASLEEP][..n as usize % 2]))
        .collect();
    let mut rig = Rig::at(4);
    rig.timetable(CLOCK, &entries);
    rig.settle();
    let before = rig.calls();
    rig.wait(1000);
    assert_eq!(
        (rig.calls() - before, next(&mut rig)),
        (20, Some((1100, 0)))
    );
}

#[test]
fn an_edit_just_before_an_edge_discards_what_was_foreseen() {
    let mut rig = Rig::at(4);
    rig.script(CLOCK, |snapshot| {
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
    rig.settle();
    assert_eq!(next(&mut rig), Some((200, 6)));
    rig.now = second(100);
    rig.world.scaler_annotations = std::sync::Arc::new([("big".into(), String::new())].into());
    rig.settle();
    assert_eq!(next(&mut rig), Some((200, 9)));
}

#[test]
fn a_policy_that_reads_a_polled_input_is_not_run_early() {
    let mut rig = Rig::at(4).input("queue", Cadence::Polled);
    rig.script(LOAD, |_| Evaluation {
        inputs_read: ["queue".into()].into(),
        wake_at: Some(second(60)),
        ..answer(&[])
    });
    rig.settle();
    assert_eq!(rig.calls(), rig.runs.len());
}
