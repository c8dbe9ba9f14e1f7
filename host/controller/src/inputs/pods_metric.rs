//! `podsMetric`: a metric of each of the target's pods, from custom.metrics.k8s.io.

use futures::{FutureExt, future::BoxFuture};
use trimsail_api::scaler::MetricSource;
use trimsail_engine::Reading;
use trimsail_sources::{ReadError, ReadResult, Source};

use super::{
    error::OpenError,
    metrics_api::{Metric, MetricValue, MetricsApi, MetricsApiError, query},
    pods::{Measurement, TargetPods},
};

/// What the HPA assumes when an adapter gives no window.
const DEFAULT_WINDOW_SECONDS: u32 = 60;

pub struct PodsMetric {
    api: MetricsApi,
    pods: TargetPods,
    path: String,
}

impl PodsMetric {
    pub fn open(spec: &MetricSource, api: MetricsApi, pods: TargetPods) -> Result<Self, OpenError> {
        let Metric { name, selector } = Metric::new(&spec.metric)?;
        let query = query([
            ("labelSelector", &pods.selector.to_string()),
            ("metricLabelSelector", &selector),
        ]);
        Ok(Self {
            path: format!("namespaces/{}/pods/*/{name}{query}", pods.namespace),
            api,
            pods,
        })
    }
}

impl Source for PodsMetric {
    fn name(&self) -> &'static str {
        "podsMetric"
    }

    fn read(&mut self) -> BoxFuture<'_, ReadResult> {
        async {
            let pods = self.pods.list().await?;
            let items = match pods.if_running(self.api.list_custom(&self.path)).await {
                // With no items, each pod gets the default.
                Err(MetricsApiError::NoSeries { .. }) if pods.options.default.is_some() => {
                    Vec::new()
                }
                result => result?,
            };
            let measurements = items
                .into_iter()
                .map(measurement)
                .collect::<Result<_, _>>()?;
            Ok(Reading::PerPod {
                resource: None,
                pods: pods.join(measurements, |_| None)?,
            })
        }
        .boxed()
    }
}

fn measurement(mut item: MetricValue) -> Result<(String, Measurement), ReadError> {
    let pod = std::mem::take(&mut item.described_object.name);
    let window_ms = item
        .window_seconds
        .unwrap_or(DEFAULT_WINDOW_SECONDS)
        .saturating_mul(1000);
    let sample = item.sample()?;
    Ok((
        pod,
        Measurement {
            value: Some(sample.value),
            text: None,
            at: sample.at,
            window_ms,
        },
    ))
}
