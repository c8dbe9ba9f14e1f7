//! The `pause` policy.

use jiff::Timestamp;
use serde_json::json;
use trimsail_engine::{
    Direction::{Both, Down, Up},
    Verdict::{Hold, Pin},
};

use super::{On, Scene, time};

fn pause() -> Scene {
    Scene::new("pause", json!({}))
}

#[test]
fn with_no_annotation_it_has_no_opinion_and_never_wakes() {
    let scene = pause().annotate(On::Target, "example.com/paused", "true");
    assert_eq!((scene.verdicts(), scene.wakes()), (vec![], Timestamp::MAX));
}

#[test]
fn every_annotation_works_on_every_object() {
    for on in [On::Target, On::Scaler, On::Namespace] {
        for prefix in ["trimsail.dev", "autoscaling.keda.sh"] {
            for (name, direction) in [
                ("paused", Both),
                ("paused-scale-in", Down),
                ("paused-scale-out", Up),
            ] {
                let key = format!("{prefix}/{name}");
                assert_eq!(
                    pause().annotate(on, &key, "true").verdicts(),
                    [Hold(direction)],
                    "{key} on {on:?}"
                );
                assert_eq!(
                    pause().annotate(on, &key, "false").verdicts(),
                    [],
                    "{key} on {on:?}"
                );
            }
        }
        for prefix in [
            "trimsail.dev",
            "autoscaling.keda.sh",
            "v1.custompodautoscaler.com",
        ] {
            assert_eq!(
                pause()
                    .annotate(on, &format!("{prefix}/paused-replicas"), "0")
                    .verdicts(),
                [Pin(0)]
            );
        }
    }
}

#[test]
fn booleans_are_read_as_go_reads_them() {
    for (values, verdicts) in [
        (["1", "t", "TRUE", " True\n"], vec![Hold(Both)]),
        (["0", "F", "False", "false "], vec![]),
    ] {
        for value in values {
            assert_eq!(
                pause()
                    .annotate(On::Target, "trimsail.dev/paused", value)
                    .verdicts(),
                verdicts,
                "{value}"
            );
        }
    }
}

#[test]
fn the_reason_names_the_annotation_and_its_object() {
    let reason = |on| {
        pause()
            .annotate(on, "trimsail.dev/paused-replicas", "3")
            .reason()
    };
    assert_eq!(
        reason(On::Target),
        "paused at 3 by trimsail.dev/paused-replicas on Deployment web"
    );
    assert_eq!(
        reason(On::Scaler),
        "paused at 3 by trimsail.dev/paused-replicas on the Scaler"
    );
    assert_eq!(
        reason(On::Namespace),
        "paused at 3 by trimsail.dev/paused-replicas on Namespace shop"
    );
}

#[test]
fn a_count_beats_every_other_annotation() {
    let pinned = pause().annotate(On::Namespace, "autoscaling.keda.sh/paused-replicas", "4");
    for value in ["true", "false", "perhaps"] {
        assert_eq!(
            pinned
                .annotate(On::Target, "trimsail.dev/paused", value)
                .verdicts(),
            [Pin(4)],
            "{value}"
        );
    }
    assert!(
        pinned
            .annotate(On::Target, "trimsail.dev/paused", "perhaps")
            .reason()
            .contains("\"perhaps\"")
    );
}

#[test]
fn the_count_on_the_narrowest_object_wins_and_then_our_own_prefix() {
    let scene = pause().annotate(On::Namespace, "trimsail.dev/paused-replicas", "1");
    let scene = scene.annotate(On::Scaler, "autoscaling.keda.sh/paused-replicas", "2");
    assert_eq!(scene.verdicts(), [Pin(2)]);
    let scene = scene.annotate(On::Scaler, "trimsail.dev/paused-replicas", "3");
    assert_eq!(scene.verdicts(), [Pin(3)]);
    assert_eq!(
        scene
            .annotate(
                On::Target,
                "v1.custompodautoscaler.com/paused-replicas",
                "4"
            )
            .verdicts(),
        [Pin(4)]
    );
}

#[test]
fn holds_add_up_and_false_cancels_none_of_them() {
    let scene = pause().annotate(On::Namespace, "trimsail.dev/paused-scale-in", "true");
    assert_eq!(
        scene
            .annotate(On::Target, "trimsail.dev/paused-scale-in", "false")
            .verdicts(),
        [Hold(Down)]
    );
    assert_eq!(
        scene
            .annotate(On::Target, "trimsail.dev/paused-scale-out", "true")
            .verdicts(),
        [Hold(Both)]
    );
}

#[test]
fn paused_until_holds_until_its_time_and_wakes_then() {
    let scene = pause().annotate(
        On::Scaler,
        "trimsail.dev/paused-until",
        "2027-06-02T15:00:00+02:00",
    );
    assert_eq!(
        (scene.verdicts(), scene.wakes()),
        (vec![Hold(Both)], time("2027-06-02T13:00Z"))
    );
    let over = scene.at("2027-06-02T13:00Z");
    assert_eq!((over.verdicts(), over.wakes()), (vec![], Timestamp::MAX));
    assert_eq!(
        over.annotate(On::Scaler, "trimsail.dev/paused", "true")
            .verdicts(),
        [Hold(Both)]
    );
}

#[test]
fn an_unreadable_value_is_reported_with_its_object_and_the_fix() {
    for (name, values, fix) in [
        ("paused", &["", "yes", "off"][..], "\"true\" or \"false\""),
        (
            "paused-replicas",
            &["", "-1", "2.5", "two", "2147483648"],
            "a whole number",
        ),
        (
            "paused-until",
            &["tomorrow", "2027-06-03", "2027-06-03T08:00:00"],
            "a time with Z or an offset",
        ),
    ] {
        for value in values {
            let scene = pause().annotate(On::Namespace, &format!("trimsail.dev/{name}"), value);
            scene.assert_refused(&format!(
                "trimsail.dev/{name} on Namespace shop is {value:?}; write {fix}"
            ));
        }
    }
}

#[test]
fn it_needs_no_input_and_no_saved_state() {
    let scene = pause()
        .down("queue")
        .edit(|snapshot| snapshot.state = Some("paused".into()));
    assert_eq!(scene.verdicts(), []);
    let run = scene
        .annotate(On::Target, "trimsail.dev/paused-replicas", "0")
        .run();
    assert_eq!(
        (run.result.unwrap().verdicts, run.inputs_read.len()),
        (vec![Pin(0)], 0)
    );
}
