//! HorizontalPodAutoscaler, and the parts of one that KEDA's ScaledObject has too.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trimsail_api::{
    ScalerSpec,
    compat::{Field, metric, policy, scale_target},
    scaler::{
        BehaviorSpec, Input, PolicySpec,
        behavior::{RateSpec, RulesSpec},
        input::ResourceSource,
    },
};
use trimsail_engine::units::parse_quantity;

/// What an HPA with no metrics aims for.
const DEFAULT_CPU_PERCENT: u32 = 80;
const AS_V2: &str = "export it as autoscaling/v2, with kubectl get hpa.v2.autoscaling -o yaml";

/// A Scaler's inputs, while they are being named.
#[derive(Default)]
pub(crate) struct Inputs(pub BTreeMap<String, Input>);

/// An HPA's `behavior`, which a Scaler keeps in two places.
pub(crate) struct Behavior {
    pub damping: Option<BehaviorSpec>,
    tolerance: Option<Value>,
}

pub(crate) fn translate(root: &Field<'_>) -> Option<ScalerSpec> {
    if root.get("apiVersion").peek() == "autoscaling/v2beta1" {
        return root
            .get("apiVersion")
            .refuse(format!("its metrics have an older form; {AS_V2}"));
    }
    for hidden in ["metrics", "behavior"] {
        let annotation = root.annotation(&format!("autoscaling.alpha.kubernetes.io/{hidden}"));
        if annotation.is_present() {
            annotation.fault(format!(
                "autoscaling/v1 has no field for its {hidden}; {AS_V2}"
            ));
        }
    }
    let spec = root.get("spec");
    let target = scale_target(&spec.get("scaleTargetRef"));
    let min_replicas = spec.get("minReplicas").count().or(Some(1));
    let max_replicas = spec
        .get("maxReplicas")
        .required("an HPA needs it")
        .and_then(Field::count);
    let behavior = Behavior::read(&spec.get("behavior"));

    let mut inputs = Inputs::default();
    let mut metrics: Vec<_> = spec
        .get("metrics")
        .items()
        .iter()
        .filter_map(|one| metric(one, &mut inputs))
        .collect();
    if metrics.is_empty() {
        let percent = spec.get("targetCPUUtilizationPercentage");
        let percent = if percent.is_present() {
            percentage(&percent)
        } else {
            Some(DEFAULT_CPU_PERCENT.into())
        };
        metrics.push(json!({"input": inputs.add("cpu", resource("cpu", None)), "averageUtilization": percent}));
    }
    spec.finish(target.map(|target| ScalerSpec {
        target,
        min_replicas,
        max_replicas,
        inputs: inputs.0,
        policies: vec![behavior.policy(&metrics)],
        behavior: behavior.damping,
        ..ScalerSpec::default()
    }))
}

fn metric(spec: &Field<'_>, inputs: &mut Inputs) -> Option<Value> {
    let metric::Metric {
        input,
        name,
        target,
    } = metric::read(spec)?;
    let key = goal(
        &target.get("type"),
        &target
            .get("type")
            .required_text("write one such as AverageValue")?,
        &input,
    )?;
    Some(json!({"input": inputs.add(&name, input), key: level(&target.get(key), key)?}))
}

/// The field of an `hpa` metric for a type of target, if that type suits the input.
pub(crate) fn goal(field: &Field<'_>, kind: &str, input: &Input) -> Option<&'static str> {
    let suitable: &[_] = match input {
        Input {
            resource: Some(_), ..
        } => &[
            ("Utilization", "averageUtilization"),
            ("AverageValue", "averageValue"),
        ],
        Input {
            pods_metric: Some(_),
            ..
        } => &[("AverageValue", "averageValue")],
        _ => &[("AverageValue", "averageValue"), ("Value", "value")],
    };
    suitable
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(kind))
        .map(|&(_, key)| key)
        .or_else(|| {
            let names: Vec<_> = suitable.iter().map(|&(name, _)| name).collect();
            field.refuse(format!(
                "{kind:?} does not suit this metric; write {}",
                names.join(" or ")
            ))
        })
}

/// The value for the field `key` of an `hpa` metric.
pub(crate) fn level(field: &Field<'_>, key: &str) -> Option<Value> {
    field.required("write the level to aim for")?;
    if key == "averageUtilization" {
        return percentage(field);
    }
    let (written, value) = quantity(field)?;
    if value > 0.0 {
        Some(written)
    } else {
        field.refuse("it must be above 0")
    }
}

fn percentage(field: &Field<'_>) -> Option<Value> {
    match field.count()? {
        0 => field.refuse("it must be above 0"),
        percent => Some(percent.into()),
    }
}

/// A quantity that is not negative: as a Scaler should have it, and its value.
pub(crate) fn quantity(field: &Field<'_>) -> Option<(Value, f64)> {
    let text = field.text()?;
    let value = field.check(parse_quantity(text.trim()))?;
    let written = serde_json::from_str(&text).unwrap_or_else(|_| text.trim().into());
    if value >= 0.0 {
        Some((written, value))
    } else {
        field.refuse("it must not be negative")
    }
}

pub(crate) fn resource(name: &str, container: Option<String>) -> Input {
    Input {
        resource: Some(ResourceSource {
            name: name.into(),
            container,
        }),
        ..Input::default()
    }
}

impl Inputs {
    /// Adds an input under a name like `hint`, and returns that name.
    pub fn add(&mut self, hint: &str, input: Input) -> String {
        if let Some((name, _)) = self.0.iter().find(|(_, known)| **known == input) {
            return name.clone();
        }
        let words = hint
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let plain = format!(
            "{:.40}",
            words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
        );
        let plain = if plain.is_empty() {
            "metric"
        } else {
            plain.trim_end_matches('-')
        };
        let name = if self.0.contains_key(plain) {
            format!("{plain}-{}", self.0.len() + 1)
        } else {
            plain.into()
        };
        if self.0.contains_key(&name) {
            return self.add(&format!("{}-{name}", self.0.len()), input);
        }
        self.0.insert(name.clone(), input);
        name
    }
}

impl Behavior {
    pub fn read(behavior: &Field<'_>) -> Self {
        let sides = ["scaleUp", "scaleDown"].map(|side| behavior.get(side));
        let [scale_up, scale_down] = sides.each_ref().map(rules);
        let [up, down] = sides
            .each_ref()
            .map(|side| quantity(&side.get("tolerance")).map(|(written, _)| written));
        Self {
            damping: Some(BehaviorSpec {
                immediate: false,
                scale_up,
                scale_down,
            })
            .filter(|it| *it != BehaviorSpec::default()),
            tolerance: (up.is_some() || down.is_some()).then(|| json!({"up": up, "down": down})),
        }
    }

    pub fn policy(&self, metrics: &[Value]) -> PolicySpec {
        policy(
            "hpa",
            json!({"metrics": metrics, "tolerance": self.tolerance}),
        )
    }
}

fn rules(side: &Field<'_>) -> Option<RulesSpec> {
    let within = |field: &Field<'_>, least: u32, most: u32| match field.count()? {
        count if (least..=most).contains(&count) => Some(count),
        _ => field.refuse(format!("it must be from {least} to {most}")),
    };
    let rate = |rate: &Field<'_>| {
        let [unit, value, period] = ["type", "value", "periodSeconds"].map(|name| rate.get(name));
        Some(RateSpec {
            unit: unit.required("write Pods or Percent")?.decode()?,
            value: within(
                value.required("write the largest change")?,
                1,
                i32::MAX.unsigned_abs(),
            )?,
            period_seconds: within(period.required("write the period's length")?, 1, 1800)?,
        })
    };
    let rules = RulesSpec {
        stabilization_window_seconds: within(&side.get("stabilizationWindowSeconds"), 0, 3600),
        select_policy: side.get("selectPolicy").decode(),
        policies: side
            .get("policies")
            .items()
            .iter()
            .filter_map(rate)
            .collect(),
    };
    Some(rules).filter(|rules| *rules != RulesSpec::default())
}
