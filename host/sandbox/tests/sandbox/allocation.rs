//! Memory that is allocated on demand gives the same results as the pool, limits included.

use trimsail_guest::Guest;
use trimsail_sandbox::{Allocation, Limits};

use crate::support::{assert_fails, own_sandbox, snapshot_in, wanted};

const ALLOCATIONS: [Allocation; 2] = [Allocation::Pooled, Allocation::OnDemand];

#[tokio::test]
async fn calls_have_the_same_results_and_usage() {
    let growing = |pages: u32| {
        Guest::new(format!(
            "(i32.store (i32.const 1024) (i32.const 7)) (drop (memory.grow (i32.const {pages})))
             (call $want (i32.load (i32.const 1024)))"
        ))
    };
    let guests = [
        growing(900),
        growing(1100),
        Guest::new("(call $want (i32.load (i32.const 0x800000)))"),
        Guest::new("(call $want (table.grow (ref.null func) (i32.const 100001)))")
            .with("(table 0 funcref)"),
    ];

    let mut usages = Vec::new();
    for allocation in ALLOCATIONS {
        let sandbox = own_sandbox(allocation);
        let mut evaluations = Vec::new();
        for guest in &guests {
            let plugin = sandbox.load("test", guest.build()).await.unwrap();
            let snapshot = snapshot_in("test");
            evaluations.push(plugin.evaluate("{}", &snapshot, &Limits::DEFAULT).await);
        }

        assert_eq!(wanted(&evaluations[0]), 7);
        assert_fails(&evaluations[1], "more than 64 MiB of memory");
        assert_fails(&evaluations[2], "out of bounds memory access");
        assert_eq!(wanted(&evaluations[3]), u32::MAX, "the table does not grow");
        usages.push([evaluations[0].usage, evaluations[3].usage]);
    }
    assert_eq!(usages[0], usages[1]);
}

#[tokio::test]
async fn the_same_components_have_too_many_parts() {
    for allocation in ALLOCATIONS {
        let sandbox = own_sandbox(allocation);
        for (parts, loads) in [
            ("(memory 1)".repeat(3), true),
            ("(memory 1)".repeat(4), false),
            ("(table 1 funcref)".repeat(7), true),
            ("(table 1 funcref)".repeat(9), false),
            ("(table 100000 funcref)".into(), true),
            ("(table 100001 funcref)".into(), false),
        ] {
            let guest = Guest::new("(call $want (i32.const 1))").with(&parts);
            let loaded = sandbox.load("test", guest.build()).await;
            assert_eq!(loaded.is_ok(), loads, "{allocation:?} {parts}: {loaded:?}");
        }
    }
}
