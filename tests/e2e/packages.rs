//! The crates' packages hold what their builds embed. `./dev installs` builds and runs them.

use std::path::Path;
use std::process::Command;

use trimsail_tests::*;
use walkdir::WalkDir;

#[test]
fn packages_hold_the_wit_the_built_in_plugins_and_the_sdks() {
    for (package, embedded) in [
        ("host/sandbox", &["builtins", "wit"][..]),
        ("host/cli", &["embedded"]),
        ("sdk/rust", &["wit"]),
    ] {
        let root = checkout(package);
        let mut cargo = Command::new(env!("CARGO"));
        let listed = succeed(
            cargo
                .args(["package", "--list", "--allow-dirty", "--offline"])
                .current_dir(&root),
        );
        for folder in embedded {
            let entries = WalkDir::new(root.join(folder))
                .follow_links(true)
                .into_iter();
            let sources = entries
                .filter_entry(|entry| entry.file_name() != "__pycache__")
                .map(Result::unwrap);
            let files: Vec<_> = sources
                .filter(|entry| entry.file_type().is_file())
                .collect();
            assert!(!files.is_empty(), "{package}/{folder} is empty");
            for file in files {
                let path = file.path().strip_prefix(&root).unwrap();
                assert!(
                    listed.lines().any(|line| Path::new(line) == path),
                    "the package of {package} lacks {path:?}"
                );
            }
        }
    }
}
