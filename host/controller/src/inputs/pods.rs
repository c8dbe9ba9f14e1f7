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

use super::{
    Request, limits,
    source::{Outcome, Rules, Source, finite},
    watch::Trusted,
};
use crate::{Context, discovery::Kind, labels::parse_selector, notify::Notify};

/// A new pod has no sample for a while, and that is no fault of the source.
const FIRST_SAMPLE_GRACE: SignedDuration = SignedDuration::from_mins(5);

/// A hold on the pods of one namespace, which are watched only while some input has one.
pub struct TargetPods {
    pub namespace: String,
    pub selector: Selector,
    rules: Rules,
    notify: Notify,
    watch: Trusted<PodRecord>,
}

/// The target's pods at one time, sorted by name.
pub struct PodList {
    pub pods: Vec<Arc<PodRecord>>,
    pub rules: Rules,
    now: Timestamp,
}

/// What a source found out about one pod.
#[derive(Clone, Debug, Default)]
pub struct Measure {
    pub value: Option<f64>,
    pub text: Option<String>,
    pub at: Timestamp,
    pub window_ms: u32,
}

impl TargetPods {
    pub fn open(context: &Context, request: Request<'_>, rules: Rules) -> Result<Self, String> {
        let selector = parse_selector(request.pod_selector.unwrap_or_default());
        let selector = selector
            .map_err(|cause| format!("the status.selector of the target's scale: {cause}"))?;
        if selector.selects_all() {
            return Err(
                "the target does not say which pods are its own; a custom resource needs a labelSelectorPath in \
                        its CRD's scale subresource, and a value there"
                    .into(),
            );
        }
        let (namespace, notify) = (request.target_namespace, Notify::default());
        let kind = Kind::of::<k8s_openapi::api::core::v1::Pod>();
        let watch = Trusted::subscribe(&context.watches, &kind, namespace, None, &notify, rules);
        Ok(Self {
            namespace: namespace.into(),
            selector,
            rules,
            notify,
            watch,
        })
    }

    pub async fn list(&mut self) -> Result<PodList, String> {
        loop {
            if let Some(mut pods) = self.watch.list()? {
                pods.retain(|record| self.selector.matches(&record.pod.labels));
                return PodList::new(pods, self.rules, Timestamp::now());
            }
            self.notify.notified().await;
        }
    }
}

impl Source for TargetPods {
    fn name(&self) -> &'static str {
        "pods"
    }

    fn read(&mut self) -> BoxFuture<'_, Outcome> {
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
    fn new(mut pods: Vec<Arc<PodRecord>>, rules: Rules, now: Timestamp) -> Result<Self, String> {
        if pods.len() > limits::PODS {
            // Evicted pods pile up in just the kind of night when scaling matters.
            pods.retain(|record| !matches!(record.pod.phase, Phase::Succeeded | Phase::Failed));
        }
        if pods.len() > limits::PODS {
            return Err(format!(
                "the target has more than {} pods; scale it on a total, such as a query",
                limits::PODS
            ));
        }
        Ok(Self { pods, rules, now })
    }

    pub fn all_lack_container(&self, name: &str) -> bool {
        !self.pods.is_empty() && !self.pods.iter().any(|record| record.has_container(name))
    }

    /// Runs `fetch`, unless no pod is running and so there is nothing to measure.
    pub async fn if_running<T>(
        &self,
        fetch: impl Future<Output = Result<Vec<T>, String>>,
    ) -> Result<Vec<T>, String> {
        if self.pods.iter().any(|record| record.is_running()) {
            fetch.await
        } else {
            Ok(Vec::new())
        }
    }

    /// Gives each pod its measure. A stale one counts as none, and a result with none at all is empty or stale.
    pub fn join(
        &self,
        mut measures: HashMap<String, Measure>,
        request: impl Fn(&PodRecord) -> Option<f64>,
    ) -> Result<Vec<PodSample>, String> {
        let running = || self.pods.iter().filter(|record| record.is_running());
        let any_measured = |measures: &HashMap<_, _>| {
            running().any(|record| measures.contains_key(&record.pod.name))
        };
        measures
            .values()
            .filter_map(|measure| measure.value)
            .try_for_each(|value| finite(value).map(drop))?;
        if any_measured(&measures) {
            measures.retain(|_, measure| !self.rules.is_stale(measure.at, self.now));
            if !any_measured(&measures) {
                return Err(self.rules.stale());
            }
        } else if let Some(default) = self.rules.default {
            let measure = Measure {
                value: Some(default),
                at: self.now,
                ..Measure::default()
            };
            measures.extend(running().map(|record| (record.pod.name.clone(), measure.clone())));
        } else if running()
            .filter_map(|record| record.pod.started_at)
            .any(|at| self.now.duration_since(at) > FIRST_SAMPLE_GRACE)
        {
            return Err("the result is empty: no running pod has a sample".into());
        }
        Ok(self.samples(measures, request))
    }

    /// Gives each pod its measure, if it has one.
    pub fn samples(
        &self,
        mut measures: HashMap<String, Measure>,
        request: impl Fn(&PodRecord) -> Option<f64>,
    ) -> Vec<PodSample> {
        let sample = |record: &Arc<PodRecord>| {
            let unmeasured = || Measure {
                at: self.now,
                ..Measure::default()
            };
            let Measure {
                value,
                text,
                at,
                window_ms,
            } = measures.remove(&record.pod.name).unwrap_or_else(unmeasured);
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
