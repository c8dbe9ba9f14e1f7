//! Lists a project's source files.

use walkdir::{DirEntry, WalkDir};

use crate::plugin::project::{Language, Project};

/// The author's own files: nothing hidden, installed or built.
pub fn sources(project: &Project) -> impl Iterator<Item = DirEntry> {
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_cargos =
            project.language == Language::Rust && entry.depth() == 1 && name == "target";
        let is_made = is_cargos
            || name.ends_with(".wasm")
            || ["node_modules", "venv", "__pycache__"].contains(&&*name);
        !(is_made || name.starts_with('.'))
    };
    let entries = WalkDir::new(&project.dir)
        .min_depth(1)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    entries
        .filter_entry(is_source)
        .flatten()
        .filter(|entry| entry.file_type().is_file())
}
