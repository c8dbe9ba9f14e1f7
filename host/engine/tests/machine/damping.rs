//! `behavior`: stabilisation windows and rate limits.

use std::path::Path;

use jiff::SignedDuration;
use serde_json::Value;
use trimsail_engine::{Amount, Behavior, Damper, Rate, Rules, Select};

use crate::{harness::*, scripts::*};

fn rate(amount: Amount, seconds: i64) -> Rate {
    Rate {
        amount,
        period: SignedDuration::from_secs(seconds),
    }
}

#[test]
fn by_default_growth_doubles_or_adds_four_every_fifteen_seconds() {
    let mut test = Harness::at(1).damped();
    test.want(50);
    assert_eq!(
        test.outcome().reason,
        "load: want 50; behavior slows the move to 50"
    );
    test.wait(600);
    assert_eq!(
        test.writes(),
        [(0, 5), (15, 10), (30, 20), (45, 40), (60, 50)]
    );
    assert_eq!(test.wake_at(), None);
}

#[test]
fn a_shrink_follows_the_highest_want_of_the_window() {
    let mut test = Harness::at(10).damped();
    for want in [10, 6, 8, 3] {
        test.want(want);
        test.wait(100);
    }
    test.wait(600);
    assert_eq!(test.writes(), [(400, 8), (600, 3)]);
}

#[test]
fn growth_follows_the_lowest_want_of_its_window() {
    let mut test = Harness::at(4).damped();
    test.behavior().up.window = SignedDuration::from_secs(60);
    for want in [4, 8, 6] {
        test.want(want);
        test.wait(30);
    }
    assert_eq!(test.writes(), [(90, 6)]);
}

#[test]
fn nothing_shrinks_for_a_window_after_a_start_or_a_failover() {
    let mut test = Harness::at(10).damped();
    assert_eq!(
        [
            test.want(1),
            test.wait(200),
            test.restart(),
            test.wait(299),
            test.wait(1)
        ],
        [10, 10, 10, 10, 1]
    );
}

#[test]
fn a_new_leader_grows_at_once() {
    let mut test = Harness::at(10).damped();
    test.want(10);
    test.crash();
    assert_eq!(test.want(15), 15);
}

#[test]
fn a_rate_limits_shrinking_from_the_start_of_its_period() {
    let mut test = Harness::at(10).damped();
    test.behavior().down = Rules {
        window: SignedDuration::ZERO,
        select: Select::Max,
        rates: vec![rate(Amount::Percent(50), 60)],
    };
    test.want(8);
    test.wait(10);
    test.want(1);
    test.wait(600);
    assert_eq!(test.writes(), [(0, 8), (10, 5), (60, 4), (70, 2), (130, 1)]);
}

#[test]
fn select_picks_the_bigger_change_the_smaller_or_none() {
    for (select, expected) in [(Select::Max, 20), (Select::Min, 14), (Select::Disabled, 10)] {
        let mut test = Harness::at(10).damped();
        test.behavior().up.select = select;
        assert_eq!(test.want(100), expected);
    }
}

#[test]
fn growth_starts_from_the_count_where_a_bound_holds_it_above_the_baseline() {
    let mut test = Harness::at(2).damped();
    test.say(CLOCK, &[bound(20, None)]);
    assert_eq!(test.want(100), 40);
}

#[test]
fn a_positive_want_never_damps_to_zero() {
    let mut test = Harness::at(0).limits(0, None).damped();
    test.behavior().up.rates = vec![rate(Amount::Percent(100), 60)];
    test.want(4);
    test.wait(600);
    assert_eq!(test.writes(), [(0, 1), (60, 2), (120, 4)]);
}

#[test]
fn a_lowered_maximum_applies_at_once() {
    let mut test = Harness::at(10).damped();
    test.want(10);
    test.plan.limits.max = Some(4);
    assert_eq!((test.settle(), test.baseline()), (4, 4));
}

#[test]
fn a_clock_that_jumps_back_does_not_stretch_a_window() {
    let mut test = Harness::at(10).damped();
    test.want(1);
    test.now = second(-86_400);
    assert_eq!([test.wait(299), test.wait(1)], [10, 1]);
}

#[test]
#[cfg_attr(not(shared_cases), ignore = "there is no ../shared/cases")]
fn every_shared_behavior_case_passes() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/cases/behavior.jsonl");
    let cases = std::fs::read_to_string(path).unwrap();
    assert!(!cases.is_empty());
    let number = |value: &Value| value.as_i64().unwrap();
    let count = |value: &Value| u32::try_from(number(value)).unwrap();
    let list = |value: &Value| value.as_array().unwrap().clone();
    for case in cases
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        // Each case tries one stage, so the other is made to allow anything.
        let rules = |rules: &Value| {
            if case["stage"] == "stabilise" {
                let window = SignedDuration::from_secs(number(&rules["window_s"]));
                return Rules {
                    window,
                    select: Select::Max,
                    rates: vec![rate(Amount::Pods(u32::MAX), 1)],
                };
            }
            let select = match rules["select"].as_str().unwrap() {
                "Max" => Select::Max,
                "Min" => Select::Min,
                _ => Select::Disabled,
            };
            let rates = list(&rules["policies"]).into_iter().map(|policy| {
                let amount = if policy["type"] == "Pods" {
                    Amount::Pods
                } else {
                    Amount::Percent
                };
                rate(amount(count(&policy["value"])), number(&policy["period_s"]))
            });
            Rules {
                window: SignedDuration::ZERO,
                select,
                rates: rates.collect(),
            }
        };
        let mut damper = Damper::default();
        for event in list(&case["events"]) {
            damper.charge(number(&event["delta"]), second(-number(&event["s_ago"])));
        }
        for past in list(&case["history"]) {
            let at = second(-number(&past["s_ago"]));
            damper.propose(Some(count(&past["replicas"])), at);
            damper.propose(None, at);
        }
        let (behavior, current) = (
            Behavior {
                up: rules(&case["up"]),
                down: rules(&case["down"]),
            },
            count(&case["current"]),
        );
        let damped = damper.damp(
            &behavior,
            current,
            current,
            count(&case["proposed"]),
            second(0),
        );
        let limited = damped.clamp(count(&case["min"]), count(&case["max"]));
        assert_eq!(
            limited,
            count(&case["expect"]["replicas"]),
            "{}",
            case["name"]
        );
    }
}
