//! Lists a plugin folder, in which `NAME.wasm` is the plugin `NAME`.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// A plugin's file as it is now. It compares unequal after any write, rename or swap of a link,
/// without being read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub path: PathBuf,
    identity: (u64, u64),
    size: u64,
    changed: (i64, i64),
}

/// The folder's plugins by name. Links are followed, as a mounted ConfigMap needs, and hidden files
/// are left out.
pub fn scan(folder: &Path) -> io::Result<BTreeMap<String, Entry>> {
    let mut entries = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let is_wasm = path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("wasm"));
        let name = path
            .file_stem()
            .and_then(|name| name.to_str())
            .filter(|name| is_wasm && !name.starts_with('.'));
        let Some(name) = name.map(str::to_owned) else {
            continue;
        };
        // Only plain files: a link may dangle for an instant, and opening a pipe would block.
        let Some(file) = fs::metadata(&path).ok().filter(fs::Metadata::is_file) else {
            continue;
        };
        let (identity, changed) = ((file.dev(), file.ino()), (file.ctime(), file.ctime_nsec()));
        entries.insert(
            name,
            Entry {
                path,
                identity,
                size: file.len(),
                changed,
            },
        );
    }
    Ok(entries)
}
