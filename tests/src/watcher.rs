//! A watch that notes when each change arrives, and reads it only later, so as not to slow what it
//! measures.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use http::Method;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::JoinHandle;

use crate::{Client, PATIENCE, block_on, runtime};

/// A burst of changes is taken to be over after this long without one.
const LULL: Duration = Duration::from_millis(300);

pub struct Watcher {
    arrivals: Arc<Mutex<Vec<(Timestamp, Bytes)>>>,
    partial_line: Vec<u8>,
    task: JoinHandle<()>,
}

impl Client {
    /// Watches a kind, such as `deployments`, or one object, such as `deployment/web`, from now on.
    #[track_caller]
    pub fn watch(&self, reference: &str) -> Watcher {
        let (kind, only) = match reference.split_once('/') {
            Some((kind, name)) => (kind, format!("&fieldSelector=metadata.name%3D{name}")),
            None => (reference, String::new()),
        };
        let path = self.path(kind);
        let list = self
            .call(Method::GET, &format!("{path}?limit=1"), None)
            .expect("the kind can be listed");
        let version = list["metadata"]["resourceVersion"]
            .as_str()
            .expect("a list has a version");
        let request = self.request(
            Method::GET,
            &format!("{path}?watch=true&resourceVersion={version}{only}"),
        );
        let mut reply = block_on(async { request.send().await?.error_for_status() })
            .expect("the kind can be watched");
        let arrivals = Arc::new(Mutex::new(Vec::new()));
        let sink = arrivals.clone();
        let task = runtime().spawn(async move {
            while let Ok(Some(chunk)) = reply.chunk().await {
                sink.lock().push((Timestamp::now(), chunk));
            }
        });
        Watcher {
            arrivals,
            partial_line: Vec::new(),
            task,
        }
    }
}

impl Watcher {
    /// Waits until `count` objects have each changed to satisfy `holds`, and returns when they
    /// first did, in order. It is patient for as long as changes keep coming.
    #[track_caller]
    pub fn times(&mut self, count: usize, holds: impl Fn(&Value) -> bool) -> Vec<Timestamp> {
        let mut firsts = HashMap::new();
        let mut last_news = Instant::now();
        while firsts.len() < count {
            sleep(if count == 1 {
                Duration::from_millis(5)
            } else {
                LULL / 3
            });
            let is_busy = self
                .arrivals
                .lock()
                .last()
                .is_some_and(|(at, _)| *at + LULL > Timestamp::now());
            if is_busy && count > 1 {
                continue;
            }
            for (at, object) in self.take() {
                last_news = Instant::now();
                if holds(&object) {
                    firsts
                        .entry(object["metadata"]["uid"].to_string())
                        .or_insert(at);
                }
            }
            assert!(
                last_news.elapsed() < PATIENCE,
                "only {} of {count} objects changed as expected",
                firsts.len()
            );
        }
        let mut times: Vec<Timestamp> = firsts.into_values().collect();
        times.sort();
        times
    }

    fn take(&mut self) -> Vec<(Timestamp, Value)> {
        let arrivals = std::mem::take(&mut *self.arrivals.lock());
        let mut changes = Vec::new();
        for (at, chunk) in arrivals {
            for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
                self.partial_line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    let mut event: Value =
                        serde_json::from_slice(&self.partial_line).expect("an event is JSON");
                    self.partial_line.clear();
                    changes.push((at, event["object"].take()));
                }
            }
        }
        changes
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.task.abort();
    }
}
