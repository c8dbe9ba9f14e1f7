//! Scalers in the making. Two systems may share a workload, but two Scalers may not, so drafts are joined here.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};
use trimsail_api::{
    Scaler, ScalerSpec,
    compat::{Field, Weight, carried_annotations, policy},
    scaler::{PolicySpec, target::HPA_KIND},
};

use super::remark;
use crate::manifests::{Manifest, Problem};

pub(super) struct Draft<'a> {
    source: &'a Manifest,
    pub name: String,
    pub namespace: Option<String>,
    pub annotations: BTreeMap<String, String>,
    pub spec: ScalerSpec,
}

/// A namespace, a kind and a name.
type Identity = (Option<String>, String, String);

impl<'a> Draft<'a> {
    /// With the name and the namespace of its source.
    pub fn new(source: &'a Manifest, spec: ScalerSpec) -> Self {
        let (name, namespace) = (source.name().into(), source.namespace().map(Into::into));
        Self {
            source,
            name,
            namespace,
            annotations: carried_annotations(&source.object),
            spec,
        }
    }

    /// Whether it is a valid Scaler.
    pub fn check(&self, root: &Field<'_>) -> bool {
        let plan = self
            .spec
            .plan()
            .map_err(|faults| format!("its Scaler would not be valid: {faults}"));
        root.get("metadata")
            .get("name")
            .required_text("give the object a name")
            .is_some()
            && root.check(plan).is_some()
    }

    fn target(&self) -> Option<Identity> {
        Some((
            self.namespace.clone(),
            self.spec.target.kind.clone()?,
            self.spec.target.name.clone()?,
        ))
    }

    fn is_schedule(&self) -> bool {
        self.spec.min_replicas.is_none()
            && self
                .spec
                .policies
                .iter()
                .all(|policy| policy.plugin == "schedule")
    }

    /// Takes on another draft's schedule. Limits would beat it, so they make room.
    fn absorb(&mut self, other: Self) {
        let spec = &mut self.spec;
        let floor = spec
            .min_replicas
            .take_if(|min| *min > 0)
            .filter(|min| *min > 1);
        if other.spec.target.kind.as_deref() == Some(HPA_KIND) {
            // Every step of a ScheduledScaler replaces both ends of the HPA's range.
            let steps = other
                .spec
                .policies
                .iter()
                .filter_map(|policy| policy.config.as_ref()?.get("steps")?.as_array());
            let ends = steps
                .flatten()
                .flat_map(|step| [&step["max"], &step["replicas"]])
                .filter_map(Value::as_u64);
            spec.max_replicas = spec
                .max_replicas
                .max(ends.max().and_then(|end| end.try_into().ok()));
        } else if let Some(min) = floor {
            let always = policy(
                "schedule",
                json!({"steps": [{"name": "always", "cron": "@daily", "min": min}]}),
            );
            spec.policies.push(PolicySpec {
                name: Some("floor".into()),
                ..always
            });
        }
        for mut added in other.spec.policies {
            if spec
                .policies
                .iter()
                .any(|policy| policy.name() == added.name())
            {
                added.name = Some(format!("{}-{}", added.name(), spec.policies.len()));
            }
            spec.policies.push(added);
        }
        spec.on_delete = None;
        self.annotations.extend(other.annotations);
    }
}

/// The Scalers, each with a name of its own.
pub(super) fn assemble(
    drafts: Vec<Draft<'_>>,
    remarks: &mut Vec<(Weight, Problem)>,
) -> Vec<Scaler> {
    let mut say = |weight, draft: &Draft<'_>, message: String| {
        remarks.push((weight, remark(draft.source, "", &message)))
    };
    let (schedules, others): (Vec<_>, Vec<_>) = drafts.into_iter().partition(Draft::is_schedule);
    let mut kept: Vec<Draft<'_>> = Vec::new();
    // Which draft stands for each workload, and for each HPA that is being replaced.
    let mut index: HashMap<Identity, usize> = HashMap::new();
    for draft in others.into_iter().chain(schedules) {
        match draft
            .target()
            .and_then(|target| index.get(&target))
            .map(|&at| &mut kept[at])
        {
            Some(first) if draft.is_schedule() && first.source.kind() != draft.source.kind() => {
                say(
                    Weight::Note,
                    &draft,
                    format!("its schedule is now a policy of the Scaler {}", first.name),
                );
                first.absorb(draft);
                continue;
            }
            Some(first) if !first.spec.dry_run && !draft.spec.dry_run => {
                let (kind, name) = (first.source.kind(), first.source.name());
                let fix = "join the policies of their Scalers into one";
                say(
                    Weight::Loss,
                    &draft,
                    format!("{kind} {name} has the same target, which takes one writer; {fix}"),
                );
            }
            _ => index.extend(draft.target().map(|target| (target, kept.len()))),
        }
        if draft.source.kind() == HPA_KIND {
            index.insert(
                (draft.namespace.clone(), HPA_KIND.into(), draft.name.clone()),
                kept.len(),
            );
        }
        kept.push(draft);
    }

    for sleeper in kept
        .iter()
        .filter(|draft| draft.spec.target.selector.is_some())
    {
        let skipped = kept
            .iter()
            .filter(|other| other.namespace == sleeper.namespace && !other.is_schedule());
        let skipped: Vec<_> = skipped.map(|other| other.name.as_str()).collect();
        if !skipped.is_empty() {
            let cause = "a selector skips workloads that have a Scaler of their own";
            say(
                Weight::Loss,
                sleeper,
                format!(
                    "{cause}; copy its schedule to those that should sleep: {}",
                    skipped.join(", ")
                ),
            );
        }
    }

    let mut taken = BTreeSet::new();
    let named = kept.into_iter().map(
        |Draft {
             name,
             namespace,
             annotations,
             spec,
             ..
         }| {
            let names =
                std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}-{number}")));
            let free = names
                .into_iter()
                .find(|name| taken.insert((namespace.clone(), name.clone())))
                .unwrap_or_default();
            let mut scaler = Scaler::new(&free, spec);
            scaler.metadata.namespace = namespace;
            scaler.metadata.annotations =
                Some(annotations).filter(|annotations| !annotations.is_empty());
            scaler
        },
    );
    named.collect()
}
