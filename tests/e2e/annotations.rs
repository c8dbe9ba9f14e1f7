//! One team's mistake in an annotation is reported to that team, and affects no other.

use trimsail_tests::schedules::*;
use trimsail_tests::*;

#[test]
fn a_bad_annotation_on_one_match_is_an_event_there_and_the_selector_stays_ready() {
    let ns = Namespace::new();
    let _host = ns.host().start();
    let mistakes = [
        ("deployment/relative", "trimsail.dev/awake-until", "2h"),
        ("deployment/misspelt", "trimsail.dev/pasued", "true"),
        ("deployment/wordy", "trimsail.dev/paused-replicas", "two"),
    ];
    ns.create_all(["web", "relative", "misspelt", "wordy"].map(|name| deployment(name, 3)));
    ns.annotate(WEB, "trimsail.dev/paused", "false");
    for (workload, key, value) in mistakes {
        ns.annotate(workload, key, value);
    }

    schedule(&ns, "nights", EVERYTHING, &always("replicas: 0"));

    for (workload, key, _) in mistakes {
        let message = ns.wait_for_warning(workload, "InvalidAnnotation");
        assert!(message.contains(key), "{message}");
    }
    ns.wait_for_replicas(WEB, 0);
    ns.wait_until_ready("nights");
    consistently(A_WHILE, "the Scaler is ready", || {
        is_ready(&ns.get("scaler/nights"))
    });
    assert!(ns.events(WEB).iter().all(|event| event["type"] == "Normal"));
}
