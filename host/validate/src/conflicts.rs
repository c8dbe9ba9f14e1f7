//! Finds objects that share a name or a target.

use std::collections::HashMap;

use trimsail_api::{Fault, ScalerSpec, scaler::target::HPA_KIND};
use trimsail_manifests::{Location, Manifest};

/// A namespace, if the manifest has one, a kind and a name.
type Key<'a> = (Option<&'a str>, String, String);

/// The Scalers seen so far, and who scales each target.
pub struct Conflicts<'a> {
    defined: HashMap<Key<'a>, Location>,
    scaled_by: HashMap<Key<'a>, &'a Manifest>,
}

impl<'a> Conflicts<'a> {
    pub fn new(manifests: &'a [Manifest]) -> Self {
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
            defined: HashMap::new(),
            scaled_by: scaled_by.collect(),
        }
    }

    /// Records a Scaler, and returns its conflict with another autoscaler or with an earlier Scaler.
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
            other.location("")
        );
        (!std::ptr::eq(other, manifest)).then(|| Fault::new("spec.target", message))
    }
}
