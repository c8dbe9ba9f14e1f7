//! The `hpa` policy: the Horizontal Pod Autoscaler's replica calculation, on any input and in exact arithmetic.

mod config;
mod exact;
mod per_pod;
mod total;

use config::{Goal, Hpa, Metric};
use trimsail_sdk::{inputs::Shape, prelude::*};

/// What one metric makes of the load.
#[derive(Clone, Copy)]
enum Proposal {
    /// From a total for the whole workload.
    Total(u32),
    /// From a value for each pod.
    PerPod(u32),
    /// A total that is at or under its activation threshold.
    Idle,
    /// A per-pod metric with nothing to measure.
    NoPods,
    /// A per-pod metric whose pods are all too new to judge.
    Starting,
}

impl Policy for Hpa {
    fn evaluate(self) -> Result<Decision> {
        let metrics = self.metrics()?;
        let (mut proposals, mut failures) = (Vec::new(), Vec::new());
        for metric in &metrics {
            match self.propose(metric) {
                Ok(proposal) => proposals.push((metric, proposal)),
                Err(Failure::Other(cause)) => failures.push(cause),
                Err(config) => return Err(config),
            }
        }
        let having = |test: fn(&Proposal) -> bool| {
            proposals.iter().filter(move |(_, proposal)| test(proposal))
        };

        // A running pod always uses some CPU and memory, so those alone would keep the last one for ever.
        let may_sleep = having(|proposal| matches!(proposal, Proposal::Total(_)))
            .next()
            .is_none()
            && having(|proposal| matches!(proposal, Proposal::Idle))
                .any(|(metric, _)| metric.activation.is_some());
        let needs = proposals
            .iter()
            .filter_map(|&(metric, proposal)| match proposal {
                Proposal::PerPod(..=1) if may_sleep => None,
                Proposal::Total(count) | Proposal::PerPod(count) => Some((count, metric, proposal)),
                Proposal::Idle => Some((0, metric, proposal)),
                Proposal::NoPods | Proposal::Starting => None,
            });
        // Of equal needs the first is named, and `max_by_key` gives the last.
        let largest = needs.rev().max_by_key(|&(count, ..)| count);
        let starting = having(|proposal| matches!(proposal, Proposal::Starting)).next();
        let waits = |metric: &Metric| format!("{} waits for pods to start", metric.input);
        let (count, reason) = match (largest, starting) {
            (None, _) if !failures.is_empty() => return Err(Failure::Other(failures.join("; "))),
            (None, Some((metric, _))) => return Ok(Decision::new(waits(metric))),
            (None, None) => return Ok(Decision::new("there are no pods to measure")),
            // Not a hold, which would keep a schedule from putting to sleep a workload whose pods never start.
            (Some((count, ..)), Some((metric, _))) if count < target::replicas() => {
                (target::replicas(), waits(metric))
            }
            (Some((count, metric, Proposal::Idle)), _) => {
                (count, format!("{} is idle", metric.input))
            }
            (Some((count, metric, _)), _) => (count, format!("to keep {metric}")),
        };
        if failures.is_empty() {
            return Ok(Decision::new(reason).want(count));
        }
        let reason = format!("{reason}; not shrinking while {}", failures.join("; "));
        Ok(Decision::new(reason).want(count).hold(Direction::Down))
    }
}

impl Hpa {
    fn propose(&self, metric: &Metric) -> Result<Proposal> {
        let (input, index) = (metric.input, metric.index);
        let misfit = |fault: &str| {
            Err(Failure::config(format!(
                "metrics[{index}]: input {input} {fault}"
            )))
        };
        match (inputs::shape_of(input)?, metric.goal) {
            (Shape::PerPod, Goal::Value(_)) => {
                misfit("has a value for each pod; use averageValue in place of value")
            }
            (Shape::PerPod, _) if metric.activation.is_some() => misfit(
                "is measured on pods, so it cannot leave zero; put activation on a total, such as a queue",
            ),
            (Shape::PerPod, goal) => {
                let reading = inputs::pods(input)?;
                if matches!(goal, Goal::Utilization(_)) && reading.resource_name.is_none() {
                    return misfit(
                        "is not a resource input; use averageValue in place of averageUtilization",
                    );
                }
                per_pod::propose(metric, &reading, self.warm_up())
            }
            (_, Goal::Utilization(_)) => {
                misfit("is a total; use averageValue or value in place of averageUtilization")
            }
            (shape, Goal::Average(target) | Goal::Value(target)) => {
                total::propose(metric, shape, target)
            }
        }
    }
}

export!(Hpa, name = "hpa");
