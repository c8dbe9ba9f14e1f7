//! Commands run plugins under `ulimit -v`, as shared build machines set it.

#![cfg(target_os = "linux")]

use trimsail_guest::pinning;

use super::*;

/// Runs the binary with 4 GiB of address space and no cached code, so that it must also compile.
fn limited(folder: &Scratch, args: &str) -> Command {
    let mut shell = command("sh");
    shell
        .current_dir(folder.path())
        .env("TRIMSAIL_CACHE_DIR", folder.path().join("cache"))
        .args(["-c", r#"ulimit -v 4194304 && exec "$0" "$@""#])
        .arg(trimsail_path())
        .args(args.split_whitespace());
    shell
}

#[test]
fn validate_simulate_and_inspect_run_plugins_in_little_address_space() {
    let files = Scratch::new();
    files.write("plugins/rule.wasm", pinning(7));
    files.write("good.yaml", web("policies: [{plugin: rule}]"));
    files.write(
        "bad.yaml",
        web("policies: [{plugin: schedule, config: {timezone: UTC}}]"),
    );

    succeed(&mut limited(
        &files,
        "validate -f good.yaml --plugin-dir plugins",
    ));
    let report = failure(1, &mut limited(&files, "validate -f bad.yaml"));
    assert_says(&report, &["did you mean timeZone?"]);

    let simulate = "simulate -f good.yaml --plugin-dir plugins --to +1h --replicas 1";
    assert_eq!(json_of(&mut limited(&files, simulate))["totals"]["peak"], 7);
    succeed(&mut limited(&files, "plugin inspect plugins/rule.wasm"));
}
