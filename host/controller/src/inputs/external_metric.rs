//! `externalMetric`: the series of a metric in external.metrics.k8s.io.

use futures::{FutureExt, future::BoxFuture};
use trimsail_api::scaler::MetricSource;
use trimsail_sources::{ReadResult, Source};

use super::{
    error::OpenError,
    metrics_api::{Metric, MetricsApi, query, series},
};

pub struct ExternalMetric {
    api: MetricsApi,
    path: String,
}

impl ExternalMetric {
    pub fn open(spec: &MetricSource, api: MetricsApi, namespace: &str) -> Result<Self, OpenError> {
        let Metric { name, selector } = Metric::new(&spec.metric)?;
        // The HPA's client asks in lower case, so that is what adapters expect.
        let path = format!(
            "namespaces/{namespace}/{}{}",
            name.to_lowercase(),
            query([("labelSelector", &selector)])
        );
        Ok(Self { api, path })
    }
}

impl Source for ExternalMetric {
    fn name(&self) -> &'static str {
        "externalMetric"
    }

    fn read(&mut self) -> BoxFuture<'_, ReadResult> {
        async {
            let items = self
                .api
                .list("external.metrics.k8s.io", "v1beta1", &self.path)
                .await?;
            series(items, true)
        }
        .boxed()
    }
}
