//! Checks each policy's config by running its plugin on a sample of the world.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Map, Value};
use trimsail_api::{Fault, Scaler, scaler::PolicySpec};
use trimsail_engine::{Control, Failure, Health, Limits, Machine, PAUSE, Plan, Policy, World};
use trimsail_sandbox::Library;

use super::doubts::Neighbours;
use crate::{
    scalers::{Examined, blame, split_complaint},
    simulate::Stage,
    times,
};

/// How many faults are looked for in one config.
const MOST_FAULTS: usize = 50;

struct Trial<'a> {
    library: &'a Library,
    limits: Limits,
    world: World,
    control: Control,
}

pub async fn check(
    scaler: &Scaler,
    library: &Library,
    neighbours: &Neighbours<'_>,
    examined: &mut Examined,
) {
    let spec = &scaler.spec;
    let Ok((world, control)) = Stage::sample(scaler, times::now()) else {
        return;
    };
    let trial = Trial {
        library,
        limits: Limits {
            min: spec.min_replicas,
            max: spec.max_replicas,
        },
        world,
        control,
    };
    examined.faults.extend(
        trial
            .failure(None)
            .await
            .map(|failure| blame(None, &failure)),
    );

    for (index, policy) in spec
        .policies
        .iter()
        .enumerate()
        .filter(|(_, policy)| policy.plugin != PAUSE)
    {
        for failure in trial.failures(policy).await {
            let Fault { field, message } = blame(Some(index), &failure);
            let is_absent = matches!(failure, Failure::Missing(_))
                && !library.names().contains(&policy.plugin.as_str());
            if is_absent && neighbours.has_plugin(&policy.plugin) {
                let message = format!(
                    "its config is not checked; pass --plugin-dir with {}.wasm in it",
                    policy.plugin
                );
                examined.warnings.push(Fault { field, message });
            } else if is_absent && !message.ends_with('?') {
                examined.add(Fault::new(
                    field,
                    format!("{message}, or add its Plugin manifest to -f"),
                ));
            } else {
                examined.faults.push(Fault { field, message });
            }
        }
    }
}

impl Trial<'_> {
    /// A plugin names only its first fault, so the part that it names is taken out and it is asked again.
    async fn failures(&self, policy: &PolicySpec) -> Vec<Failure> {
        let (mut remainder, mut failures) = (
            Remainder::new(policy.config.clone().unwrap_or_default()),
            Vec::new(),
        );
        while failures.len() < MOST_FAULTS {
            let config = Value::Object(remainder.config.clone()).to_string();
            let Some(failure) = self
                .failure(Some(Policy::new(&policy.plugin, &config)))
                .await
            else {
                break;
            };
            let Failure::Config(message) = &failure else {
                failures.push(failure);
                break;
            };
            let field = split_complaint(message).0;
            let original = remainder.original_path(field);
            // A field that was taken out is now missing.
            if !remainder.taken_fields.contains(&original) {
                failures.push(Failure::Config(message.replacen(field, &original, 1)));
            }
            if !remainder.take_out(field) {
                break;
            }
        }
        failures
    }

    /// How `policy` fails, or with none how `pause` does, unless the cause may be the sample's readings.
    async fn failure(&self, policy: Option<Policy>) -> Option<Failure> {
        let plan = Plan {
            limits: self.limits,
            policies: policy.into_iter().map(Arc::new).collect(),
            ..Plan::default()
        };
        let now = times::now();
        let mut machine = Machine::new(Arc::new(plan), self.world.clone(), self.control, None, now);
        let runs = machine.evaluate(self.library, now).await;
        match &machine.policies().next()?.health {
            Health::Failing(Failure::Other(_))
                if runs
                    .iter()
                    .any(|run| !run.evaluation.inputs_read.is_empty()) =>
            {
                None
            }
            Health::Failing(failure) => Some(failure.clone()),
            Health::Good | Health::Waiting => None,
        }
    }
}

/// A config less its faulty parts.
struct Remainder {
    config: Map<String, Value>,
    /// For each list, the places of the items that were taken out, each as it was at the time.
    taken_items: BTreeMap<String, Vec<usize>>,
    taken_fields: Vec<String>,
}

impl Remainder {
    fn new(config: Map<String, Value>) -> Self {
        Self {
            config,
            taken_items: BTreeMap::new(),
            taken_fields: Vec::new(),
        }
    }

    fn original_path(&self, field: &str) -> String {
        let Some((list, index, rest)) = list_item(field) else {
            return field.into();
        };
        let taken = self.taken_items.get(list).into_iter().flatten().rev();
        format!(
            "{list}[{}]{rest}",
            taken.fold(index, |index, &taken| index
                .saturating_add(usize::from(taken <= index)))
        )
    }

    /// Returns whether anything is left to check.
    fn take_out(&mut self, field: &str) -> bool {
        let Some((list, index, _)) = list_item(field) else {
            self.taken_fields.push(field.into());
            return self.config.remove(field).is_some();
        };
        let items = self.config.get_mut(list).and_then(Value::as_array_mut);
        // An empty list may be a fault of its own.
        let Some(items) = items.filter(|items| index < items.len() && items.len() > 1) else {
            return false;
        };
        items.remove(index);
        self.taken_items.entry(list.into()).or_default().push(index);
        true
    }
}

/// Splits `steps[1].cron` into `steps`, 1 and `.cron`.
fn list_item(field: &str) -> Option<(&str, usize, &str)> {
    let (list, rest) = field.split_once('[')?;
    let (index, rest) = rest.split_once(']')?;
    Some((list, index.parse().ok()?, rest))
}
