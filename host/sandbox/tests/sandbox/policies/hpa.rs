//! The `hpa` policy.

use jiff::ToSpan;
use serde_json::{Value, json};
use trimsail_engine::{
    Direction::Down,
    Phase, PodSample, Readiness, Reading,
    Verdict::{Hold, Want},
};

use super::{NOW, Scene, changed, cpu, per_pod, pod, series, time};

fn hpa(metrics: Value) -> Scene {
    Scene::new("hpa", json!({"metrics": metrics}))
}

fn on_cpu(replicas: u32, pods: impl IntoIterator<Item = PodSample>) -> Scene {
    hpa(json!([{"input": "cpu", "averageUtilization": 50}]))
        .replicas(replicas)
        .input("cpu", cpu(pods))
}

fn on_queue() -> Scene {
    hpa(json!([{"input": "queue", "averageValue": 30}]))
}

fn on_both() -> Scene {
    hpa(json!([{"input": "cpu", "averageUtilization": 50}, {"input": "queue", "averageValue": 30}]))
}

/// A queue of this length, on which at most `consumers` can work.
fn partitioned(length: f64, consumers: u32) -> Reading {
    let mut reading = series(&[length], true);
    if let Reading::Series { max_consumers, .. } = &mut reading {
        *max_consumers = Some(consumers);
    }
    reading
}

fn aged(sample: PodSample, started: i64, readiness: Readiness, changed_ago: i64) -> PodSample {
    changed(sample, |pod| {
        pod.started_at = Some(time(NOW) - started.seconds());
        pod.readiness_changed_at = Some(time(NOW) - changed_ago.seconds());
        pod.readiness = readiness;
    })
}

/// The host relies on this to spare a simulation's calls.
#[test]
fn an_answer_to_a_total_is_the_same_whenever_its_samples_were_taken() {
    for values in [&[0.0][..], &[250.0], &[100.0, 500.0], &[100.0, -1.0]] {
        let taken_at = |at| {
            let mut reading = series(values, true);
            if let Reading::Series { samples, .. } = &mut reading {
                samples.iter_mut().for_each(|sample| sample.at = time(at));
            }
            on_queue().input("queue", reading).run()
        };
        let fresh = taken_at(NOW);
        assert!(fresh.ignores_time, "{values:?}");
        for at in [
            "1970-01-01T00:00:00Z",
            "2027-06-02T11:00:00Z",
            "2030-01-01T00:00:00Z",
        ] {
            assert_eq!(taken_at(at).result, fresh.result, "{values:?} at {at}");
        }
    }
    assert!(!on_cpu(1, [pod(0.5)]).run().ignores_time);
}

#[test]
fn the_count_follows_utilization_outside_the_tolerance_whose_ends_are_inside() {
    for (usage, wanted) in [
        (0.0, 0),
        (0.2, 8),
        (0.44, 18),
        (0.45, 20),
        (0.55, 20),
        (0.559, 20),
        (0.56, 23),
        (1.5, 60),
    ] {
        assert_eq!(on_cpu(20, vec![pod(usage); 20]).wants(), wanted, "{usage}");
    }
}

#[test]
fn no_rounding_error_adds_a_replica() {
    assert_eq!(on_cpu(50, vec![pod(0.56); 50]).wants(), 56);
    for (target, load, wanted) in [
        (json!("100m"), 0.1 + 0.2, 3),
        (json!(0.7), 2.1, 3),
        (json!("3u"), 0.000_009, 3),
        (json!("1e3"), 3000.001, 4),
        (json!("123456789123m"), 370_370_367.369, 3),
        (json!("2Gi"), 6_442_450_944.0, 3),
        (json!("2Gi"), 6_442_450_945.0, 4),
    ] {
        assert_eq!(
            hpa(json!([{"input": "load", "averageValue": target}]))
                .number("load", load)
                .wants(),
            wanted,
            "{target}"
        );
    }
}

#[test]
fn a_per_pod_mean_is_cut_to_thousandths_unless_the_target_is_finer() {
    let wants = |target, value| {
        let scene = hpa(json!([{"input": "load", "averageValue": target}]));
        scene
            .replicas(2)
            .input("load", per_pod(None, [pod(value), pod(value)]))
            .wants()
    };
    assert_eq!(
        (
            wants("100m", 0.2004),
            wants("100m", 0.201),
            wants("200u", 0.0004)
        ),
        (4, 5, 4)
    );
}

#[test]
fn tolerance_can_differ_by_direction_and_by_metric() {
    let mut scene = on_queue();
    scene.config["tolerance"] = json!({"up": "10m", "down": 0.5});
    assert_eq!(
        [150.0, 149.0, 303.0, 304.0].map(|load| scene.number("queue", load).wants()),
        [10, 5, 10, 11]
    );
    scene.config["metrics"][0]["tolerance"] = json!({"down": 0});
    assert_eq!(
        [270.0, 304.0].map(|load| scene.number("queue", load).wants()),
        [9, 11]
    );
}

#[test]
fn a_value_scales_the_ready_replicas_and_keeps_the_count_when_none_is() {
    let scene = hpa(json!([{"input": "latency", "value": "200m"}])).number("latency", 0.4);
    assert_eq!(
        [
            scene.counts(10, 10, 8),
            scene.counts(10, 10, 0),
            scene.replicas(0)
        ]
        .map(|scene| scene.wants()),
        [16, 10, 2]
    );
}

#[test]
fn a_rollouts_surge_is_never_adopted() {
    assert_eq!(
        on_queue().counts(10, 11, 10).number("queue", 320.0).wants(),
        10
    );
    assert_eq!(on_cpu(2, [pod(0.3), pod(0.3), pod(None)]).wants(), 2);
    assert_eq!(on_cpu(2, [pod(0.4), pod(0.4), pod(0.4)]).wants(), 2);
    assert_eq!(
        hpa(json!([{"input": "latency", "value": 10}]))
            .counts(2, 3, 3)
            .number("latency", 8.0)
            .wants(),
        2
    );
}

#[test]
fn pods_without_a_sample_pull_against_the_change() {
    assert_eq!(
        on_cpu(4, [pod(2.0), pod(2.0), pod(None), pod(None)]).wants(),
        8
    );
    assert_eq!(
        on_cpu(4, [pod(0.6), pod(0.6), pod(None), pod(None)]).wants(),
        4
    );
    assert_eq!(
        on_cpu(4, [pod(0.1), pod(0.1), pod(0.1), pod(None)]).wants(),
        3
    );
}

#[test]
fn the_cpu_of_a_pod_that_is_starting_is_not_load() {
    for (started, readiness, changed_ago, wanted) in [
        (200, Readiness::NotReady, 200, 2),
        (200, Readiness::Ready, 59, 2),
        (200, Readiness::Ready, 60, 7),
        (900, Readiness::NotReady, 880, 2),
        (900, Readiness::NotReady, 100, 7),
        (900, Readiness::Unreported, 100, 2),
    ] {
        let pods = [pod(0.5), aged(pod(3.0), started, readiness, changed_ago)];
        assert_eq!(
            on_cpu(2, pods.clone()).wants(),
            wanted,
            "{started} {readiness:?} {changed_ago}"
        );
        assert_eq!(
            on_cpu(2, [])
                .input("cpu", per_pod(Some("memory"), pods))
                .wants(),
            7
        );
    }
}

#[test]
fn the_warm_up_can_be_lengthened() {
    let scene = on_cpu(2, [pod(0.5), aged(pod(3.0), 900, Readiness::NotReady, 100)]);
    for field in ["cpuInitializationPeriod", "initialReadinessDelay"] {
        let mut scene = scene.clone();
        scene.config[field] = json!("20m");
        assert_eq!(scene.wants(), 2, "{field}");
    }
}

#[test]
fn finished_pods_are_left_out_and_a_live_one_without_a_request_is_named() {
    let unbounded = PodSample {
        request: None,
        ..pod(9.0)
    };
    let finished = [Phase::Succeeded, Phase::Failed]
        .map(|phase| changed(unbounded.clone(), |pod| pod.phase = phase));
    let deleting = changed(unbounded.clone(), |pod| pod.deleting = true);
    assert_eq!(
        on_cpu(1, finished.into_iter().chain([deleting, pod(1.0)])).wants(),
        2
    );
    on_cpu(2, [pod(1.0), unbounded]).assert_fails("input cpu: pod web-1 has no cpu request");
    on_cpu(
        1,
        [PodSample {
            request: Some(0.0),
            ..pod(1.0)
        }],
    )
    .assert_fails("the pods request 0 cpu");
}

#[test]
fn a_per_pod_metric_has_no_opinion_without_pods_and_waits_for_new_ones() {
    assert_eq!(on_cpu(3, []).verdicts(), []);
    assert_eq!(on_cpu(0, [pod(1.0)]).verdicts(), []);
    assert_eq!(
        on_cpu(1, [aged(pod(None), 20, Readiness::Ready, 5)]).verdicts(),
        []
    );
    let starting = on_both()
        .replicas(3)
        .input("cpu", cpu([aged(pod(None), 20, Readiness::Ready, 5)]));
    assert_eq!(
        [0.0, 150.0].map(|queue| starting.number("queue", queue).wants()),
        [3, 5]
    );
    assert_eq!(
        starting.number("queue", 0.0).reason(),
        "cpu waits for pods to start"
    );
    starting
        .down("queue")
        .assert_fails("input queue: connection refused");
    on_cpu(1, [pod(None)]).assert_fails("input cpu: no ready pod has a sample");
}

#[test]
fn the_largest_need_wins_and_is_named_without_its_reading() {
    let scene = on_both().input("cpu", cpu(vec![pod(0.6); 10]));
    let answer = |queue| {
        (
            scene.number("queue", queue).wants(),
            scene.number("queue", queue).reason(),
        )
    };
    assert_eq!(answer(360.0), (12, "to keep cpu at 50% of requests".into()));
    assert_eq!(answer(600.0), (20, "to keep queue at 30 a replica".into()));
    assert_eq!(answer(590.0), answer(600.0));
}

#[test]
fn when_some_metrics_fail_it_holds_down_and_when_all_do_it_fails() {
    let scene = on_both().down("queue");
    let partial = scene.input("cpu", cpu(vec![pod(1.0); 10]));
    assert_eq!(partial.verdicts(), [Want(20), Hold(Down)]);
    assert!(
        partial
            .reason()
            .ends_with("not shrinking while input queue: connection refused")
    );
    scene
        .down("cpu")
        .assert_fails("input cpu: connection refused; input queue: connection refused");
    scene
        .replicas(0)
        .input("cpu", cpu([]))
        .assert_fails("input queue: connection refused");
}

#[test]
fn a_bad_reading_is_a_failure_and_never_a_count() {
    for (reading, cause) in [
        (series(&[-1.0], false), "negative"),
        (series(&[500.0, -1.0], true), "negative"),
        (per_pod(None, [pod(500.0), pod(-1.0)]), "negative"),
        (Reading::Document("-1".into()), "negative"),
        (series(&[1e30], false), "too large"),
        (series(&[], false), "empty"),
        (series(&[1.0, 2.0], false), "several series"),
        (Reading::Pending, "no reading yet"),
    ] {
        on_queue().input("queue", reading).assert_fails(cause);
    }
    assert_eq!(
        on_queue()
            .input("queue", series(&[30.0, 60.0], true))
            .wants(),
        3
    );
    assert_eq!(
        on_queue()
            .input("queue", Reading::Document("1.5k\n".into()))
            .wants(),
        50
    );
}

#[test]
fn it_leaves_zero_only_above_the_activation_and_returns_at_it() {
    let scene = hpa(json!([{"input": "queue", "averageValue": 30, "activation": 5}]));
    for scene in [scene.replicas(0), scene.counts(0, 3, 3), scene.replicas(1)] {
        assert_eq!(
            [0.0, 5.0, 5.5, 90.0].map(|queue| scene.number("queue", queue).wants()),
            [0, 0, 1, 3]
        );
    }
    assert_eq!(
        [0.0, 1e-12].map(|queue| on_queue().replicas(0).number("queue", queue).wants()),
        [0, 1]
    );
}

#[test]
fn with_an_activation_quiet_cpu_lets_the_last_pod_go_and_busy_cpu_does_not() {
    let mut scene = on_both().replicas(1).number("queue", 0.0);
    let wants = |scene: &Scene, usage| scene.input("cpu", cpu([pod(usage)])).wants();
    assert_eq!(wants(&scene, 0.02), 1);
    scene.config["metrics"][1]["activation"] = json!(0);
    assert_eq!((wants(&scene, 0.02), wants(&scene, 0.9)), (0, 2));
    assert_eq!(
        scene
            .replicas(0)
            .input("cpu", cpu([]))
            .number("queue", 40.0)
            .wants(),
        2
    );
}

#[test]
fn a_bad_config_is_refused_by_its_field() {
    for (metric, fault) in [
        (json!({"input": "queue"}), "metrics[0]: give exactly one of"),
        (
            json!({"input": "queue", "value": 1, "averageValue": 1}),
            "metrics[0]: give exactly one of",
        ),
        (
            json!({"input": "queue", "value": 0}),
            "metrics[0]: the target must be between",
        ),
        (
            json!({"input": "queue", "value": "2GB"}),
            "metrics[0].value: \"2GB\" is not a quantity",
        ),
        (
            json!({"input": "queue", "value": 1, "activation": -1}),
            "metrics[0]: activation must be 0 or more",
        ),
        (
            json!({"input": "queue", "value": 1, "tolerance": -1}),
            "metrics[0]: a tolerance must be 0 or more",
        ),
        (
            json!({"input": "queue", "value": 1, "tolerance": "10%"}),
            "metrics[0].tolerance: write a fraction",
        ),
        (
            json!({"input": "queue", "averageUtilization": 50}),
            "metrics[0]: input queue is a total",
        ),
        (
            json!({"input": "cpu", "averageUtilization": 0}),
            "metrics[0].averageUtilization",
        ),
        (
            json!({"input": "cpu", "averageUtilisation": 50}),
            "averageUtilisation",
        ),
        (
            json!({"input": "cpu", "value": 1}),
            "use averageValue in place of value",
        ),
        (
            json!({"input": "cpu", "averageValue": 1, "activation": 1}),
            "put activation on a total",
        ),
        (
            json!({"input": "busy", "averageUtilization": 50}),
            "input busy is not a resource input",
        ),
        (
            json!({"input": "qeue", "value": 1}),
            "there is no input \"qeue\"",
        ),
    ] {
        let scene = hpa(json!([metric]))
            .number("queue", 1.0)
            .input("cpu", cpu([pod(1.0)]));
        scene
            .input("busy", per_pod(None, [pod(1.0)]))
            .assert_refused(fault);
    }
    hpa(json!([])).assert_refused("metrics");
}

#[test]
fn a_thousand_pods_take_a_small_part_of_the_fuel() {
    let run = on_cpu(1000, vec![pod(0.4); 1000]).run();
    assert_eq!(run.result.unwrap().verdicts, [Want(800)]);
    assert!(run.usage.fuel < 5_000_000, "{:?}", run.usage);
}

#[test]
fn an_inputs_consumers_cap_its_want_and_the_reason_says_so() {
    let scene = |length| on_queue().input("queue", partitioned(length, 6));
    assert_eq!(
        [0.0, 90.0, 180.0, 181.0, 300.0, 9000.0].map(|length| scene(length).wants()),
        [0, 3, 6, 6, 6, 6]
    );
    assert_eq!(scene(180.0).reason(), "to keep queue at 30 a replica");
    assert_eq!(
        scene(181.0).reason(),
        "to keep queue at 30 a replica; capped at 6, the most consumers that it can use"
    );
}

#[test]
fn allow_idle_consumers_lifts_the_cap() {
    let mut scene = on_queue().input("queue", partitioned(900.0, 6));
    scene.config["metrics"][0]["allowIdleConsumers"] = true.into();
    assert_eq!(scene.wants(), 30);
}

#[test]
fn a_cap_of_zero_leaves_one_replica_while_there_is_work() {
    let wants = |length| on_queue().input("queue", partitioned(length, 0)).wants();
    assert_eq!([wants(900.0), wants(0.0)], [1, 0]);
}

#[test]
fn a_cap_does_not_limit_another_metric() {
    let scene = on_both()
        .replicas(4)
        .input("queue", partitioned(900.0, 6))
        .input("cpu", cpu(vec![pod(1.0); 4]));
    assert_eq!(scene.wants(), 8);
    assert_eq!(scene.reason(), "to keep cpu at 50% of requests");
}
