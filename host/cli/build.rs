//! Lists the SDKs, templates and WIT that `trimsail plugin` writes out, for
//! `src/plugin/embedded.rs` to include.
//!
//! `embedded/` holds symbolic links into the checkout, which `cargo package` turns into copies. It
//! leaves out any folder with a `Cargo.toml`, so such a file is stored as `Cargo.toml.in`.

use std::{env, error::Error, fmt::Write, fs, path::Path};

use walkdir::{DirEntry, WalkDir};

const SOURCE_EXTENSIONS: &[&str] = &[
    "c", "go", "h", "in", "json", "md", "mjs", "mod", "py", "rs", "sum", "toml", "ts", "txt",
    "typed", "wit", "yaml",
];

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("embedded");
    println!("cargo::rerun-if-changed=embedded");

    let mut table = String::from("&[\n");
    for entry in WalkDir::new(&root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_source)
    {
        let entry = entry?;
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(&root)?.to_string_lossy();
            writeln!(
                table,
                "({:?}, include_str!({:?})),",
                name.trim_end_matches(".in"),
                entry.path()
            )?;
        }
    }
    Ok(fs::write(
        Path::new(&env::var("OUT_DIR")?).join("embedded.rs"),
        table + "]",
    )?)
}

/// Whatever a toolchain or an editor has left beside the sources stays out of the binary.
fn is_source(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    if name.starts_with('.') {
        false
    } else if entry.file_type().is_dir() {
        !["node_modules", "__pycache__"].contains(&&*name)
    } else {
        name.rsplit_once('.')
            .is_some_and(|(_, extension)| SOURCE_EXTENSIONS.contains(&extension))
    }
}
