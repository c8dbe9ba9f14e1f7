//! `resource`: the CPU or memory that each of the target's pods uses, from metrics.k8s.io.

use std::collections::HashMap;

use futures::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use serde::Deserialize;
use trimsail_api::scaler::ResourceSource;
use trimsail_engine::{Reading, units::parse_duration};
use trimsail_sources::{ReadError, ReadResult, Source};

use super::{
    error::OpenError,
    metrics_api::{MetricsApi, Named, Quantity, RESOURCE, query},
    pods::{Measurement, ResourceName, TargetPods, sum_of_thousandths},
};

pub struct Resource {
    api: MetricsApi,
    pods: TargetPods,
    path: String,
    resource: ResourceName,
    container: Option<String>,
}

#[derive(Deserialize)]
struct PodMetrics {
    metadata: Named,
    timestamp: Option<Timestamp>,
    #[serde(default)]
    window: String,
    containers: Option<Vec<ContainerMetrics>>,
}

#[derive(Deserialize)]
struct ContainerMetrics {
    name: String,
    usage: Option<HashMap<String, Quantity>>,
}

impl Resource {
    pub fn open(
        spec: &ResourceSource,
        api: MetricsApi,
        pods: TargetPods,
    ) -> Result<Self, OpenError> {
        let path = format!(
            "namespaces/{}/pods{}",
            pods.namespace,
            query([("labelSelector", &pods.selector.to_string())])
        );
        let container = spec.container.clone().filter(|name| !name.is_empty());
        Ok(Self {
            api,
            pods,
            path,
            resource: spec.name.parse()?,
            container,
        })
    }
}

impl Source for Resource {
    fn name(&self) -> &'static str {
        "resource"
    }

    fn read(&mut self) -> BoxFuture<'_, ReadResult> {
        async {
            let (resource, container) = (self.resource, self.container.as_deref());
            let pods = self.pods.list().await?;
            if let Some(name) = container.filter(|name| pods.all_lack_container(name)) {
                return Err(ReadError::Failed(format!(
                    "no pod of the target has a container named {name:?}"
                )));
            }
            let items = pods
                .if_running(self.api.list(RESOURCE, "v1beta1", &self.path))
                .await?;
            let measurements = items
                .into_iter()
                .filter_map(|item| measurement(item, resource, container).transpose());
            let pods = pods.join(measurements.collect::<Result<_, _>>()?, |pod| {
                pod.request(resource, container)
            })?;
            Ok(Reading::PerPod {
                resource: Some(resource.as_str().into()),
                pods,
            })
        }
        .boxed()
    }
}

/// A pod has no sample unless each of the measured containers has one.
fn measurement(
    item: PodMetrics,
    resource: ResourceName,
    only: Option<&str>,
) -> Result<Option<(String, Measurement)>, ReadError> {
    let containers = item
        .containers
        .iter()
        .flatten()
        .filter(|each| only.is_none_or(|name| each.name == name));
    let usages: Option<Vec<_>> = containers
        .map(|each| each.usage.as_ref()?.get(resource.as_str()))
        .collect();
    let Some(usages) = usages.filter(|usages| !usages.is_empty()) else {
        return Ok(None);
    };
    let usages = usages
        .into_iter()
        .map(Quantity::number)
        .collect::<Result<Vec<_>, _>>()?;
    if usages.iter().any(|usage| *usage < 0.0) {
        return Err(ReadError::Failed(format!(
            "pod {} has a negative usage",
            item.metadata.name
        )));
    }
    let window = parse_duration(&item.window).unwrap_or_default();
    let measurement = Measurement {
        value: Some(sum_of_thousandths(usages)),
        text: None,
        at: item.timestamp.unwrap_or_else(Timestamp::now),
        window_ms: window.as_millis().try_into().unwrap_or(u32::MAX),
    };
    Ok(Some((item.metadata.name, measurement)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_is_the_sum_of_its_containers_if_each_has_a_sample() {
        let usage = |resource, container| {
            let item = json!({"metadata": {"name": "a"}, "window": "15.5s", "containers": [
                {"name": "app", "usage": {"cpu": "100000001n", "memory": "64Gi"}},
                {"name": "proxy", "usage": {"cpu": "200m"}},
            ]});
            let measured =
                measurement(serde_json::from_value(item).unwrap(), resource, container).unwrap();
            measured.map(|(_, measurement)| (measurement.value.unwrap(), measurement.window_ms))
        };
        assert_eq!(usage(ResourceName::Cpu, None), Some((0.301, 15_500)));
        assert_eq!(
            usage(ResourceName::Memory, Some("app")),
            Some((68_719_476_736.0, 15_500))
        );
        assert_eq!(usage(ResourceName::Memory, None), None);
        assert_eq!(usage(ResourceName::Cpu, Some("other")), None);
    }
}
