//! `trimsail reference`: the help of every command as one page, which is `docs/cli.md`.

use std::process::ExitCode;

use clap::{Arg, Command};

const INTRODUCTION: &str = "\
# Commands

<!-- Made from the binary's help by `./dev generate`. Edit the help, not this page. -->

Exit status is 0, 1 for a refused input or a failed check, and 2 for bad usage. Results go to standard output, and notes
and errors to standard error. Colour is used only on a terminal, and `NO_COLOR` turns it off. Compiled plugins are kept
in `$TRIMSAIL_CACHE_DIR`, or else in `trimsail` under `$XDG_CACHE_HOME` or `~/.cache`.
";

pub fn run(root: Command) -> anyhow::Result<ExitCode> {
    crate::output::print(&page(root))?;
    Ok(ExitCode::SUCCESS)
}

fn page(root: Command) -> String {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let commands = leaves(&root);
    let row = |command: &&Command| {
        format!(
            "| [`{}`](#{}) | {} |\n",
            title(command),
            title(command).replace(' ', "-"),
            about(command)
        )
    };
    let (rows, sections): (String, String) = (
        commands.iter().map(row).collect(),
        commands.iter().copied().map(section).collect(),
    );
    format!("{INTRODUCTION}\n| Command | What it does |\n|---|---|\n{rows}{sections}")
}

fn leaves(command: &Command) -> Vec<&Command> {
    let shown: Vec<&Command> = command
        .get_subcommands()
        .filter(|sub| !sub.is_hide_set() && sub.get_name() != "help")
        .collect();
    if shown.is_empty() {
        vec![command]
    } else {
        shown.into_iter().flat_map(leaves).collect()
    }
}

fn title(command: &Command) -> &str {
    command.get_bin_name().unwrap_or(command.get_name())
}

fn about(command: &Command) -> String {
    escape(
        &command
            .get_about()
            .map(ToString::to_string)
            .unwrap_or_default(),
    )
}

fn section(command: &Command) -> String {
    let usage = command.clone().render_usage().to_string();
    let usage = usage.trim_start_matches("Usage: ");
    let mut text = format!(
        "\n## {}\n\n{}.\n\n```text\n{usage}\n```\n",
        title(command),
        about(command).trim_end_matches('.')
    );
    let rows: String = command
        .get_arguments()
        .filter(|arg| !arg.is_hide_set() && arg.get_id() != "help")
        .map(row)
        .collect();
    if !rows.is_empty() {
        text += &format!("\n| Argument | Meaning |\n|---|---|\n{rows}");
    }
    let after = command
        .get_after_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    let (remarks, examples) = after
        .split_once("Examples:\n")
        .or(after.split_once("Example:\n"))
        .unwrap_or((&after, ""));
    if !remarks.trim().is_empty() {
        text += &format!("\n{}\n", escape(remarks.trim()));
    }
    if !examples.is_empty() {
        let lines: Vec<&str> = examples
            .lines()
            .map(|line| line.strip_prefix("  ").unwrap_or(line))
            .collect();
        text += &format!("\n```sh\n{}\n```\n", lines.join("\n"));
    }
    text
}

fn row(arg: &Arg) -> String {
    let short = arg
        .get_short()
        .filter(|_| arg.get_long().is_some())
        .map(|short| format!("-{short}, "))
        .unwrap_or_default();
    let mut meaning = escape(&arg.get_help().map(ToString::to_string).unwrap_or_default());
    let mut add = |label: &str, values: Vec<String>| {
        if !values.is_empty() && arg.get_action().takes_values() {
            meaning += &format!(". {label}: `{}`", values.join("`, `"));
        }
    };
    add(
        "One of",
        arg.get_possible_values()
            .iter()
            .map(|value| value.get_name().into())
            .collect(),
    );
    add(
        "Default",
        arg.get_default_values()
            .iter()
            .map(|value| value.to_string_lossy().into())
            .collect(),
    );
    add(
        "Environment",
        arg.get_env()
            .iter()
            .map(|name| name.to_string_lossy().into())
            .collect(),
    );
    format!(
        "| `{short}{}` | {meaning} |\n",
        arg.to_string().replace('|', "\\|")
    )
}

fn escape(text: &str) -> String {
    text.replace('|', "\\|").replace('<', "&lt;")
}
