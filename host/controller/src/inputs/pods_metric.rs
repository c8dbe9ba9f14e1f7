//! `podsMetric`: a metric of each of the target's pods, from custom.metrics.k8s.io.

use futures::{FutureExt, future::BoxFuture};
use trimsail_api::scaler::MetricSource;
use trimsail_engine::Reading;

use super::{
    metrics_api::{Metric, MetricValue, MetricsApi, query},
    pods::{Measure, TargetPods},
    source::{Outcome, Source},
};

/// What the HPA assumes when an adapter gives no window.
const DEFAULT_WINDOW_SECONDS: u32 = 60;

pub struct PodsMetric {
    api: MetricsApi,
    pods: TargetPods,
    path: String,
}

impl PodsMetric {
    pub fn open(spec: &MetricSource, api: MetricsApi, pods: TargetPods) -> Result<Self, String> {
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

    fn read(&mut self) -> BoxFuture<'_, Outcome> {
        async {
            let pods = self.pods.list().await?;
            let items = pods.if_running(self.api.list_custom(&self.path)).await?;
            let measures = items.into_iter().map(measure).collect::<Result<_, _>>()?;
            Ok(Reading::PerPod {
                resource: None,
                pods: pods.join(measures, |_| None)?,
            })
        }
        .boxed()
    }
}

fn measure(mut item: MetricValue) -> Result<(String, Measure), String> {
    let pod = std::mem::take(&mut item.described_object.name);
    let window_ms = item
        .window_seconds
        .unwrap_or(DEFAULT_WINDOW_SECONDS)
        .saturating_mul(1000);
    let sample = item.sample()?;
    Ok((
        pod,
        Measure {
            value: Some(sample.value),
            text: None,
            at: sample.at,
            window_ms,
        },
    ))
}
