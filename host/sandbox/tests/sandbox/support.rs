//! Runs a test's plugin.

use std::sync::Arc;

use trimsail_engine::{Evaluation, Failure, ObjectRef, Snapshot, Verdict};
use trimsail_guest::Guest;
use trimsail_sandbox::{Allocation, Compiler, Limits, Plugin, Sandbox, Settings};

pub fn snapshot_in(namespace: &str) -> Snapshot {
    let mut snapshot = Snapshot {
        now: "2027-03-01T08:00:00Z".parse().unwrap(),
        ..Snapshot::default()
    };
    snapshot.world.target.reference = Arc::new(ObjectRef {
        namespace: namespace.into(),
        ..ObjectRef::default()
    });
    snapshot
}

/// A sandbox that no other test uses.
pub fn own_sandbox(allocation: Allocation) -> Sandbox {
    let settings = Settings {
        compiler: Compiler::InProcess,
        cache_dir: None,
    };
    Sandbox::with_allocation(settings, allocation).unwrap()
}

pub async fn load(guest: &Guest) -> Arc<Plugin> {
    Sandbox::for_tests()
        .load("test", guest.build())
        .await
        .unwrap()
}

pub async fn run(guest: &Guest) -> Evaluation {
    run_on(guest, &snapshot_in("test")).await
}

pub async fn run_on(guest: &Guest, snapshot: &Snapshot) -> Evaluation {
    load(guest)
        .await
        .evaluate("{}", snapshot, &Limits::DEFAULT)
        .await
}

/// The number that a guest reported by wanting it.
#[track_caller]
pub fn wanted(evaluation: &Evaluation) -> u32 {
    match evaluation
        .result
        .as_ref()
        .map(|decision| &decision.verdicts[..])
    {
        Ok([Verdict::Want(count)]) => *count,
        other => panic!("expected one want, not {other:?}"),
    }
}

#[track_caller]
pub fn assert_fails(evaluation: &Evaluation, words: &str) {
    let result = &evaluation.result;
    assert!(
        matches!(result, Err(Failure::Other(cause)) if cause.contains(words)),
        "expected {words:?} in {result:?}"
    );
}
