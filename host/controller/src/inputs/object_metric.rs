//! `objectMetric`: a metric of one object, from custom.metrics.k8s.io.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use trimsail_api::scaler::{KindName, ObjectMetricSource};
use trimsail_sources::{ReadError, ReadResult, Source};

use super::{
    error::OpenError,
    metrics_api::{Metric, MetricsApi, query, segment, series},
};
use crate::{discovery::Catalog, notify::Observable};

pub struct ObjectMetric {
    api: MetricsApi,
    catalog: Observable<Arc<Catalog>>,
    namespace: String,
    kind: KindName,
    object: String,
    metric: Metric,
}

impl ObjectMetric {
    pub fn open(
        spec: &ObjectMetricSource,
        api: MetricsApi,
        catalog: Observable<Arc<Catalog>>,
        namespace: &str,
    ) -> Result<Self, OpenError> {
        let described = &spec.described_object;
        let kind = match described.api_version.as_deref() {
            None | Some("") => KindName {
                group: None,
                kind: described.kind.clone(),
            },
            Some(api_version) => KindName::new(api_version, &described.kind),
        };
        let (object, metric) = (
            segment("describedObject.name", &described.name)?,
            Metric::new(&spec.metric)?,
        );
        Ok(Self {
            api,
            catalog,
            namespace: namespace.into(),
            kind,
            object,
            metric,
        })
    }

    /// The kind is looked up each time, since its CRD may come later.
    fn path(&self) -> Result<String, ReadError> {
        let kind = self
            .catalog
            .get()
            .find(&self.kind)
            .map_err(ReadError::failed)?;
        let subject = match (kind.resource.plural.as_str(), kind.resource.group.as_str()) {
            // As with an HPA, a Namespace is always the Scaler's own, whatever name is given.
            ("namespaces", "") => "metrics".into(),
            (plural, "") => format!("{plural}/{}", self.object),
            (plural, group) => format!("{plural}.{group}/{}", self.object),
        };
        let query = query([("metricLabelSelector", &self.metric.selector)]);
        Ok(format!(
            "namespaces/{}/{subject}/{}{query}",
            self.namespace, self.metric.name
        ))
    }
}

impl Source for ObjectMetric {
    fn name(&self) -> &'static str {
        "objectMetric"
    }

    fn read(&mut self) -> BoxFuture<'_, ReadResult> {
        async {
            let items = self.api.list_custom(&self.path()?).await?;
            series(items, false)
        }
        .boxed()
    }
}
