//! One task for each Scaler. Each time that its bell rings it makes one pass: it looks at its targets, runs the
//! policies that are due, decides, and hands what should be written to the writer.

mod diagnosis;
mod member;
mod once;
mod record;
mod report;
mod roster;
mod selection;
mod services;
mod spec;
mod supervisor;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
pub use once::{Decided, Trial, decide_once};
use record::Record;
use roster::Roster;
pub(crate) use services::Services;
use services::Shift;
pub(crate) use supervisor::supervise;
use tokio::time::Instant;
use trimsail_api::scaler::status::NotReadyReason;

use crate::{
    clock::instant_of,
    lease::Term,
    notify::Notify,
    watches::{Key, Watch},
    writer::Priority,
};

/// How long a report gives way to writes of counts, its own or any other Scaler's.
const REPORT_PATIENCE: Duration = Duration::from_secs(15);
const FIRST_RECHECK: Duration = Duration::from_millis(250);
/// Status is written whole, so while a large selection's pods start, its reports are spaced by this for each target.
const REPORT_GAP_PER_TARGET: Duration = Duration::from_millis(10);
/// How long a new spec may take to start before status says that it is starting, which would double its writes.
const START_PATIENCE: Duration = Duration::from_secs(2);
/// The same for a spec that status already describes, so that a failover does not make `Ready` flicker.
const RESUME_PATIENCE: Duration = Duration::from_secs(30);
/// A pass looks at every target, and each target's write rings the bell, so a large selection takes its passes in batches.
const PAUSE_PER_TARGET: Duration = Duration::from_micros(50);

/// All that a host holds for one Scaler during one shift.
struct Scaler {
    record: Record,
    roster: Roster,
    report_held_since: Option<Instant>,
    next_report: Instant,
}

impl Scaler {
    /// Takes up what status holds. `None` if the Scaler is gone.
    fn new(shift: &Arc<Shift>, watch: Watch, key: &Key, notify: Notify) -> Option<Self> {
        let record = Record::new(watch, key)?;
        let roster = Roster::new(shift, &record.object, &record.status.targets, &notify);
        Some(Self {
            record,
            roster,
            report_held_since: None,
            next_report: Instant::now(),
        })
    }

    async fn run(&mut self) -> ! {
        loop {
            // Boxed, since a task spends its life asleep and should not hold room for a pass meanwhile.
            let deadline = Box::pin(self.pass()).await;
            let pause = PAUSE_PER_TARGET * self.size();
            match pause.as_millis() {
                0 => tokio::task::yield_now().await,
                _ => tokio::time::sleep(pause).await,
            }
            self.roster.notify.notified_or(deadline).await;
        }
    }

    /// Returns when to make the next pass if nothing rings.
    async fn pass(&mut self) -> Option<Instant> {
        let (began, shift) = (Instant::now(), self.roster.shift.clone());
        if !self.record.catch_up(&shift) {
            return None;
        }
        let now = Timestamp::now();
        self.roster.observe(&self.record.object, now);
        self.roster.evaluate(now).await;
        let Some(term) = &shift.term else {
            return self.roster.wake_at(now).map(instant_of);
        };
        if self.record.is_superseded() || !self.roster.is_current() {
            return Some(began);
        }

        let wants_finalizer = self.roster.wants_finalizer(self.record.has_finalizer());
        let is_guarded = self.record.has_finalizer() || !wants_finalizer;
        let must_save = self
            .roster
            .act(self.record.status_in_force().filter(|_| is_guarded), now);
        let priority = must_save.unwrap_or(Priority::Report);
        // Asked again, as the last target may have been let go just now.
        let recheck = match self.roster.wants_finalizer(self.record.has_finalizer()) {
            wanted if wanted != self.record.has_finalizer() => {
                self.record
                    .set_finalizer(wanted, priority, &shift, term, &self.roster.notify);
                None
            }
            _ => self.report(priority, term).await,
        };
        let wake_at = self.roster.wake_at(now).map(instant_of);
        [
            wake_at,
            recheck,
            self.roster.retry_at(began),
            self.record.retry_at(began),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Brings status up to date, or returns when to try again.
    async fn report(&mut self, priority: Priority, term: &Term) -> Option<Instant> {
        let shift = self.roster.shift.clone();
        let context = &shift.services.context;
        let can_wait = priority == Priority::Report;
        let held_since = *self.report_held_since.get_or_insert_with(Instant::now);
        let is_scaling = context.writer.is_scaling() || self.roster.is_busy();
        if can_wait && is_scaling && held_since.elapsed() < REPORT_PATIENCE {
            // Less and less often, since a whole fleet may be waiting. The end of a write of its own rings its bell.
            let wait = if self.roster.is_busy() {
                REPORT_PATIENCE
            } else {
                held_since.elapsed().max(FIRST_RECHECK)
            };
            return Some((Instant::now() + wait).min(held_since + REPORT_PATIENCE));
        }
        let is_resuming =
            self.record.status.observed_generation == Some(self.roster.spec.generation);
        if can_wait && is_resuming && Instant::now() < self.next_report {
            return Some(self.next_report);
        }
        if can_wait {
            self.roster.foresee().await;
        }

        let trouble = self.roster.trouble();
        let patience = if is_resuming {
            RESUME_PATIENCE
        } else {
            START_PATIENCE
        };
        let is_starting = trouble
            .as_ref()
            .is_some_and(|trouble| trouble.reason == NotReadyReason::Starting);
        if can_wait && is_starting && held_since.elapsed() < patience {
            return Some(held_since + patience);
        }
        // A Scaler that stays at the start has waited once, and need not again.
        self.report_held_since = self.report_held_since.filter(|_| is_starting);
        let status = report::status(&self.roster, trouble, &self.record.status, Timestamp::now());
        context
            .metrics
            .set_scaler(&self.record.key, Some(report::gauges(&status)));
        self.record
            .set_status(status, priority, &shift, term, &self.roster.notify);
        if self.record.is_busy() {
            self.next_report =
                Instant::now() + REPORT_GAP_PER_TARGET * self.size().saturating_sub(1);
        }
        None
    }

    fn size(&self) -> u32 {
        self.roster.members.len().try_into().unwrap_or(u32::MAX)
    }
}
