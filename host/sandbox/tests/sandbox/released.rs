//! Components built against a released WIT, which every later host must run. Never rebuild them:
//! add a folder.
//!
//! `every-import.wasm` imports each function of `trimsail:host`, so it fails to link if any type
//! changes. It wants one more replica, saves its config and asks to run in a minute.
//! `rust-sdk.wasm` is the `pause` policy as first built.

use std::sync::Arc;

use jiff::SignedDuration;
use trimsail_engine::{Counts, Verdict};
use trimsail_sandbox::{Limits, Sandbox};

use crate::support::{snapshot_in, wanted};

#[tokio::test]
async fn a_component_with_every_import_of_1_0_0_links_and_runs() {
    let component = include_bytes!("../released/1.0.0/every-import.wasm");
    let plugin = Sandbox::for_tests()
        .load("test", component.to_vec())
        .await
        .unwrap();
    assert_eq!(
        plugin
            .imports()
            .iter()
            .filter(|name| name.ends_with("@1.0.0"))
            .count(),
        8
    );
    assert_eq!(plugin.description().unwrap().version, "1.2");

    let mut snapshot = snapshot_in("test");
    snapshot.world.target.counts = Counts::settled(4);
    let evaluation = plugin.evaluate("{}", &snapshot, &Limits::DEFAULT).await;
    assert_eq!(
        (wanted(&evaluation), evaluation.state.as_deref()),
        (5, Some("{}"))
    );
    assert_eq!(
        evaluation.wake_at,
        Some(snapshot.now + SignedDuration::from_mins(1))
    );
}

#[tokio::test]
async fn a_component_from_the_rust_sdk_for_1_0_0_runs() {
    let component = include_bytes!("../released/1.0.0/rust-sdk.wasm");
    let plugin = Sandbox::for_tests()
        .load("test", component.to_vec())
        .await
        .unwrap();
    let mut snapshot = snapshot_in("test");
    snapshot.world.target.annotations =
        Arc::new([("trimsail.dev/paused-replicas".into(), "3".into())].into());
    let decision = plugin
        .evaluate("{}", &snapshot, &Limits::DEFAULT)
        .await
        .result
        .unwrap();
    assert_eq!(decision.verdicts, [Verdict::Pin(3)]);
}
