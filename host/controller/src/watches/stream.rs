//! Fills a store from the API server, and keeps trying when that fails.

use std::{borrow::Cow, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt};
use kube::{
    Api, Client, Resource,
    api::{ApiResource, ObjectMeta},
    core::DynamicResourceScope,
    runtime::watcher::{self, Event, watcher},
};
use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{
    Stored,
    store::{Header, Store},
};
use crate::{
    backoff::backoff,
    cluster::{CallError, Cluster},
};

/// A page is held whole while it is read, so this bounds the memory that a list takes.
const PAGE_SIZE: u32 = 250;
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const SLOWEST_RETRY: Duration = Duration::from_secs(8);
/// A stream that lasted this long was healthy, so its failure starts the backoff afresh.
const HEALTHY_AFTER: Duration = Duration::from_secs(30);
/// How long a deletion is remembered: longer than any call whose reply could contradict it.
const DELETION_MEMORY: Duration = Duration::from_secs(30);
const NAMESPACE_POLL: Duration = Duration::from_secs(15);

/// Lists and watches one shard, for good.
pub(super) async fn follow<T: Stored>(client: Client, store: Arc<Store<T>>, shard: usize) {
    let api: Api<Raw> = match &store.shards[shard].namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &store.kind.resource),
        None => Api::all_with(client, &store.kind.resource),
    };
    let relist = &store.shards[shard].relist;
    let mut failures = 0;
    loop {
        let started = Instant::now();
        let error = tokio::select! {
            biased;
            error = list_and_watch(api.clone(), &store, shard) => error,
            () = relist.notified() => continue,
        };
        failures = if started.elapsed() > HEALTHY_AFTER {
            1
        } else {
            failures + 1
        };
        let wait = backoff(FIRST_RETRY, SLOWEST_RETRY, failures)
            .max(error.retry_after().unwrap_or_default());
        // 410 says only that the watch has fallen behind, which the next list mends.
        if error.code() != Some(410) && store.fail(shard, error.clone()) {
            tracing::warn!(kind = store.kind.resource.kind, %error, "cannot watch");
        }
        tokio::time::sleep(wait).await;
    }
}

/// Runs until the first error. Starting over from a list is the only way to learn that an outage
/// has ended, since a watch that resumes says nothing while its objects are quiet.
async fn list_and_watch<T: Stored>(api: Api<Raw>, store: &Store<T>, shard: usize) -> CallError {
    let mut events = std::pin::pin!(watcher(
        api,
        watcher::Config::default().page_size(PAGE_SIZE)
    ));
    let (mut listing_since, mut swept) = (None, Instant::now());
    loop {
        let event = match listing_since {
            Some(_) => tokio::time::timeout(PAGE_TIMEOUT, events.next())
                .await
                .ok()
                .flatten(),
            None => events.next().await,
        };
        match event {
            Some(Ok(Event::Init)) => {
                listing_since = Some(store.begin_list(shard));
                // This list answers every request for one that has been made so far.
                store.shards[shard].relist.notified().now_or_never();
            }
            Some(Ok(Event::InitApply(raw) | Event::Apply(raw))) => {
                store.put(&raw.header, Some(raw.json.get()), listing_since)
            }
            Some(Ok(Event::InitDone)) => {
                store.end_list(shard, listing_since.take().unwrap_or(swept))
            }
            Some(Ok(Event::Delete(raw))) => {
                store.put(&raw.header, None, None);
                if swept.elapsed() > DELETION_MEMORY {
                    store.sweep(std::mem::replace(&mut swept, Instant::now()));
                }
            }
            Some(Err(
                watcher::Error::InitialListFailed(error)
                | watcher::Error::WatchStartFailed(error)
                | watcher::Error::WatchFailed(error),
            )) => return error.into(),
            Some(Err(watcher::Error::WatchError(status))) => {
                return kube::Error::Api(status).into();
            }
            Some(Err(other)) => return CallError::NoAnswer(other.to_string()),
            None => return CallError::NoAnswer("the server did not answer in time".into()),
        }
    }
}

/// Polls the Namespace of one shard, for good. A Role can grant `get` on it, but not `watch`.
pub(super) async fn poll<T: Stored>(cluster: Cluster, store: Arc<Store<T>>, shard: usize) {
    let name = store.shards[shard].namespace.as_deref().unwrap_or_default();
    let path = store.kind.path("", name);
    let mut failures = 0;
    loop {
        let since = store.begin_list(shard);
        let failure = match cluster.get(&path).await {
            Ok(json) => {
                store.offer(&json);
                None
            }
            Err(error) => Some(error).filter(|error| error.code() != Some(404)),
        };
        let wait = match failure {
            None => {
                failures = 0;
                store.end_list(shard, since);
                NAMESPACE_POLL
            }
            Some(error) => {
                failures += 1;
                store.fail(shard, error);
                backoff(FIRST_RETRY, NAMESPACE_POLL, failures)
            }
        };
        let next = Instant::now() + wait;
        store.shards[shard].relist.notified_or(Some(next)).await;
    }
}

/// An object as it was sent. Decoding it cannot fail on its content, so one odd object never blocks
/// a list.
#[derive(Clone, Debug)]
struct Raw {
    header: Header,
    json: Box<RawValue>,
    /// The version, where kube's watcher looks for it.
    metadata: Box<ObjectMeta>,
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let header = Header::of(json.get()).map_err(D::Error::custom)?;
        let metadata = ObjectMeta {
            resource_version: Some(header.resource_version.clone()),
            ..ObjectMeta::default()
        };
        Ok(Self {
            header,
            json,
            metadata: Box::new(metadata),
        })
    }
}

impl Resource for Raw {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
