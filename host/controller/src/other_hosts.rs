//! Whether another host, whose Lease a Scaler or a checkpoint names, is still at work.

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::coordination::v1::Lease;
use parking_lot::Mutex;
use tokio::time::Instant;
use trimsail_api::scaler::status::NotReadyReason;
use trimsail_engine::Labels;

use crate::{
    cluster::{CallError, Cluster},
    discovery::Kind,
    lease::Served,
    not_ready::NotReady,
    notify::Notify,
};

const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// A Lease that nobody has asked about for this long is no longer polled.
const IDLE_AFTER: Duration = Duration::from_secs(60);
/// For a Lease that does not say how long it lasts.
const DEFAULT_DURATION: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(crate) struct OtherHosts {
    cluster: Cluster,
    /// By `namespace/name`.
    leases: Arc<Mutex<HashMap<String, Polled>>>,
    on_change: Notify,
}

#[derive(Default)]
struct Polled {
    state: State,
    was_asked: bool,
}

#[derive(Clone, Default, PartialEq)]
enum State {
    #[default]
    Unread,
    /// It is missing, or has not been renewed for its duration.
    Free,
    Held(Served),
    /// It may be held, so it is taken to be.
    Unreadable(CallError),
}

impl OtherHosts {
    pub fn new(cluster: Cluster, on_change: Notify) -> Self {
        Self {
            cluster,
            leases: Arc::default(),
            on_change,
        }
    }

    /// Fails while the holder of `lease` may be serving the namespace of this name and these
    /// labels.
    pub fn check_free(&self, lease: &str, name: &str, labels: &Labels) -> Result<(), NotReady> {
        let mut leases = self.leases.lock();
        let polled = leases.entry(lease.into()).or_insert_with(|| {
            tokio::spawn(self.clone().poll(lease.into()));
            Polled::default()
        });
        polled.was_asked = true;

        let message = match &polled.state {
            State::Unread => return Err(NotReady::starting(format_args!("the Lease {lease}"))),
            State::Held(served) if served.includes(name, labels) => format!(
                "another host, with the Lease {lease}, serves it; stop one of the two, or give \
                 them namespaces of their own"
            ),
            State::Unreadable(error) => format!(
                "another host, with the Lease {lease}, may still serve it, and that Lease cannot \
                 be read: {}",
                Kind::of::<Lease>().explain(error, "", "get")
            ),
            State::Free | State::Held(_) => return Ok(()),
        };
        Err(match &polled.state {
            State::Unreadable(error) if error.is_denied() => {
                NotReady::new(NotReadyReason::Forbidden, message)
            }
            _ => NotReady::new(NotReadyReason::OtherHost, message),
        })
    }

    async fn poll(self, lease: String) {
        let mut expiry = Expiry::default();
        loop {
            let idle_at = Instant::now() + IDLE_AFTER;
            while Instant::now() < idle_at {
                let state = self.read(&lease, &mut expiry).await;
                if let Some(polled) = self.leases.lock().get_mut(&lease)
                    && polled.state != state
                {
                    polled.state = state;
                    self.on_change.notify();
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }

            let mut leases = self.leases.lock();
            let polled = leases.get_mut(&lease);
            if !polled.is_some_and(|polled| std::mem::take(&mut polled.was_asked)) {
                leases.remove(&lease);
                return;
            }
            // Those that still wait for it now ask again.
            self.on_change.notify();
        }
    }

    async fn read(&self, lease: &str, expiry: &mut Expiry) -> State {
        let is_label = |text: &str| text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-');
        let parts = lease.split_once('/');
        let Some((namespace, name)) = parts.filter(|(a, b)| is_label(a) && !b.is_empty()) else {
            return State::Free;
        };
        let path = Kind::of::<Lease>().path(namespace, name);
        match self.cluster.get(&path).await {
            Ok(json) => match serde_json::from_str::<Lease>(&json) {
                Ok(lease) if expiry.has_passed(&lease) => State::Free,
                Ok(lease) => State::Held(Served::of(&lease)),
                Err(error) => State::Unreadable(CallError::NoAnswer(error.to_string())),
            },
            Err(error) if error.code() == Some(404) => State::Free,
            Err(error) => State::Unreadable(error),
        }
    }
}

/// Times a Lease on our own clock, since its holder's may differ.
#[derive(Default)]
struct Expiry {
    last_change: Option<(Option<String>, Instant)>,
}

impl Expiry {
    fn has_passed(&mut self, lease: &Lease) -> bool {
        let version = &lease.metadata.resource_version;
        self.last_change.take_if(|(known, _)| known != version);
        let (_, changed_at) = self
            .last_change
            .get_or_insert_with(|| (version.clone(), Instant::now()));

        let seconds = lease.spec.as_ref().and_then(|it| it.lease_duration_seconds);
        let seconds = seconds.and_then(|seconds| u64::try_from(seconds).ok());
        changed_at.elapsed() >= seconds.map_or(DEFAULT_DURATION, Duration::from_secs)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_lease_expires_once_it_has_not_changed_for_its_duration() {
        let mut expiry = Expiry::default();
        for (version, has_passed) in [("1", false), ("2", false), ("2", false), ("2", true)] {
            let lease = json!({"metadata": {"resourceVersion": version}, "spec": {"leaseDurationSeconds": 10}});
            let lease = serde_json::from_value(lease).unwrap();
            assert_eq!(expiry.has_passed(&lease), has_passed);
            tokio::time::advance(Duration::from_secs(6)).await;
        }
    }
}
