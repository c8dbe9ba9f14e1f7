//! What one call logged and printed, up to the limit.

use std::sync::Arc;

use parking_lot::Mutex;
use trimsail_engine::{Level, LogLine};

use crate::{
    limits::{LOG_BYTES, LOG_LINES, MESSAGE_BYTES},
    one_line,
};

/// Shared between a call and its WASI output streams.
#[derive(Clone, Default)]
pub struct CallLog(Arc<Mutex<Buffer>>);

/// Standard output or standard error.
#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Default)]
struct Buffer {
    lines: Vec<LogLine>,
    bytes: usize,
    dropped: bool,
    /// What each stream has printed since its last newline.
    unfinished: [Vec<u8>; 2],
    last_error: Option<String>,
    stderr: Vec<u8>,
}

impl CallLog {
    pub fn log(&self, level: Level, message: &str) {
        let mut buffer = self.0.lock();
        if level == Level::Error {
            buffer.last_error = Some(one_line(message, MESSAGE_BYTES));
        }
        let kept = buffer.allow(message.len());
        message[..message.floor_char_boundary(kept)]
            .lines()
            .for_each(|line| buffer.push(level, line));
    }

    pub fn print(&self, stream: Stream, bytes: &[u8]) {
        let mut buffer = self.0.lock();
        if let Stream::Err = stream {
            let room = MESSAGE_BYTES - buffer.stderr.len();
            buffer.stderr.extend(bytes.iter().take(room));
        }
        let kept = buffer.allow(bytes.len());
        for piece in bytes[..kept].split_inclusive(|byte| *byte == b'\n') {
            buffer.unfinished[stream as usize].extend(piece);
            if piece.ends_with(b"\n") {
                buffer.finish_line(stream);
            }
        }
    }

    /// What the guest said of a trap: its last error line, or else what it wrote to standard error.
    pub fn crash_message(&self) -> Option<String> {
        let buffer = self.0.lock();
        let printed = || one_line(&String::from_utf8_lossy(&buffer.stderr), MESSAGE_BYTES);
        Some(buffer.last_error.clone().unwrap_or_else(printed)).filter(|words| !words.is_empty())
    }

    pub fn take_lines(&self) -> Vec<LogLine> {
        let mut buffer = self.0.lock();
        buffer.finish_line(Stream::Out);
        buffer.finish_line(Stream::Err);
        if buffer.dropped {
            let message = "the rest of the plugin's output was dropped".into();
            buffer.lines.push(LogLine {
                level: Level::Warn,
                message,
            });
        }
        std::mem::take(&mut buffer.lines)
    }
}

impl Buffer {
    /// How many of `wanted` more bytes fit.
    fn allow(&mut self, wanted: usize) -> usize {
        let allowed = wanted.min(LOG_BYTES - self.bytes);
        self.bytes += allowed;
        self.dropped |= allowed < wanted;
        allowed
    }

    fn finish_line(&mut self, stream: Stream) {
        let line = std::mem::take(&mut self.unfinished[stream as usize]);
        let level = match stream {
            Stream::Out => Level::Info,
            Stream::Err => Level::Warn,
        };
        self.push(level, &String::from_utf8_lossy(&line));
    }

    fn push(&mut self, level: Level, line: &str) {
        let message = one_line(line, MESSAGE_BYTES);
        if message.is_empty() {
            return;
        }
        if self.lines.len() < LOG_LINES {
            self.lines.push(LogLine { level, message });
        } else {
            self.dropped = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn printed_pieces_are_joined_into_lines() {
        let log = CallLog::default();
        log.print(Stream::Out, b"one ");
        log.print(Stream::Err, b"oops\n");
        log.print(Stream::Out, b"line\nunfinished");
        let lines: Vec<_> = log
            .take_lines()
            .into_iter()
            .map(|line| (line.level, line.message))
            .collect();
        let expected = [
            (Level::Warn, "oops"),
            (Level::Info, "one line"),
            (Level::Info, "unfinished"),
        ];
        assert_eq!(
            lines,
            expected.map(|(level, message)| (level, message.to_owned()))
        );
        assert_eq!(log.crash_message().unwrap(), "oops");
    }

    #[test]
    fn the_last_error_outlives_a_full_log() {
        let log = CallLog::default();
        (0..10_000).for_each(|_| log.log(Level::Info, "chatter"));
        log.log(Level::Error, "the cause");
        assert_eq!(log.crash_message().unwrap(), "the cause");
        assert_eq!(log.take_lines().len(), LOG_LINES + 1);
    }
}
