//! The `gradient` policy.

use jiff::ToSpan;
use serde_json::{Value, json};
use trimsail_engine::{
    Direction::Down,
    Verdict::{Hold, Want},
};

use super::{Scene, cpu, pod};

fn gradient(config: Value) -> Scene {
    Scene::new("gradient", config)
}

/// Follows `load` both ways round a setpoint of 100, in steps of any size.
fn unlimited() -> Scene {
    let signals = json!([{"input": "load", "setpoint": 100}]);
    gradient(
        json!({"scaleOut": {"signals": signals, "maxPercent": 1000}, "scaleIn": {"signals": signals, "maxPercent": 100}}),
    )
}

/// Runs the policy every 15 seconds, carrying its state. The target follows its wants as far as
/// `limits` allow. Returns the counts, and how often the state changed.
fn follow(
    mut scene: Scene,
    limits: (u32, u32),
    loads: impl IntoIterator<Item = f64>,
) -> (Vec<u32>, usize) {
    let (mut counts, mut writes) = (Vec::new(), 0);
    for load in loads {
        let run = scene.number("load", load).run();
        let [Want(count)] = run.result.unwrap().verdicts[..] else {
            panic!("expected one want")
        };
        let count = count.clamp(limits.0, limits.1);
        counts.push(count);
        writes += usize::from(run.state != scene.snapshot.state);
        scene = scene.replicas(count).edit(|snapshot| {
            (snapshot.now, snapshot.state) = (snapshot.now + 15.seconds(), run.state)
        });
    }
    (counts, writes)
}

const FREE: (u32, u32) = (0, 1000);

#[test]
fn the_count_is_multiplied_by_the_gradient_with_no_rounding_error() {
    let wants = [0.0, 41.0, 95.0, 100.0, 112.0, 112.1]
        .map(|load| unlimited().replicas(25).number("load", load).wants());
    assert_eq!(wants, [0, 11, 24, 25, 28, 29]);
}

#[test]
fn slope_and_clamps_shape_the_gradient() {
    for (side, setting, value, load, wanted) in [
        ("scaleOut", "slope", 0.5, 400.0, 20),
        ("scaleOut", "slope", -1.0, 50.0, 20),
        ("scaleOut", "slope", -1.0, 0.0, 110),
        ("scaleOut", "maxGradient", 1.5, 400.0, 15),
        ("scaleIn", "minGradient", 0.8, 10.0, 8),
    ] {
        let mut scene = unlimited().number("load", load);
        scene.config[side]["signals"][0][setting] = json!(value);
        assert_eq!(scene.wants(), wanted, "{setting} {value}");
    }
}

#[test]
fn a_signal_may_be_per_pod_and_a_setpoint_may_be_an_input() {
    let scene = gradient(
        json!({"scaleOut": {"signals": [{"input": "cpu", "setpointFrom": "goal"}], "maxPercent": 100}}),
    );
    let measured = scene.input("cpu", cpu([pod(0.5), pod(1.0), pod(None)]));
    assert_eq!(measured.number("goal", 0.5).wants(), 15);
    measured
        .number("goal", 0.0)
        .assert_fails("input goal: a setpoint must be above 0");
    assert_eq!(scene.input("cpu", cpu([])).number("goal", 0.5).wants(), 10);
}

#[test]
fn any_signal_scales_out_and_all_must_agree_to_scale_in() {
    let mut scene = unlimited();
    for side in ["scaleOut", "scaleIn"] {
        scene.config[side]["signals"]
            .as_array_mut()
            .unwrap()
            .push(json!({"input": "lag", "setpoint": 100}));
    }
    let wants = |load, lag| scene.number("load", load).number("lag", lag).wants();
    assert_eq!(
        [wants(20.0, 150.0), wants(20.0, 100.0), wants(20.0, 70.0)],
        [15, 10, 7]
    );

    assert_eq!(
        scene.number("load", 20.0).down("lag").verdicts(),
        [Want(10), Hold(Down)]
    );
    assert_eq!(
        scene.number("load", 200.0).down("lag").verdicts(),
        [Want(20), Hold(Down)]
    );
    scene
        .number("load", -1.0)
        .down("lag")
        .assert_fails("input load: a value is negative; input lag: connection refused");
}

#[test]
fn steps_are_limited_by_default_and_wait_for_the_last_to_land() {
    let signals = json!([{"input": "load", "setpoint": 100}]);
    let scene =
        gradient(json!({"scaleOut": {"signals": signals}, "scaleIn": {"signals": signals}}));
    let wants = |scene: Scene| [500.0, 1.0].map(|load| scene.number("load", load).wants());
    assert_eq!(wants(scene.replicas(3)), [4, 2]);
    assert_eq!(wants(scene.replicas(250)), [275, 248]);
    assert_eq!(wants(scene.counts(20, 10, 10))[0], 20);
    assert_eq!(wants(scene.counts(10, 20, 20))[1], 10);
}

#[test]
fn a_scale_out_is_held_through_its_cooldown_unless_a_much_larger_one_comes() {
    assert_eq!(
        follow(unlimited(), FREE, [200.0, 10.0, 50.0]).0,
        [20, 20, 10]
    );
    assert_eq!(
        follow(unlimited(), FREE, [200.0, 150.0, 150.0]).0,
        [20, 20, 30]
    );
    assert_eq!(follow(unlimited(), FREE, [200.0, 155.0]).0, [20, 31]);
}

#[test]
fn a_scale_in_is_held_through_its_cooldown_unless_a_scale_out_comes() {
    assert_eq!(
        follow(unlimited(), FREE, [50.0; 9]).0,
        [5, 5, 5, 5, 5, 5, 5, 5, 3]
    );
    assert_eq!(follow(unlimited(), FREE, [50.0, 120.0]).0, [5, 6]);
}

fn periodic() -> Scene {
    gradient(json!({
        "scaleOut": {"signals": [{"input": "load", "setpoint": 100}], "maxPercent": 100},
        "scaleIn": {"periodic": {"period": "1m", "percent": 20}, "maxPercent": 100, "cooldown": "15s"},
    }))
}

#[test]
fn periodic_scale_in_gives_up_a_share_each_period_and_a_scale_out_restarts_the_period() {
    assert_eq!(
        follow(periodic(), FREE, [100.0; 9]).0,
        [8, 8, 8, 8, 6, 6, 6, 6, 4]
    );
    assert_eq!(
        follow(
            periodic(),
            FREE,
            [100.0, 100.0, 125.0, 100.0, 100.0, 100.0, 100.0]
        )
        .0,
        [8, 8, 10, 10, 10, 10, 8]
    );
}

#[test]
fn state_is_written_only_when_a_hold_begins_or_ends() {
    assert_eq!(follow(unlimited(), FREE, [100.0; 20]).1, 0);
    assert_eq!(
        follow(unlimited(), FREE, [200.0].into_iter().chain([100.0; 20])).1,
        2
    );
    for (scene, load) in [
        (unlimited(), 200.0),
        (unlimited(), 10.0),
        (periodic(), 100.0),
    ] {
        assert_eq!(
            follow(scene, (10, 10), [load; 20]).1,
            1,
            "pinned by its limits under a load of {load}"
        );
    }
}

#[test]
fn state_of_another_shape_or_version_is_ignored() {
    let held = unlimited().number("load", 200.0).run().state.unwrap();
    let wants = |state: String| {
        unlimited()
            .number("load", 100.0)
            .edit(|snapshot| snapshot.state = Some(state))
            .wants()
    };
    assert_eq!(
        [
            held.replace("\"version\":1", "\"version\":2"),
            "[]".into(),
            held
        ]
        .map(wants),
        [10, 10, 20]
    );
}

#[test]
fn an_active_signal_leaves_zero_and_keeps_the_last_replica() {
    assert_eq!(
        [100.0, 101.0].map(|load| unlimited().replicas(0).number("load", load).wants()),
        [0, 1]
    );
    let mut scene = periodic();
    scene.config["scaleOut"]["signals"][0]["activation"] = json!(5);
    for replicas in [0, 1] {
        assert_eq!(
            [5.0, 6.0].map(|load| scene.replicas(replicas).number("load", load).wants()),
            [0, 1]
        );
    }
}

#[test]
fn a_bad_config_is_refused_by_its_field() {
    let out = |signal| json!({"scaleOut": {"signals": [signal]}});
    for (config, fault) in [
        (json!({}), "give scaleOut.signals"),
        (
            out(json!({"input": "load"})),
            "scaleOut.signals[0]: give either setpoint or setpointFrom",
        ),
        (
            out(json!({"input": "load", "setpoint": 0})),
            "scaleOut.signals[0]: setpoint must be above 0",
        ),
        (
            out(json!({"input": "load", "setpoint": 1, "maxGradient": 0.5})),
            "maxGradient",
        ),
        (
            out(json!({"input": "load", "setpoint": 1, "minGradient": 0.5})),
            "minGradient",
        ),
        (
            out(json!({"input": "lode", "setpoint": 1})),
            "there is no input \"lode\"",
        ),
        (
            json!({"scaleIn": {"periodic": {"period": "0s", "percent": 1}}}),
            "scaleIn.periodic: period must be above 0",
        ),
        (
            json!({"scaleIn": {"cooldown": "2 min"}}),
            "scaleIn.cooldown: \"2 min\" is not a duration",
        ),
    ] {
        gradient(config).number("load", 1.0).assert_refused(fault);
    }
}
