//! No baseline is lost, wherever a host is killed. Seeded histories of schedule edges, other
//! people's writes, crashes between any two effects, and writes that land after their host has
//! gone.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use proptest::{collection::vec, prelude::*, sample::select};
use trimsail_engine::{Direction, Range, Setting, Verdict};

use crate::{harness::*, scripts::*};

const STEP_SECONDS: i64 = 300;
/// The API server ends a request after this long.
const LONGEST_FLIGHT: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy, Debug)]
enum Event {
    /// Time passes while the host is dead or frozen.
    Time(i64),
    /// The host does all that it has to.
    Turn,
    /// The host is killed after this many effects. Its next write, if that is what was next, is
    /// still on its way.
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
    test: Harness,
    schedule: Vec<Option<Verdict>>,
    in_flight: Vec<(Setting, jiff::Timestamp)>,
    newest_number: u32,
}

impl History {
    fn new(mut test: Harness, schedule: Vec<Option<Verdict>>) -> Self {
        let entries = (0..)
            .zip(&schedule)
            .map(|(step, verdict)| (step * STEP_SECONDS, verdict.as_slice()));
        test.timetable(CLOCK, &entries.collect::<Vec<_>>());
        Self {
            test,
            schedule,
            in_flight: Vec::new(),
            newest_number: 100,
        }
    }

    fn in_force(&self) -> &[Verdict] {
        self.schedule
            [((elapsed(self.test.now) / STEP_SECONDS) as usize).min(self.schedule.len() - 1)]
        .as_slice()
    }

    fn saved_verdicts(&self) -> impl Iterator<Item = &[Verdict]> {
        let rules = self.test.stored.iter().flat_map(|stored| &stored.rules);
        let policies = rules.flat_map(|rule| &rule.policies);
        policies.map(|policy| &policy.decision.verdicts[..])
    }

    fn new_number(&mut self) -> u32 {
        self.newest_number += 1;
        self.newest_number
    }

    /// Every write names the version that it was decided on, so it voids those of the same object
    /// that are in flight.
    fn write(&mut self, setting: Setting) {
        self.in_flight
            .retain(|(other, _)| std::mem::discriminant(other) != std::mem::discriminant(&setting));
        self.test.set(setting);
    }

    fn run(&mut self, most_effects: usize) -> Option<Effect> {
        for _ in 0..most_effects {
            let effect = self.test.next_effect()?;
            if let Effect::Write(setting) = effect {
                self.write(setting);
            }
            self.test.apply(effect);
        }
        self.test.next_effect()
    }

    /// Plays the events that are the host's or the clock's.
    fn play(&mut self, event: Event) {
        match event {
            Event::Time(seconds) => self.test.now += SignedDuration::from_secs(seconds),
            Event::Turn => assert_eq!(self.run(10), None),
            Event::Kill(effects) => {
                if let Some(Effect::Write(setting)) = self.run(effects) {
                    self.in_flight
                        .push((setting, self.test.now + LONGEST_FLIGHT));
                }
                self.test.crash();
            }
            Event::Land => {
                self.in_flight
                    .retain(|&(_, deadline)| self.test.now <= deadline);
                if let Some(&(setting, _)) = self.in_flight.first() {
                    self.write(setting);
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
        let mut history = History::new(Harness::at(4), schedule);
        // There are several only while nobody can know whether a count was set before an edge or
        // after it.
        let mut acceptable = BTreeSet::from([4]);
        for event in events {
            match event {
                Event::Person { .. } => {
                    let count = history.new_number();
                    if history.saved_verdicts().all(lets_stand) {
                        acceptable = [count].into();
                    }
                    history.write(Setting::Count(count));
                }
                Event::Turn | Event::Kill(_) if history.test.count() > 100 && lets_stand(history.in_force()) => {
                    acceptable.insert(history.test.count());
                }
                _ => {}
            }
            history.play(event);
            if matches!(event, Event::Turn) {
                prop_assert!(acceptable.contains(&history.test.baseline()), "{acceptable:?}: {:?}", history.test.effects);
                acceptable = [history.test.baseline()].into();
            }
        }
        acceptable.extend(Some(history.test.count()).filter(|&count| count > 100));
        history.test.crash();
        prop_assert!(acceptable.contains(&history.test.say(CLOCK, &[])), "{acceptable:?}: {:?}", history.test.effects);
    }

    #[test]
    fn an_hpa_gets_its_own_pair_back_and_its_workload_wakes(schedule in schedule(), events in events()) {
        let mut history = History::new(Harness::at(4).hpa(2, 8), schedule);
        let mut own = (2, 8);
        for event in events {
            let (min, max) = history.test.range();
            match event {
                Event::Person { both_ends } => {
                    let min = if both_ends { history.new_number() } else { min };
                    own = (if both_ends { min } else { own.0 }, history.new_number());
                    history.write(Setting::Range(Range { min, max: own.1 }));
                }
                Event::Autoscale(count) if history.test.count() > 0 && count.clamp(min, max) != history.test.count() => {
                    history.write(Setting::Count(count.clamp(min, max)));
                }
                _ => history.play(event),
            }
        }
        history.test.crash();
        prop_assert!(history.test.say(CLOCK, &[]) > 0, "{:?}", history.test.effects);
        prop_assert_eq!(history.test.range(), own, "{:?}", history.test.effects);
    }
}
