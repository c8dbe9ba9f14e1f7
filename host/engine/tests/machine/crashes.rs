//! No baseline is lost, wherever a host is killed. Seeded histories of schedule edges, other people's writes, crashes
//! between any two effects, and writes that land after their host has gone.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use proptest::{collection::vec, prelude::*, sample::select};
use trimsail_engine::{Direction, Range, Verdict};

use crate::rig::*;

const STEP_SECONDS: i64 = 300;
/// The API server ends a request after this long.
const LONGEST_FLIGHT: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy, Debug)]
enum Event {
    /// Time passes while the host is dead or frozen.
    Time(i64),
    /// The host does all that it has to.
    Turn,
    /// The host is killed after this many effects. Its next write, if that is what was next, is still on its way.
    Kill(usize),
    Land,
    /// Someone else writes a number that has not been seen before.
    Person {
        both_ends: bool,
    },
    /// An HPA moves its workload.
    Autoscale(u32),
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let event = prop_oneof![
        4 => select(&[1, 20, 100, 150, 300, 700][..]).prop_map(Event::Time),
        2 => Just(Event::Turn),
        4 => (0..4usize).prop_map(Event::Kill),
        2 => Just(Event::Land),
        1 => any::<bool>().prop_map(|both_ends| Event::Person { both_ends }),
        1 => (1..40u32).prop_map(Event::Autoscale),
    ];
    vec(event, 1..50)
}

fn schedule() -> impl Strategy<Value = Vec<Option<Verdict>>> {
    let verdicts = vec![
        ASLEEP,
        ASLEEP,
        bound(6, None),
        bound(6, 30),
        Verdict::Pin(3),
        FROZEN,
        Verdict::Hold(Direction::Down),
    ];
    vec(prop::option::weighted(0.7, select(verdicts)), 30)
}

/// Whether a person's count, which is always above 100, stands under these verdicts.
fn lets_stand(verdicts: &[Verdict]) -> bool {
    verdicts
        .iter()
        .all(|verdict| matches!(verdict, Verdict::Hold(_) | Verdict::Bound { max: None, .. }))
}

struct History {
    rig: Rig,
    schedule: Vec<Option<Verdict>>,
    in_flight: Vec<(Effect, jiff::Timestamp)>,
    newest_number: u32,
}

impl History {
    fn new(mut rig: Rig, schedule: Vec<Option<Verdict>>) -> Self {
        let entries = (0..)
            .zip(&schedule)
            .map(|(step, verdict)| (step * STEP_SECONDS, verdict.as_slice()));
        rig.timetable(CLOCK, &entries.collect::<Vec<_>>());
        Self {
            rig,
            schedule,
            in_flight: Vec::new(),
            newest_number: 100,
        }
    }

    fn in_force(&self) -> &[Verdict] {
        self.schedule
            [((elapsed(self.rig.now) / STEP_SECONDS) as usize).min(self.schedule.len() - 1)]
        .as_slice()
    }

    fn new_number(&mut self) -> u32 {
        self.newest_number += 1;
        self.newest_number
    }

    /// Every write names the version that it was decided on, so it voids those of the same object that are in flight.
    fn write(&mut self, effect: Effect) {
        self.in_flight
            .retain(|(other, _)| std::mem::discriminant(other) != std::mem::discriminant(&effect));
        self.rig.apply(effect);
    }

    fn run(&mut self, most_effects: usize) -> Option<Effect> {
        for _ in 0..most_effects {
            let effect = self.rig.next_effect()?;
            self.write(effect);
        }
        self.rig.next_effect()
    }

    /// Plays the events that are the host's or the clock's.
    fn play(&mut self, event: Event) {
        match event {
            Event::Time(seconds) => self.rig.now += SignedDuration::from_secs(seconds),
            Event::Turn => assert_eq!(self.run(10), None),
            Event::Kill(effects) => {
                let unsent = self
                    .run(effects)
                    .filter(|effect| !matches!(effect, Effect::Save(_)));
                self.in_flight
                    .extend(unsent.map(|effect| (effect, self.rig.now + LONGEST_FLIGHT)));
                self.rig.crash();
            }
            Event::Land => {
                self.in_flight
                    .retain(|&(_, deadline)| self.rig.now <= deadline);
                if let Some((effect, _)) = self.in_flight.first() {
                    self.write(effect.clone());
                }
            }
            Event::Person { .. } | Event::Autoscale(_) => {}
        }
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn a_count_returns_to_what_a_person_last_set(schedule in schedule(), events in events()) {
        let mut history = History::new(Rig::at(4), schedule);
        // There are several only while nobody can know whether a count was set before an edge or after it.
        let mut acceptable = BTreeSet::from([4]);
        for event in events {
            match event {
                Event::Person { .. } => {
                    let count = history.new_number();
                    if history.rig.status.as_ref().is_none_or(|saved| lets_stand(&saved.policies[1].decision.verdicts)) {
                        acceptable = [count].into();
                    }
                    history.write(Effect::Count(count));
                }
                Event::Turn | Event::Kill(_) if history.rig.count() > 100 && lets_stand(history.in_force()) => {
                    acceptable.insert(history.rig.count());
                }
                _ => {}
            }
            history.play(event);
            if matches!(event, Event::Turn) {
                prop_assert!(acceptable.contains(&history.rig.baseline()), "{acceptable:?}: {:?}", history.rig.effects);
                acceptable = [history.rig.baseline()].into();
            }
        }
        acceptable.extend(Some(history.rig.count()).filter(|&count| count > 100));
        history.rig.crash();
        prop_assert!(acceptable.contains(&history.rig.say(CLOCK, &[])), "{acceptable:?}: {:?}", history.rig.effects);
    }

    #[test]
    fn an_hpa_gets_its_own_pair_back_and_its_workload_wakes(schedule in schedule(), events in events()) {
        let mut history = History::new(Rig::at(4).hpa(2, 8), schedule);
        let mut own = (2, 8);
        for event in events {
            let (min, max) = history.rig.range();
            match event {
                Event::Person { both_ends } => {
                    let min = if both_ends { history.new_number() } else { min };
                    own = (if both_ends { min } else { own.0 }, history.new_number());
                    history.write(Effect::Range(Range { min, max: own.1 }));
                }
                Event::Autoscale(count) if history.rig.count() > 0 && count.clamp(min, max) != history.rig.count() => {
                    history.write(Effect::Count(count.clamp(min, max)));
                }
                _ => history.play(event),
            }
        }
        history.rig.crash();
        prop_assert!(history.rig.say(CLOCK, &[]) > 0, "{:?}", history.rig.effects);
        prop_assert_eq!(history.rig.range(), own, "{:?}", history.rig.effects);
    }
}
