//! The target's pods: the `pods` input, and what the other per-pod inputs join their samples with.

mod record;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use jiff::{SignedDuration, Timestamp};
use kube::core::{Selector, SelectorExt};
pub use record::{PodRecord, ResourceName, sum_of_thousandths};
use trimsail_engine::{Phase, PodSample, Reading};
use trimsail_sources::{ReadError, ReadOptions, ReadResult, Source, finite, limits};

use super::{error::OpenError, input_watch::InputWatch, request::Request};
use crate::{discovery::Kind, labels::parse_selector, notify::Notify, watches::Watches};

/// A new pod has no sample for a while, and that is no fault of the source.
const FIRST_SAMPLE_GRACE: SignedDuration = SignedDuration::from_mins(5);

/// A target's pods. A namespace's pods are watched only while an input needs them.
pub struct TargetPods {
    pub namespace: String,
    pub selector: Selector,
    options: ReadOptions,
    notify: Notify,
    watch: InputWatch<PodRecord>,
}

/// The target's pods at one time, sorted by name.
pub struct PodList {
    pub pods: Vec<Arc<PodRecord>>,
    pub options: ReadOptions,
    now: Timestamp,
}

/// What a source found out about one pod.
#[derive(Clone, Debug, Default)]
pub struct Measurement {
    pub value: Option<f64>,
    pub text: Option<String>,
    pub at: Timestamp,
    pub window_ms: u32,
}

impl TargetPods {
    pub fn open(watches: &Watches, request: Request<'_>) -> Result<Self, OpenError> {
        let selector = parse_selector(request.pod_selector.unwrap_or_default())
            .map_err(OpenError::InvalidPodSelector)?;
        if selector.selects_all() {
            return Err(OpenError::NoPodSelector);
        }

        let options = request.options();
        let (namespace, notify) = (request.target_namespace, Notify::default());
        let kind = Kind::of::<k8s_openapi::api::core::v1::Pod>();
        let watch = InputWatch::subscribe(watches, &kind, namespace, None, &notify, options);
        Ok(Self {
            namespace: namespace.into(),
            selector,
            options,
            notify,
            watch,
        })
    }

    pub async fn list(&mut self) -> Result<PodList, ReadError> {
        loop {
            if let Some(mut pods) = self.watch.list()? {
                pods.retain(|record| self.selector.matches(&record.pod.labels));
                return PodList::new(pods, self.options, Timestamp::now());
            }
            self.notify.notified().await;
        }
    }
}

impl Source for TargetPods {
    fn name(&self) -> &'static str {
        "pods"
    }

    fn read(&mut self) -> BoxFuture<'_, ReadResult> {
        async {
            Ok(Reading::PerPod {
                resource: None,
                pods: self.list().await?.samples(HashMap::new(), |_| None),
            })
        }
        .boxed()
    }
}

impl PodList {
    fn new(
        mut pods: Vec<Arc<PodRecord>>,
        options: ReadOptions,
        now: Timestamp,
    ) -> Result<Self, ReadError> {
        if pods.len() > limits::PODS {
            // Evicted pods pile up during an incident, and must not stop scaling then.
            pods.retain(|record| !matches!(record.pod.phase, Phase::Succeeded | Phase::Failed));
        }
        if pods.len() > limits::PODS {
            return Err(ReadError::Failed(format!(
                "the target has more than {} pods; scale it on a total, such as a query",
                limits::PODS
            )));
        }
        Ok(Self { pods, options, now })
    }

    pub fn all_lack_container(&self, name: &str) -> bool {
        !self.pods.is_empty() && !self.pods.iter().any(|record| record.has_container(name))
    }

    /// Runs `fetch`, unless no pod is running and so there is nothing to measure.
    pub async fn if_running<T, E>(
        &self,
        fetch: impl Future<Output = Result<Vec<T>, E>>,
    ) -> Result<Vec<T>, E> {
        if self.pods.iter().any(|record| record.is_running()) {
            fetch.await
        } else {
            Ok(Vec::new())
        }
    }

    /// Gives each pod its measurement. A stale one counts as missing, and it is an error if all
    /// are.
    pub fn join(
        &self,
        mut measurements: HashMap<String, Measurement>,
        request: impl Fn(&PodRecord) -> Option<f64>,
    ) -> Result<Vec<PodSample>, ReadError> {
        let running = || self.pods.iter().filter(|record| record.is_running());
        let running_times =
            running().filter_map(|record| Some(measurements.get(&record.pod.name)?.at));
        let newest = running_times.max();
        measurements
            .values()
            .filter_map(|measurement| measurement.value)
            .try_for_each(|value| finite(value).map(drop))?;

        if let Some(newest) = newest {
            self.options.check_age(newest, self.now)?;
            measurements.retain(|_, it| self.options.check_age(it.at, self.now).is_ok());
        } else if let Some(default) = self.options.default {
            let measurement = Measurement {
                value: Some(default),
                at: self.now,
                ..Measurement::default()
            };
            measurements
                .extend(running().map(|record| (record.pod.name.clone(), measurement.clone())));
        } else if running()
            .filter_map(|record| record.pod.started_at)
            .any(|at| self.now.duration_since(at) > FIRST_SAMPLE_GRACE)
        {
            return Err(ReadError::failed(
                "the result is empty: no running pod has a sample",
            ));
        }
        Ok(self.samples(measurements, request))
    }

    /// Gives each pod its measurement, if it has one.
    pub fn samples(
        &self,
        mut measurements: HashMap<String, Measurement>,
        request: impl Fn(&PodRecord) -> Option<f64>,
    ) -> Vec<PodSample> {
        let sample = |record: &Arc<PodRecord>| {
            let unmeasured = || Measurement {
                at: self.now,
                ..Measurement::default()
            };
            let Measurement {
                value,
                text,
                at,
                window_ms,
            } = measurements
                .remove(&record.pod.name)
                .unwrap_or_else(unmeasured);
            PodSample {
                pod: record.pod.clone(),
                value,
                request: request(record),
                text,
                at,
                window_ms,
            }
        };
        self.pods.iter().map(sample).collect()
    }
}
