//! Warnings: what is legal, but seldom meant.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::{Map, Value};
use trimsail_api::{
    Fault, Faults, ScalerSpec,
    scaler::{Input, Source, target::HPA_KIND},
};
use trimsail_engine::calendar;
use trimsail_sandbox::BUILTIN_NAMES;

use crate::{
    manifests::{Manifest, Place},
    scalers::{SCHEDULE, config_field},
};

pub fn of_spec(spec: &ScalerSpec, now: Timestamp) -> Vec<Fault> {
    let mut doubts = Faults::default();
    if spec.policies.is_empty() && spec.min_replicas.is_none() && spec.max_replicas.is_none() {
        doubts.add(
            "spec",
            "it has no policy and no limit, so only a pause would ever scale its target; add spec.policies",
        );
    }
    // A built-in policy reads only the inputs that its config names.
    if spec
        .policies
        .iter()
        .all(|policy| BUILTIN_NAMES.contains(&policy.plugin.as_str()))
    {
        let configs = serde_json::json!(
            spec.policies
                .iter()
                .map(|policy| &policy.config)
                .collect::<Vec<_>>()
        )
        .to_string();
        for name in spec
            .inputs
            .keys()
            .filter(|name| !configs.contains(name.as_str()))
        {
            doubts.add(
                format!("spec.inputs.{name}"),
                "no policy reads it, though it is polled; use it or remove it",
            );
        }
    }
    for (name, input) in &spec.inputs {
        if let Some((field, fix)) = unreadable(input) {
            doubts.add(
                format!("spec.inputs.{name}.{field}"),
                format!("every reading would fail; {fix}"),
            );
        }
    }
    for (index, policy) in spec.policies.iter().enumerate() {
        if let Some((fallback, max)) = policy
            .fallback
            .zip(spec.max_replicas)
            .filter(|(fallback, max)| fallback.replicas > *max)
        {
            let message = format!(
                "maxReplicas {max} cuts {} short; change one of them",
                fallback.replicas
            );
            doubts.add(format!("spec.policies[{index}].fallback.replicas"), message);
        }
        if let Some(config) = policy.config.as_ref().filter(|_| policy.plugin == SCHEDULE) {
            of_schedule(config, spec, now, |field, message| {
                doubts.add(config_field(index, &field), message)
            });
        }
    }
    doubts.0
}

/// The field for which the host refuses to read an input, and the fix. It runs the rest of the Scaler all the same.
fn unreadable(input: &Input) -> Option<(&'static str, &'static str)> {
    let (field, name) = match input.source()? {
        Source::Resource(source) => {
            let is_known = matches!(source.name.as_str(), "cpu" | "memory");
            return (!is_known).then_some(("resource.name", "write cpu or memory"));
        }
        Source::PodsMetric(source) => ("podsMetric.metric.name", &source.metric.name),
        Source::ObjectMetric(source) => ("objectMetric.metric.name", &source.metric.name),
        Source::ExternalMetric(source) => ("externalMetric.metric.name", &source.metric.name),
        Source::Prometheus(_) | Source::Http(_) | Source::Watch(_) | Source::Pods => return None,
    };
    name.contains(['/', '%']).then_some((
        field,
        "write the name that the adapter serves, which has no / or % in it",
    ))
}

fn of_schedule(
    config: &Map<String, Value>,
    spec: &ScalerSpec,
    now: Timestamp,
    mut doubt: impl FnMut(String, String),
) {
    let zone = config
        .get("timeZone")
        .and_then(Value::as_str)
        .unwrap_or_default();
    let entries = |list: &str| {
        config
            .get(list)
            .and_then(Value::as_array)
            .map_or(&[][..], Vec::as_slice)
    };
    if entries("steps").len() == 1 && entries("windows").is_empty() {
        doubt(
            "steps[0]".into(),
            "a step stands until another fires, so this one always does; add one that ends it"
                .into(),
        );
    }
    for list in ["steps", "windows"] {
        for (index, entry) in entries(list).iter().enumerate() {
            let mut doubt =
                |field: &str, message: String| doubt(format!("{list}[{index}].{field}"), message);
            let words = entry["runat"]
                .as_str()
                .unwrap_or_default()
                .split_whitespace()
                .filter(|word| !word.contains('='));
            if let [second, minute, _, _, _] = words.collect::<Vec<_>>()[..] {
                let reading =
                    format!("its five fields start with second {second} and minute {minute}");
                doubt(
                    "runat",
                    format!(
                        "{reading}, unlike crontab's; if a minute and an hour are meant, put 0 in front"
                    ),
                );
            }
            if entry["until"]
                .as_str()
                .and_then(|until| calendar::parse_time(until, zone).ok())
                .is_some_and(|until| until < now)
            {
                doubt(
                    "until",
                    "it has passed, so the window will not open again; remove it or check the year"
                        .into(),
                );
            }
            for field in ["replicas", "min", "max"] {
                let Some(count) = entry[field].as_u64() else {
                    continue;
                };
                let above = spec
                    .max_replicas
                    .filter(|&max| field != "max" && count > u64::from(max))
                    .map(|max| format!("maxReplicas {max}"));
                let below = spec
                    .min_replicas
                    .filter(|&min| field != "min" && count < u64::from(min))
                    .map(|min| format!("minReplicas {min}"));
                if let Some(limit) = above.or(below) {
                    doubt(
                        field,
                        format!(
                            "{limit} keeps the count from reaching {count}; change one of them"
                        ),
                    );
                }
            }
        }
    }
}

/// A namespace, if the manifest has one, a kind and a name.
type Key<'a> = (Option<&'a str>, String, String);

/// What else is in the files.
pub struct Neighbours<'a> {
    plugins: HashSet<&'a str>,
    defined: HashMap<Key<'a>, Place>,
    scaled_by: HashMap<Key<'a>, &'a Manifest>,
}

impl<'a> Neighbours<'a> {
    pub fn new(manifests: &'a [Manifest]) -> Self {
        let plugins = manifests
            .iter()
            .filter(|manifest| manifest.kind() == "Plugin")
            .map(Manifest::name)
            .collect();
        let others = manifests
            .iter()
            .filter(|manifest| [HPA_KIND, "ScaledObject"].contains(&manifest.kind()));
        let scaled_by = others.filter_map(|other| {
            let target = &other.object["spec"]["scaleTargetRef"];
            let kind = target["kind"].as_str().unwrap_or("Deployment");
            Some((
                (
                    other.namespace(),
                    kind.into(),
                    target["name"].as_str()?.into(),
                ),
                other,
            ))
        });
        Self {
            plugins,
            defined: HashMap::new(),
            scaled_by: scaled_by.collect(),
        }
    }

    pub fn has_plugin(&self, name: &str) -> bool {
        self.plugins.contains(name)
    }

    /// How a Scaler clashes with the autoscalers in the files, and with the Scalers before it.
    pub fn clashes(&mut self, manifest: &'a Manifest, spec: &ScalerSpec) -> Option<Fault> {
        let own = (
            manifest.namespace(),
            manifest.kind().into(),
            manifest.name().into(),
        );
        if let Some(earlier) = self.defined.insert(own, manifest.place("")) {
            return Some(Fault::new(
                "metadata.name",
                format!("{earlier} has the same name, so one would replace the other"),
            ));
        }
        let (kind, name) = spec
            .target
            .kind
            .clone()
            .zip(spec.target.name.clone())
            .filter(|_| !spec.dry_run)?;
        let other = *self
            .scaled_by
            .entry((manifest.namespace(), kind, name))
            .or_insert(manifest);
        let fix = if other.kind() == HPA_KIND {
            "target that HPA instead, or remove it"
        } else {
            "keep one of them"
        };
        let message = format!(
            "{} {} at {} scales it too, which is a Conflict; {fix}",
            other.kind(),
            other.name(),
            other.place("")
        );
        (!std::ptr::eq(other, manifest)).then(|| Fault::new("spec.target", message))
    }
}
