//! Writes a recording from a thread of its own, so that no disk can delay a decision.

use std::{
    collections::HashMap,
    fs::{self, File, OpenOptions},
    hash::{BuildHasher, RandomState},
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use trimsail_api::scaler::Input;
use trimsail_engine::{ObjectRef, Plan, Run};

use super::{Entry, Header, LINE_BYTES, VERSION, redact};
use crate::watches::Key;

/// Runs that wait for the disk. Past this, new ones are dropped and counted.
const QUEUE: usize = 4096;
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// Queues runs for the recording thread. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Recorder {
    pub(super) queue: SyncSender<Entry>,
    pub(super) dropped: Arc<AtomicU64>,
}

/// The current file. When it is full it replaces the previous one, so each has half the limit.
pub(super) struct RotatingFile {
    path: PathBuf,
    file_limit: u64,
    file: File,
    size: u64,
    /// A hash of each target's JSON as it was last written since the header.
    objects: HashMap<Arc<ObjectRef>, u64>,
    hasher: RandomState,
}

/// Where the older half of the recording at `path` is.
pub fn previous_file(path: &Path) -> PathBuf {
    path.with_added_extension("1")
}

impl Recorder {
    /// Starts a recording at `path`, or carries on with the one there. Its two files stay within
    /// `limit` bytes.
    pub fn start(path: &Path, limit: u64) -> anyhow::Result<Self> {
        let output = RotatingFile::open(path, limit / 2)
            .with_context(|| format!("cannot record to {}", path.display()))?;
        let (queue, entries) = sync_channel(QUEUE);
        let recorder = Self {
            queue,
            dropped: Arc::default(),
        };
        let dropped = recorder.dropped.clone();
        std::thread::Builder::new()
            .name("recorder".into())
            .spawn(move || output.write_all(&entries, &dropped))?;
        Ok(recorder)
    }

    /// Never waits.
    pub fn record(&self, scaler: &Key, plan: &Plan, inputs: &[(String, Input)], runs: &[Run]) {
        for run in runs {
            let mut entry = Entry::new(scaler.to_string(), plan.limits.max, run);
            for (name, input) in inputs {
                let pointer = input
                    .watch
                    .as_ref()
                    .and_then(|watch| watch.pointer.as_deref());
                if let Some((reading, pointer)) =
                    entry.snapshot.world.inputs.get_mut(name).zip(pointer)
                {
                    redact::part(reading, pointer);
                }
            }
            if self.queue.try_send(entry).is_err() {
                self.dropped.fetch_add(1, Ordering::Relaxed);
            }
        }
    }
}

impl RotatingFile {
    pub(super) fn open(path: &Path, file_limit: u64) -> anyhow::Result<Self> {
        refuse_other_files(path)?;
        refuse_other_files(&previous_file(path))?;
        // The last line may have been cut short, so the header starts a new one.
        let header = Header {
            trimsail_recording: VERSION,
            host_version: env!("CARGO_PKG_VERSION").into(),
        };
        let mut header = format!("\n{}\n", serde_json::to_string(&header)?);
        let mut size = fs::metadata(path).map_or(0, |file| file.len());
        if size > 0 && size + header.len() as u64 > file_limit {
            fs::rename(path, previous_file(path))?;
            size = 0;
        }
        if size == 0 {
            header.remove(0);
        }
        let mut file = OpenOptions::new()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(path)?;
        file.write_all(header.as_bytes())?;
        let (objects, hasher) = Default::default();
        Ok(Self {
            path: path.into(),
            file_limit,
            file,
            size: size + header.len() as u64,
            objects,
            hasher,
        })
    }

    fn write_all(mut self, entries: &Receiver<Entry>, dropped: &AtomicU64) {
        let mut failed_at: Option<Instant> = None;
        for mut entry in entries {
            let missed = dropped.swap(0, Ordering::Relaxed);
            entry.dropped = (missed > 0).then_some(missed);
            let written = match failed_at {
                Some(at) if at.elapsed() < RETRY_AFTER => Ok(false),
                Some(_) => {
                    failed_at = None;
                    self.reopen().and_then(|()| self.write(entry))
                }
                None => self.write(entry),
            };
            if let Err(error) = &written {
                tracing::warn!(file = %self.path.display(), "cannot write the recording: {error:#}");
                failed_at = Some(Instant::now());
            }
            if !matches!(written, Ok(true)) {
                dropped.fetch_add(missed + 1, Ordering::Relaxed);
            }
        }
    }

    /// Returns whether the entry was small enough to keep.
    pub(super) fn write(&mut self, mut entry: Entry) -> anyhow::Result<bool> {
        entry
            .snapshot
            .world
            .inputs
            .values_mut()
            .for_each(redact::reading);
        let object = std::mem::take(&mut entry.snapshot.world.target.json);
        let (reference, hash) = (
            entry.snapshot.world.target.reference.clone(),
            self.hasher.hash_one(&object),
        );
        let mut line_for = |same_object: bool| {
            if !same_object {
                entry.snapshot.world.target.json =
                    redact::object(&object).map_or_else(|| object.clone(), Arc::from);
            }
            entry.same_object = same_object;
            serde_json::to_string(&entry).map(|line| line + "\n")
        };
        let mut line = line_for(self.objects.get(&reference) == Some(&hash))?;
        if self.size + line.len() as u64 > self.file_limit {
            line = line_for(false)?;
            // One run that fills most of a file would push out all the others.
            if line.len() as u64 > self.file_limit / 2 {
                return Ok(false);
            }
            match fs::rename(&self.path, previous_file(&self.path)) {
                // The file was moved or deleted while it was open.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                moved => moved?,
            }
            self.reopen()?;
        }
        if line.len() > LINE_BYTES {
            return Ok(false);
        }
        self.file.write_all(line.as_bytes())?;
        self.size += line.len() as u64;
        self.objects.insert(reference, hash);
        Ok(true)
    }

    fn reopen(&mut self) -> anyhow::Result<()> {
        *self = Self::open(&self.path, self.file_limit)?;
        Ok(())
    }
}

/// Stops a mistyped path from overwriting a file that is not a recording.
fn refuse_other_files(path: &Path) -> anyhow::Result<()> {
    const START: &[u8] = br#"{"trimsailRecording":"#;
    let Ok(found) = fs::metadata(path) else {
        return Ok(());
    };
    let mut start = Vec::new();
    if found.is_file() {
        BufReader::new(File::open(path)?)
            .take(START.len() as u64)
            .read_until(b'\n', &mut start)?;
    }
    ensure!(
        found.is_file() && START.starts_with(&start),
        "{} is not a recording; name another file",
        path.display()
    );
    Ok(())
}
