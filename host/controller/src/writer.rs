//! The only code that changes anything. It writes only under the Lease, as many requests at a time
//! as the API server bears, and the most urgent first.

mod event;
mod hold;
mod limit;
mod metrics;
mod pending;
mod priority;
mod queue;
mod shares;
#[cfg(test)]
mod tests;
mod throttle;

use std::{pin::pin, sync::Arc, time::Duration};

pub use event::Event;
use futures::{FutureExt, future::BoxFuture};
use http::Method;
pub(crate) use metrics::WriteMetrics;
use parking_lot::Mutex;
pub use pending::PendingWrite;
pub use priority::Priority;
use queue::{Ending, Permit, Queue};
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    cluster::{CallError, Cluster, FIELD_MANAGER, within},
    lease::Term,
    notify::Notify,
};

/// A write that takes longer than this no longer holds back the rest of a small burst.
const SLOW: Duration = Duration::from_millis(50);
/// A write that takes longer than this marks its namespace as stalled.
const STALLED: Duration = Duration::from_secs(1);

/// The reply's body.
pub type Written = Result<String, CallError>;

/// A write that has not started.
pub struct Change(BoxFuture<'static, Written>);

/// The queue of writes. Cheap to clone.
#[derive(Clone)]
pub struct Writer(Arc<Shared>);

struct Shared {
    cluster: Cluster,
    metrics: Arc<WriteMetrics>,
    identity: String,
    state: Mutex<State>,
}

struct State {
    queue: Queue<Job>,
    closed: bool,
    /// The tasks to notify when counts no longer hold other work back.
    deferred: Vec<Notify>,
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

    /// Fails unless the reply shows what was written. Otherwise an object that a webhook alters, or
    /// that an outdated CRD prunes, would be written again at once, for ever.
    pub fn verified(self, is_as_written: impl FnOnce(&str) -> bool + Send + 'static) -> Self {
        Self::new(self.0.map(|reply| {
            match reply {
                Ok(json) if !is_as_written(&json) => Err(CallError::Refused {
                    code: 422,
                    message:
                        "the API server stored something else; look for a mutating webhook, and \
                          apply this version's CRDs, which trimsail crds prints"
                            .into(),
                    retry_after: None,
                }),
                other => other,
            }
        }))
    }
}

impl Writer {
    pub(crate) fn new(
        cluster: Cluster,
        metrics: Arc<WriteMetrics>,
        identity: String,
        cap: usize,
    ) -> Self {
        let queue = Queue::new(cap);
        metrics.set_limit(queue.limit());
        let state = Mutex::new(State {
            queue,
            closed: false,
            deferred: Vec::new(),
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
        // A whole fleet's writes may wait at once, so each holds only its bytes, and boxes the
        // much larger future of the call when it starts.
        let body: Box<str> = body.to_string().as_str().into();
        self.request_with(method, path, || body.into())
    }

    /// The same, with a body that is made only when the call starts.
    fn request_with(
        &self,
        method: Method,
        path: &str,
        body: impl FnOnce() -> String + Send + 'static,
    ) -> Change {
        let (path, cluster): (Box<str>, _) = (path.into(), self.0.cluster.clone());
        Change::new(async move {
            // Strict decoding only produces warnings, which nobody would read.
            let path = format!("{path}?fieldManager={FIELD_MANAGER}&fieldValidation=Ignore");
            Box::pin(cluster.call(method, &path, body())).await
        })
    }

    /// Queues a change for `namespace`, and wakes `notify` when it has ended.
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

    /// While a burst of counts is being written, less urgent work should wait. This returns until
    /// when at most, and wakes `notify` if it ends sooner. It ignores a namespace whose writes hang.
    pub fn scaling_until(&self, notify: &Notify) -> Option<Instant> {
        let mut state = self.0.state.lock();
        let until = state.queue.scaling_until(Instant::now())?;
        state.deferred.push(notify.clone());
        Some(until)
    }

    /// Lets the queue drain for at most `patience`, then starts nothing more and waits for the
    /// writes in flight.
    pub(crate) async fn close(&self, patience: Duration) {
        let give_up = Instant::now() + patience;
        loop {
            {
                let mut state = self.0.state.lock();
                state.closed |= Instant::now() >= give_up || state.queue.is_empty();
                if state.closed && state.queue.is_idle() {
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
        self.update(|queue| queue.push(namespace, priority, job));
        progress
    }

    /// Applies `edit`, and starts the writes that it has added or made room for.
    fn update(&self, edit: impl FnOnce(&mut Queue<Job>)) {
        let mut state = self.0.state.lock();
        edit(&mut state.queue);

        let now = Instant::now();
        while !state.closed
            && let Some((job, permit)) = state.queue.start(now)
        {
            match job.begin() {
                Some(change) => drop(tokio::spawn(self.clone().run(job, change, permit))),
                None => state.queue.cancel(permit),
            }
        }

        if state.queue.scaling_until(now).is_none() {
            let deferred = std::mem::take(&mut state.deferred);
            drop(state);
            deferred.iter().for_each(Notify::notify);
        }
    }

    async fn run(self, job: Job, change: Change, mut permit: Permit) {
        let result = match job.term.remaining() {
            Some(remaining) => self.send(within(remaining, change.0), &mut permit).await,
            None => Err(CallError::NotLeader),
        };
        let is_throttled = matches!(result, Err(CallError::Refused { code: 429, .. }));
        let ending = match &result {
            Ok(_) => Ending::Accepted,
            Err(error) if is_throttled && error.retry_after().is_some() => Ending::Throttled,
            Err(_) => Ending::Failed,
        };
        self.0
            .metrics
            .count_write(job.priority, &result, job.queued_at.elapsed());
        *job.progress.lock() = Progress::Done(result);
        job.notify.notify();

        let mut resume_at = None;
        self.update(|queue| {
            let now = Instant::now();
            if is_throttled {
                resume_at = queue.throttle.note_refusal(&permit.namespace, now);
            } else {
                queue.throttle.reset();
            }
            queue.finish(permit, ending, now);
            self.0.metrics.set_limit(queue.limit());
        });
        if let Some(resume_at) = resume_at {
            tokio::time::sleep_until(resume_at).await;
            self.update(|_| {});
        }
    }

    /// Awaits `call`, and tells the queue when it turns out to be slow or stalled.
    async fn send(&self, call: impl Future<Output = Written>, permit: &mut Permit) -> Written {
        let mut call = pin!(call);
        if let Ok(result) = tokio::time::timeout(SLOW, &mut call).await {
            return result;
        }
        self.update(|queue| queue.mark_slow(permit));

        if let Ok(result) = tokio::time::timeout(STALLED - SLOW, &mut call).await {
            return result;
        }
        self.update(|queue| queue.mark_stalled(permit));
        call.await
    }
}

impl Job {
    /// Takes the change to send, unless it was withdrawn.
    fn begin(&self) -> Option<Change> {
        let mut progress = self.progress.lock();
        match std::mem::replace(&mut *progress, Progress::Running) {
            Progress::Queued(change) => Some(change),
            other => {
                *progress = other;
                None
            }
        }
    }
}

impl Ticket {
    /// Takes the result, if the write has ended.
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
