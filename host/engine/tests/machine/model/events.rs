//! What can happen in a history.

use proptest::{array::uniform3, collection::vec, option, prelude::*, sample::select};
use trimsail_engine::{MatchState, Verdict};

use crate::{harness::*, scripts::*};

/// Each Scaler, lowest first, with the policy that follows its schedule.
pub const SCALERS: [(&str, &str); 3] = [(BASE, CLOCK), ("sale", "sale"), ("night", "night")];

/// How long each entry of a schedule lasts.
pub const STEP_SECONDS: i64 = 600;

/// A verdict, or none, for each step. The last lasts for ever.
pub type Schedule = Vec<Option<Verdict>>;

#[derive(Clone, Debug)]
pub enum Event {
    /// Time passes while the host is dead or frozen.
    Time(i64),
    /// The host does all that it has to.
    Settle,
    /// The host is killed after this many writes. Its next one is still on its way.
    Kill(usize),
    /// The host's next write after this many gets no answer.
    Timeout { after: usize, has_landed: bool },
    /// The oldest write to the target that is on its way lands.
    Land,
    /// Someone sets a count, or an HPA's range, that has not been seen before.
    Edit,
    /// A manifest declares a size that has not been seen before.
    Release,
    /// An HPA moves its workload.
    Autoscale(u32),
    /// A Scaler is applied, made a dry run or deleted. With no state, it is removed by force.
    Scaler(&'static str, Option<MatchState>),
    /// The workload's pause annotation is set or removed.
    Pause(bool),
    /// Everything is restored with new UIDs. The workload is first, and the rest follow in this
    /// order. After each the host may be killed, as in [`Event::Kill`].
    Restore(Vec<(Arrival, Option<usize>)>),
    /// The workload is deleted, and made again with no count.
    Recreate,
    /// A host under `--dry-run` looks at the same cluster.
    DryRun,
}

#[derive(Clone, Copy, Debug)]
pub enum Arrival {
    Checkpoints,
    Hpa,
    Scaler(&'static str),
}

pub fn schedules() -> impl Strategy<Value = [Schedule; 3]> {
    let verdicts = vec![
        ASLEEP,
        ASLEEP,
        bound(6, None),
        bound(12, 30),
        bound(None, 3),
        Verdict::Pin(5),
        Verdict::Want(9),
    ];
    let schedule = vec(option::weighted(0.5, select(verdicts)), 12);
    uniform3(schedule).prop_map(|mut schedules| {
        // The base's wants would move the baseline, which only people do here.
        for step in &mut schedules[0] {
            step.take_if(|verdict| matches!(verdict, Verdict::Want(_)));
        }
        schedules
    })
}

pub fn event() -> impl Strategy<Value = Event> {
    use MatchState::{Applies, Deleting, Withdrawn};

    let scaler = select(SCALERS.map(|(name, _)| name).to_vec());
    let state = option::weighted(0.9, select(vec![Applies, Applies, Withdrawn, Deleting]));
    prop_oneof![
        8 => select(vec![1, 20, 100, 300, 600, 1000]).prop_map(Event::Time),
        8 => Just(Event::Settle),
        6 => (0..4usize).prop_map(Event::Kill),
        3 => (0..3usize, any::<bool>())
            .prop_map(|(after, has_landed)| Event::Timeout { after, has_landed }),
        3 => Just(Event::Land),
        2 => Just(Event::Edit),
        1 => Just(Event::Release),
        1 => (1..40u32).prop_map(Event::Autoscale),
        6 => (scaler, state).prop_map(|(scaler, state)| Event::Scaler(scaler, state)),
        2 => prop::bool::weighted(0.3).prop_map(Event::Pause),
        2 => restore(),
        1 => Just(Event::Recreate),
        1 => Just(Event::DryRun),
    ]
}

fn restore() -> impl Strategy<Value = Event> {
    let mut arrivals = vec![Arrival::Checkpoints, Arrival::Hpa];
    arrivals.extend(SCALERS.map(|(name, _)| Arrival::Scaler(name)));
    let kills = vec(option::weighted(0.3, 0..3usize), arrivals.len());
    (Just(arrivals).prop_shuffle(), kills)
        .prop_map(|(arrivals, kills)| Event::Restore(arrivals.into_iter().zip(kills).collect()))
}
