//! The commands that a person runs to try a Scaler or to look into one, and what they all share.

mod cluster;
mod loads;
mod replay;
mod simulate;
mod validate;

use std::process::Command;

use serde_json::{Value, json};
use trimsail_tests::schedules::WEB_TARGET;
use trimsail_tests::*;

/// The manifest of the Scaler `web` on the Deployment `web`. `fields` are the insides of a YAML flow mapping.
fn web(fields: &str) -> String {
    scaler("web", yaml(&format!("{{{WEB_TARGET}, {fields}}}"))).to_string()
}

/// The binary in a folder, with arguments that hold no spaces.
fn trimsail_in(folder: &Scratch, args: &str) -> Command {
    let mut command = trimsail();
    command
        .current_dir(folder.path())
        .args(args.split_whitespace());
    command
}

#[track_caller]
fn json_of(command: &mut Command) -> Value {
    serde_json::from_str(&succeed(command.args(["-o", "json"]))).unwrap()
}

/// What a command that must fail with `status` prints.
#[track_caller]
fn failure(status: i32, command: &mut Command) -> String {
    let (code, stdout, stderr) = run(command);
    assert_eq!(code, status, "{stdout}{stderr}");
    stdout + &stderr
}

/// Each run of spaces counts as one, so that the widths of columns do not matter.
#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    let squeezed = text
        .split(' ')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    for part in parts {
        assert!(squeezed.contains(part), "there is no {part:?} in:\n{text}");
    }
}

/// Some fields of each item of a list.
fn columns(list: &Value, pointers: &[&str]) -> Value {
    let row = |item: &Value| {
        json!(
            pointers
                .iter()
                .map(|pointer| item.pointer(pointer))
                .collect::<Vec<_>>()
        )
    };
    list.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn the_command_reference_is_current() {
    let committed = std::fs::read_to_string(checkout("docs/cli.md")).unwrap();
    assert!(
        succeed(trimsail().arg("reference")) == committed,
        "docs/cli.md is stale; run ./dev generate"
    );
}

#[test]
fn bad_usage_exits_with_2_and_a_refused_input_with_1() {
    let files = Scratch::new();
    for usage in [
        "",
        "simulte",
        "simulate",
        "simulate -f x --from tomorrow",
        "simulate -f x --plot x",
        "targets -n a/b",
    ] {
        failure(2, &mut trimsail_in(&files, usage));
    }
    for command in [
        "simulate -f absent",
        "validate -f absent",
        "replay absent",
        "eval -f absent",
    ] {
        assert_says(
            &failure(1, &mut trimsail_in(&files, command)),
            &["absent", "cannot read it"],
        );
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_hides_no_failure() {
    for (args, status) in [
        (&["completion", "bash"][..], 0),
        (&["crds"], 0),
        (&["validate", "-f", "absent"], 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(
            run(trimsail().args(args).stdout(writer)),
            (status, String::new(), String::new())
        );
    }
}

#[test]
fn colour_stays_out_of_a_pipe_unless_it_is_forced() {
    let has_colour = |forced: &str| {
        let (_, stdout, _) = run(trimsail()
            .args(["validate", "-f", "absent"])
            .env("CLICOLOR_FORCE", forced));
        stdout.contains('\x1b')
    };
    assert_eq!((has_colour(""), has_colour("1")), (false, true));
}

#[test]
fn bash_completes_a_command() {
    let files = Scratch::new();
    let ask =
        "COMP_WORDS=(trimsail sim); COMP_CWORD=1; _trimsail trimsail sim trimsail; echo $COMPREPLY";
    let script = files.write(
        "complete",
        succeed(trimsail().args(["completion", "bash"])) + ask,
    );
    assert_eq!(succeed(command("bash").arg(script)), "simulate\n");
}
