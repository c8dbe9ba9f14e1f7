//! Bounded folders of checksummed files under `--cache-dir`. Losing an entry only ever costs time,
//! so nothing here fails: a damaged entry reads as absent, and a write that cannot be made is
//! logged.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use sha2::{Digest, Sha256};

/// The folder that holds this layout. Another layout gets another name.
const FORMAT: &str = "v1";
const CHECKSUM_BYTES: usize = 32;
/// Each write lists the folder, so the number of entries is bounded as well as their size.
const MOST_ENTRIES: usize = 4096;
const UNFINISHED: &str = ".unfinished";
/// An unfinished file this old was left by a process that died.
const ABANDONED: Duration = Duration::from_secs(3600);

/// One folder of the cache. An entry is named by the SHA-256 of its key, and holds its content
/// followed by the SHA-256 of its name and content. Every method blocks.
#[derive(Clone, Debug)]
pub struct DiskCache {
    folder: PathBuf,
    capacity: u64,
}

impl DiskCache {
    /// The folder `name`, which drops the entries used longest ago to stay within `capacity` bytes.
    pub fn new(cache_dir: &Path, name: &str, capacity: u64) -> Self {
        Self {
            folder: cache_dir.join(FORMAT).join(name),
            capacity,
        }
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        use io::ErrorKind::{NotADirectory, NotFound};

        let name = entry_name(key);
        match self.read(&name) {
            Ok(content) => Some(content),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => None,
            Err(error) => {
                let path = self.folder.join(&name);
                tracing::warn!(path = %path.display(), %error, "ignoring a cache entry");
                None
            }
        }
    }

    pub fn put(&self, key: &str, content: &[u8]) {
        if let Err(error) = self.write(&entry_name(key), content) {
            let folder = self.folder.display();
            tracing::warn!(%folder, %error, "cannot write to the cache; going on without");
        }
    }

    pub fn remove(&self, key: &str) {
        let _ = fs::remove_file(self.folder.join(entry_name(key)));
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        let mut file = File::open(self.folder.join(name))?;
        let metadata = file.metadata()?;
        // Entries hold native code, so one that another user could have written is as bad as none.
        // The group may write, since a kubelet grants it that on a volume with `fsGroup`.
        if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o002 != 0 {
            return Err(io::Error::other("another user could have written it"));
        }
        let damaged = || io::Error::other("it is damaged");
        if metadata.len() > self.capacity {
            return Err(damaged());
        }
        let mut content = Vec::new();
        file.read_to_end(&mut content)?;
        let stored = content.split_off(
            content
                .len()
                .checked_sub(CHECKSUM_BYTES)
                .ok_or_else(damaged)?,
        );
        if stored != checksum(name, &content) {
            return Err(damaged());
        }
        // On a read-only volume the entry just keeps its age.
        let _ = file.set_modified(SystemTime::now());
        Ok(content)
    }

    fn write(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let size = (content.len() + CHECKSUM_BYTES) as u64;
        let room = self
            .capacity
            .checked_sub(size)
            .ok_or_else(|| io::Error::other("the entry is too large"))?;
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)?;
        self.shrink_to(room, name)?;
        let mut file = tempfile::Builder::new()
            .prefix(UNFINISHED)
            .tempfile_in(&self.folder)?;
        file.write_all(content)?;
        file.write_all(&checksum(name, content))?;
        file.persist(self.folder.join(name))?;
        Ok(())
    }

    /// Removes the oldest entries until those other than `replaced` fit in `room`.
    fn shrink_to(&self, room: u64, replaced: &str) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let Ok((used, size)) = entry
                .metadata()
                .and_then(|data| Ok((data.modified()?, data.len())))
            else {
                continue;
            };
            let name = entry.file_name();
            if name.to_string_lossy().starts_with(UNFINISHED) {
                if used.elapsed().is_ok_and(|age| age > ABANDONED) {
                    let _ = fs::remove_file(entry.path());
                }
            } else if name != replaced {
                entries.push((used, size, entry.path()));
            }
        }
        entries.sort_unstable_by(|a, b| b.cmp(a));
        let mut total = 0;
        for (index, (_, size, path)) in entries.into_iter().enumerate() {
            total += size;
            if total > room || index + 1 >= MOST_ENTRIES {
                // Another process that shares the folder may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn entry_name(key: &str) -> String {
    hex::encode(Sha256::digest(key))
}

fn checksum(name: &str, content: &[u8]) -> [u8; CHECKSUM_BYTES] {
    Sha256::new()
        .chain_update(name)
        .chain_update(content)
        .finalize()
        .into()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn cache(capacity: u64) -> (tempfile::TempDir, DiskCache) {
        let dir = tempfile::tempdir().unwrap();
        let cache = DiskCache::new(dir.path(), "test", capacity);
        (dir, cache)
    }

    fn path(cache: &DiskCache, key: &str) -> PathBuf {
        cache.folder.join(entry_name(key))
    }

    #[test]
    fn a_damaged_or_misplaced_entry_reads_as_absent_until_it_is_written_again() {
        let (_dir, cache) = cache(1000);
        cache.put("a", b"content");
        cache.put("b", b"content");
        let whole = fs::read(path(&cache, "a")).unwrap();
        let misplaced = fs::read(path(&cache, "b")).unwrap();
        for damaged in [&whole[1..], &whole[..10], b"", &misplaced] {
            fs::write(path(&cache, "a"), damaged).unwrap();
            assert_eq!(cache.get("a"), None);
        }
        cache.put("a", b"again");
        assert_eq!(cache.get("a").unwrap(), b"again");
    }

    #[test]
    fn an_entry_that_anyone_could_write_is_not_trusted() {
        let (_dir, cache) = cache(1000);
        cache.put("a", b"content");
        fs::set_permissions(path(&cache, "a"), PermissionsExt::from_mode(0o660)).unwrap();
        assert!(cache.get("a").is_some());
        fs::set_permissions(path(&cache, "a"), PermissionsExt::from_mode(0o666)).unwrap();
        assert!(cache.get("a").is_none());
    }

    #[test]
    fn the_entry_used_longest_ago_makes_room() {
        let (_dir, cache) = cache(300);
        for (key, age) in [("old but used", 200), ("old", 100)] {
            cache.put(key, &[0; 100]);
            let used = SystemTime::now() - Duration::from_secs(age);
            File::open(path(&cache, key))
                .unwrap()
                .set_modified(used)
                .unwrap();
        }
        cache.get("old but used").unwrap();
        cache.put("new", &[0; 100]);
        cache.put("larger than the cache", &[0; 300]);
        let present = ["old but used", "old", "new", "larger than the cache"]
            .map(|key| cache.get(key).is_some());
        assert_eq!(present, [true, false, true, false]);
    }

    #[test]
    fn a_folder_that_cannot_be_written_does_no_harm() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = DiskCache::new(file.path(), "test", 1000);
        cache.put("a", b"content");
        assert_eq!(cache.get("a"), None);
    }
}
