//! Plugins that are closures, and short ways to write their answers.

use std::{
    collections::BTreeMap,
    pin::pin,
    sync::atomic::{AtomicUsize, Ordering},
    task::{Context, Poll, Waker},
};

use jiff::{SignedDuration, Timestamp};
use trimsail_engine::{
    Decision, Direction, Evaluation, Failure, PluginState, Plugins, Snapshot, Verdict,
};

pub const ASLEEP: Verdict = Verdict::Bound {
    min: Some(0),
    max: Some(0),
};
pub const FROZEN: Verdict = Verdict::Hold(Direction::Both);

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

type Script = Box<dyn Fn(&Snapshot) -> Evaluation + Send + Sync>;

#[derive(Default)]
pub struct Scripts {
    versions: u32,
    plugins: BTreeMap<&'static str, (PluginState, Script)>,
    calls: AtomicUsize,
}

impl Scripts {
    /// Installs a new version of a plugin.
    pub fn install(&mut self, name: &'static str, script: Script) {
        self.versions += 1;
        let digest = format!("sha256:{}", self.versions).into();
        self.plugins
            .insert(name, (PluginState::Ready { digest }, script));
    }

    pub fn set_state(&mut self, name: &str, state: PluginState) {
        self.plugins.get_mut(name).unwrap().0 = state;
    }

    /// How often any plugin was called, early or not.
    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }
}

impl Plugins for Scripts {
    fn state(&self, plugin: &str) -> PluginState {
        self.plugins[plugin].0.clone()
    }

    async fn evaluate(&self, plugin: &str, _: &str, snapshot: &Snapshot) -> Evaluation {
        self.calls.fetch_add(1, Ordering::Relaxed);
        self.plugins[plugin].1(snapshot)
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
    let words: Vec<_> = verdicts.iter().map(Verdict::to_string).collect();
    let decision = Decision {
        verdicts: verdicts.into(),
        reason: words.join(", "),
    };
    Evaluation {
        wake_at: Some(Timestamp::MAX),
        ..Ok(decision).into()
    }
}

pub fn failure(cause: &str) -> Evaluation {
    Err(Failure::Other(cause.into())).into()
}

/// Wants one more than it saved last, and fails on state that it cannot read.
pub fn counter(snapshot: &Snapshot) -> Evaluation {
    match snapshot.state.as_deref().unwrap_or("0").parse::<u32>() {
        Ok(last) => Evaluation {
            state: Some((last + 1).to_string()),
            ..answer(&[Verdict::Want(last + 1)])
        },
        Err(_) => failure("unreadable state"),
    }
}

/// Runs a future that only calls scripts.
pub fn at_once<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => unreachable!("scripts never wait"),
    }
}
