//! The `schedule` policy's steps, windows and `awake-until`.

use jiff::Timestamp;
use serde_json::{Value, json};
use trimsail_engine::{Direction, Verdict};

use super::{On, Scene, bound, time};

const AWAKE_UNTIL: &str = "trimsail.dev/awake-until";

fn schedule(config: Value) -> Scene {
    Scene::new("schedule", config)
}

fn office_hours() -> Scene {
    let steps = json!([{"cron": "45 7 * * mon-fri", "min": 6, "max": 30}, {"runat": "0 0 19 * *", "replicas": 2}]);
    schedule(json!({"timeZone": "Europe/Berlin", "steps": steps}))
}

/// Follows the policy's own wake times, and checks each one and the verdict that begins there.
#[track_caller]
fn assert_timeline(scene: &Scene, timeline: &[(&str, Option<Verdict>)]) {
    for (index, (at, verdict)) in timeline.iter().enumerate() {
        let run = scene.at(at).run();
        assert_eq!(
            run.result.unwrap().verdicts,
            Vec::from_iter(*verdict),
            "at {at}"
        );
        if let Some((next, _)) = timeline.get(index + 1) {
            assert_eq!(run.wake_at, Some(time(next)), "after {at}");
        }
    }
}

#[test]
fn each_step_takes_over_exactly_when_it_fires() {
    let (day, night) = (Some(bound(6, 30)), Some(bound(2, 2)));
    let timeline = [
        ("2027-06-04T07:44:59.999+02:00", night),
        ("2027-06-04T07:45+02:00", day),
        ("2027-06-04T19:00+02:00", night),
        ("2027-06-07T07:45+02:00", day),
    ];
    assert_timeline(&office_hours(), &timeline);
}

#[test]
fn a_late_first_look_finds_the_step_in_force_and_gives_the_same_reason() {
    for at in ["2027-06-02T07:46:32+02:00", "2027-06-02T18:59+02:00"] {
        let decision = office_hours().at(at).run().result.unwrap();
        assert_eq!(
            (decision.verdicts, decision.reason.as_str()),
            (vec![bound(6, 30)], "step 45 7 * * mon-fri")
        );
    }
}

#[test]
fn of_steps_that_fire_together_the_later_wins() {
    let scene = schedule(
        json!({"steps": [{"cron": "0 9 * * *", "min": 2}, {"cron": "0 9 * * mon", "min": 5}]}),
    );
    let (daily, monday) = (Some(bound(2, None)), Some(bound(5, None)));
    assert_timeline(
        &scene,
        &[
            ("2027-06-06T09:00Z", daily),
            ("2027-06-07T09:00Z", monday),
            ("2027-06-08T09:00Z", daily),
        ],
    );
}

#[test]
fn an_entry_can_bound_freeze_or_lift() {
    for (mut step, verdict) in [
        (json!({"replicas": 0}), Some(bound(0, 0))),
        (json!({"max": 4, "min": null}), Some(bound(None, 4))),
        (
            json!({"hold": "down"}),
            Some(Verdict::Hold(Direction::Down)),
        ),
        (json!({"hold": true}), Some(Verdict::Hold(Direction::Both))),
        (json!({"hold": false}), None),
        (json!({}), None),
    ] {
        (step["cron"], step["name"]) = (json!("@daily"), json!("nightly"));
        let scene = schedule(json!({"steps": [step]}));
        assert_eq!(
            (scene.verdicts(), scene.reason()),
            (Vec::from_iter(verdict), "step nightly".into())
        );
    }
}

#[test]
fn it_never_wakes_when_nothing_can_change() {
    let past = json!({"windows": [{"from": "2020-01-01", "until": "2020-01-02"}, {"dates": ["2020-01-01"]}]});
    for config in [
        json!({}),
        json!({"steps": [{"cron": "@hourly", "min": 1}]}),
        past,
    ] {
        assert_eq!(schedule(config).wakes(), Timestamp::MAX);
    }
}

#[test]
fn each_schedule_follows_its_own_zone_and_utc_by_default() {
    let steps = json!([{"cron": "0 13 * * *", "min": 1}, {"cron": "0 0 * * *"}]);
    assert_eq!(
        schedule(json!({"steps": steps})).wakes(),
        time("2027-06-02T13:00Z")
    );
    assert_eq!(
        schedule(json!({"timeZone": "America/Chicago", "steps": steps})).wakes(),
        time("2027-06-02T18:00Z")
    );
}

#[test]
fn a_skipped_step_applies_when_the_gap_ends_and_a_repeated_one_applies_once() {
    let steps = json!([{"cron": "30 1 * * *", "min": 1}, {"cron": "45 1 * * *", "min": 2}, {"cron": "0 2 * * *", "min": 3}]);
    let scene = schedule(json!({"timeZone": "US/Pacific", "steps": steps}));
    let [first, second, third] = [1, 2, 3].map(|min| Some(bound(min, None)));
    assert_timeline(
        &scene,
        &[
            ("2025-03-09T01:45-08:00", second),
            ("2025-03-09T03:00-07:00", third),
        ],
    );
    let autumn = [
        ("2025-11-02T01:30-07:00", first),
        ("2025-11-02T01:45-07:00", second),
        ("2025-11-02T02:00-08:00", third),
    ];
    assert_timeline(&scene, &autumn);
    assert_timeline(&scene, &[("2025-11-02T01:35-08:00", second)]);
}

#[test]
fn weekday_ranges_wrap_round_the_week() {
    let scene = schedule(
        json!({"steps": [{"cron": "0 8 * * sun-fri", "min": 1}, {"cron": "0 20 * * fri-mon"}]}),
    );
    let on = Some(bound(1, None));
    let timeline = [
        ("2027-06-04T20:00Z", None),
        ("2027-06-06T08:00Z", on),
        ("2027-06-06T20:00Z", None),
    ];
    assert_timeline(&scene, &timeline);
    assert_timeline(
        &scene,
        &[("2027-06-08T08:00Z", on), ("2027-06-11T20:00Z", None)],
    );
}

#[test]
fn a_window_closes_at_its_edge_also_at_midnight_or_days_later() {
    for (start, end, opens, inside, closes) in [
        (
            "10 7 * * *",
            "30 7 * * *",
            "2027-06-03T07:10Z",
            "2027-06-03T07:29:59Z",
            "2027-06-03T07:30Z",
        ),
        (
            "0 22 * * *",
            "0 0 * * *",
            "2027-06-02T22:00Z",
            "2027-06-02T23:59Z",
            "2027-06-03T00:00Z",
        ),
        (
            "0 21 * * fri",
            "0 6 * * mon",
            "2027-06-04T21:00Z",
            "2027-06-06T12:00Z",
            "2027-06-07T06:00Z",
        ),
    ] {
        let scene = schedule(json!({"windows": [{"start": start, "end": end, "replicas": 3}]}));
        assert_timeline(
            &scene,
            &[
                (super::NOW, None),
                (opens, Some(bound(3, 3))),
                (closes, None),
            ],
        );
        assert_eq!(
            scene.at(inside).reason(),
            format!("window {start} to {end}")
        );
    }
}

#[test]
fn an_open_window_beats_the_steps_and_a_later_window_an_earlier() {
    let scene = schedule(json!({
        "timeZone": "Europe/Berlin",
        "steps": [{"cron": "0 8 * * *", "min": 6}, {"cron": "0 19 * * *", "min": 2}],
        "windows": [
            {"from": "2027-11-26T00:00", "until": "2027-11-30", "min": 50},
            {"from": "2027-11-28T02:00:00Z", "until": "2027-11-28T03:00:00Z"},
        ],
    }));
    let timeline = [
        ("2027-11-25T20:00+01:00", Some(bound(2, None))),
        ("2027-11-26T00:00+01:00", Some(bound(50, None))),
        ("2027-11-28T02:00Z", None),
        ("2027-11-28T03:00Z", Some(bound(50, None))),
        ("2027-11-30T00:00+01:00", Some(bound(2, None))),
    ];
    assert_timeline(&scene, &timeline);
}

#[test]
fn a_single_window_may_leave_one_end_open() {
    let scene = schedule(
        json!({"windows": [{"until": "2027-07-01", "min": 1}, {"from": "2027-08-01", "max": 0}]}),
    );
    let timeline = [
        (super::NOW, Some(bound(1, None))),
        ("2027-07-01T00:00Z", None),
        ("2027-08-01T00:00Z", Some(bound(None, 0))),
    ];
    assert_timeline(&scene, &timeline);
}

#[test]
fn a_window_that_can_never_open_is_refused() {
    let window =
        |start, end| schedule(json!({"windows": [{"start": start, "end": end, "min": 1}]}));
    for (start, end) in [
        ("0 8 * * *", "0 8 * * *"),
        ("@daily", "0 0 0 * * *"),
        ("0 8 * * mon", "0 8 * * *"),
    ] {
        window(start, end).assert_refused("windows[0]: end fires whenever start does");
    }
    for end in ["0 8 * * mon-fri", "0 8 2-31 * *", "0 8 * jan-nov *"] {
        assert_eq!(window("0 8 * * *", end).verdicts(), [], "{end}");
    }
}

#[test]
fn a_bad_config_is_refused_by_its_field() {
    let step = |step| json!({"steps": [{"cron": "@daily"}, step]});
    let window = |window| json!({"windows": [window]});
    for (config, fault) in [
        (
            json!({"timeZone": "Berlin"}),
            "timeZone: \"Berlin\" is not a time zone; did you mean Europe/Berlin?",
        ),
        (json!({"timezone": "UTC"}), "timezone"),
        (
            step(json!({"cron": "0 0 30 2 *"})),
            "steps[1].cron: cron expression \"0 0 30 2 *\": it never fires",
        ),
        (step(json!({"runat": "0 8 * * mon"})), "steps[1].runat"),
        (
            step(json!({"min": 1})),
            "steps[1]: give either cron or runat",
        ),
        (
            step(json!({"cron": "@daily", "runat": "@daily"})),
            "steps[1]: give either cron or runat",
        ),
        (
            step(json!({"cron": "@daily", "min": 5, "max": 3})),
            "steps[1]: min 5 is above max 3",
        ),
        (
            step(json!({"cron": "@daily", "replicas": 2, "max": 3})),
            "steps[1]: give only one of",
        ),
        (
            step(json!({"cron": "@daily", "hold": "up", "min": 3})),
            "steps[1]: give only one of",
        ),
        (
            step(json!({"cron": "@daily", "hold": "sideways"})),
            "steps[1].hold",
        ),
        (step(json!({"cron": "@daily", "min": -1})), "steps[1].min"),
        (
            step(json!({"cron": "@daily", "min": 5_000_000_000u64})),
            "steps[1].min",
        ),
        (
            step(json!({"cron": "@daily", "minReplicas": 1})),
            "minReplicas",
        ),
        (
            window(json!({"start": "@daily"})),
            "windows[0]: give either start and end",
        ),
        (
            window(json!({"from": "2027-01-01", "dates": []})),
            "windows[0]: give either start and end",
        ),
        (
            window(json!({"start": "@daily", "end": "22:00"})),
            "windows[0].end",
        ),
        (window(json!({"from": "next week"})), "windows[0].from"),
        (
            window(json!({"from": "2027-11-30", "until": "2027-11-26"})),
            "windows[0]: until must be later than from",
        ),
        (
            window(json!({"from": "2027-11-30", "until": "2027-11-30"})),
            "windows[0]: until must be later than from",
        ),
        (
            window(json!({"dates": ["2027-12-24", "Christmas"]})),
            "windows[0].dates[1]: \"Christmas\" is not a date",
        ),
        (
            window(json!({"datesFrom": "holidays"})),
            "there is no input \"holidays\"",
        ),
    ] {
        schedule(config).assert_refused(fault);
    }
}

#[test]
fn awake_until_lifts_the_maximum_and_keeps_the_minimum() {
    for on in [On::Target, On::Scaler, On::Namespace] {
        let scene = office_hours().annotate(on, AWAKE_UNTIL, "2027-06-02T23:00");
        assert_timeline(
            &scene,
            &[
                ("2027-06-02T19:00+02:00", Some(bound(2, None))),
                ("2027-06-02T23:00+02:00", Some(bound(2, 2))),
            ],
        );
    }
}

#[test]
fn the_latest_awake_until_wakes_a_sleeping_workload_and_is_named() {
    let scene = schedule(json!({"steps": [{"cron": "@daily", "replicas": 0}]}))
        .annotate(On::Target, AWAKE_UNTIL, "2027-06-02T13:00:00Z")
        .annotate(On::Namespace, AWAKE_UNTIL, "2027-06-02T14:00:00Z");
    assert_timeline(
        &scene,
        &[(super::NOW, None), ("2027-06-02T14:00Z", Some(bound(0, 0)))],
    );
    let reason = "step @daily, but awake until 2027-06-02T14:00:00Z by trimsail.dev/awake-until on Namespace shop";
    assert_eq!(scene.reason(), reason);
}

#[test]
fn an_unreadable_awake_until_is_reported() {
    let scene = office_hours().annotate(On::Target, AWAKE_UNTIL, "later");
    scene.assert_refused("trimsail.dev/awake-until on Deployment web: \"later\" is not a time");
}
