//! The check that ends every scenario, on the hosts that lived through it: a fault always shows in
//! `Ready` and `/readyz`.

use std::time::Duration;

use serde_json::Value;
use trimsail_tests::schedules::{always, schedule};
use trimsail_tests::*;

/// How long a Scaler may stay `Ready` while its target is not where its rules put it.
pub const GRACE: Duration = Duration::from_secs(60);

const CANARY: &str = "deployment/canary";

pub fn reports_a_fault(scaler: &Value) -> bool {
    is_current(scaler) && condition(scaler, "Ready")["status"] == "False"
}

/// `served` is every namespace of these hosts, the admin namespace first.
pub fn check(served: [&Namespace; 2], hosts: &[&Host], await_recovery: bool) {
    let order = |count: u32| {
        let (target, bound) = (
            "target: {kind: Deployment, name: canary}",
            format!("replicas: {count}"),
        );
        for ns in served {
            schedule(ns, "canary", target, &always(&bound));
        }
    };
    let wait_for_canaries = |count| {
        for ns in served {
            ns.wait_for_replicas(CANARY, count);
            ns.wait_until_ready("canary");
        }
    };
    for ns in served {
        ns.deployment("canary", 1);
    }
    order(2);
    wait_for_canaries(2);

    let no_counts = served.map(|ns| ns.webhook(&["deployments/scale"], Admission::Deny));
    order(3);
    eventually_within(
        GRACE,
        "each Scaler whose count is refused is not Ready",
        || {
            served
                .iter()
                .all(|ns| reports_a_fault(&ns.get("scaler/canary")))
        },
    );

    let holder = wait_for("the Lease's holder", || served[0].lease_holder());
    let no_status = served.map(|ns| ns.webhook(&["scalers/status"], Admission::Deny));
    order(4);
    let leader = wait_for("the leader to fail /readyz", || {
        hosts.iter().find(|host| host.get("/readyz").0 != 200)
    });
    leader.wait_until_can_act(false);
    eventually("the leader that cannot act has given up the Lease", || {
        served[0].lease_holder().as_ref() != Some(&holder)
    });

    drop((no_counts, no_status));
    if await_recovery {
        order(5);
        wait_for_canaries(5);
    }
}
