//! Whether this host can do its job at all. A fault in some namespaces only is their Scalers' to
//! report.

use std::{collections::BTreeSet, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    cluster::CallError,
    index::{Index, Indexer},
    not_ready::NotReady,
    watches::{Freshness, Stored, Watch},
    writer::Written,
};

/// How long a leader may be unable to act before it lets a standby try.
pub(crate) const GRACE: Duration = Duration::from_secs(30);
/// Longer than any backoff, so failures that are older have not been followed by another try.
const FAILURE_MEMORY: Duration = Duration::from_secs(30);
/// With this many namespaces failing and none succeeding, the fault is taken to be the host's.
const ENOUGH_NAMESPACES: usize = 3;

/// Why the host cannot act.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Obstacle {
    /// A first list has not ended. A large cluster may take long over that.
    Listing(String),
    CannotWatch(String),
    /// This has lasted for [`GRACE`] already.
    CannotWrite(String),
}

/// The failures of status writes since the last one that succeeded.
#[derive(Default)]
pub(crate) struct StatusWrites(Mutex<Option<Failures>>);

struct Failures {
    first: Instant,
    last: Instant,
    namespaces: BTreeSet<String>,
    error: CallError,
}

impl Obstacle {
    pub fn find(indexer: &Indexer, writes: &StatusWrites) -> Option<Self> {
        let index: &Index = &indexer.index;
        // A role may lack the HPAs, and scaling then goes on without them.
        let hpas = indexer.hpa_watch();
        let hpas = hpas
            .filter(|it| !matches!(it.freshness(), Freshness::Failed(error) if error.is_denied()));
        Self::of_watch(&index.scalers)
            .or_else(|| Self::of_watch(index.checkpoints.served()))
            .or_else(|| Self::of_watch(&index.namespaces))
            .or_else(|| Self::of_watch(hpas?))
            .or_else(|| writes.obstacle(|| index.count_namespaces(ENOUGH_NAMESPACES)))
    }

    /// A watch is in the way while it is still listing somewhere, or works nowhere.
    fn of_watch<T: Stored>(watch: &Watch<T>) -> Option<Self> {
        let shards: Vec<Freshness> = watch.freshness_by_namespace(None).map(|it| it.1).collect();
        if shards.contains(&Freshness::Listing) {
            return Some(Self::Listing(format!(
                "listing {}",
                watch.kind().resource.plural
            )));
        }
        match shards
            .first()
            .filter(|_| !shards.contains(&Freshness::Current))?
        {
            Freshness::Stale(error) | Freshness::Failed(error) => Some(Self::CannotWatch(
                NotReady::of_watch(watch.kind(), error).message,
            )),
            Freshness::Listing | Freshness::Current => None,
        }
    }

    pub fn message(&self) -> &str {
        let (Self::Listing(message) | Self::CannotWatch(message) | Self::CannotWrite(message)) =
            self;
        message
    }
}

impl StatusWrites {
    pub fn note(&self, namespace: &str, reply: &Written) {
        let (mut held, now) = (self.0.lock(), Instant::now());
        let error = match reply {
            Ok(_) => return *held = None,
            // These say nothing of the host.
            Err(
                CallError::NotLeader
                | CallError::Refused {
                    code: 404 | 409, ..
                },
            ) => return,
            Err(error) => error,
        };
        held.take_if(|failures| failures.last.elapsed() > FAILURE_MEMORY);
        let failures = held.get_or_insert_with(|| Failures {
            first: now,
            last: now,
            namespaces: BTreeSet::new(),
            error: error.clone(),
        });
        (failures.last, failures.error) = (now, error.clone());
        if failures.namespaces.len() < ENOUGH_NAMESPACES {
            failures.namespaces.insert(namespace.into());
        }
    }

    /// `namespaces` counts those that have a Scaler.
    fn obstacle(&self, namespaces: impl FnOnce() -> usize) -> Option<Obstacle> {
        let held = self.0.lock();
        let failures = held.as_ref()?;
        let has_lasted = failures.last - failures.first >= GRACE;
        let is_current = failures.last.elapsed() <= FAILURE_MEMORY;
        (has_lasted && is_current && failures.namespaces.len() >= namespaces().max(1)).then(|| {
            Obstacle::CannotWrite(format!(
                "cannot write any Scaler's status: {}",
                failures.error
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn fail_for_the_grace(writes: &StatusWrites, namespace: &str) {
        for _ in 0..=3 {
            tokio::time::advance(GRACE / 3).await;
            writes.note(namespace, &Err(CallError::NoAnswer("no answer".into())));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn failed_writes_are_the_hosts_fault_only_if_they_last_and_no_namespace_is_spared() {
        let writes = StatusWrites::default();
        writes.note("shop", &Err(CallError::NoAnswer("no answer".into())));
        assert_eq!(writes.obstacle(|| 1), None);

        fail_for_the_grace(&writes, "shop").await;
        assert!(writes.obstacle(|| 1).is_some());
        assert_eq!(writes.obstacle(|| 2), None);

        writes.note("mail", &Ok(String::new()));
        assert_eq!(writes.obstacle(|| 1), None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_standby_which_writes_nothing_becomes_ready_again() {
        let writes = StatusWrites::default();
        fail_for_the_grace(&writes, "shop").await;
        tokio::time::advance(FAILURE_MEMORY + Duration::from_secs(1)).await;
        assert_eq!(writes.obstacle(|| 1), None);
    }
}
