//! Finds the Scalers in manifests, and checks them as the API server and the host would.

pub mod foreign;
pub mod plugins;

mod schema;

use std::fmt;

use anyhow::bail;
use jiff::tz::TimeZone;
use serde::de::DeserializeOwned;
use serde_json::Value;
use trimsail_api::{Fault, Faults, Plugin, Scaler, ScalerSpec};
use trimsail_engine::{Failure, Plan, calendar};
use trimsail_sandbox::closest;

use crate::manifests::{Manifest, Problem};

pub const SCHEDULE: &str = "schedule";

/// A Scaler that the host would run.
pub struct Checked<'a> {
    pub manifest: &'a Manifest,
    pub scaler: Scaler,
    pub plan: Plan,
}

/// What one manifest came to.
#[derive(Default)]
pub struct Examined {
    /// What is left of its Scaler without the fields that the schema refuses, if that still is one.
    pub scaler: Option<Scaler>,
    pub faults: Vec<Fault>,
    pub warnings: Vec<Fault>,
}

/// The Scalers among `manifests`, or only the one called `only`. The error lists every fault in them.
pub fn read<'a>(manifests: &'a [Manifest], only: Option<&str>) -> anyhow::Result<Vec<Checked<'a>>> {
    let (mut found, mut problems) = (Vec::new(), Vec::new());
    for manifest in manifests
        .iter()
        .filter(|manifest| only.is_none_or(|name| manifest.name() == name))
    {
        let Some(Examined { scaler, faults, .. }) = examine(manifest) else {
            continue;
        };
        problems.extend(
            faults
                .iter()
                .map(|fault| manifest.problem(&fault.field, &fault.message).to_string()),
        );
        found.extend(scaler.and_then(|scaler| {
            Some(Checked {
                manifest,
                plan: scaler.spec.plan().ok()?,
                scaler,
            })
        }));
    }
    match only {
        _ if !problems.is_empty() => bail!("{}", problems.join("\n")),
        _ if !found.is_empty() => Ok(found),
        None => {
            bail!(
                "there is no Scaler in the files; `trimsail import` makes one from another autoscaler's manifest"
            )
        }
        Some(name) => {
            let meant = closest(
                name,
                manifests
                    .iter()
                    .map(Manifest::name)
                    .filter(|known| *known != name),
            );
            bail!(
                "there is no Scaler {name} in the files{}",
                meant
                    .map(|meant| format!("; did you mean {meant}?"))
                    .unwrap_or_default()
            )
        }
    }
}

/// `None` for a kind that is not trimsail's business.
pub fn examine(manifest: &Manifest) -> Option<Examined> {
    let mut examined = foreign::examine(manifest).or_else(|| examine_own(manifest))?;
    let faults = examined
        .scaler
        .as_ref()
        .and_then(|scaler| scaler.spec.plan().err());
    examined.add_all(faults);
    Some(examined)
}

fn examine_own(manifest: &Manifest) -> Option<Examined> {
    let (object, faults) = schema::check(manifest)?;
    let mut examined = Examined {
        faults,
        ..Examined::default()
    };
    if manifest.kind() == "Scaler" {
        examined.scaler = examined.decode(object);
    } else if manifest.kind() == "Plugin" {
        let faults = examined
            .decode::<Plugin>(object)
            .and_then(|plugin| plugin.spec.check(manifest.name()).err());
        examined.add_all(faults);
    }
    Some(examined)
}

impl Examined {
    /// Adds a fault, unless it only follows from one in the same field or in a field within it.
    pub fn add(&mut self, fault: Fault) {
        if !self
            .faults
            .iter()
            .any(|known| is_within(&known.field, &fault.field))
        {
            self.faults.push(fault);
        }
    }

    fn add_all(&mut self, faults: Option<Faults>) {
        faults
            .into_iter()
            .flat_map(|faults| faults.0)
            .for_each(|fault| self.add(fault));
    }

    fn decode<T: DeserializeOwned>(&mut self, object: Value) -> Option<T> {
        let decoded = serde_path_to_error::deserialize(object);
        decoded
            .map_err(|error| {
                self.add(Fault::new(
                    error.path().to_string().trim_start_matches('.'),
                    error.inner().to_string(),
                ))
            })
            .ok()
    }
}

fn is_within(field: &str, outer: &str) -> bool {
    outer.is_empty()
        || field
            .strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The zone of a Scaler's first schedule that names one.
pub fn zone(spec: &ScalerSpec) -> Option<TimeZone> {
    spec.policies
        .iter()
        .find_map(|policy| calendar::zone(policy.config.as_ref()?.get("timeZone")?.as_str()?).ok())
}

/// Splits a plugin's complaint, such as `steps[0].cron: it never fires`, into the field of its config and the rest.
pub fn split_complaint(message: &str) -> (&str, &str) {
    let (first, rest) = message.split_once(' ').unwrap_or((message, ""));
    let is_path = |path: &&str| {
        path.chars()
            .all(|c| c.is_alphanumeric() || "._-[]".contains(c))
    };
    let field = first
        .strip_prefix("config.")
        .or_else(|| first.ends_with(':').then_some(first));
    match field
        .map(|field| field.trim_end_matches(':'))
        .filter(is_path)
    {
        Some("config") => ("", rest),
        Some(field) => (field, rest),
        None => ("", message),
    }
}

/// The path in a manifest of a field of a policy's config. The empty field is the config itself.
pub fn config_field(policy: usize, field: &str) -> String {
    format!("spec.policies[{policy}].config.{field}")
        .trim_end_matches('.')
        .into()
}

/// Which field a failure is about, of the listed policy at that place or else of `pause`.
pub fn blame(policy: Option<usize>, failure: &Failure) -> Fault {
    match (policy, failure) {
        (Some(index), Failure::Config(message)) => {
            let (field, rest) = split_complaint(message);
            let is_predicate = ["is ", "must ", "has "]
                .iter()
                .any(|verb| rest.starts_with(verb));
            Fault::new(
                config_field(index, field),
                if is_predicate {
                    format!("it {rest}")
                } else {
                    rest.into()
                },
            )
        }
        (Some(index), Failure::Missing(message)) => {
            Fault::new(format!("spec.policies[{index}].plugin"), message)
        }
        (Some(index), Failure::Other(message)) => {
            Fault::new(format!("spec.policies[{index}]"), message)
        }
        (None, failure) => Fault::new("metadata.annotations", failure.to_string()),
    }
}

impl Checked<'_> {
    /// Such as `shop/web`, or `web` where the manifest has no namespace.
    pub fn name(&self) -> String {
        let name = self.scaler.metadata.name.as_deref().unwrap_or_default();
        self.manifest
            .namespace()
            .map_or_else(|| name.into(), |namespace| format!("{namespace}/{name}"))
    }

    /// A policy's failure, at the line that it is about.
    pub fn problem(&self, policy: &str, failure: &Failure) -> Problem {
        let fault = blame(
            self.plan
                .policies
                .iter()
                .position(|listed| listed.name == policy),
            failure,
        );
        self.manifest.problem(
            &foreign::source_of(self.manifest, &fault.field),
            fault.message,
        )
    }
}

impl fmt::Display for Checked<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scaler {}", self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_names_its_field_or_none() {
        for (message, expected) in [
            (
                "steps[0].cron: it never fires",
                ("steps[0].cron", "it never fires"),
            ),
            (
                "config.steps[1].mim is not a known field",
                ("steps[1].mim", "is not a known field"),
            ),
            ("config: too many", ("", "too many")),
            (
                "there is no input \"q\": add it",
                ("", "there is no input \"q\": add it"),
            ),
        ] {
            assert_eq!(split_complaint(message), expected);
        }
    }
}
