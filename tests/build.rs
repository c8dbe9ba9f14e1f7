//! Sets `cfg(shared_cases)` where the test cases beside the checkout exist. Elsewhere their tests
//! are reported as ignored.

use std::path::Path;

const CASES: &str = "../../shared/cases";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(shared_cases)");
    println!("cargo::rerun-if-changed=build.rs");
    // Watching a path that is absent would rebuild the crate every time.
    if Path::new(CASES).is_dir() {
        println!("cargo::rerun-if-changed={CASES}");
        println!("cargo::rustc-cfg=shared_cases");
    }
}
