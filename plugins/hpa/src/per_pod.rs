//! The count that a value for each pod needs: the HPA's Resource, ContainerResource and Pods metrics.

use std::cmp::Ordering;

use trimsail_sdk::{
    inputs::{Phase, PodSample, PodSamples, Readiness},
    prelude::*,
};

use crate::{
    Proposal,
    config::{Goal, Metric},
    exact::{self, Nanos, Ratio, THOUSANDTH},
};

/// How long a new pod's CPU is distrusted, since starting up is not load.
#[derive(Clone, Copy)]
pub struct WarmUp {
    pub period: Duration,
    pub readiness_delay: Duration,
}

/// Sums over some of the pods.
#[derive(Clone, Copy, Default)]
struct Group {
    pods: u32,
    usage: Nanos,
    requests: Nanos,
}

pub fn propose(metric: &Metric, reading: &PodSamples, warm_up: WarmUp) -> Result<Proposal> {
    let (input, now, current) = (metric.input, clock::now(), target::replicas());
    let resource = reading.resource_name.as_deref().unwrap_or_default();
    let pods = || {
        reading
            .pods
            .iter()
            .filter(|sample| !sample.pod.is_leaving())
    };
    if current == 0 || pods().next().is_none() {
        return Ok(Proposal::NoPods);
    }

    let [mut measured, mut missing, mut unready] = [Group::default(); 3];
    for sample in pods() {
        let requests = exact::reading(sample.request.unwrap_or_default(), input)?;
        let (group, usage) = match sample.value {
            _ if sample.pod.phase == Phase::Pending => (&mut unready, 0),
            None => (&mut missing, 0),
            Some(_) if resource == "cpu" && warm_up.distrusts(sample, now) => (&mut unready, 0),
            Some(value) => (&mut measured, exact::reading(value, input)?),
        };
        *group = group.and(Group {
            pods: 1,
            usage,
            requests,
        });
    }

    let is_new = |sample: &PodSample| {
        sample
            .pod
            .started_at
            .is_none_or(|start| now < start + warm_up.period)
    };
    if measured.pods == 0 && !pods().all(is_new) {
        return Err(Failure::other(format!(
            "input {input}: no ready pod has a sample"
        )));
    }
    let needs_requests = matches!(metric.goal, Goal::Utilization(_));
    if needs_requests && let Some(sample) = pods().find(|sample| sample.request.is_none()) {
        let (pod, fix) = (
            &sample.pod.name,
            "set one on each container, or use averageValue",
        );
        return Err(Failure::other(format!(
            "input {input}: pod {pod} has no {resource} request; {fix}"
        )));
    }
    if measured.pods == 0 {
        return Ok(Proposal::Starting);
    }
    if needs_requests {
        if measured.requests == 0 {
            return Err(Failure::other(format!(
                "input {input}: the pods request 0 {resource}; raise the request"
            )));
        }
        log::debug(format_args!(
            "{input} is at {}% of requests",
            measured.ratio(metric.goal).measured
        ));
    }
    Ok(Proposal::PerPod(count(
        metric, current, measured, missing, unready,
    )))
}

/// Pods that were not measured are assumed to pull against the change, and never turn it round.
fn count(metric: &Metric, current: u32, measured: Group, missing: Group, unready: Group) -> u32 {
    let ratio = measured.ratio(metric.goal);
    let assumed = match (ratio.side(), metric.goal) {
        (Ordering::Equal, _) => return current,
        (Ordering::Greater, _) => missing.and(unready),
        (Ordering::Less, Goal::Utilization(percent)) => Group {
            usage: missing.requests.saturating_mul(percent.max(100).into()) / 100,
            ..missing
        },
        (Ordering::Less, Goal::Average(target) | Goal::Value(target)) => Group {
            usage: target * Nanos::from(missing.pods),
            ..missing
        },
    };
    if assumed.pods == 0 {
        return ratio.propose(metric.band, current, measured.pods);
    }
    let all = measured.and(assumed);
    let cautious = all.ratio(metric.goal);
    match cautious.propose(metric.band, current, all.pods) {
        _ if cautious.side() != ratio.side() => current,
        count if ratio.side().is_gt() => count.max(current),
        count => count,
    }
}

impl Group {
    fn and(self, other: Self) -> Self {
        Self {
            pods: self.pods + other.pods,
            usage: self.usage.saturating_add(other.usage),
            requests: self.requests + other.requests,
        }
    }

    /// As in the HPA, utilization is a whole percentage and a mean is whole thousandths.
    fn ratio(self, goal: Goal) -> Ratio {
        match goal {
            Goal::Utilization(percent) => Ratio {
                measured: self.usage.saturating_mul(100) / self.requests,
                wanted: percent.into(),
            },
            Goal::Average(wanted) | Goal::Value(wanted) => {
                // A target that the HPA could not express keeps its precision.
                let step = if wanted.is_multiple_of(THOUSANDTH) {
                    THOUSANDTH
                } else {
                    1
                };
                Ratio {
                    measured: self.usage / Nanos::from(self.pods) / step * step,
                    wanted,
                }
            }
        }
    }
}

impl WarmUp {
    fn distrusts(self, sample: &PodSample, now: Instant) -> bool {
        let pod = &sample.pod;
        let Some(start) = pod
            .started_at
            .filter(|_| pod.readiness != Readiness::Unreported)
        else {
            return true;
        };
        let (not_ready, changed) = (
            pod.readiness == Readiness::NotReady,
            pod.readiness_changed_at.unwrap_or(start),
        );
        if now < start + self.period {
            not_ready || sample.at < changed + sample.window
        } else {
            not_ready && changed < start + self.readiness_delay
        }
    }
}
