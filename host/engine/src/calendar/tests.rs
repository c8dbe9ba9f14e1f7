//! The calendar against tables, a minute-by-minute model, and arbitrary text.

use std::path::Path;

use jiff::{SignedDuration, ToSpan};
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde::Deserialize;

use super::{Dialect::*, *};

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

/// Checks the firings that follow `from`, forwards and then backwards.
#[track_caller]
fn assert_fires(
    expression: &str,
    dialect: Dialect,
    zone: &str,
    from: &str,
    expected: &[impl AsRef<str>],
) {
    let recurrence = Recurrence::parse(expression, dialect, zone).unwrap();
    let mut at = time(from);
    for (index, firing) in expected
        .iter()
        .map(|firing| time(firing.as_ref()))
        .enumerate()
    {
        assert_eq!(
            recurrence.next(at),
            Ok(firing),
            "{expression} in {zone} after {at}"
        );
        assert_eq!(
            recurrence.previous(firing),
            Ok(firing),
            "{expression} in {zone} at {firing}"
        );
        let before = recurrence.previous(firing - 1.millisecond()).unwrap();
        assert!(
            if index == 0 {
                before <= at
            } else {
                before == at
            },
            "{expression} in {zone} before {firing}"
        );
        at = firing;
    }
}

#[test]
#[cfg_attr(not(shared_cases), ignore = "there is no ../shared/cases")]
fn every_shared_cron_case_passes() {
    #[derive(Deserialize)]
    struct Case {
        dialect: String,
        expr: String,
        zone: String,
        from: Option<String>,
        next: Option<Vec<String>>,
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/cases/cron.jsonl");
    let cases = std::fs::read_to_string(path).unwrap();
    assert!(!cases.is_empty());
    for line in cases.lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let dialect = if case.dialect == "cron" { Cron } else { Runat };
        match case.from.zip(case.next) {
            Some((from, next)) => assert_fires(&case.expr, dialect, &case.zone, &from, &next),
            None => assert!(
                Recurrence::parse(&case.expr, dialect, &case.zone).is_err(),
                "{line}"
            ),
        }
    }
}

#[test]
fn five_fields_begin_with_the_minute_in_cron_and_the_second_in_runat() {
    assert_fires(
        "10 6 * * *",
        Cron,
        "",
        "2030-05-01T00:00Z",
        &["2030-05-01T06:10Z", "2030-05-02T06:10Z"],
    );
    assert_fires(
        "10 6 * * *",
        Runat,
        "",
        "2030-05-01T00:00Z",
        &["2030-05-01T00:06:10Z", "2030-05-01T01:06:10Z"],
    );
    assert_fires(
        "5 10 6 * * *",
        Cron,
        "",
        "2030-05-01T00:00Z",
        &["2030-05-01T06:10:05Z"],
    );
}

#[test]
fn weekday_ranges_wrap_and_sunday_is_0_or_7() {
    // 2030-05-01 is a Wednesday.
    let days = |weekdays: &str| {
        let recurrence = Recurrence::parse(&format!("0 12 * * {weekdays}"), Cron, "").unwrap();
        let firings = std::iter::successors(Some(time("2030-05-01T00:00Z")), |at| {
            recurrence.next(*at).ok()
        });
        let days = firings.skip(1).map(|at| to_local(at, "").unwrap().day);
        days.take_while(|day| *day <= 7).collect::<Vec<_>>()
    };
    assert_eq!(days("fri-mon"), [3, 4, 5, 6]);
    assert_eq!(days("Friday-MONDAY/2"), [3, 5]);
    assert_eq!(days("sun-fri"), [1, 2, 3, 5, 6, 7]);
    assert_eq!(days("sat-sun"), [4, 5]);
    assert_eq!(days("7-2"), [5, 6, 7]);
    for sunday in ["0", "7", "7-7", "7-0", "sun", "7/2"] {
        assert_eq!(days(sunday), [5], "{sunday}");
    }
    for week in ["0-7", "1-7", "mon-sun", "?"] {
        assert_eq!(days(week).len(), 7, "{week}");
    }
}

#[test]
fn a_stepped_star_is_a_star_only_in_runat() {
    let from = "2030-05-01T12:00Z";
    assert_fires(
        "0 0 0 */10 * sat",
        Cron,
        "",
        from,
        &[
            "2030-05-04T00:00Z",
            "2030-05-11T00:00Z",
            "2030-05-18T00:00Z",
        ],
    );
    assert_fires(
        "0 0 0 */10 * sat",
        Runat,
        "",
        from,
        &["2030-05-11T00:00Z", "2030-06-01T00:00Z"],
    );
}

#[test]
fn runat_keeps_the_leniencies_of_scheduled_scaler() {
    assert_fires(
        "+0 ,05, 007 *-5 * *",
        Runat,
        "",
        "2030-05-20T00:00Z",
        &["2030-05-20T07:05Z"],
    );
}

#[test]
fn a_skipped_time_fires_when_the_gap_ends() {
    let expected = [
        "2025-03-09T03:00-07:00",
        "2025-03-10T02:00-07:00",
        "2025-03-10T02:40-07:00",
    ];
    assert_fires(
        "0,40 2 * * *",
        Cron,
        "US/Pacific",
        "2025-03-08T12:00Z",
        &expected,
    );
}

#[test]
fn a_skipped_day_fires_when_the_next_begins() {
    let expected = [
        "2011-12-29T09:00-10:00",
        "2011-12-31T00:00+14:00",
        "2011-12-31T09:00+14:00",
    ];
    assert_fires(
        "0 9 * * *",
        Cron,
        "Pacific/Apia",
        "2011-12-29T00:00-10:00",
        &expected,
    );
}

#[test]
fn a_repeated_time_fires_once_unless_every_hour_is_covered() {
    let (zone, from) = ("US/Pacific", "2025-11-02T01:00-07:00");
    assert_fires(
        "20 1 * * *",
        Cron,
        zone,
        from,
        &["2025-11-02T01:20-07:00", "2025-11-03T01:20-08:00"],
    );
    let both = [
        "2025-11-02T01:20-07:00",
        "2025-11-02T01:20-08:00",
        "2025-11-02T02:20-08:00",
    ];
    assert_fires("20 * * * *", Cron, zone, from, &both);
    assert_fires("20 0-23 * * *", Cron, zone, from, &both);
}

#[test]
fn a_prefix_overrides_the_zone() {
    for expression in [
        "CRON_TZ=Asia/Shanghai 0 12 * * *",
        " TZ=Asia/Shanghai  0 12 * * *",
    ] {
        assert_fires(
            expression,
            Cron,
            "Europe/Berlin",
            "2030-05-01T00:00Z",
            &["2030-05-01T04:00Z"],
        );
    }
}

#[test]
fn every_counts_from_the_epoch_in_whole_seconds() {
    assert_fires(
        "@every 36h",
        Runat,
        "Asia/Tokyo",
        "1969-12-31T00:00Z",
        &["1970-01-01T00:00Z", "1970-01-02T12:00Z"],
    );
    assert_fires(
        "@every 2500ms",
        Cron,
        "",
        "2030-05-01T00:00:00.5Z",
        &["2030-05-01T00:00:02Z"],
    );
    assert_fires(
        "@every 1ms",
        Cron,
        "",
        "2030-05-01T00:00Z",
        &["2030-05-01T00:00:01Z"],
    );
}

#[test]
fn firings_are_found_in_any_century() {
    assert_fires(
        "0 0 29 2 *",
        Cron,
        "",
        "2095-01-01T00:00Z",
        &["2096-02-29T00:00Z", "2104-02-29T00:00Z"],
    );
    assert_fires(
        "0 0 0 29 2 */7",
        Runat,
        "",
        "2080-01-01T00:00Z",
        &["2088-02-29T00:00Z", "2128-02-29T00:00Z"],
    );
    assert_fires(
        "@yearly",
        Cron,
        "",
        "1968-06-01T00:00Z",
        &["1969-01-01T00:00Z", "1970-01-01T00:00Z"],
    );
    let daily = Recurrence::parse("@daily", Cron, "Europe/Berlin").unwrap();
    assert!(daily.next(Timestamp::MAX).is_err() && daily.previous(Timestamp::MAX).is_ok());
    assert!(daily.previous(Timestamp::MIN).is_err() && daily.next(Timestamp::MIN).is_ok());
}

#[test]
fn a_bad_expression_is_refused_with_its_fault() {
    for (expression, dialect, fault) in [
        ("0 8 * *", Cron, "it has 4 fields; write minute, hour"),
        ("0 0 8 * * * 2030", Cron, "it has 7 fields"),
        ("0 24 * * *", Cron, "the hour is \"24\" but must be 0 to 23"),
        ("0 8 * * mo", Cron, "must be 0 to 7, or a name such as mon"),
        ("0 8 * * fri", Runat, "the first field is the second"),
        ("0 22-2 * * *", Cron, "write 22-23,0-2"),
        (
            "*/0 * * * *",
            Cron,
            "step \"0\" must be a whole number above 0",
        ),
        (", * * * *", Cron, "the minute is empty"),
        ("0 0 L * *", Cron, "the day of the month is \"L\""),
        ("0 0 31 feb,apr *", Cron, "never fires"),
        ("@daily 8", Cron, "write @hourly"),
        ("@every 1d", Cron, "not a duration"),
        ("TZ=Moon/Base @daily", Cron, "not a time zone"),
        (&"1,".repeat(600), Cron, "longer than 1024 bytes"),
    ] {
        let message = Recurrence::parse(expression, dialect, "").unwrap_err();
        assert!(message.contains(fault) && message.len() < 300, "{message}");
    }
}

#[test]
fn an_unknown_zone_is_refused_with_the_likely_one() {
    for (name, fix) in [
        ("Berlin", "did you mean Europe/Berlin?"),
        ("America/New York", "did you mean America/New_York?"),
        ("Europe/Berlni", "did you mean Europe/Berlin?"),
        ("PST", "write an IANA name"),
        ("GMT+2", "write an IANA name"),
        ("Local", "write an IANA name"),
        ("Etc/Unknown", "write an IANA name"),
        ("../../etc/localtime", "write an IANA name"),
    ] {
        let message = zone(name).unwrap_err();
        assert!(message.contains(fix), "{message}");
    }
    for name in [
        "UTC",
        "utc",
        "europe/berlin",
        "Asia/Calcutta",
        "PST8PDT",
        "Etc/GMT+5",
    ] {
        assert!(zone(name).is_ok(), "{name}");
    }
}

#[test]
fn times_are_read_in_the_zone_unless_they_have_an_offset() {
    for (text, expected) in [
        ("2027-11-26", "2027-11-25T23:00Z"),
        ("2027-11-26T08:00", "2027-11-26T07:00Z"),
        (" 2027-11-26 08:00:30\n", "2027-11-26T07:00:30Z"),
        ("2027-11-26t08:00:00z", "2027-11-26T08:00Z"),
        ("2027-11-26T08:00:00.25-05:00", "2027-11-26T13:00:00.25Z"),
        ("2027-03-28T02:30", "2027-03-28T03:00+02:00"),
        ("2027-10-31T02:30", "2027-10-31T02:30+02:00"),
    ] {
        assert_eq!(
            parse_time(text, "Europe/Berlin"),
            Ok(time(expected)),
            "{text}"
        );
    }
    for text in [
        "",
        "tomorrow",
        "01/02/2027",
        "2027-02-30",
        "2027-11-26T25:00",
        "2027-11-26T08:00[Asia/Tokyo]",
    ] {
        assert!(
            parse_time(text, "").unwrap_err().contains("is not a time"),
            "{text}"
        );
    }
}

#[test]
fn times_are_shown_as_the_zone_sees_them() {
    let at = time("2027-07-03T20:45:09Z");
    assert_eq!(format_time(at, "").unwrap(), "2027-07-03T20:45:09Z");
    assert_eq!(
        format_time(at, "Asia/Kathmandu").unwrap(),
        "2027-07-04T02:30:09+05:45"
    );
    let local = LocalTime {
        year: 2027,
        month: 7,
        day: 4,
        hour: 2,
        minute: 30,
        second: 9,
        weekday: 0,
        offset_seconds: 20_700,
    };
    assert_eq!(to_local(at, "Asia/Kathmandu"), Ok(local));
}

const ZONES: [&str; 6] = [
    "Europe/Berlin",
    "America/Santiago",
    "Australia/Lord_Howe",
    "Africa/Casablanca",
    "Antarctica/Troll",
    "Cuba",
];

fn subset(values: std::ops::Range<i8>) -> impl Strategy<Value = Vec<i8>> {
    prop_oneof![
        Just(values.clone().collect()),
        prop::collection::vec(values, 1..4)
    ]
}

fn join(values: &[i8]) -> String {
    values
        .iter()
        .map(i8::to_string)
        .collect::<Vec<_>>()
        .join(",")
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn firings_round_a_change_of_offset_match_a_watched_clock(
        name in select(&ZONES[..]),
        change in 0..8usize,
        minutes in subset(0..60),
        hours in prop_oneof![subset(0..24), subset(0..4)],
    ) {
        let zone = zone(name).unwrap();
        let change = zone.following(time("2020-01-01T00:00Z")).nth(change).unwrap().timestamp();
        let every_hour = hours.len() == 24;
        let matches = |local: DateTime| minutes.contains(&local.minute()) && hours.contains(&local.hour());
        let mut latest_shown = zone.to_datetime(change - 30.hours());
        let mut firings = Vec::new();
        for at in (change - 30.hours()).series(1.minute()).skip(1).take(60 * 60) {
            let shown = zone.to_datetime(at);
            let mut newly_passed = latest_shown.series(1.minute()).skip(1).take_while(|local| *local <= shown);
            if newly_passed.any(matches) || (every_hour && matches(shown)) {
                firings.push(at);
            }
            latest_shown = latest_shown.max(shown);
        }

        let recurrence = Recurrence::parse(&format!("{} {} * * *", join(&minutes), join(&hours)), Cron, name).unwrap();
        for at in (change - 150.minutes()).series(450.seconds()).take(40).chain([change - 1.second()]) {
            let passed = firings.partition_point(|firing| *firing <= at);
            prop_assert_eq!((recurrence.previous(at), recurrence.next(at)), (Ok(firings[passed - 1]), Ok(firings[passed])));
        }
    }

    #[test]
    fn firing_days_match_a_walk_through_the_calendar(
        days in prop::option::of(prop::collection::vec(prop_oneof![1..29i8, 28..32i8], 1..3)),
        months in subset(1..13),
        weekdays in prop::option::of(subset(0..7)),
        second in -3_000_000_000..6_000_000_000i64,
    ) {
        let field = |values: &Option<Vec<i8>>| values.as_deref().map_or("*".into(), join);
        let expression = format!("30 12 {} {} {}", field(&days), join(&months), field(&weekdays));
        let at = Timestamp::from_second(second).unwrap();
        let fires = |date: &jiff::civil::Date| {
            let by_day = days.as_ref().map(|days| days.contains(&date.day()));
            let by_weekday = weekdays.as_ref().map(|days| days.contains(&date.weekday().to_sunday_zero_offset()));
            months.contains(&date.month()) && by_day.into_iter().chain(by_weekday).max().unwrap_or(true)
        };
        let walk = |step: i32| {
            let dates = Offset::UTC.to_datetime(at).date().series(step.days()).take(9 * 366);
            dates.filter(fires).map(|date| Offset::UTC.to_timestamp(date.at(12, 30, 0, 0)).unwrap())
        };
        let recurrence = Recurrence::parse(&expression, Cron, "").ok();
        prop_assert_eq!(recurrence.as_ref().map(|found| found.next(at).unwrap()), walk(1).find(|firing| *firing > at));
        prop_assert_eq!(recurrence.map(|found| found.previous(at).unwrap()), walk(-1).find(|firing| *firing <= at));
    }

    #[test]
    fn previous_and_next_agree(
        expression in r"((\*|[1-6]|[1-3]-[4-6]|\*/[1-9]|[1-6],[1-6]) ){5,6}|@every [1-9][0-9]{0,3}[smh]",
        dialect in select(&[Cron, Runat][..]),
        name in select(&ZONES[..]),
        millis in -2_000_000_000_000..9_000_000_000_000i64,
    ) {
        let (recurrence, at) = (Recurrence::parse(&expression, dialect, name).unwrap(), instant(millis).unwrap());
        let (previous, next) = (recurrence.previous(at).unwrap(), recurrence.next(at).unwrap());
        prop_assert!(previous <= at && at < next);
        prop_assert_eq!(recurrence.next(previous), Ok(next));
        prop_assert_eq!(recurrence.previous(next - SignedDuration::from_nanos(1)), Ok(previous));
    }

    #[test]
    fn any_text_and_instant_get_an_answer_or_a_short_refusal(
        text in r"\PC{0,40}|([-*?/,0-9]{1,4} ){5,6}|([0-9]{1,21}[-/]){1,2}[0-9]{1,21}( \*){4}|@every [-0-9.]{1,22}h|[-+]?[0-9]{4,6}-[01][0-9]-[0-3][0-9](T[0-2][0-9]:[0-6][0-9]Z?)?",
        name in prop_oneof![4 => select(&ZONES[..]).prop_map(String::from), 1 => r"\PC{0,80}"],
        millis in prop_oneof![any::<i64>(), -377_705_023_201_000..253_402_207_200_000i64, Just(253_402_207_200_000)],
    ) {
        let mut refusals = vec![parse_time(&text, &name).err()];
        if let Ok(at) = instant(millis) {
            let recurrence = Recurrence::parse(&text, Runat, &name);
            refusals.extend([recurrence.and_then(|found| found.next(at).and(found.previous(at))).err()]);
            refusals.push(to_local(at, &name).err());
            if let Ok(written) = format_time(at, &name) {
                prop_assert_eq!(parse_time(&written, ""), Ok(at));
            }
        }
        prop_assert!(refusals.into_iter().flatten().all(|message| message.len() < 1500 && !message.contains('\n')));
    }
}
