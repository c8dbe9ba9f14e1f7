//! Checks each policy's config by running its plugin on an example snapshot.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde_json::{Map, Value};
use trimsail_api::{Fault, Scaler, scaler::PolicySpec};
use trimsail_engine::{
    Failure, Health, Labels, Limits, Machine, Match, Observation, PAUSE, Plan, Policy, Rule, Run,
};
use trimsail_manifests::{
    Findings, Index,
    policy_faults::{fault_of, split_config_error},
};
use trimsail_sandbox::{Library, closest};
use trimsail_simulate::{Readings, SimulatedTarget};

/// How many faults are looked for in one config.
const MAX_FAULTS: usize = 50;

struct ConfigChecker<'a> {
    library: &'a Library,
    limits: Limits,
    annotations: Arc<Labels>,
    observation: Observation,
    readings: Readings,
    now: Timestamp,
}

pub async fn check(
    scaler: &Scaler,
    library: &Library,
    manifests: &Index<'_>,
    now: Timestamp,
    findings: &mut Findings,
) {
    let spec = &scaler.spec;
    let Ok((observation, readings)) = SimulatedTarget::example(scaler, now) else {
        return;
    };
    let checker = ConfigChecker {
        library,
        limits: Limits {
            min: spec.min_replicas,
            max: spec.max_replicas,
        },
        annotations: Arc::new(scaler.metadata.annotations.clone().unwrap_or_default()),
        observation,
        readings,
        now,
    };
    findings.faults.extend(
        checker
            .failure(None)
            .await
            .map(|failure| fault_of(None, &failure)),
    );

    for (index, policy) in spec
        .policies
        .iter()
        .enumerate()
        .filter(|(_, policy)| policy.plugin != PAUSE)
    {
        for failure in checker.failures(policy).await {
            let Fault { field, message } = fault_of(Some(index), &failure);
            let is_absent = matches!(failure, Failure::Missing(_))
                && !library.names().contains(&policy.plugin.as_str());
            let has_manifest = manifests.find("Plugin", None, &policy.plugin).is_some();

            if is_absent && has_manifest {
                let message = format!(
                    "its config is not checked; pass --plugin-dir with {}.wasm in it",
                    policy.plugin
                );
                findings.warnings.push(Fault { field, message });
            } else if is_absent && closest(&policy.plugin, library.names()).is_none() {
                findings.add(Fault::new(
                    field,
                    format!("{message}, or add its Plugin manifest to -f"),
                ));
            } else {
                findings.faults.push(Fault { field, message });
            }
        }
    }
}

impl ConfigChecker<'_> {
    /// A plugin names only its first fault, so the part that it names is removed and it is asked
    /// again.
    async fn failures(&self, policy: &PolicySpec) -> Vec<Failure> {
        let (mut reduced, mut failures) = (
            ReducedConfig::new(policy.config.clone().unwrap_or_default()),
            Vec::new(),
        );
        while failures.len() < MAX_FAULTS {
            let config = Value::Object(reduced.config.clone()).to_string();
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
            let field = split_config_error(message).0;
            let original = reduced.original_path(field);
            // A field that was removed is now missing.
            if !reduced.removed_fields.contains(&original) {
                failures.push(Failure::Config(message.replacen(field, &original, 1)));
            }
            if !reduced.remove(field) {
                break;
            }
        }
        failures
    }

    /// How `policy` fails, or with none how `pause` does, unless the cause may be the example's
    /// readings.
    async fn failure(&self, policy: Option<Policy>) -> Option<Failure> {
        let plan = Plan {
            limits: self.limits,
            policies: policy.into_iter().map(Arc::new).collect(),
            ..Plan::default()
        };
        let rule = Arc::new(Rule {
            annotations: self.annotations.clone(),
            ..Rule::of(plan)
        });
        let applied = Match {
            inputs: self.readings.clone(),
            ..Match::new(rule.clone())
        };

        let mut machine = Machine::new(&self.observation, vec![applied], None, self.now);
        let mut has_read_input = false;
        let on_run = |_: &_, run: Run| has_read_input |= !run.evaluation.inputs_read.is_empty();
        machine.evaluate(self.library, self.now, on_run).await;
        match &machine.policies(&rule.id).next()?.health {
            Health::Failing(Failure::Other(_)) if has_read_input => None,
            Health::Failing(failure) => Some(failure.clone()),
            Health::Good | Health::Waiting => None,
        }
    }
}

/// A config less its faulty parts.
struct ReducedConfig {
    config: Map<String, Value>,
    /// For each list, the indexes of the items that were removed, each as it was at the time.
    removed_items: BTreeMap<String, Vec<usize>>,
    removed_fields: Vec<String>,
}

impl ReducedConfig {
    fn new(config: Map<String, Value>) -> Self {
        Self {
            config,
            removed_items: BTreeMap::new(),
            removed_fields: Vec::new(),
        }
    }

    fn original_path(&self, field: &str) -> String {
        let Some((list, index, rest)) = list_item(field) else {
            return field.into();
        };
        let removed = self.removed_items.get(list).into_iter().flatten().rev();
        format!(
            "{list}[{}]{rest}",
            removed.fold(index, |index, &removed| index
                .saturating_add(usize::from(removed <= index)))
        )
    }

    /// Returns whether anything is left to check.
    fn remove(&mut self, field: &str) -> bool {
        let Some((list, index, _)) = list_item(field) else {
            self.removed_fields.push(field.into());
            return self.config.remove(field).is_some();
        };
        let items = self.config.get_mut(list).and_then(Value::as_array_mut);
        // An empty list may be a fault of its own.
        let Some(items) = items.filter(|items| index < items.len() && items.len() > 1) else {
            return false;
        };
        items.remove(index);
        self.removed_items
            .entry(list.into())
            .or_default()
            .push(index);
        true
    }
}

/// Splits `steps[1].cron` into `steps`, 1 and `.cron`.
fn list_item(field: &str) -> Option<(&str, usize, &str)> {
    let (list, rest) = field.split_once('[')?;
    let (index, rest) = rest.split_once(']')?;
    Some((list, index.parse().ok()?, rest))
}
