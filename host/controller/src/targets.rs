//! What a Scaler scales: how each kind of target is read, and how a position is written to it.

mod address;
mod dial;
mod followed;
mod gce;
mod hpa;
mod workload;

use std::{sync::Arc, time::Duration};

pub(crate) use address::{Address, WorkloadId};
pub(crate) use dial::Cause;
use dial::Dial;
pub(crate) use followed::listed;
use gce::Group;
pub(crate) use gce::Locator;
use hpa::Hpa;
use tokio::time::Instant;
use trimsail_api::scaler::status::NotReadyReason;
use trimsail_engine::{Control, ObjectRef, Position};
use workload::Workload;

use crate::{
    Context, lease::Term, not_ready::NotReady, notify::Notify, watches::Object, writer::Priority,
};

/// One Scaler's means to reach its targets.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub context: &'a Context,
    /// `None` on a standby, which writes nothing.
    pub term: Option<&'a Term>,
    /// The Scaler's namespace, in whose turn its writes queue.
    pub namespace: &'a str,
    /// That of the writes to a target.
    pub priority: Priority,
    pub notify: &'a Notify,
}

/// A target as it is now.
#[derive(Clone)]
pub(crate) struct View {
    /// What policies are shown. Under an HPA, that is its workload.
    pub target: trimsail_engine::Target,
    pub control: Control,
    /// The object that status names.
    pub reference: Arc<ObjectRef>,
    /// That object, where it is in the cluster.
    pub object: Option<Arc<Object>>,
    pub pod_selector: Option<Arc<str>>,
    /// A custom resource that has no count yet. It is shown as 0.
    pub unset: bool,
}

/// Why there is no [`View`].
#[derive(Clone, Debug)]
pub(crate) enum Unseen {
    /// It does not exist, so nothing is owed to it.
    Gone(NotReady),
    /// It may well exist.
    Hidden(NotReady),
}

/// One target, with the watches that show it and the writes that are on their way to it.
pub(crate) enum Target {
    Workload(Box<Workload>),
    Hpa(Box<Hpa>),
    Group(Box<Group>),
}

impl Access<'_> {
    /// Only what was read after this can be trusted.
    pub fn since(&self) -> Option<Instant> {
        self.term.map(Term::began)
    }
}

impl View {
    pub fn uid(&self) -> &str {
        self.object
            .as_ref()
            .filter(|_| !self.unset)
            .map_or("", |object| &object.meta().uid)
    }
}

impl Unseen {
    fn hidden(reason: NotReadyReason, message: impl Into<String>) -> Self {
        Self::Hidden(NotReady::new(reason, message))
    }

    pub fn trouble(&self) -> &NotReady {
        let (Self::Gone(trouble) | Self::Hidden(trouble)) = self;
        trouble
    }
}

impl Target {
    pub fn new(address: &Address, access: Access<'_>) -> Self {
        match address {
            Address::Workload(workload) => {
                Self::Workload(Box::new(Workload::new(workload, access)))
            }
            Address::Hpa { name, workload } => {
                Self::Hpa(Box::new(Hpa::new(name, workload, access)))
            }
            Address::Group(id) => Self::Group(Box::new(Group::new(id, access))),
        }
    }

    /// How often to read a target that cannot be watched.
    pub fn poll_every(&self, interval: Duration) {
        if let Self::Group(group) = self {
            group.poll_every(interval);
        }
    }

    /// Takes the results of earlier writes, and shows the target as it is after them.
    pub fn look(&mut self, access: Access<'_>) -> Result<View, Unseen> {
        match self {
            Self::Workload(workload) => workload.look(access),
            Self::Hpa(hpa) => hpa.look(access),
            Self::Group(group) => group.look(access),
        }
    }

    /// Makes `desired` the one thing to write, on the version of the last look. What is equal already is not written.
    pub fn pursue(&mut self, desired: Position, cause: &dyn Fn() -> Cause, access: Access<'_>) {
        match self {
            Self::Workload(workload) => workload.pursue(desired.replicas, cause, access),
            Self::Hpa(hpa) => hpa.pursue(desired, cause, access),
            Self::Group(group) => group.pursue(desired, cause, access),
        }
    }

    /// Takes back the writes that have not started, for now: their backoff and their trouble stay.
    pub fn withdraw(&mut self) {
        self.each_dial(Dial::withdraw);
    }

    /// Takes back the writes that have not started, and forgets their failures.
    pub fn rest(&mut self) {
        self.each_dial(Dial::rest);
    }

    /// Whether a write is queued or under way.
    pub fn is_busy(&self) -> bool {
        self.dials().any(Dial::is_busy)
    }

    /// Whether nothing is left to write, no earlier write can still land, and the watch shows the last one. A Scaler
    /// that took the target over any sooner would start from a count that it no longer has.
    pub fn is_settled(&self) -> bool {
        let watch_lags = matches!(self, Self::Workload(workload) if workload.watch_lags())
            || matches!(self, Self::Hpa(hpa) if hpa.workload.watch_lags());
        !watch_lags && self.dials().all(Dial::is_settled)
    }

    /// When to look and pursue again, if that is later than `after`.
    pub fn retry_at(&self, after: Instant) -> Option<Instant> {
        self.dials().filter_map(|dial| dial.retry_at(after)).min()
    }

    /// Why writes keep failing.
    pub fn trouble(&self) -> Option<NotReady> {
        self.dials().find_map(Dial::trouble)
    }

    fn each_dial(&mut self, turn: fn(&mut Dial)) {
        match self {
            Self::Workload(workload) => turn(&mut workload.dial),
            Self::Hpa(hpa) => [&mut hpa.dial, &mut hpa.workload.dial]
                .into_iter()
                .for_each(turn),
            Self::Group(group) => turn(&mut group.dial),
        }
    }

    fn dials(&self) -> impl Iterator<Item = &Dial> {
        let dials = match self {
            Self::Workload(workload) => [Some(&workload.dial), None],
            Self::Hpa(hpa) => [Some(&hpa.dial), Some(&hpa.workload.dial)],
            Self::Group(group) => [Some(&group.dial), None],
        };
        dials.into_iter().flatten()
    }
}
