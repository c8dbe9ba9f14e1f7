//! Finds objects that share a name or a target.

use std::collections::HashMap;

use trimsail_api::{Fault, ScalerSpec, scaler::target::HPA_KIND};
use trimsail_manifests::{Index, Location, Manifest, scope::Scope};

const KEDA_KIND: &str = "ScaledObject";

/// A namespace, if the manifest has one, a kind and a name.
type Key<'a> = (Option<&'a str>, String, String);

/// The Scalers seen so far, and who scales each target.
pub struct Conflicts<'a> {
    index: &'a Index<'a>,
    defined: HashMap<Key<'a>, Location>,
    scaled_by: HashMap<Key<'a>, &'a Manifest>,
    /// Those with no priority.
    selectors: Vec<(&'a Manifest, Scope)>,
}

impl<'a> Conflicts<'a> {
    pub fn new(index: &'a Index<'a>) -> Self {
        let others = index
            .iter()
            .filter(|manifest| [HPA_KIND, KEDA_KIND].contains(&manifest.kind()));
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
            index,
            defined: HashMap::new(),
            scaled_by: scaled_by.collect(),
            selectors: Vec::new(),
        }
    }

    /// Records a Scaler, and returns its conflict with another autoscaler or with an earlier
    /// Scaler.
    pub fn add(&mut self, manifest: &'a Manifest, spec: &ScalerSpec) -> Option<Fault> {
        let own = (
            manifest.namespace(),
            manifest.kind().into(),
            manifest.name().into(),
        );
        if let Some(earlier) = self.defined.insert(own, manifest.location("")) {
            return Some(Fault::new(
                "metadata.name",
                format!("{earlier} has the same name, so one would replace the other"),
            ));
        }
        if spec.dry_run {
            return None;
        }
        let message = match spec.target.selector {
            None => self.add_named(manifest, spec),
            Some(_) => self.add_selector(manifest, spec),
        };
        message.map(|message| Fault::new("spec.target", message))
    }

    fn add_named(&mut self, manifest: &'a Manifest, spec: &ScalerSpec) -> Option<String> {
        let (kind, name) = spec.target.kind.clone().zip(spec.target.name.clone())?;
        let key = (manifest.namespace(), kind, name);
        let other = if spec.priority.is_some() {
            // A layer applies over another Scaler, and through an HPA.
            *self
                .scaled_by
                .get(&key)
                .filter(|other| other.kind() == KEDA_KIND)?
        } else {
            *self.scaled_by.entry(key).or_insert(manifest)
        };

        let fix = match other.kind() {
            HPA_KIND => "target that HPA instead, or remove it",
            KEDA_KIND => "keep one of them",
            _ => "keep one of them, or set spec.priority on the one that should apply on top",
        };
        let other = Some(other).filter(|other| !std::ptr::eq(*other, manifest))?;
        Some(format!(
            "{} scales it too, which is a Conflict; {fix}",
            describe(other)
        ))
    }

    /// Reports only a sure overlap, where one selector matches all that the other does.
    fn add_selector(&mut self, manifest: &'a Manifest, spec: &ScalerSpec) -> Option<String> {
        if spec.priority.is_some() {
            return None;
        }
        let scope = Scope::of(manifest.namespace(), spec, self.index)?;
        let mut earlier = self.selectors.iter();
        let overlap = earlier.find(|(_, other)| other.includes(&scope) || scope.includes(other));
        let message = overlap.map(|(other, _)| {
            format!(
                "{} selects the same workloads, so the newer of the two is Hidden on them; set \
                 spec.priority on the one that should apply on top",
                describe(other)
            )
        });
        self.selectors.push((manifest, scope));
        message
    }
}

fn describe(manifest: &Manifest) -> String {
    format!(
        "{} {} at {}",
        manifest.kind(),
        manifest.name(),
        manifest.location("")
    )
}
