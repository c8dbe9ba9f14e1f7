//! The fields of a pod that inputs need.

use std::{net::IpAddr, str::FromStr, sync::Arc};

use jiff::Timestamp;
use serde::Deserialize;
use trimsail_engine::{Labels, Phase, Pod, Readiness, units::parse_quantity};

use crate::{discovery::Kind, inputs::error::OpenError, watches::Stored};

/// What metrics.k8s.io measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceName {
    Cpu,
    Memory,
}

/// A pod, less its environment, volumes, annotations and all else that no input needs.
#[derive(Debug, Default)]
pub struct PodRecord {
    pub pod: Arc<Pod>,
    pub address: Option<IpAddr>,
    pub host_network: bool,
    /// The containers that keep running, sidecars included.
    containers: Box<[(Box<str>, Requests)]>,
    /// Those of the pod as a whole.
    requests: Requests,
}

/// By [`ResourceName`].
type Requests = [Option<f64>; 2];

impl ResourceName {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
        }
    }
}

impl FromStr for ResourceName {
    type Err = OpenError;

    fn from_str(name: &str) -> Result<Self, OpenError> {
        let known = [Self::Cpu, Self::Memory]
            .into_iter()
            .find(|known| known.as_str() == name);
        known.ok_or_else(|| OpenError::UnknownResource(name.into()))
    }
}

impl PodRecord {
    pub fn is_running(&self) -> bool {
        self.pod.phase == Phase::Running && !self.pod.deleting
    }

    pub fn has_container(&self, name: &str) -> bool {
        self.containers
            .iter()
            .any(|(container, _)| **container == *name)
    }

    /// What the pod, or `only` one container, requests. `None` if one of the containers requests
    /// none.
    pub fn request(&self, resource: ResourceName, only: Option<&str>) -> Option<f64> {
        if let (None, Some(whole)) = (only, self.requests[resource as usize]) {
            return Some(whole);
        }
        let containers = self
            .containers
            .iter()
            .filter(|(name, _)| only.is_none_or(|only| **name == *only));
        let requests: Vec<f64> = containers
            .map(|(_, requests)| requests[resource as usize])
            .collect::<Option<_>>()?;
        (!requests.is_empty()).then(|| sum_of_thousandths(requests))
    }
}

/// Adds amounts as the HPA does: each rounded up to a thousandth, which also keeps the sum exact.
pub fn sum_of_thousandths(amounts: Vec<f64>) -> f64 {
    let thousandths =
        |amount: f64| amount.trunc() * 1e3 + ((amount.fract() * 1e9).round() / 1e6).ceil();
    amounts.into_iter().map(thousandths).sum::<f64>() / 1e3
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Json {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    labels: Arc<Labels>,
    deletion_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    resources: Resources,
    host_network: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: Box<str>,
    resources: Resources,
    restart_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: Phase,
    start_time: Option<Timestamp>,
    #[serde(rename = "podIP")]
    pod_ip: String,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    last_transition_time: Option<Timestamp>,
}

impl Resources {
    fn parse(&self) -> Requests {
        [ResourceName::Cpu, ResourceName::Memory]
            .map(|name| parse_quantity(self.requests.get(name.as_str())?).ok())
    }
}

impl Stored for PodRecord {
    fn trim(_: &Kind, json: &str) -> Option<Self> {
        let Json {
            metadata,
            spec,
            status,
        } = serde_json::from_str(json).ok()?;
        let ready = status
            .conditions
            .iter()
            .find(|condition| condition.r#type == "Ready");
        let pod = Pod {
            name: metadata.name,
            labels: metadata.labels,
            phase: status.phase,
            deleting: metadata.deletion_timestamp.is_some(),
            started_at: status.start_time,
            readiness: match ready.map(|ready| ready.status.as_str()) {
                Some("True") => Readiness::Ready,
                Some("False") => Readiness::NotReady,
                Some(_) => Readiness::Unknown,
                None => Readiness::Unreported,
            },
            readiness_changed_at: ready.and_then(|ready| ready.last_transition_time),
        };
        let sidecars = spec
            .init_containers
            .into_iter()
            .filter(|container| container.restart_policy == "Always");
        let containers = spec.containers.into_iter().chain(sidecars);
        Some(Self {
            pod: Arc::new(pod),
            address: status.pod_ip.parse().ok(),
            host_network: spec.host_network,
            containers: containers
                .map(|container| (container.name, container.resources.parse()))
                .collect(),
            requests: spec.resources.parse(),
        })
    }
}
