//! Many Deployments on a control plane of their own.

use std::ops::Deref;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};
use trimsail_tests::schedules::scheduled;
use trimsail_tests::*;

use crate::Bench;

pub const NAMESPACE: &str = "fleet";

/// The count that every Deployment starts with.
pub const RESTING: u32 = 2;

/// A host that has just started reads the cluster's kinds a few more times. It is idle only after
/// this long.
pub const START_UP: Duration = Duration::from_secs(10);

/// A Deployment beside the fleet, under a Scaler of the same name, for timing one write.
pub const PROBE: &str = "deployment/probe";

/// It has every method of its [`Namespace`].
pub struct Fleet {
    ns: Namespace,
    program: PathBuf,
    pub names: Vec<String>,
}

/// How long after `start` this was. Nothing, if it was earlier.
pub fn since(start: Timestamp, at: Timestamp) -> Duration {
    at.duration_since(start).try_into().unwrap_or_default()
}

pub fn last(times: &[Timestamp]) -> Timestamp {
    *times.last().expect("a fleet is not empty")
}

pub fn has_replicas(count: u32) -> impl Fn(&Value) -> bool {
    move |workload| workload["spec"]["replicas"] == count
}

impl Fleet {
    pub fn new(bench: &Bench, size: usize) -> Self {
        let ns = bench.plane().namespace_named(NAMESPACE);
        Self::create(ns, bench.program.clone(), size)
    }

    /// Another fleet on the same control plane.
    pub fn beside(&self, namespace: &str, size: usize) -> Self {
        let ns = self.plane().namespace_named(namespace);
        Self::create(ns, self.program.clone(), size)
    }

    fn create(ns: Namespace, program: PathBuf, size: usize) -> Self {
        let names: Vec<String> = (0..size).map(|index| format!("app-{index}")).collect();
        ns.create_all(names.iter().map(|name| deployment(name, RESTING)));
        Self { ns, program, names }
    }

    /// A host for the whole cluster, with the default settings.
    pub fn host(&self) -> HostBuilder {
        self.plane().host().program(&self.program)
    }

    /// A host that does not see the floor's Deployments.
    pub fn namespaced_host(&self) -> HostBuilder {
        self.host().args(["--watch-namespace", NAMESPACE])
    }

    /// One bare `/scale` patch for each Deployment from 16 connections, until a watcher has seen
    /// the last.
    pub fn scale_all(&self, count: u32) -> Duration {
        let path = self.path("deployments");
        let patch = |name| {
            (
                format!("{path}/{name}/scale"),
                json!({"spec": {"replicas": count}}),
            )
        };
        let patches: Vec<_> = self.names.iter().map(patch).collect();
        let (mut watcher, start) = (self.watch("deployments"), Timestamp::now());
        self.call_all(Method::PATCH, patches);
        since(
            start,
            last(&watcher.times(self.names.len(), has_replicas(count))),
        )
    }

    /// Creates a Scaler for each Deployment. `spec` lacks only the target.
    pub fn add_scalers(&self, spec: impl Fn(usize) -> Value) {
        self.create_all(self.names.iter().enumerate().map(|(index, name)| {
            let mut spec = spec(index);
            spec["target"] = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
            scaler(name, spec)
        }));
    }

    /// Gives each Deployment a Scaler on [`office_hours`].
    pub fn add_office_hours(&self) {
        let spec = office_hours();
        self.add_scalers(|_| spec.clone());
    }

    /// Starts a host, and times it until every Scaler is `Ready`. It returns once the host has no
    /// more to write.
    pub fn start(&self, host: &HostBuilder) -> (Host, Duration) {
        let (mut watcher, start) = (self.watch("scalers"), Timestamp::now());
        let host = host.spawn();
        let time = since(start, last(&watcher.times(self.names.len(), is_ready)));
        self.settle();
        (host, time)
    }

    /// Sends the same merge patch to each workload's object of this kind.
    pub fn patch_all(&self, kind: &str, patch: &Value) {
        let path = self.path(kind);
        self.call_all(
            Method::PATCH,
            self.names
                .iter()
                .map(|name| (format!("{path}/{name}"), patch.clone())),
        );
    }

    /// Waits for a second in which nothing is stored but the odd Lease renewal.
    pub fn settle(&self) {
        let revision = || {
            let list = self
                .call(Method::GET, "/api/v1/namespaces?limit=1", None)
                .expect("namespaces can be listed");
            list["metadata"]["resourceVersion"]
                .as_str()
                .and_then(|text| text.parse::<u64>().ok())
                .expect("etcd's")
        };
        eventually_within(PATIENCE * 10, "the cluster is quiet", || {
            let before = revision();
            sleep(Duration::from_secs(1));
            revision() - before <= 2
        });
    }

    /// Adds the probe, which a running host must take up.
    pub fn add_probe(&self) {
        self.deployment("probe", RESTING);
        self.apply_object(&scheduled(
            "probe",
            "target: {kind: Deployment, name: probe}",
            "steps: [{cron: '@yearly'}]",
        ));
        self.wait_until_ready("probe");
    }

    /// Pauses the probe at another count, and returns when that was asked for and when a watcher
    /// saw it written.
    pub fn move_probe(&self) -> (Timestamp, Timestamp) {
        self.move_probe_with(|_| ())
    }

    /// The same, with `write` in the host's place.
    pub fn move_probe_with(&self, write: impl FnOnce(u32)) -> (Timestamp, Timestamp) {
        let count = if self.replicas(PROBE) == 5 { 6 } else { 5 };
        let (mut watcher, asked) = (self.watch(PROBE), Timestamp::now());
        self.annotate(
            PROBE,
            "trimsail.dev/paused-replicas",
            count.to_string().as_str(),
        );
        write(count);
        (asked, watcher.times(1, has_replicas(count))[0])
    }
}

impl Deref for Fleet {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.ns
    }
}

/// The spec of a Scaler on a schedule, whose config is the inside of a YAML flow mapping.
pub fn on_schedule(config: &str) -> Value {
    yaml(&format!(
        "policies: [{{plugin: schedule, config: {{{config}}}}}]"
    ))
}

/// An everyday schedule, whose steps are hours away and which bounds nothing just now.
pub fn office_hours() -> Value {
    let hour = |ahead: i64| (Timestamp::now().as_second() / 3600 + ahead) % 24;
    on_schedule(&format!(
        "steps: [{{cron: '0 {} * * *', min: 6}}, {{cron: '0 {} * * *'}}]",
        hour(6),
        hour(16)
    ))
}
