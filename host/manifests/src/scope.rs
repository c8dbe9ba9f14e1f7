//! Which workloads a Scaler applies to, as far as manifests alone can tell.

use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use trimsail_api::{
    ScalerSpec,
    scaler::{
        Selection,
        target::{HPA_KIND, InstanceGroup, KindName},
    },
};
use trimsail_engine::Labels;

use crate::{Index, Manifest};

/// The label that the API server gives every namespace.
const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// The targets of one Scaler.
pub struct Scope {
    namespace: Option<String>,
    namespace_labels: Labels,
    targets: Targets,
}

enum Targets {
    /// A named object. An HPA stands for its workload, if its manifest is there to name that.
    Object {
        kind: KindName,
        name: String,
        labels: Labels,
    },
    InstanceGroup(InstanceGroup),
    Matching {
        kinds: Vec<KindName>,
        labels: Selector,
        namespaces: Option<Selector>,
    },
}

impl Scope {
    /// `None` if `spec.target` is not valid. An object with no manifest is taken to have no labels.
    pub fn of(namespace: Option<&str>, spec: &ScalerSpec, manifests: &Index) -> Option<Self> {
        let object = |kind: KindName, name: String| Targets::Object {
            labels: labels_of(manifests.find(&kind.kind, namespace, &name)),
            kind,
            name,
        };
        let targets = match spec.target.selection().ok()? {
            Selection::Workload { kind, name } => object(kind, name),
            Selection::Hpa { name } => {
                match manifests
                    .find(HPA_KIND, namespace, &name)
                    .and_then(workload_of)
                {
                    Some((kind, name)) => object(kind, name),
                    None => object(KindName::new("autoscaling/v2", HPA_KIND), name),
                }
            }
            Selection::InstanceGroup(group) => Targets::InstanceGroup(group),
            Selection::Matching {
                kinds,
                labels,
                namespaces,
            } => Targets::Matching {
                kinds,
                labels,
                namespaces,
            },
        };

        let manifest = namespace.and_then(|name| manifests.get("Namespace", None, name));
        let mut namespace_labels = labels_of(manifest);
        namespace_labels.extend(namespace.map(|name| (NAMESPACE_NAME_LABEL.into(), name.into())));
        Some(Self {
            namespace: namespace.map(String::from),
            namespace_labels,
            targets,
        })
    }

    pub fn is_selector(&self) -> bool {
        matches!(self.targets, Targets::Matching { .. })
    }

    /// Whether every target of `other` is one of ours.
    pub fn includes(&self, other: &Self) -> bool {
        use Targets::{InstanceGroup, Matching, Object};

        if !self.includes_namespaces_of(other) {
            return false;
        }
        match (&self.targets, &other.targets) {
            (
                Object { kind, name, .. },
                Object {
                    kind: theirs,
                    name: other,
                    ..
                },
            ) => name == other && may_be_same(kind, theirs),
            (InstanceGroup(ours), InstanceGroup(theirs)) => ours == theirs,
            (
                Matching { kinds, labels, .. },
                Object {
                    kind,
                    labels: theirs,
                    ..
                },
            ) => lists(kinds, kind) && labels.matches(theirs),
            (
                Matching { kinds, labels, .. },
                Matching {
                    kinds: theirs,
                    labels: narrower,
                    ..
                },
            ) => theirs.iter().all(|kind| lists(kinds, kind)) && is_implied_by(labels, narrower),
            _ => false,
        }
    }

    fn includes_namespaces_of(&self, other: &Self) -> bool {
        match (self.namespace_selector(), other.namespace_selector()) {
            (None, None) => self.namespace == other.namespace,
            (None, Some(_)) => false,
            (Some(ours), None) => ours.matches(&other.namespace_labels),
            (Some(ours), Some(theirs)) => is_implied_by(ours, theirs),
        }
    }

    fn namespace_selector(&self) -> Option<&Selector> {
        match &self.targets {
            Targets::Matching { namespaces, .. } => namespaces.as_ref(),
            Targets::Object { .. } | Targets::InstanceGroup(_) => None,
        }
    }
}

/// The kind and name of what an HPA scales.
pub fn workload_of(hpa: &Manifest) -> Option<(KindName, String)> {
    let scaled = &hpa.object["spec"]["scaleTargetRef"];
    let api_version = scaled["apiVersion"].as_str().unwrap_or("apps/v1");
    let kind = KindName::new(api_version, scaled["kind"].as_str()?);
    Some((kind, scaled["name"].as_str()?.into()))
}

fn labels_of(manifest: Option<&Manifest>) -> Labels {
    let labels = manifest.and_then(|it| Labels::deserialize(&it.object["metadata"]["labels"]).ok());
    labels.unwrap_or_default()
}

/// A kind with no group may be in any.
fn may_be_same(a: &KindName, b: &KindName) -> bool {
    a.kind == b.kind && (a.group == b.group || a.group.is_none() || b.group.is_none())
}

fn lists(kinds: &[KindName], kind: &KindName) -> bool {
    kinds.iter().any(|listed| may_be_same(listed, kind))
}

/// Whether `narrower` makes every demand that `selector` does.
fn is_implied_by(selector: &Selector, narrower: &Selector) -> bool {
    let demands: Vec<_> = narrower.clone().into_iter().collect();
    selector.clone().into_iter().all(|it| demands.contains(&it))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::parse;

    const OBJECTS: &str = "
- {kind: Namespace, metadata: {name: shop, labels: {env: dev}}}
- {kind: Deployment, metadata: {name: web, namespace: shop, labels: {tier: front}}}
- {kind: HorizontalPodAutoscaler, metadata: {name: h, namespace: shop},
   spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
";
    const WEB: &str = "shop {kind: Deployment, name: web}";
    const HPA: &str = "shop {kind: HorizontalPodAutoscaler, name: h}";
    const ALL: &str = "shop {selector: {}}";
    const FRONT: &str = "shop {selector: {matchLabels: {tier: front}}}";
    const DEV: &str = "admin {selector: {}, namespaceSelector: {matchLabels: {env: dev}}}";

    /// `text` is a namespace, and then a `spec.target`.
    fn scope(text: &str) -> Scope {
        let (namespace, target) = text.split_once(' ').unwrap();
        let spec = ScalerSpec {
            target: serde_saphyr::from_str(target).unwrap(),
            ..ScalerSpec::default()
        };
        let manifests = parse("f", OBJECTS).unwrap();
        Scope::of(Some(namespace), &spec, &Index::new(&manifests)).unwrap()
    }

    #[test]
    fn a_scope_includes_the_targets_that_it_is_sure_to_match() {
        for (outer, inner) in [
            (
                WEB,
                "shop {apiVersion: apps/v1, kind: Deployment, name: web}",
            ),
            (WEB, HPA),
            (HPA, WEB),
            (FRONT, HPA),
            (ALL, "shop {kind: StatefulSet, name: unlisted}"),
            (ALL, FRONT),
            (DEV, WEB),
            (DEV, FRONT),
            ("admin {selector: {}, namespaceSelector: {}}", DEV),
        ] {
            assert!(scope(outer).includes(&scope(inner)), "{outer}, {inner}");
        }
    }

    #[test]
    fn it_does_not_include_another_name_namespace_kind_or_label() {
        for (outer, inner) in [
            (WEB, "shop {kind: Deployment, name: db}"),
            (WEB, "bank {kind: Deployment, name: web}"),
            (WEB, ALL),
            (FRONT, "shop {kind: Deployment, name: unlisted}"),
            (ALL, "shop {kind: Rollout, name: web}"),
            (FRONT, ALL),
            (DEV, "bank {selector: {}}"),
            ("admin {selector: {}}", DEV),
        ] {
            assert!(!scope(outer).includes(&scope(inner)), "{outer}, {inner}");
        }
    }
}
