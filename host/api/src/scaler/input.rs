//! `spec.inputs`: where readings come from.

use k8s_openapi::{
    api::autoscaling::v2::{CrossVersionObjectReference, MetricIdentifier},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trimsail_engine::{Cadence, units::parse_duration};

use crate::{Faults, scaler::target::selector};

/// One source of readings. Set exactly one of the sources.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    /// Each pod's use of a resource, from metrics.k8s.io.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<ResourceSource>,

    /// A metric of each pod, from custom.metrics.k8s.io.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pods_metric: Option<MetricSource>,

    /// A metric of one object in this namespace, from custom.metrics.k8s.io.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object_metric: Option<ObjectMetricSource>,

    /// A metric from external.metrics.k8s.io. Read as a number, its series are summed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external_metric: Option<MetricSource>,

    /// An instant query to a Prometheus that the operator has granted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prometheus: Option<PrometheusSource>,

    /// A GET to an endpoint that the operator has granted, or to each of the target's ready pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpSource>,

    /// Objects in this namespace, of a kind that the operator has granted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watch: Option<WatchSource>,

    /// The target's pods themselves, with no value measured. Write `pods: {}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pods: Option<PodsSource>,

    /// The number to read when the result is empty. It never stands in for an outage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<f64>,

    /// A sample older than this is a failed reading. The default is `5m`, but `podsMetric`, `objectMetric` and
    /// `externalMetric` accept any age by default, as an HPA does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_age: Option<String>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ResourceSource {
    /// `cpu` or `memory`.
    pub name: String,
    /// Measure only this container of each pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MetricSource {
    /// The metric's name, and a selector of its series.
    pub metric: MetricIdentifier,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectMetricSource {
    /// The object that the metric describes.
    pub described_object: CrossVersionObjectReference,
    /// The metric's name, and a selector of its series.
    pub metric: MetricIdentifier,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PrometheusSource {
    /// The name of an endpoint in the host's config.
    pub endpoint: String,
    /// PromQL.
    #[schemars(length(min = 1, max = 8192))]
    pub query: String,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HttpSource {
    /// The name of an endpoint in the host's config.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// In place of `endpoint`: ask each ready pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pods: Option<PodPort>,
    /// The path below the endpoint's prefix, with any query.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 2048))]
    pub path: String,
    /// A JSON pointer, such as `/queue/depth`, to the value in the reply. Without it the reply is read as text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pointer: Option<String>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PodPort {
    /// The port to ask on.
    #[schemars(range(min = 1))]
    pub port: u16,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WatchSource {
    /// Such as `v1`.
    pub api_version: String,
    /// Such as `ConfigMap`.
    pub kind: String,
    /// One object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// In place of `name`: every object with these labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// A JSON pointer, such as `/data/dates`, to the value in each object. Without it the whole object is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pointer: Option<String>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PodsSource {}

/// The one source that an [`Input`] sets.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Source<'a> {
    Resource(&'a ResourceSource),
    PodsMetric(&'a MetricSource),
    ObjectMetric(&'a ObjectMetricSource),
    ExternalMetric(&'a MetricSource),
    Prometheus(&'a PrometheusSource),
    Http(&'a HttpSource),
    Watch(&'a WatchSource),
    Pods,
}

impl Source<'_> {
    pub fn cadence(self) -> Cadence {
        if matches!(self, Self::Watch(_)) {
            Cadence::Watched
        } else {
            Cadence::Polled
        }
    }

    /// Whether its readings hold a value for each of the target's pods.
    pub fn is_per_pod(self) -> bool {
        matches!(
            self,
            Self::Resource(_)
                | Self::PodsMetric(_)
                | Self::Pods
                | Self::Http(HttpSource { pods: Some(_), .. })
        )
    }
}

impl Input {
    /// `None` unless exactly one source is set.
    pub fn source(&self) -> Option<Source<'_>> {
        let sources = [
            self.resource.as_ref().map(Source::Resource),
            self.pods_metric.as_ref().map(Source::PodsMetric),
            self.object_metric.as_ref().map(Source::ObjectMetric),
            self.external_metric.as_ref().map(Source::ExternalMetric),
            self.prometheus.as_ref().map(Source::Prometheus),
            self.http.as_ref().map(Source::Http),
            self.watch.as_ref().map(Source::Watch),
            self.pods.as_ref().map(|_| Source::Pods),
        ];
        let mut set = sources.into_iter().flatten();
        set.next().filter(|_| set.next().is_none())
    }

    /// Adds what is wrong with the input at `field`.
    pub(crate) fn check(&self, field: &str, faults: &mut Faults) {
        if let Some(Err(error)) = self.max_age.as_deref().map(parse_duration) {
            faults.add(format!("{field}.maxAge"), error.to_string());
        }
        let (part, pointer) = match self.source() {
            Some(Source::Http(http)) => {
                if http.endpoint.is_some() == http.pods.is_some() {
                    faults.add(format!("{field}.http"), "set either endpoint or pods");
                }
                ("http", &http.pointer)
            }
            Some(Source::Watch(watch)) => {
                if watch.name.is_some() == watch.selector.is_some() {
                    faults.add(format!("{field}.watch"), "set either name or selector");
                }
                let checked = watch
                    .selector
                    .as_ref()
                    .map(|labels| selector(&format!("{field}.watch.selector"), labels));
                faults.0.extend(checked.and_then(Result::err));
                ("watch", &watch.pointer)
            }
            Some(_) => return,
            None => {
                let sources = "resource, podsMetric, objectMetric, externalMetric, prometheus, http, watch and pods";
                return faults.add(field, format!("set exactly one of {sources}"));
            }
        };
        if pointer
            .as_ref()
            .is_some_and(|pointer| !pointer.is_empty() && !pointer.starts_with('/'))
        {
            faults.add(
                format!("{field}.{part}.pointer"),
                "a JSON pointer starts with a slash, as in /queue/depth",
            );
        }
    }
}
