//! Drives a [`Machine`] as the controller does. Its plan lists two policies, `load` and `clock`, which have no opinion
//! until a test gives them one.

use std::{
    collections::BTreeMap,
    pin::pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, Waker},
};

use jiff::{SignedDuration, Timestamp};
use proptest::test_runner::{Config, RngSeed};
use trimsail_engine::*;

pub const LOAD: &str = "load";
pub const CLOCK: &str = "clock";
pub const ASLEEP: Verdict = Verdict::Bound {
    min: Some(0),
    max: Some(0),
};
pub const FROZEN: Verdict = Verdict::Hold(Direction::Both);

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

type Script = Box<dyn Fn(&Snapshot) -> Evaluation + Send + Sync>;

#[derive(Default)]
struct Scripts {
    versions: u32,
    plugins: BTreeMap<&'static str, (PluginState, Script)>,
    calls: Mutex<usize>,
}

impl Plugins for Scripts {
    fn state(&self, plugin: &str) -> PluginState {
        self.plugins[plugin].0.clone()
    }

    async fn evaluate(&self, plugin: &str, _: &str, snapshot: &Snapshot) -> Evaluation {
        *self.calls.lock().unwrap() += 1;
        self.plugins[plugin].1(snapshot)
    }
}

/// Something that the host does to the cluster.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Save(Saved),
    Count(u32),
    Range(Range),
}

pub struct Rig {
    pub now: Timestamp,
    pub plan: Plan,
    pub world: World,
    pub control: Control,
    pub status: Option<Saved>,
    /// Everything done so far, each with its second.
    pub effects: Vec<(i64, Effect)>,
    /// The policy of each run so far, with its second. Early runs are not among them.
    pub runs: Vec<(i64, String)>,
    machine: Option<Machine>,
    outcome: Option<Arc<Outcome>>,
    scripts: Scripts,
}

impl Rig {
    /// A workload at `count`, with damping off.
    pub fn at(count: u32) -> Self {
        let policies = [LOAD, CLOCK]
            .map(|name| Arc::new(Policy::new(name, "{}")))
            .into();
        let mut rig = Self {
            now: START,
            plan: Plan {
                policies,
                behavior: None,
                ..Plan::default()
            },
            world: World::default(),
            control: Control::Count,
            status: None,
            effects: Vec::new(),
            runs: Vec::new(),
            machine: None,
            outcome: None,
            scripts: Scripts::default(),
        };
        rig.set_count(count);
        for name in [LOAD, CLOCK, PAUSE] {
            rig.script(name, |_| answer(&[]));
        }
        rig
    }

    pub fn hpa(self, min: u32, max: u32) -> Self {
        Self {
            control: Control::Hpa(Range { min, max }),
            ..self
        }
    }

    pub fn group(self, min: u32, max: u32) -> Self {
        Self {
            control: Control::Group(Range { min, max }),
            ..self
        }
    }

    pub fn limits(mut self, min: impl Into<Option<u32>>, max: impl Into<Option<u32>>) -> Self {
        self.plan.limits = Limits {
            min: min.into(),
            max: max.into(),
        };
        self
    }

    pub fn damped(mut self) -> Self {
        self.plan.behavior = Some(Behavior::default());
        self
    }

    pub fn behavior(&mut self) -> &mut Behavior {
        self.plan.behavior.get_or_insert_default()
    }

    /// Gives `load` a fallback.
    pub fn fallback(mut self, after: u32, replicas: u32) -> Self {
        Arc::make_mut(&mut self.plan.policies[0]).fallback = Some(Fallback { after, replicas });
        self
    }

    pub fn input(mut self, name: &str, cadence: Cadence) -> Self {
        self.plan.inputs.insert(name.into(), cadence);
        self.world
            .inputs
            .insert(name.into(), Arc::new(Reading::Pending));
        self
    }

    // These change the world without the host's seeing it yet.

    /// Installs a new version of a plugin.
    pub fn script(
        &mut self,
        name: &'static str,
        run: impl Fn(&Snapshot) -> Evaluation + Send + Sync + 'static,
    ) {
        self.scripts.versions += 1;
        let digest = format!("sha256:{}", self.scripts.versions).into();
        self.scripts
            .plugins
            .insert(name, (PluginState::Ready { digest }, Box::new(run)));
    }

    /// Makes a policy say each list of verdicts from its second on.
    pub fn timetable(&mut self, name: &'static str, entries: &[(i64, &[Verdict])]) {
        let entries: Vec<_> = entries
            .iter()
            .map(|&(from, verdicts)| (second(from), verdicts.to_vec()))
            .collect();
        self.script(name, move |snapshot| {
            let (past, future) =
                entries.split_at(entries.partition_point(|(from, _)| *from <= snapshot.now));
            let wake_at = Some(future.first().map_or(Timestamp::MAX, |&(from, _)| from));
            Evaluation {
                wake_at,
                ..answer(past.last().map_or(&[], |(_, verdicts)| verdicts))
            }
        });
    }

    /// Makes `load` want the value of an input.
    pub fn follow(&mut self, input: &'static str) {
        self.script(LOAD, move |snapshot| {
            let evaluation = match snapshot.world.number(input) {
                Ok(number) => answer(&[Verdict::Want(number as u32)]),
                Err(error) => failure(&error.to_string()),
            };
            Evaluation {
                inputs_read: [input.into()].into(),
                wake_at: None,
                ..evaluation
            }
        });
    }

    pub fn set_plugin(&mut self, name: &str, state: PluginState) {
        self.scripts.plugins.get_mut(name).unwrap().0 = state;
    }

    pub fn set_count(&mut self, count: u32) {
        self.world.target.counts = Counts::settled(count);
    }

    pub fn set_range(&mut self, to: Range) {
        if let Control::Hpa(range) | Control::Group(range) = &mut self.control {
            *range = to;
        }
    }

    pub fn crash(&mut self) {
        self.machine = None;
    }

    // These let the host act until it has nothing more to do, and return the count.

    pub fn say(&mut self, name: &'static str, verdicts: &[Verdict]) -> u32 {
        self.timetable(name, &[(-1_000_000, verdicts)]);
        self.settle()
    }

    pub fn want(&mut self, count: u32) -> u32 {
        self.say(LOAD, &[Verdict::Want(count)])
    }

    pub fn fail(&mut self, name: &'static str) -> u32 {
        self.script(name, |_| failure("it trapped"));
        self.settle()
    }

    /// Someone else sets the count.
    pub fn scale(&mut self, count: u32) -> u32 {
        self.set_count(count);
        self.settle()
    }

    /// A new reading. NaN is a failed one.
    pub fn read(&mut self, input: &str, value: f64) -> u32 {
        self.world
            .inputs
            .insert(input.into(), Arc::new(Reading::of_number(value, self.now)));
        self.settle()
    }

    pub fn restart(&mut self) -> u32 {
        self.crash();
        self.settle()
    }

    /// Lets time pass. The host acts only at the times that it asks for.
    pub fn wait(&mut self, seconds: i64) -> u32 {
        let end = self.now + SignedDuration::from_secs(seconds);
        self.settle();
        while let Some(at) = self.wake_at().filter(|&at| at <= end) {
            self.now = at;
            self.settle();
        }
        self.now = end;
        self.count()
    }

    pub fn settle(&mut self) -> u32 {
        for _ in 0..10 {
            let Some(effect) = self.next_effect() else {
                assert!(
                    self.wake_at().is_none_or(|at| at > self.now),
                    "it asks to wake at once, for ever"
                );
                return self.count();
            };
            self.apply(effect);
        }
        panic!("it never settles: {:?}", self.effects);
    }

    /// Looks and decides. A write goes before status unless status must announce it.
    pub fn next_effect(&mut self) -> Option<Effect> {
        let machine = self.machine.take().unwrap_or_else(|| self.start());
        let (now, machine) = (self.now, self.machine.insert(machine));
        machine.replan(Arc::new(self.plan.clone()));
        machine.observe(self.world.clone(), self.control, now);
        let runs = at_once(machine.evaluate(&self.scripts, now));
        self.runs.extend(
            runs.iter()
                .map(|run| (elapsed(now), run.policy.name.clone())),
        );
        let (desired, present) = (
            self.outcome.insert(machine.decide(now)).desired,
            machine.present(),
        );
        if desired != present
            && !self.plan.dry_run
            && machine.may_write(desired, self.status.as_ref(), now)
        {
            let range = desired.range.filter(|_| desired.range != present.range);
            return Some(range.map_or(Effect::Count(desired.replicas), Effect::Range));
        }
        at_once(machine.foresee(&self.scripts));
        let saved = machine.saved(machine.next_change().as_ref());
        let unchanged = self.status.as_ref() == Some(&saved);
        assert!(
            !unchanged || desired == present || self.plan.dry_run,
            "saving does not permit the write"
        );
        (!unchanged).then_some(Effect::Save(saved))
    }

    pub fn apply(&mut self, effect: Effect) {
        match &effect {
            Effect::Save(saved) => self.status = Some(saved.clone()),
            Effect::Count(count) => self.set_count(*count),
            Effect::Range(range) => self.set_range(*range),
        }
        self.effects.push((elapsed(self.now), effect));
    }

    // These only look.

    /// Another host's machine, which has read status and run the policies but decides nothing.
    pub fn standby(&self) -> Machine {
        let mut machine = self.start();
        at_once(machine.evaluate(&self.scripts, self.now));
        machine
    }

    fn start(&self) -> Machine {
        Machine::new(
            Arc::new(self.plan.clone()),
            self.world.clone(),
            self.control,
            self.status.as_ref(),
            self.now,
        )
    }

    pub fn machine(&mut self) -> &mut Machine {
        self.machine.as_mut().unwrap()
    }

    pub fn is_current(&self) -> bool {
        self.machine.as_ref().unwrap().is_current(&self.scripts)
    }

    pub fn wake_at(&self) -> Option<Timestamp> {
        self.machine.as_ref()?.wake_at(self.now)
    }

    pub fn outcome(&self) -> &Outcome {
        self.outcome.as_ref().unwrap()
    }

    pub fn count(&self) -> u32 {
        self.world.target.counts.configured
    }

    pub fn range(&self) -> (u32, u32) {
        self.control
            .range()
            .map(|range| (range.min, range.max))
            .unwrap()
    }

    pub fn saved(&self) -> &Saved {
        self.status.as_ref().unwrap()
    }

    pub fn baseline(&self) -> u32 {
        self.saved().count.baseline
    }

    /// Each count that the host wrote, with its second.
    pub fn writes(&self) -> Vec<(i64, u32)> {
        let count = |(at, effect): &(i64, Effect)| {
            if let Effect::Count(n) = effect {
                Some((*at, *n))
            } else {
                None
            }
        };
        self.effects.iter().filter_map(count).collect()
    }

    /// The seconds at which a policy ran.
    pub fn runs_of(&self, name: &str) -> Vec<i64> {
        self.runs
            .iter()
            .filter(|(_, policy)| policy == name)
            .map(|&(at, _)| at)
            .collect()
    }

    /// How often any plugin was called, early or not.
    pub fn calls(&self) -> usize {
        *self.scripts.calls.lock().unwrap()
    }
}

/// The time this many seconds into a test.
pub fn second(seconds: i64) -> Timestamp {
    START + SignedDuration::from_secs(seconds)
}

pub fn elapsed(at: Timestamp) -> i64 {
    at.duration_since(START).as_secs()
}

pub fn bound(min: impl Into<Option<u32>>, max: impl Into<Option<u32>>) -> Verdict {
    Verdict::Bound {
        min: min.into(),
        max: max.into(),
    }
}

/// A good run that does not ask to run again. Its reason is its verdicts.
pub fn answer(verdicts: &[Verdict]) -> Evaluation {
    let reason = verdicts
        .iter()
        .map(Verdict::to_string)
        .collect::<Vec<_>>()
        .join(", ");
    Evaluation {
        wake_at: Some(Timestamp::MAX),
        ..Ok(Decision {
            verdicts: verdicts.into(),
            reason,
        })
        .into()
    }
}

pub fn failure(cause: &str) -> Evaluation {
    Err(Failure::Other(cause.into())).into()
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(cases)
    }
}

fn at_once<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => unreachable!("scripts never wait"),
    }
}
