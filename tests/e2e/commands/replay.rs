//! `run --record`, and `replay` of what it wrote.

use std::fs;

use trimsail_tests::schedules::WEB;

use super::*;

const FIXTURE: &str = "tests/fixtures/recording-1.jsonl";

fn follower(average: u32) -> String {
    let policies = format!(
        "policies: [{{plugin: hpa, config: {{metrics: [{{input: rps, averageValue: {average}}}]}}}}]"
    );
    web(&format!(
        "interval: 1s, inputs: {{rps: {{http: {{endpoint: load, path: /rps}}}}}}, {policies}"
    ))
}

#[test]
fn a_recording_holds_no_credentials_and_replays_exactly_or_shows_what_would_differ() {
    let (ns, files) = (Namespace::new(), Scratch::new());
    let server = Endpoint::start();
    server.set("/rps", "400");
    let (token, recording) = (
        files.write("token", "hunter2"),
        files.path().join("r.jsonl"),
    );
    let config = format!(
        "endpoints: {{load: {{url: '{}', tokenFile: '{}'}}}}",
        server.url(),
        token.display()
    );
    let mut host = ns
        .host()
        .config(&config)
        .arg("--record")
        .arg(&recording)
        .start();
    let mut workload = deployment("web", 2);
    workload["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": "PASSWORD", "value": "hunter2"}]);
    ns.apply_object(&workload);
    ns.apply(&follower(100));
    ns.wait_for_replicas(WEB, 4);
    eventually("two wants are recorded", || {
        fs::read_to_string(&recording)
            .unwrap()
            .matches(r#"{"want":4}"#)
            .count()
            >= 2
    });
    host.kill();
    let text = fs::read_to_string(&recording).unwrap();
    assert!(text.contains("PASSWORD") && !text.contains("hunter2"));

    let same = json_of(&mut trimsail_in(&files, "replay r.jsonl --check"));
    assert!(
        same["replayed"].as_u64() >= Some(3) && same["different"] == 0,
        "{same}"
    );
    assert_eq!(
        columns(
            &same["policies"],
            &["/policy", "/altered/plugin", "/altered/config"]
        ),
        json!([["hpa", false, false], ["pause", false, false]])
    );

    files.write("b.yaml", follower(50));
    let edited = json_of(&mut trimsail_in(&files, "replay r.jsonl -f b.yaml"));
    let differences = columns(
        &edited["decisions"],
        &[
            "/readings/rps",
            "/recorded/verdicts/0/want",
            "/replayed/verdicts/0/want",
        ],
    );
    assert_eq!(differences[0], json!(["400", 4, 8]));
    assert_says(
        &failure(
            1,
            &mut trimsail_in(&files, "replay r.jsonl -f b.yaml --check"),
        ),
        &["replayed want 8", "another config"],
    );
}

#[test]
fn format_1_is_still_replayed_also_when_it_is_cut_short() {
    let (files, whole) = (
        Scratch::new(),
        fs::read_to_string(checkout(FIXTURE)).unwrap(),
    );
    let runs = whole.lines().count() - 1;
    files.write("whole", &whole);
    files.write("cut", &whole[..whole.len() - 40]);
    let report = json_of(&mut trimsail_in(&files, "replay whole --check"));
    assert_eq!([&report["replayed"], &report["different"]], [runs, 0]);
    let (status, text, notes) = run(&mut trimsail_in(&files, "replay cut --list changes"));
    assert_eq!(status, 0);
    assert_says(
        &(text + &notes),
        &[
            &format!("Replayed {} decisions", runs - 1),
            "was cut short",
            "recorded want 4",
        ],
    );

    files.write("whole.1", &whole);
    assert_eq!(
        json_of(&mut trimsail_in(&files, "replay whole"))["replayed"],
        2 * runs
    );
}

#[test]
fn another_plugin_is_tried_on_the_recorded_snapshots() {
    let files = Scratch::new();
    files.write("seven.wasm", guest::pinning(7));
    let report =
        json_of(trimsail_in(&files, "replay --plugin hpa=seven.wasm").arg(checkout(FIXTURE)));
    let decision = report["decisions"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (&decision["policy"], &decision["replayed"]["verdicts"]),
        (&json!("hpa"), &json!([{"pin": 7}]))
    );
}

#[test]
fn damage_a_missing_plugin_and_an_empty_choice_each_fail() {
    let (files, whole) = (
        Scratch::new(),
        fs::read_to_string(checkout(FIXTURE)).unwrap(),
    );
    for (text, args, cause) in [
        ("apiVersion: v1\n".into(), "", "not a recording"),
        (
            format!("{whole}}}{{\n"),
            "",
            "the rest of that file is not replayed",
        ),
        (
            whole.replace(r#""plugin":"hpa""#, r#""plugin":"backlog""#),
            "",
            "no plugin \"backlog\"",
        ),
        (whole.clone(), "--scaler other", "no recorded decision fits"),
    ] {
        files.write("r", text);
        assert_says(
            &failure(1, &mut trimsail_in(&files, &format!("replay r {args}"))),
            &[cause],
        );
    }
}
