//! The only code that changes anything: under the Lease, a few calls at a time, the most urgent first.

mod event;
mod pending;
mod queue;
#[cfg(test)]
mod tests;

use std::{pin::pin, sync::Arc, time::Duration};

pub use event::Event;
use futures::{FutureExt, future::BoxFuture};
use http::Method;
use parking_lot::Mutex;
pub use pending::PendingWrite;
pub use queue::Priority;
use queue::{Place, Queue};
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    cluster::{CallError, Cluster, within},
    lease::Term,
    metrics::Metrics,
    notify::Notify,
};

/// The name under which our writes appear in `managedFields`.
pub const FIELD_MANAGER: &str = "trimsail";

/// A write that takes longer than this no longer holds back the rest of a small burst.
const SLOW: Duration = Duration::from_millis(50);

/// The reply's body.
pub type Written = Result<String, CallError>;

/// A write that has not started.
pub struct Change(BoxFuture<'static, Written>);

/// The queue of writes. Cheap to clone.
#[derive(Clone)]
pub struct Writer(Arc<Shared>);

struct Shared {
    cluster: Cluster,
    metrics: Arc<Metrics>,
    identity: String,
    state: Mutex<State>,
}

struct State {
    queue: Queue<Job>,
    /// Set when the API server has asked us to slow down.
    paused_until: Option<Instant>,
    closed: bool,
}

struct Job {
    term: Term,
    priority: Priority,
    queued_at: Instant,
    progress: Arc<Mutex<Progress>>,
    notify: Notify,
}

enum Progress {
    Queued(Change),
    Running,
    Done(Written),
    /// Withdrawn, or its result was taken.
    Over,
}

/// A write in the queue. Dropping it withdraws the write, unless that has started.
pub struct Ticket(Arc<Mutex<Progress>>);

impl Change {
    /// A write to something other than the API server. `call` is not polled before its turn.
    pub fn new(call: impl Future<Output = Written> + Send + 'static) -> Self {
        Self(call.boxed())
    }
}

impl Writer {
    pub(crate) fn new(
        cluster: Cluster,
        metrics: Arc<Metrics>,
        identity: String,
        limit: usize,
    ) -> Self {
        let state = Mutex::new(State {
            queue: Queue::new(limit),
            paused_until: None,
            closed: false,
        });
        Self(Arc::new(Shared {
            cluster,
            metrics,
            identity,
            state,
        }))
    }

    /// A merge patch that is refused with 409 unless the object is still at `version`.
    pub fn patch(&self, path: &str, version: &str, mut patch: Value) -> Change {
        patch["metadata"]["resourceVersion"] = version.into();
        self.request(Method::PATCH, path, &patch)
    }

    /// Any other call. `body` should name the version or the UID that it was decided on.
    pub fn request(&self, method: Method, path: &str, body: &Value) -> Change {
        // A whole fleet's writes may wait at once, so each holds its bytes and no room for a call.
        let (path, body): (Box<str>, Box<str>) = (path.into(), body.to_string().as_str().into());
        let cluster = self.0.cluster.clone();
        Change::new(async move {
            let path = format!("{path}?fieldManager={FIELD_MANAGER}");
            Box::pin(cluster.call(method, &path, body.into())).await
        })
    }

    /// Queues a change for `namespace`, and rings `bell` when it has ended.
    pub fn submit(
        &self,
        term: &Term,
        namespace: &str,
        priority: Priority,
        change: Change,
        notify: &Notify,
    ) -> Ticket {
        Ticket(self.enqueue(term, namespace, priority, change, notify))
    }

    /// Queues a change, and waits for its result.
    pub async fn write(
        &self,
        term: &Term,
        namespace: &str,
        priority: Priority,
        change: Change,
    ) -> Written {
        let notify = Notify::default();
        let ticket = self.submit(term, namespace, priority, change, &notify);
        notify.notified().await;
        ticket.take_result().unwrap_or(Err(CallError::NotLeader))
    }

    /// Whether counts are being written, so that work that can wait should.
    pub fn is_scaling(&self) -> bool {
        self.0.state.lock().queue.has_counts()
    }

    /// Lets the queue drain for at most `patience`, then starts nothing more and waits for what is under way.
    pub(crate) async fn close(&self, patience: Duration) {
        let give_up = Instant::now() + patience;
        loop {
            {
                let mut state = self.0.state.lock();
                state.closed |= Instant::now() >= give_up || state.queue.is_empty();
                if state.closed && state.queue.is_at_rest() {
                    return;
                }
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    fn enqueue(
        &self,
        term: &Term,
        namespace: &str,
        priority: Priority,
        change: Change,
        notify: &Notify,
    ) -> Arc<Mutex<Progress>> {
        let progress = Arc::new(Mutex::new(Progress::Queued(change)));
        let job = Job {
            term: term.clone(),
            priority,
            queued_at: Instant::now(),
            progress: progress.clone(),
            notify: notify.clone(),
        };
        self.change(|state| state.queue.push(namespace, priority, job));
        progress
    }

    /// Starts the writes that `edit` has added or made room for.
    fn change(&self, edit: impl FnOnce(&mut State)) {
        let mut state = self.0.state.lock();
        edit(&mut state);
        while !state.closed
            && let Some((job, place)) = state.queue.start()
        {
            tokio::spawn(self.clone().occupy(job, place));
        }
    }

    async fn occupy(self, job: Job, mut place: Place) {
        let mut work = pin!(self.carry_out(job));
        if tokio::time::timeout(SLOW, &mut work).await.is_err() {
            self.change(|state| state.queue.note_slow(&mut place));
            work.await;
        }
        self.change(|state| state.queue.finish(place));
    }

    async fn carry_out(&self, job: Job) {
        let paused_until = self.0.state.lock().paused_until;
        if let Some(until) = paused_until.filter(|&until| until > Instant::now()) {
            tokio::time::sleep_until(until).await;
        }
        let Progress::Queued(Change(call)) =
            std::mem::replace(&mut *job.progress.lock(), Progress::Running)
        else {
            return;
        };
        let remaining = job.term.remaining().filter(|_| !self.0.state.lock().closed);
        let result = match remaining {
            Some(remaining) => within(remaining, call).await,
            None => Err(CallError::NotLeader),
        };
        if let Err(CallError::Refused {
            code: 429,
            retry_after: Some(wait),
            ..
        }) = result
        {
            self.change(|state| {
                state.paused_until = state.paused_until.max(Some(Instant::now() + wait))
            });
        }
        self.0
            .metrics
            .count_write(job.priority, &result, job.queued_at.elapsed());
        *job.progress.lock() = Progress::Done(result);
        job.notify.notify();
    }
}

impl Ticket {
    /// The result, once and when there is one.
    pub fn take_result(&self) -> Option<Written> {
        let mut progress = self.0.lock();
        match std::mem::replace(&mut *progress, Progress::Over) {
            Progress::Done(result) => Some(result),
            other => {
                *progress = other;
                None
            }
        }
    }

    /// Takes the write back. False if it has started.
    pub fn withdraw(&self) -> bool {
        let mut progress = self.0.lock();
        let is_queued = matches!(*progress, Progress::Queued(_));
        if is_queued {
            *progress = Progress::Over;
        }
        is_queued
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.withdraw();
    }
}
