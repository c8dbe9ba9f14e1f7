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
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use tokio::task::JoinHandle;

use crate::{Client, PATIENCE, block_on, runtime};

/// A burst of changes is taken to be over after this long without one.
const LULL: Duration = Duration::from_millis(300);

/// Each event's line, with when it came.
type Arrivals = Arc<Mutex<Vec<(Timestamp, Bytes)>>>;

pub struct Watcher {
    arrivals: Arrivals,
    task: JoinHandle<Option<()>>,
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
        let request = self.request(Method::GET, &format!("{path}?watch=true{only}"));
        let reply = block_on(watch_from(&request, version)).expect("the kind can be watched");
        let arrivals = Arrivals::default();
        let task = runtime().spawn(follow(request, reply, arrivals.clone()));
        Watcher { arrivals, task }
    }
}

async fn watch_from(request: &RequestBuilder, version: &str) -> reqwest::Result<Response> {
    let request = request.try_clone().expect("it has no body");
    let reply = request.query(&[("resourceVersion", version)]).send().await;
    reply?.error_for_status()
}

/// A busy API server ends a watch that falls behind, so this carries on from the last event.
async fn follow(request: RequestBuilder, mut reply: Response, arrivals: Arrivals) -> Option<()> {
    loop {
        let (mut line, mut last) = (Vec::new(), Bytes::new());
        while let Ok(Some(chunk)) = reply.chunk().await {
            for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    last = std::mem::take(&mut line).into();
                    arrivals.lock().push((Timestamp::now(), last.clone()));
                }
            }
        }
        let event: Value = serde_json::from_slice(&last).ok()?;
        let version = event["object"]["metadata"]["resourceVersion"].as_str()?;
        reply = watch_from(&request, version).await.ok()?;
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
                "only {} of {count} objects changed as expected, and the watch {}",
                firsts.len(),
                if self.task.is_finished() {
                    "has ended"
                } else {
                    "is still open"
                }
            );
        }
        let mut times: Vec<Timestamp> = firsts.into_values().collect();
        times.sort();
        times
    }

    fn take(&mut self) -> Vec<(Timestamp, Value)> {
        let arrivals = std::mem::take(&mut *self.arrivals.lock());
        let read = |(at, line): (Timestamp, Bytes)| {
            let mut event: Value = serde_json::from_slice(&line).expect("an event is JSON");
            (at, event["object"].take())
        };
        arrivals.into_iter().map(read).collect()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.task.abort();
    }
}
