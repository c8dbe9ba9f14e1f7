//! What holds after any seeded sequence of verdicts, failures, other people's writes and restarts.

use proptest::{collection::vec, option, prelude::*, sample::select};
use trimsail_engine::{Control, Direction, PAUSE, Range, Verdict};

use crate::rig::*;

#[derive(Clone, Debug)]
enum Event {
    Say(&'static str, Vec<Verdict>),
    Fail(&'static str),
    Scale(u32),
    Wait(i64),
    Restart,
}

fn count() -> impl Strategy<Value = u32> {
    prop_oneof![2 => Just(0), 8 => 0..30u32, 1 => Just(u32::MAX)]
}

fn pin_or_hold() -> impl Strategy<Value = Verdict> {
    let hold =
        select(&[Direction::Up, Direction::Down, Direction::Both][..]).prop_map(Verdict::Hold);
    prop_oneof![count().prop_map(Verdict::Pin), hold]
}

fn event() -> impl Strategy<Value = Event> {
    let verdict = prop_oneof![
        3 => count().prop_map(Verdict::Want),
        2 => (option::of(count()), option::of(count())).prop_map(|(min, max)| bound(min, max)),
        1 => pin_or_hold(),
    ];
    let listed = || select(&[LOAD, CLOCK][..]);
    prop_oneof![
        6 => (listed(), vec(verdict, 0..3)).prop_map(|(policy, verdicts)| Event::Say(policy, verdicts)),
        1 => vec(pin_or_hold(), 0..2).prop_map(|verdicts| Event::Say(PAUSE, verdicts)),
        1 => listed().prop_map(Event::Fail),
        2 => (0..40u32).prop_map(Event::Scale),
        2 => (1..400i64).prop_map(Event::Wait),
        1 => Just(Event::Restart),
    ]
}

/// Whether it is in the limits, or is one of the three things that may be outside them.
fn respects_limits(rig: &Rig) -> bool {
    let (outcome, pause) = (rig.outcome(), rig.saved().policies.last().unwrap());
    let excused = !pause.decision.verdicts.is_empty()
        || pause.failures > 0
        || outcome.switched_off
        || outcome.contested;
    let inside = |count| rig.plan.limits.clamp(count) == count;
    excused
        || match rig.control {
            Control::Count => inside(rig.count()),
            Control::Hpa(_) if rig.count() == 0 => true,
            Control::Hpa(range) | Control::Group(range) => inside(range.min) && inside(range.max),
        }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn every_history_keeps_the_rules(
        control in select(vec![Control::Count, Control::Count, Control::Hpa(Range { min: 2, max: 8 }), Control::Group(Range { min: 0, max: 8 })]),
        (min, max) in (option::of(0..5u32), option::of(5..25u32)),
        damped in any::<bool>(),
        events in vec(event(), 1..30),
    ) {
        let mut rig = Rig::at(4).limits(min, max).fallback(2, 7);
        rig.control = control;
        rig.plan.behavior = damped.then(Default::default);
        rig.settle();
        for event in events {
            let (before, baseline, was_contested, runs) = (rig.count(), rig.baseline(), rig.outcome().contested, rig.runs.len());
            match &event {
                Event::Say(policy, verdicts) => rig.say(policy, verdicts),
                Event::Fail(policy) => rig.fail(policy),
                Event::Scale(count) => rig.scale(*count),
                Event::Wait(seconds) => rig.wait(*seconds),
                Event::Restart => rig.restart(),
            };
            prop_assert!(respects_limits(&rig), "outside the limits: {:?}", rig.outcome());
            if let Some(range) = rig.control.range() {
                prop_assert!(range.min <= range.max && (range.min > 0 || matches!(control, Control::Group(_))));
            }
            match event {
                Event::Scale(_) => prop_assert_eq!(rig.runs.len(), runs, "a change of count ran a policy"),
                Event::Fail(_) if !was_contested => prop_assert!(rig.count() >= before, "a failure shrank it"),
                Event::Restart if !was_contested => {
                    prop_assert!(rig.count() >= before && rig.baseline() >= baseline, "a restart shrank it");
                }
                _ => {}
            }
            let runs = rig.runs.len();
            prop_assert_eq!((rig.next_effect(), rig.runs.len()), (None, runs), "it acted when nothing changed");
        }

        // Once damping has run its course, neither time nor a new leader has anything to write.
        rig.wait(2000);
        rig.effects.clear();
        rig.wait(300);
        rig.restart();
        rig.wait(400);
        prop_assert_eq!(rig.effects, []);
    }
}
