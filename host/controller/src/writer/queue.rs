//! Decides which write starts next, and how many are in flight.
//!
//! Each request in flight slows the API server for an urgent one. So a small burst gets little
//! concurrency, and a large one all that the limit allows. No namespace gets all of it, because an
//! admission webhook can make every write to that namespace hang.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;
use trimsail_engine::fair;

use super::throttle::Throttle;

const COUNTS: Concurrency = Concurrency {
    minimum: 4,
    waiting_per_write: 16,
};
const REPORTS: Concurrency = Concurrency {
    minimum: 1,
    waiting_per_write: 64,
};

/// A namespace may start a write while it has fewer in flight than this many times the free
/// capacity. Alone it so gets three quarters of the limit, and the next three quarters of the rest.
const SHARE_OF_FREE: usize = 3;
/// The longest that a steady flow of counts keeps status and Events waiting.
const LONGEST_HOLD: Duration = Duration::from_secs(10);
/// How long a stalled namespace is remembered while nothing is written to it.
const STALL_MEMORY: Duration = Duration::from_secs(60);

/// Which writes go first. Within each priority, namespaces take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// As `Scale`, for a pause that a person asked for. It overtakes only its own namespace.
    Pause,
    /// A count or a range, and what must be saved before one.
    Scale,
    /// Status, and objects that we keep for others.
    Report,
    Event,
}

/// The writes that wait, and the number of those in flight.
pub(super) struct Queue<T> {
    limit: usize,
    counts: fair::Queue<(String, T)>,
    reports: fair::Queue<(String, T)>,
    events: fair::Queue<(String, T)>,
    scaling: Class,
    reporting: Class,
    /// Since when counts have kept the other writes waiting without a break.
    holding_since: Option<Instant>,
    pub throttle: Throttle,
}

/// A write in flight. Return it with [`Queue::finish`] or [`Queue::cancel`].
pub(super) struct Permit {
    pub namespace: String,
    is_count: bool,
    is_slow: bool,
    is_stalled: bool,
}

/// The accounts of the counts, or of all other writes. They are kept apart so that a namespace
/// whose counts hang can still say so in status.
#[derive(Default)]
struct Class {
    in_flight: usize,
    /// Those in flight that are slow, and so count only against the limit.
    slow: usize,
    /// The most that have waited since none did.
    burst: usize,
    namespaces: HashMap<String, Load>,
}

/// One namespace's writes of one class.
#[derive(Default)]
struct Load {
    waiting: usize,
    in_flight: usize,
    /// Those in flight that have stalled.
    stalled: usize,
    /// When a stalled write last ended, unless a prompt one has ended since.
    last_stall: Option<Instant>,
}

/// How many writes of a burst are in flight at once.
#[derive(Clone, Copy)]
struct Concurrency {
    minimum: usize,
    waiting_per_write: usize,
}

impl Priority {
    /// The label of its metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pause | Self::Scale => "scale",
            Self::Report => "report",
            Self::Event => "event",
        }
    }
}

impl<T> Queue<T> {
    pub fn new(limit: usize) -> Self {
        Self {
            limit: limit.max(1),
            counts: fair::Queue::default(),
            reports: fair::Queue::default(),
            events: fair::Queue::default(),
            scaling: Class::default(),
            reporting: Class::default(),
            holding_since: None,
            throttle: Throttle::default(),
        }
    }

    pub fn push(&mut self, namespace: &str, priority: Priority, job: T) {
        let item = (namespace.to_owned(), job);
        match priority {
            Priority::Pause => self.counts.push_ahead(namespace, item),
            Priority::Scale => self.counts.push(namespace, item),
            Priority::Report => self.reports.push(namespace, item),
            Priority::Event => self.events.push(namespace, item),
        }
        let class = self.class(priority <= Priority::Scale);
        class.load(namespace).waiting += 1;
    }

    /// The write to start now, if there is room for one.
    pub fn start(&mut self, now: Instant) -> Option<(T, Permit)> {
        self.scaling.note_waiting(self.counts.len());
        self.reporting
            .note_waiting(self.reports.len() + self.events.len());
        let has_urgent_counts = self.has_urgent_counts(now);
        self.holding_since = has_urgent_counts.then(|| self.holding_since.unwrap_or(now));

        if self.free() == 0 || self.throttle.pauses_all(now) {
            return None;
        }
        if !has_urgent_counts {
            return self.start_count(now).or_else(|| self.start_report(now));
        }
        let is_report_overdue = !self.is_scaling(now) && !self.reporting.has_prompt_writes();
        let report = is_report_overdue.then(|| self.start_report(now));
        report.flatten().or_else(|| self.start_count(now))
    }

    /// From now on the write counts only against the limit, and not against its burst.
    pub fn mark_slow(&mut self, permit: &mut Permit) {
        if !std::mem::replace(&mut permit.is_slow, true) {
            self.class(permit.is_count).slow += 1;
        }
    }

    /// The write seems to hang, so its namespace gets a smaller share.
    pub fn mark_stalled(&mut self, permit: &mut Permit) {
        if !std::mem::replace(&mut permit.is_stalled, true) {
            self.class(permit.is_count).load(&permit.namespace).stalled += 1;
        }
    }

    /// The write was sent, and has ended.
    pub fn finish(&mut self, permit: Permit, now: Instant) {
        let class = self.class(permit.is_count);
        class.load(&permit.namespace).last_stall = permit.is_stalled.then_some(now);
        if permit.is_stalled {
            class.forget_old_stalls(now);
        }
        class.release(&permit);
    }

    /// The write was never sent, so it says nothing about its namespace.
    pub fn cancel(&mut self, permit: Permit) {
        self.class(permit.is_count).release(&permit);
    }

    /// Whether counts keep the other writes waiting.
    pub fn is_scaling(&self, now: Instant) -> bool {
        self.holding_since
            .is_some_and(|since| now < since + LONGEST_HOLD)
    }

    pub fn waiting_events(&self) -> usize {
        self.events.len()
    }

    /// Whether no write waits.
    pub fn is_empty(&self) -> bool {
        self.counts.is_empty() && self.reports.is_empty() && self.events.is_empty()
    }

    /// Whether no write is in flight.
    pub fn is_idle(&self) -> bool {
        self.free() == self.limit
    }

    fn free(&self) -> usize {
        self.limit - self.scaling.in_flight - self.reporting.in_flight
    }

    /// Whether counts wait in a namespace that is neither stalled nor throttled.
    fn has_urgent_counts(&self, now: Instant) -> bool {
        let is_urgent = |(namespace, load): (&String, &Load)| {
            load.waiting > 0 && !load.is_stalled() && !self.throttle.pauses(namespace, now)
        };
        !self.counts.is_empty() && self.scaling.namespaces.iter().any(is_urgent)
    }

    fn start_count(&mut self, now: Instant) -> Option<(T, Permit)> {
        if !self.scaling.has_room(COUNTS) {
            return None;
        }
        let free = self.free();
        let (namespace, job) = self.counts.pop_where(|namespace| {
            self.scaling.admits(namespace, free, self.limit)
                && !self.throttle.pauses(namespace, now)
        })?;
        Some((job, self.permit(namespace, true)))
    }

    fn start_report(&mut self, now: Instant) -> Option<(T, Permit)> {
        // Some room is always left for a count, however slow the reports are.
        let most = (self.limit * 3).div_ceil(4);
        if self.reporting.in_flight >= most || !self.reporting.has_room(REPORTS) {
            return None;
        }
        let free = self.free();
        let may_start = |namespace: &str| {
            self.reporting.admits(namespace, free, self.limit)
                && !self.throttle.pauses(namespace, now)
        };
        let report = self.reports.pop_where(may_start);
        let (namespace, job) = report.or_else(|| self.events.pop_where(may_start))?;
        Some((job, self.permit(namespace, false)))
    }

    fn permit(&mut self, namespace: String, is_count: bool) -> Permit {
        let class = self.class(is_count);
        class.in_flight += 1;
        let load = class.load(&namespace);
        load.waiting -= 1;
        load.in_flight += 1;
        Permit {
            namespace,
            is_count,
            is_slow: false,
            is_stalled: false,
        }
    }

    fn class(&mut self, is_count: bool) -> &mut Class {
        if is_count {
            &mut self.scaling
        } else {
            &mut self.reporting
        }
    }
}

impl Class {
    fn load(&mut self, namespace: &str) -> &mut Load {
        self.namespaces.entry(namespace.to_owned()).or_default()
    }

    fn note_waiting(&mut self, waiting: usize) {
        self.burst = if waiting == 0 {
            0
        } else {
            self.burst.max(waiting)
        };
    }

    fn has_room(&self, concurrency: Concurrency) -> bool {
        let for_burst = self.burst / concurrency.waiting_per_write;
        self.in_flight - self.slow < concurrency.minimum.max(for_burst)
    }

    /// Whether the namespace is below its share. A stalled one gets half of the free capacity, and
    /// none of the last quarter of the limit.
    fn admits(&self, namespace: &str, free: usize, limit: usize) -> bool {
        self.namespaces.get(namespace).is_none_or(|load| {
            if load.is_stalled() {
                load.in_flight < free && free > limit / 4
            } else {
                load.in_flight < SHARE_OF_FREE * free
            }
        })
    }

    /// Whether a namespace that is not stalled has a write in flight.
    fn has_prompt_writes(&self) -> bool {
        let is_prompt = |load: &Load| load.in_flight > 0 && !load.is_stalled();
        self.in_flight > 0 && self.namespaces.values().any(is_prompt)
    }

    fn release(&mut self, permit: &Permit) {
        self.in_flight -= 1;
        self.slow -= usize::from(permit.is_slow);

        let load = self.load(&permit.namespace);
        load.in_flight -= 1;
        load.stalled -= usize::from(permit.is_stalled);
        if load.is_idle() && !load.is_stalled() {
            self.namespaces.remove(&permit.namespace);
        }
    }

    fn forget_old_stalls(&mut self, now: Instant) {
        self.namespaces.retain(|_, load| {
            !load.is_idle() || load.last_stall.is_some_and(|at| now < at + STALL_MEMORY)
        });
    }
}

impl Load {
    fn is_stalled(&self) -> bool {
        self.stalled > 0 || self.last_stall.is_some()
    }

    fn is_idle(&self) -> bool {
        self.waiting == 0 && self.in_flight == 0
    }
}

#[cfg(test)]
mod tests;
