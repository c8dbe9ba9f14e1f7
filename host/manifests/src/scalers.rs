//! Finds the valid Scalers among manifests.

use std::{fmt, sync::Arc};

use jiff::tz::TimeZone;
use trimsail_api::{Scaler, ScalerSpec};
use trimsail_engine::{Failure, Plan, Rule, RuleId, calendar};
use trimsail_sandbox::closest;

use crate::{check::check, foreign, manifest::Manifest, policy_faults::fault_of, problem::Problem};

pub const SCHEDULE: &str = "schedule";

/// A Scaler that the host would run.
pub struct CheckedScaler<'a> {
    pub manifest: &'a Manifest,
    pub scaler: Scaler,
    pub plan: Plan,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Vec<Problem>),
    #[error(
        "there is no Scaler in the files; `trimsail import` makes one from another autoscaler's manifest"
    )]
    NoScaler,
    #[error("there is no Scaler {0} in the files")]
    NotFound(String),
    #[error("there is no Scaler {name} in the files; did you mean {meant}?")]
    Misspelt { name: String, meant: String },
}

/// The Scalers among `manifests`, or only the one called `only`. The error lists every fault in
/// them.
pub fn read<'a>(
    manifests: &'a [Manifest],
    only: Option<&str>,
) -> Result<Vec<CheckedScaler<'a>>, ReadError> {
    let mut scalers = Vec::new();
    let mut problems = Vec::new();
    let is_wanted = |manifest: &&Manifest| only.is_none_or(|name| manifest.name() == name);
    for manifest in manifests.iter().filter(is_wanted) {
        let Some(findings) = check(manifest) else {
            continue;
        };
        for fault in findings.faults {
            problems.push(manifest.problem(&fault.field, fault.message));
        }
        if let Some(scaler) = findings.scaler
            && let Ok(plan) = scaler.spec.plan()
        {
            scalers.push(CheckedScaler {
                manifest,
                scaler,
                plan,
            });
        }
    }

    if !problems.is_empty() {
        return Err(ReadError::Invalid(problems));
    }
    if scalers.is_empty() {
        return Err(only.map_or(ReadError::NoScaler, |name| not_found(manifests, name)));
    }
    Ok(scalers)
}

fn not_found(manifests: &[Manifest], name: &str) -> ReadError {
    let others = manifests
        .iter()
        .map(Manifest::name)
        .filter(|known| *known != name);
    match closest(name, others) {
        Some(meant) => ReadError::Misspelt {
            name: name.into(),
            meant: meant.into(),
        },
        None => ReadError::NotFound(name.into()),
    }
}

/// The zone of a Scaler's first schedule that names one.
pub fn zone(spec: &ScalerSpec) -> Option<TimeZone> {
    spec.policies
        .iter()
        .find_map(|policy| calendar::zone(policy.config.as_ref()?.get("timeZone")?.as_str()?).ok())
}

impl CheckedScaler<'_> {
    /// Such as `shop/web`, or `web` where the manifest has no namespace.
    pub fn name(&self) -> String {
        let name = self.scaler.metadata.name.as_deref().unwrap_or_default();
        self.manifest
            .namespace()
            .map_or_else(|| name.into(), |namespace| format!("{namespace}/{name}"))
    }

    pub fn rule_id(&self) -> RuleId {
        let name = self.scaler.metadata.name.as_deref().unwrap_or_default();
        RuleId::new(self.manifest.namespace().unwrap_or("default"), name)
    }

    /// The Scaler as the engine takes it.
    pub fn rule(&self) -> Rule {
        let Scaler { metadata, spec, .. } = &self.scaler;
        Rule {
            id: self.rule_id(),
            priority: spec.priority,
            is_selector: spec.target.selector.is_some(),
            annotations: Arc::new(metadata.annotations.clone().unwrap_or_default()),
            ..Rule::of(self.plan.clone())
        }
    }

    /// A policy's failure, at the line that it is about.
    pub fn problem(&self, policy: &str, failure: &Failure) -> Problem {
        let index = self
            .plan
            .policies
            .iter()
            .position(|listed| listed.name == policy);
        let fault = fault_of(index, failure);
        let field = foreign::source_of(self.manifest, &fault.field);
        self.manifest.problem(&field, fault.message)
    }
}

impl fmt::Display for CheckedScaler<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scaler {}", self.name())
    }
}
