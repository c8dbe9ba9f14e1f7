//! Calls share the host: a slow one holds up no other, and any can be cancelled.

use std::{sync::Arc, time::Duration};

use tokio::{task::JoinSet, time::sleep};
use trimsail_engine::{Evaluation, Verdict};
use trimsail_guest::{self as guest, Guest};
use trimsail_sandbox::{Allocation, Limits, Plugin, Sandbox};

use crate::support::{own_sandbox, snapshot_in, wanted};

const ENDLESS: Limits = Limits {
    fuel: u64::MAX,
    time: Duration::MAX,
    ..Limits::DEFAULT
};

/// Starts 20 calls that never end in each of `tenants`, and lets them take what they can.
async fn flood(sandbox: &Sandbox, tenants: &[&'static str]) -> JoinSet<Evaluation> {
    let looping = sandbox.load("flood", guest::looping()).await.unwrap();
    let mut calls = JoinSet::new();
    for tenant in tenants.repeat(20) {
        let (looping, snapshot) = (looping.clone(), snapshot_in(tenant));
        calls.spawn(async move { looping.evaluate("{}", &snapshot, &ENDLESS).await });
    }
    // These runtimes have one thread, so this timer shows that the calls yield it.
    sleep(Duration::from_millis(50)).await;
    calls
}

async fn wanting_three(sandbox: &Sandbox) -> Arc<Plugin> {
    let component = Guest::new("(call $want (i32.const 3))").build();
    sandbox.load("quiet", component).await.unwrap()
}

/// Fails instead of hanging when the call never gets its turn.
async fn call(plugin: &Plugin, tenant: &str) -> Evaluation {
    let snapshot = snapshot_in(tenant);
    let call = plugin.evaluate("{}", &snapshot, &Limits::DEFAULT);
    let evaluation = tokio::time::timeout(Duration::from_secs(120), call).await;
    evaluation.expect("the call gets a turn")
}

#[tokio::test]
async fn endless_calls_of_one_tenant_stop_neither_timers_nor_another_tenant() {
    let sandbox = own_sandbox(Allocation::Pooled);
    let mut calls = flood(&sandbox, &["flood"]).await;

    let quiet = wanting_three(&sandbox).await;
    assert_eq!(wanted(&call(&quiet, "quiet").await), 3);
    assert!(calls.try_join_next().is_none());
}

#[tokio::test]
async fn a_tenants_other_plugin_does_not_wait_for_all_queued_calls_of_a_slow_one() {
    const CALLS: usize = 200;
    let sandbox = own_sandbox(Allocation::Pooled);
    let quiet = wanting_three(&sandbox).await;
    let looping = sandbox.load("shop", guest::looping()).await.unwrap();
    let limits = Limits {
        time: Duration::from_millis(20),
        ..ENDLESS
    };
    let mut slow = JoinSet::new();
    for _ in 0..CALLS {
        let (looping, snapshot) = (looping.clone(), snapshot_in("shop"));
        slow.spawn(async move { looping.evaluate("{}", &snapshot, &limits).await });
    }
    slow.join_next().await;

    assert_eq!(wanted(&call(&quiet, "shop").await), 3);
    let finished = std::iter::from_fn(|| slow.try_join_next()).count();
    assert!(finished < CALLS / 2, "it waited for {finished} calls");
}

#[tokio::test]
async fn pause_answers_while_endless_calls_hold_every_permit() {
    let sandbox = own_sandbox(Allocation::Pooled);
    let pause = sandbox.builtin("pause").await.unwrap();
    let schedule = sandbox.builtin("schedule").await.unwrap();
    let mut looping = flood(&sandbox, &["a", "b", "c", "d"]).await;

    // A built-in call keeps its permit for as long as it is not polled. Each of these has a new
    // config, so it is suspended while that is checked against the schema.
    let steps = vec![r#"{"cron": "0 8 * * *", "min": 1}"#; 1000].join(",");
    let configs = [1, 2, 3, 4].map(|spaces| format!(r#"{{"steps": [{steps}]{:spaces$}}}"#, ""));
    let snapshots = ["a", "a", "b", "b"].map(snapshot_in);
    let mut suspended = Vec::new();
    for (config, snapshot) in configs.iter().zip(&snapshots) {
        let mut call = Box::pin(schedule.evaluate(config, snapshot, &ENDLESS));
        let mut context = std::task::Context::from_waker(std::task::Waker::noop());
        assert!(call.as_mut().poll(&mut context).is_pending());
        suspended.push(call);
    }
    let behind_them = tokio::time::timeout(Duration::from_millis(200), call(&schedule, "c"));
    assert!(behind_them.await.is_err());

    let mut snapshot = snapshot_in("a");
    let annotations = [("trimsail.dev/paused-replicas".to_owned(), "4".to_owned())];
    snapshot.world.target.annotations = Arc::new(annotations.into());
    let paused = pause.evaluate("{}", &snapshot, &Limits::DEFAULT);
    let paused = tokio::time::timeout(Duration::from_secs(120), paused).await;
    assert_eq!(paused.unwrap().result.unwrap().verdicts, [Verdict::Pin(4)]);
    assert!(looping.try_join_next().is_none());
}

#[tokio::test]
async fn dropping_running_and_queued_calls_frees_their_permits_and_instances() {
    for allocation in [Allocation::Pooled, Allocation::OnDemand] {
        let sandbox = own_sandbox(allocation);
        let quiet = wanting_three(&sandbox).await;

        // Together these start several times as many instances as the pool has.
        for _ in 0..6 {
            let mut calls = flood(&sandbox, &["a", "b", "c", "d", "e"]).await;
            assert!(calls.try_join_next().is_none());
            calls.shutdown().await;
            assert_eq!(wanted(&call(&quiet, "a").await), 3);
        }
    }
}
