//! A component in a ConfigMap.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ConfigMap;
use tokio_util::task::AbortOnDropHandle;
use trimsail_api::plugin::{ConfigMapKey, NotReady};
use trimsail_sandbox::{LoadError, blocking, digest};

use super::supply::Supply;
use crate::{
    backoff::backoff,
    cluster::CallError,
    discovery::Kind,
    notify::Notify,
    plugins::{reloader::after_host_faults, slot::Refusal},
    watches::{Freshness, Interest, Key, Scope, Stored},
};

const RETRY: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(30));

/// A namespace's ConfigMaps can be a megabyte each, so the watch keeps none. A new allocation marks each change.
struct Stamp;

impl Stored for Stamp {
    fn trim(_: &Kind, _: &str) -> Option<Self> {
        Some(Self)
    }
}

pub async fn follow(supply: &Arc<Supply>, entry: &ConfigMapKey) {
    let (notify, key) = (Notify::default(), Key::new(supply.namespace(), &entry.name));
    let (scope, interest) = (
        Scope::Namespace(key.namespace.clone()),
        Interest::Object(key.clone()),
    );
    let watch = supply.context.watches.subscribe::<Stamp>(
        &Kind::of::<ConfigMap>(),
        scope,
        interest,
        &notify,
    );
    let mut fetching: Option<(Option<Arc<Stamp>>, AbortOnDropHandle<()>)> = None;
    loop {
        match watch.freshness() {
            Freshness::Listing => {}
            Freshness::Failed(error) => supply.reloader.refuse(unavailable(entry, &error)).await,
            Freshness::Current | Freshness::Stale(_) => {
                let stamp = watch.get(&key);
                let is_known = |(seen, _): &(Option<Arc<Stamp>>, AbortOnDropHandle<()>)| match (
                    seen, &stamp,
                ) {
                    (Some(seen), Some(stamp)) => Arc::ptr_eq(seen, stamp),
                    (seen, stamp) => seen.is_none() && stamp.is_none(),
                };
                if !fetching.as_ref().is_some_and(is_known) {
                    fetching = Some((
                        stamp,
                        AbortOnDropHandle::new(tokio::spawn(fetch(supply.clone(), entry.clone()))),
                    ));
                }
            }
        }
        notify.notified().await;
    }
}

async fn fetch(supply: Arc<Supply>, entry: ConfigMapKey) {
    let path = Kind::of::<ConfigMap>().path(supply.namespace(), &entry.name);
    for failures in 1.. {
        let turn = supply.transfers.enter(supply.namespace()).await;
        let mut wait = backoff(RETRY.0, RETRY.1, failures);
        match supply.context.cluster.get(&path).await {
            Ok(json) => match deliver(&supply, entry.clone(), json).await {
                Some(error) if error.may_pass() => wait = after_host_faults(failures),
                _ => return,
            },
            Err(error) if error.code() == Some(404) => {
                return supply.reloader.refuse(unavailable(&entry, &error)).await;
            }
            Err(error) if failures > 1 => supply.reloader.refuse(unavailable(&entry, &error)).await,
            Err(_) => {}
        }
        drop(turn);
        tokio::time::sleep(wait).await;
    }
}

/// Returns the error of a component that was offered and did not load.
async fn deliver(supply: &Supply, entry: ConfigMapKey, json: String) -> Option<LoadError> {
    match blocking(move || component(&json, &entry).map(|bytes| (digest(&bytes), bytes))).await {
        Ok((digest, bytes)) => {
            if supply.needs_bytes(&digest).await {
                return supply.reloader.offer(bytes, supply.limits()).await.err();
            }
        }
        Err(cause) => {
            supply
                .reloader
                .refuse(Refusal::new(NotReady::SourceUnavailable, cause))
                .await
        }
    }
    None
}

fn component(json: &str, ConfigMapKey { name, key }: &ConfigMapKey) -> Result<Vec<u8>, String> {
    let map: ConfigMap =
        serde_json::from_str(json).map_err(|_| format!("ConfigMap {name} cannot be read"))?;
    let mut binary = map.binary_data.unwrap_or_default();
    binary.remove(key).map(|bytes| bytes.0).ok_or_else(|| match binary.keys().next() {
        _ if map.data.is_some_and(|text| text.contains_key(key)) => format!(
            "ConfigMap {name} has {key} under data, which holds text; put the .wasm file under binaryData, as \
             `kubectl create configmap --from-file` does"
        ),
        Some(other) => {
            format!("ConfigMap {name} has no key {key}; set spec.source.configMap.key to one such as {other}")
        }
        None => format!("ConfigMap {name} has no key {key}; add the .wasm file to its binaryData"),
    })
}

fn unavailable(ConfigMapKey { name, key }: &ConfigMapKey, error: &CallError) -> Refusal {
    let cause = match error.code() {
        Some(404) => format!(
            "there is no ConfigMap {name}; run `kubectl create configmap {name} --from-file {key}`"
        ),
        _ => {
            format!(
                "cannot read ConfigMap {name}: {}",
                Kind::of::<ConfigMap>().explain(error, "", "get, list, watch")
            )
        }
    };
    Refusal::new(
        if error.is_denied() {
            NotReady::Forbidden
        } else {
            NotReady::SourceUnavailable
        },
        cause,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_component_is_read_from_binary_data_and_a_wrong_key_gets_its_fix() {
        let read = |key: &str| {
            let json = r#"{"binaryData": {"a.wasm": "AGFzbQ=="}, "data": {"b.wasm": "AGFzbQ=="}}"#;
            component(
                json,
                &ConfigMapKey {
                    name: "code".into(),
                    key: key.into(),
                },
            )
        };
        assert_eq!(read("a.wasm").unwrap(), b"\0asm");
        assert!(read("b.wasm").unwrap_err().contains("under binaryData"));
        assert!(read("a").unwrap_err().contains("such as a.wasm"));
    }
}
