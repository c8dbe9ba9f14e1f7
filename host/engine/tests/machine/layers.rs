//! Several Scalers on one target: which is the base, and how those with a priority apply over it.

use jiff::SignedDuration;
use trimsail_engine::{
    Behavior, Direction::*, Limits, MatchState, PAUSE, PluginState, Rule, Verdict::*, base_of,
};

use crate::{harness::*, scripts::*};

const SALE: &str = "sale";
const NIGHT: &str = "night";

fn layered(count: u32) -> Harness {
    Harness::at(count).layer(SALE, 10).layer(NIGHT, 20)
}

#[test]
fn the_base_is_the_oldest_that_names_the_target_or_else_the_oldest_selector() {
    let rule = |name, is_selector, created, priority| Rule {
        id: id(name),
        is_selector,
        created: second(created),
        priority,
        ..Rule::default()
    };
    let best_first = [
        rule("y", false, 5, None),
        rule("z", false, 5, None),
        rule("a", false, 6, None),
        rule("old selector", true, 1, None),
        rule("new selector", true, 2, None),
        rule("layer", false, 0, Some(1)),
    ];
    for first in 0..5 {
        let rules = &best_first[first..];
        assert_eq!(base_of(rules.iter().rev()), Some(&rules[0]));
    }
    assert_eq!(base_of(&best_first[5..]), None);
}

#[test]
fn a_floor_applies_over_a_workloads_own_scaler_which_carries_on_underneath() {
    let mut test = layered(4);
    test.want(5);
    assert_eq!(test.say(SALE, &[bound(20, None)]), 20);
    assert_eq!([test.want(30), test.want(7)], [30, 20]);
    assert_eq!([test.restart(), test.say(SALE, &[])], [20, 7]);
}

#[test]
fn a_sleep_beats_the_bases_minimum_and_its_wants_cannot_lower_the_baseline_meanwhile() {
    let mut test = layered(6).limits(2, 10);
    test.want(6);
    assert_eq!([test.say(NIGHT, &[ASLEEP]), test.want(1)], [0, 0]);
    assert_eq!([test.say(LOAD, &[]), test.say(NIGHT, &[])], [0, 6]);
}

#[test]
fn the_highest_priority_has_the_last_word_and_a_tie_goes_by_name() {
    for (sale, night, expected) in [(10, 20, 0), (20, 10, 9), (10, 10, 9)] {
        let mut test = Harness::at(4).layer(SALE, sale).layer(NIGHT, night);
        test.say(SALE, &[bound(9, None)]);
        assert_eq!(test.say(NIGHT, &[ASLEEP]), expected, "{sale}, {night}");
    }
}

#[test]
fn a_change_of_priority_reorders_the_layers_at_once() {
    let mut test = layered(4);
    test.say(SALE, &[bound(9, None)]);
    test.say(NIGHT, &[ASLEEP]);
    test.scaler(SALE).rule.priority = Some(30);
    assert_eq!((test.settle(), test.baseline()), (9, 4));
}

#[test]
fn a_layers_pin_hold_and_limits_apply_to_the_result_below_it() {
    for (verdict, expected) in [(Pin(2), 2), (Hold(Up), 4), (Hold(Down), 9)] {
        let mut test = layered(4);
        test.say(SALE, &[verdict]);
        assert_eq!(test.say(CLOCK, &[Pin(9)]), expected, "{verdict}");
    }

    let mut test = layered(9).limits(8, None);
    test.plan_of(SALE).limits = Limits {
        min: None,
        max: Some(3),
    };
    assert_eq!((test.settle(), test.baseline()), (3, 9));
    assert_eq!(
        test.outcome().reason,
        "at its baseline of 9; held to maxReplicas 3 (Scaler shop/sale, priority 10)"
    );
}

#[test]
fn a_layers_want_is_a_floor_that_never_moves_the_baseline() {
    let mut test = layered(4);
    assert_eq!((test.say(SALE, &[Want(9)]), test.baseline()), (9, 4));
    assert_eq!([test.restart(), test.say(SALE, &[Want(2)])], [9, 4]);
    assert_eq!([test.say(CLOCK, &[ASLEEP]), test.say(SALE, &[])], [2, 0]);
}

#[test]
fn a_layers_floor_moves_at_the_pace_of_its_own_behavior_across_a_restart() {
    let mut test = layered(4);
    test.plan_of(SALE).behavior = Some(Behavior::default());
    assert_eq!([test.say(SALE, &[Want(16)]), test.wait(15)], [8, 16]);
    test.crash();
    assert_eq!(
        [test.say(SALE, &[Want(6)]), test.wait(299), test.wait(1)],
        [16, 16, 6]
    );
}

#[test]
fn a_layer_applies_with_no_base() {
    let mut test = layered(4);
    test.scalers.remove(BASE);
    assert_eq!(
        [test.say(SALE, &[Want(9)]), test.say(SALE, &[Want(1)])],
        [9, 4]
    );
}

#[test]
fn on_a_range_a_layer_only_clamps() {
    for (verdict, expected) in [
        (bound(6, None), (10, 50)),
        (bound(6, 80), (10, 50)),
        (bound(20, None), (20, 50)),
        (bound(60, None), (60, 60)),
        (bound(None, 30), (10, 30)),
        (bound(None, 5), (5, 5)),
        (Want(20), (20, 50)),
        (Pin(7), (7, 7)),
    ] {
        let mut test = layered(12).hpa(10, 50);
        test.say(SALE, &[verdict]);
        assert_eq!(test.range(), expected, "{verdict}");
        test.restart();
        test.say(SALE, &[]);
        assert_eq!(test.range(), (10, 50), "{verdict}");
    }
}

#[test]
fn a_layer_puts_a_workload_under_an_hpa_to_sleep_and_wakes_it() {
    let mut test = layered(12).hpa(10, 50);
    test.say(CLOCK, &[bound(11, 20)]);
    assert_eq!([test.say(NIGHT, &[ASLEEP]), test.restart()], [0, 0]);
    assert_eq!((test.say(NIGHT, &[]), test.range()), (12, (11, 20)));
}

#[test]
fn a_failing_layer_keeps_its_floor_and_no_longer_holds_the_count_down() {
    for (verdict, expected) in [(Want(9), 9), (bound(9, None), 9), (ASLEEP, 4)] {
        let mut test = layered(4);
        test.say(SALE, &[verdict]);
        assert_eq!(
            [test.fail(SALE), test.restart()],
            [expected; 2],
            "{verdict}"
        );
    }
}

#[test]
fn a_failing_layer_does_not_stop_the_base_from_shrinking_even_after_a_restart() {
    let mut test = layered(4);
    test.set_plugin(SALE, PluginState::Missing("no such plugin".into()));
    assert_eq!([test.want(8), test.want(3)], [8, 3]);
    test.say(CLOCK, &[bound(6, None)]);
    assert_eq!([test.restart(), test.say(CLOCK, &[ASLEEP])], [6, 0]);
}

#[test]
fn a_failing_layers_floor_does_not_grow_to_another_rules_count_at_a_restart() {
    let mut test = layered(4);
    test.say(SALE, &[Want(6)]);
    test.say(CLOCK, &[bound(20, None)]);
    test.fail(SALE);
    assert_eq!([test.restart(), test.say(CLOCK, &[])], [20, 6]);
}

#[test]
fn a_failing_layers_floor_outlasts_a_restart_under_a_higher_layers_sleep() {
    let mut test = layered(4);
    test.say(SALE, &[Want(9)]);
    test.say(NIGHT, &[ASLEEP]);
    test.fail(SALE);
    assert_eq!([test.restart(), test.say(NIGHT, &[])], [0, 9]);
}

#[test]
fn a_suspended_layer_keeps_its_verdicts_and_its_place_across_a_restart() {
    let mut test = layered(4);
    test.say(SALE, &[bound(9, None)]);
    test.say(NIGHT, &[ASLEEP]);
    test.scaler(NIGHT).rule.priority = None;
    test.set_state(NIGHT, MatchState::Suspended);
    assert_eq!([test.say(NIGHT, &[]), test.restart()], [0, 0]);
    test.scaler(NIGHT).rule.priority = Some(20);
    assert_eq!(test.set_state(NIGHT, MatchState::Applies), 9);
}

#[test]
fn a_pause_on_any_applied_scaler_beats_every_layer() {
    for paused in [BASE, SALE, NIGHT] {
        let mut test = layered(4);
        test.script(PAUSE, |snapshot| {
            let is_paused = !snapshot.world.scaler_annotations.is_empty();
            answer(&[FROZEN][..usize::from(is_paused)])
        });
        test.scaler(paused).rule.annotations = one_annotation();
        test.say(CLOCK, &[Pin(7)]);
        test.say(SALE, &[Pin(8)]);
        assert_eq!(test.say(NIGHT, &[Pin(9)]), 4, "{paused}");

        let expected = if paused == NIGHT { 8 } else { 9 };
        assert_eq!(test.set_state(paused, MatchState::Withdrawn), expected);
    }
}

#[test]
fn the_outcome_names_the_layer_that_won_and_those_that_it_overrode() {
    let mut test = layered(4);
    test.want(5);
    test.say(SALE, &[bound(2, None)]);
    assert_eq!(test.outcome_of(BASE).overridden_by, None);
    assert_eq!(test.outcome().reason, "load: want 5");

    test.say(SALE, &[bound(9, None)]);
    assert_eq!(test.outcome_of(BASE).overridden_by, Some(id(SALE)));
    assert_eq!(
        test.outcome().reason,
        "sale: at least 9 (Scaler shop/sale, priority 10)"
    );

    test.say(NIGHT, &[ASLEEP]);
    let overridden = [BASE, SALE, NIGHT].map(|name| test.outcome_of(name).overridden_by.clone());
    assert_eq!(overridden, [Some(id(NIGHT)), Some(id(NIGHT)), None]);
}

#[test]
fn the_next_change_skips_an_edge_that_a_higher_layer_hides() {
    let mut test = layered(4);
    test.timetable(CLOCK, &[(100, &[bound(6, None)])]);
    test.timetable(NIGHT, &[(0, &[ASLEEP]), (200, &[])]);
    test.settle();
    let next = test.machine().next_change().unwrap();
    assert_eq!((elapsed(next.at), next.to.replicas), (200, 6));
    assert!(next.reason.ends_with("(Scaler shop/night, priority 20)"));
}

#[test]
fn each_scaler_runs_its_policies_at_its_own_interval() {
    let mut test = layered(4);
    test.plan_of(SALE).interval = SignedDuration::from_secs(30);
    test.fail(LOAD);
    test.fail(SALE);
    test.runs.clear();
    test.wait(60);
    assert_eq!(test.runs_of(LOAD), [15, 30, 45, 60]);
    assert_eq!(test.runs_of(SALE), [30, 60]);
}

#[test]
fn a_selectors_floor_leaves_a_stopped_workload_alone_unless_its_minimum_is_zero() {
    for (is_selector, min, expected) in [(true, None, 0), (true, Some(0), 6), (false, None, 6)] {
        let mut test = layered(0);
        test.scaler(SALE).rule.is_selector = is_selector;
        test.plan_of(SALE).limits.min = min;
        assert_eq!(test.say(SALE, &[bound(6, None)]), expected);
        assert_eq!(test.outcome_of(SALE).skips_stopped, expected == 0);
    }
}

#[test]
fn a_selector_lets_a_team_stop_and_start_its_workload_under_a_floor() {
    let mut test = layered(4);
    test.scaler(SALE).rule.is_selector = true;
    test.say(SALE, &[bound(6, None)]);
    assert_eq!([test.scale(0), test.restart(), test.scale(2)], [0, 0, 6]);
    assert_eq!(test.say(SALE, &[]), 2);
}
