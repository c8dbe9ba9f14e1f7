//! Reads a recording line by line. A line that a crash cut short is skipped.

use std::{
    collections::HashMap,
    io::{BufRead, Read},
    sync::Arc,
};

use trimsail_engine::ObjectRef;

use super::{Entry, Header, LINE_BYTES, VERSION};

/// Gives each entry in turn. It ends after any error but [`RecordingError::Truncated`].
pub struct Reader<R> {
    source: R,
    /// Counted from 1.
    line: u64,
    ended: bool,
    objects: HashMap<Arc<ObjectRef>, Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordingError {
    #[error("line {0} was cut short, as by a crash, and is left out")]
    Truncated(u64),
    #[error("it is not a recording; make one with `trimsail run --record FILE`")]
    NotARecording,
    #[error("it is in format {0}, and this trimsail reads format {VERSION}; use a newer one")]
    Version(u32),
    #[error("line {line}: {cause}")]
    Unreadable { line: u64, cause: String },
}

impl<R: BufRead> Reader<R> {
    pub fn new(source: R) -> Self {
        Self {
            source,
            line: 0,
            ended: false,
            objects: HashMap::new(),
        }
    }

    fn next_entry(&mut self) -> Result<Option<Entry>, RecordingError> {
        loop {
            let mut bytes = Vec::new();
            self.line += 1;
            let line = self.line;
            let unreadable = |cause: String| RecordingError::Unreadable { line, cause };
            let read = self
                .source
                .by_ref()
                .take(LINE_BYTES as u64 + 1)
                .read_until(b'\n', &mut bytes);
            read.map_err(|error| unreadable(error.to_string()))?;
            // A crash can also leave zeros where the disk had yet to write.
            let text = trimsail_text::decode(&bytes);
            let text = text.trim_end_matches(['\0', '\r', '\n']);

            let header = text
                .starts_with(r#"{"trimsailRecording""#)
                .then(|| serde_json::from_str::<Header>(text));
            match header.and_then(Result::ok) {
                Some(header) if header.trimsail_recording != VERSION => {
                    return Err(RecordingError::Version(header.trimsail_recording));
                }
                Some(_) => self.objects.clear(),
                None if line == 1 => return Err(RecordingError::NotARecording),
                None if bytes.is_empty() => return Ok(None),
                None if bytes.len() > LINE_BYTES => {
                    return Err(unreadable(format!(
                        "it is past the limit of {} MiB",
                        LINE_BYTES >> 20
                    )));
                }
                None if text.is_empty() => {}
                None => {
                    return match serde_json::from_str(text) {
                        Ok(entry) => self.with_object(entry).map(Some).ok_or_else(|| {
                            unreadable("an earlier line that it needs is missing".into())
                        }),
                        Err(error) if error.is_eof() => Err(RecordingError::Truncated(line)),
                        Err(error) => Err(unreadable(format!(
                            "it is damaged at column {}",
                            error.column()
                        ))),
                    };
                }
            }
        }
    }

    fn with_object(&mut self, mut entry: Entry) -> Option<Entry> {
        let target = &mut entry.snapshot.world.target;
        if std::mem::take(&mut entry.same_object) {
            target.json = self.objects.get(&target.reference)?.clone();
        } else {
            self.objects
                .insert(target.reference.clone(), target.json.clone());
        }
        Some(entry)
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Entry, RecordingError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = if self.ended {
            None
        } else {
            self.next_entry().transpose()
        };
        self.ended = !matches!(next, Some(Ok(_) | Err(RecordingError::Truncated(_))));
        next
    }
}
