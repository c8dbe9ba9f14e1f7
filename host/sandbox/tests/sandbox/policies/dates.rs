//! The `schedule` policy's `dates` and `datesFrom`.

use jiff::Timestamp;
use serde_json::json;
use trimsail_engine::Reading;

use super::{Scene, bound, time};

fn holidays() -> Scene {
    Scene::new(
        "schedule",
        json!({"windows": [{"datesFrom": "holidays", "replicas": 0}]}),
    )
}

fn listing(document: &str) -> Scene {
    holidays().input("holidays", Reading::Document(document.into()))
}

/// Every day on which the window is open, found by following the policy's wake times.
#[track_caller]
fn open_days(scene: &Scene) -> Vec<String> {
    let (mut now, mut days) = (time("2020-01-01T00:00Z"), Vec::new());
    while now != Timestamp::MAX {
        let run = scene.edit(|snapshot| snapshot.now = now).run();
        days.extend(
            run.result
                .unwrap()
                .reason
                .strip_prefix("window on ")
                .map(String::from),
        );
        now = run.wake_at.unwrap();
    }
    days
}

#[test]
fn a_date_is_a_whole_local_day_also_when_it_has_no_midnight() {
    let config = json!({"timeZone": "America/Santiago", "windows": [{"dates": ["2027-09-05"], "replicas": 0}]});
    let scene = Scene::new("schedule", config);
    let (opens, closes) = ("2027-09-05T01:00-03:00", "2027-09-06T00:00-03:00");
    assert_eq!((scene.verdicts(), scene.wakes()), (vec![], time(opens)));
    assert_eq!(
        (scene.at(opens).verdicts(), scene.at(opens).wakes()),
        (vec![bound(0, 0)], time(closes))
    );
    assert_eq!(
        scene.at("2027-09-05T23:59:59-03:00").verdicts(),
        [bound(0, 0)]
    );
    assert_eq!(scene.at(closes).verdicts(), []);
}

#[test]
fn a_list_gives_the_same_days_however_it_is_written() {
    let config_map = json!({
        "kind": "ConfigMap",
        "metadata": {"name": "holidays", "creationTimestamp": "2026-03-04T05:06:07Z"},
        "data": {"december": "2027-12-24\n2027-12-25\n", "more.json": "[\"2027-12-26\"]"},
    });
    for document in [
        "2027-12-24\n2027-12-25\n2027-12-26\n",
        "\u{feff}2027-12-26\r\n\r\n2027-12-25\r2027-12-24\r\n2027-12-24",
        "2027-12-24, 2027-12-25;2027-12-26",
        "2027-12-24 2027-12-25\t2027-12-26",
        "# not 2027-12-23\n- 2027-12-24 # nor 2027-12-27\n- '2027-12-25'\n- \"2027-12-26\"",
        "Holidays 2027\n\nid;date;name\n1;2027-12-24;Eve\n2;2027-12-25;1. Weihnachtstag\n3;2027-12-26;Boxing Day (26 Dec)",
        "2027/12/24\n2027.12.25\n20271226",
        "24.12.2027\n25/12/2027\n12/26/2027",
        "24 Dec 2027\nSaturday, December 25th, 2027\n26-DEC-2027",
        "2027-12-24T00:00:00.000Z\n2027-12-25 00:00:00\n2027-12-26T00:00:00-05:00",
        "2027-12-24..2027-12-26",
        "2027-12-24 - 2027-12-26",
        "2027-12-24 – 2027-12-26",
        "2027-12-24–2027-12-26",
        "from 2027-12-24 to 2027-12-26",
        r#"["2027-12-24", "2027-12-25", 20271226]"#,
        r#"{"2027-12-24": "Eve", "2027-12-25": true, "2027-12-26": null}"#,
        r#"{"days": [{"date": "2027-12-24", "since": 1967}, {"date": "2027-12-25"}, {"date": "2027-12-26"}]}"#,
        "// exported on 2026-03-04\n[\"2027-12-24\", \"2027-12-25\",\t// not 2027-12-27\n\"2027-12-26\",]",
        "Eve,2027-12-24\nChristmas Day,2027-12-25\nBoxing Day,2027-12-26",
        "- date: 2027-12-24\n  name: Eve\n- date: 2027-12-25\n- date: 2027-12-26",
        r#"{"country": "DE", "days": [{"on": "2027-12-24..2027-12-26", "name": "Christmas"}]}"#,
        r#"{"2026": [], "2027": ["2027-12-24", "2027-12-25", "2027-12-26"]}"#,
        r#"[{"date": "2027-12-24..2027-12-26", "updatedAt": "2026-03-04T05:06:07Z"}]"#,
        r#"{"2027-12-24..2027-12-26": {"updatedAt": "2026-03-04"}}"#,
        &config_map.to_string(),
        &json!([config_map]).to_string(),
    ] {
        assert_eq!(
            open_days(&listing(document)),
            ["2027-12-24", "2027-12-25", "2027-12-26"],
            "{document}"
        );
    }
}

#[test]
fn an_empty_list_has_no_days() {
    for document in [
        "",
        "\n",
        "[]",
        "# none yet",
        r#"{"dates": []}"#,
        r#"{"metadata": {"name": "holidays"}}"#,
    ] {
        assert_eq!(open_days(&listing(document)), [""; 0], "{document}");
    }
}

#[test]
fn what_is_not_plainly_a_date_fails_and_is_named() {
    for (document, cause) in [
        (
            "2027-12-24\n2027-02-29\n",
            "input holidays: line 2: \"2027-02-29\" is not a date; write dates as 2027-12-24",
        ),
        ("2027-12-24\n2027-12", "line 2: \"2027-12\" is not a date"),
        (
            "2027-12-24\n2027-12-250",
            "line 2: \"2027-12-250\" is not a date",
        ),
        ("2027-12-24\n24.12.27", "line 2: \"24.12.27\" is not a date"),
        ("2027-12-24\nDec 25", "line 2: \"Dec 25\" has no year"),
        ("01/02/2027", "\"01/02/2027\" can be read two ways"),
        ("2027-12-24..26", "ends in part of a date"),
        ("2027-12-26..2027-12-24", "runs backwards"),
        ("<html>Please log in</html>", "it lists no date"),
        ("BEGIN:VCALENDAR\nDTSTAMP:20260101T000000Z", "iCalendar"),
    ] {
        listing(document).assert_fails(cause);
    }
}

#[test]
fn a_date_that_may_not_be_a_listed_day_fails_and_asks_for_a_pointer() {
    for document in [
        r#"{"generatedAt": "2026-03-04T05:06:07Z", "holidays": ["2027-12-24"]}"#,
        r#"{"generatedAt": "2026-03-04T05:06:07Z", "holidays": []}"#,
        r#"{"metadata": {"generatedAt": 20260304}, "holidays": []}"#,
        r#"{"date": "2026-03-04", "holidays": [{"date": "2027-12-24"}]}"#,
        r#"{"holidays": ["2027-12-24"], "workdays": ["2027-12-18"]}"#,
        r#"[{"day": "2027-12-24", "added": "2026-03-04"}]"#,
        r#"{"metadata": {"name": "a"}, "data": {"dates": "2027-12-24", "generatedAt": "2026-03-04"}}"#,
        "generatedAt: 2026-03-04\nholidays:\n- 2027-12-24",
        "generatedAt,2026-03-04\n2027-12-24,Eve",
        "2027-12-24 Eve (added 2026-03-04)",
        "Eve,2027-12-24,2026-03-04",
        "<html>Down for maintenance until 2026-03-04</html>",
    ] {
        listing(document).assert_fails("`pointer`");
    }
}

#[test]
fn listed_dates_and_an_input_add_up() {
    let mut scene = listing("2028-02-29");
    scene.config["windows"][0]["dates"] = json!(["2027-12-31..2028-01-01"]);
    assert_eq!(
        open_days(&scene),
        ["2027-12-31", "2028-01-01", "2028-02-29"]
    );
}

#[test]
fn an_outage_fails_the_schedule_but_hides_no_fault_of_its_config() {
    let mut scene = holidays().down("holidays");
    scene.assert_fails("input holidays: connection refused");
    scene.config["windows"]
        .as_array_mut()
        .unwrap()
        .push(json!({"from": "soon"}));
    scene.assert_refused("windows[1].from");
}

#[test]
fn a_date_is_found_as_deep_as_json_is_parsed_and_in_a_long_list() {
    let nested = |depth| {
        let (open, close) = (r#"{"a":"#.repeat(depth), "}".repeat(depth));
        listing(&format!("{open}\"2027-12-24\"{close}"))
    };
    assert_eq!(open_days(&nested(127)), ["2027-12-24"]);
    nested(5000).assert_fails("`pointer`");
    assert_eq!(
        listing(&"2027-06-02,Founders' Day\n".repeat(5000)).verdicts(),
        [bound(0, 0)]
    );
}
