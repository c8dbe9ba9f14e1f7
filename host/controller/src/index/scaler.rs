//! A Scaler as the index holds it: checked, and with `spec.target` resolved.

use std::sync::Arc;

use k8s_openapi::{
    api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use serde::Deserialize;
use trimsail_api::{
    Scaler, ScalerSpec, ScalerStatus,
    scaler::{
        FINALIZER, Input, KindName, Selection,
        status::{FORMAT_VERSION, HostStatus, NotReadyReason},
    },
};
use trimsail_engine::{Plan, Rule, RuleId};

use super::{Reports, Version, plans::RecentPlans};
use crate::{
    discovery::Kind,
    not_ready::NotReady,
    plugins::PluginSet,
    services::Services,
    targets::TargetId,
    watches::{Key, Meta, Object},
};

/// The label that Kubernetes gives every Namespace.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// A change to any part makes a new one, so a task can hold it while it works.
#[derive(Clone)]
pub(crate) struct IndexedScaler {
    pub spec: Arc<Spec>,
    pub rule: Arc<Rule>,
    pub reports: Arc<Reports>,
    pub is_deleting: bool,
    pub has_finalizer: bool,
    /// The Lease that its status names, if that is another host's.
    pub other_lease: Option<Box<str>>,
    pub format: StatusFormat,
    pub targets: Targets,
    /// Why `targets` is not all that the spec asks for.
    pub problem: Option<NotReady>,
}

/// One generation of a Scaler's spec, checked.
pub(crate) struct Spec {
    pub generation: i64,
    /// What it selects, or what is wrong with it.
    pub selection: Result<Selection, NotReady>,
    /// Those that are fetched.
    pub inputs: Box<[(String, Input)]>,
    pub plugins: PluginSet,
    pub is_dry_run: bool,
    /// The namespaces that `namespaceSelector` lists by name.
    pub listed_namespaces: Box<[String]>,
    /// The UIDs of the Scaler's owners. A CustomPodAutoscaler does not conflict with its own
    /// Scaler.
    pub owners: Box<[String]>,
    plan: Arc<Plan>,
    priority: Option<u32>,
    is_selector: bool,
    keeps_on_delete: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum StatusFormat {
    /// It is only a report.
    Report,
    /// It is in format 1, and holds the baselines of these targets.
    Unmigrated(Arc<[TargetId]>),
    /// A newer trimsail wrote it, or it is damaged. The Scaler and its targets are left alone.
    Unreadable,
}

/// What `spec.target` stands for just now.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Targets {
    /// That cannot be told, so no target is taken up or let go.
    Unknown,
    Nothing,
    One(Arc<TargetId>),
    /// The workloads of these kinds that the selector matches.
    Matching(Arc<[KindName]>),
}

impl IndexedScaler {
    /// Reuses what has not changed since `earlier`, which must have the same UID.
    pub(super) fn read(
        object: &Object,
        meta: &Meta,
        earlier: Option<&Self>,
        services: &Services,
        plans: &mut RecentPlans,
    ) -> Self {
        let same_spec = earlier.filter(|it| it.spec.generation == meta.generation);
        let spec = match same_spec {
            Some(earlier) => earlier.spec.clone(),
            None => Arc::new(Spec::read(object, meta, services, plans)),
        };
        let rule = match same_spec.filter(|it| it.rule.annotations == meta.annotations) {
            Some(earlier) => earlier.rule.clone(),
            None => Arc::new(Rule {
                id: RuleId::new(&meta.namespace, &meta.name),
                priority: spec.priority,
                is_selector: spec.is_selector,
                created: meta.creation_timestamp,
                keeps_on_delete: spec.keeps_on_delete,
                plan: spec.plan.clone(),
                annotations: meta.annotations.clone(),
            }),
        };

        let (format, host) = read_status(object);
        let settings = &services.context.settings;
        // A dry run holds nothing, so only another dry run gives way to it.
        let is_other = |host: &HostStatus| {
            !settings.is_own_lease(&host.lease) && (!host.dry_run || settings.dry_run)
        };
        Self {
            spec,
            rule,
            reports: match earlier {
                Some(earlier) => earlier.reports.clone(),
                None => Arc::new(Reports::new(&meta.uid)),
            },
            is_deleting: meta.deletion_timestamp.is_some(),
            has_finalizer: meta.finalizers.iter().any(|it| it == FINALIZER),
            other_lease: host.filter(is_other).map(|host| host.lease.into()),
            format,
            targets: earlier.map_or(Targets::Unknown, |it| it.targets.clone()),
            problem: earlier.and_then(|it| it.problem.clone()),
        }
    }

    /// Whether the two mean the same to a target. Most changes to a Scaler are to its status.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.rule, &other.rule)
            && self.is_deleting == other.is_deleting
            && self.has_finalizer == other.has_finalizer
            && self.other_lease == other.other_lease
            && self.format == other.format
            && self.targets == other.targets
            && self.problem == other.problem
    }

    pub fn id(&self) -> &RuleId {
        &self.rule.id
    }

    pub fn key(&self) -> Key {
        Key::new(&self.id().namespace, &self.id().name)
    }

    pub fn version(&self) -> Version {
        Version {
            generation: self.spec.generation,
            is_deleting: self.is_deleting,
        }
    }

    /// Whether its deletion should wait for its targets to get their baselines back.
    pub fn restores(&self) -> bool {
        !self.rule.keeps_on_delete && !self.spec.is_dry_run
    }

    /// Whether it selects by `namespaceSelector`, and so may reach other namespaces.
    pub fn is_cluster_wide(&self) -> bool {
        matches!(
            self.spec.selection,
            Ok(Selection::Matching {
                namespaces: Some(_),
                ..
            })
        )
    }

    /// How an Event refers to it.
    pub fn reference(&self) -> ObjectReference {
        ObjectReference {
            uid: Some(self.reports.uid.to_string()),
            ..Self::reference_to(self.id())
        }
    }

    /// How an Event refers to a Scaler that may no longer exist.
    pub fn reference_to(id: &RuleId) -> ObjectReference {
        let resource = Kind::of::<Scaler>().resource;
        ObjectReference {
            api_version: Some(resource.api_version),
            kind: Some(resource.kind),
            namespace: Some(id.namespace.to_string()),
            name: Some(id.name.to_string()),
            ..ObjectReference::default()
        }
    }

    /// The status in a Scaler's JSON.
    pub fn parse_status(scaler: &str) -> serde_json::Result<ScalerStatus> {
        Ok(serde_json::from_str::<WithStatus<ScalerStatus>>(scaler)?.status)
    }
}

impl Spec {
    fn read(scaler: &Object, meta: &Meta, services: &Services, plans: &mut RecentPlans) -> Self {
        #[derive(Deserialize)]
        struct WithSpec {
            spec: ScalerSpec,
        }
        let (spec, checked) = match scaler.parse() {
            Ok(WithSpec { spec }) => {
                let checked = spec
                    .plan()
                    .and_then(|it| Ok((it, spec.target.selection()?)));
                (spec, checked.map_err(|faults| faults.to_string()))
            }
            Err(error) => (
                ScalerSpec::default(),
                Err(format!("spec cannot be read: {error}")),
            ),
        };
        let (plan, selection) = match checked {
            Ok((plan, selection)) => (plan, Ok(selection)),
            Err(message) => (
                Plan::default(),
                Err(NotReady::new(NotReadyReason::InvalidSpec, message)),
            ),
        };

        let names: Vec<&str> = plan.plugins().collect();
        let namespaces = spec.target.namespace_selector.iter();
        Self {
            generation: meta.generation,
            selection,
            plugins: services
                .plugins
                .subscribe(&meta.key(), &names, &services.broadcast),
            is_dry_run: spec.dry_run,
            listed_namespaces: namespaces.flat_map(listed_names).cloned().collect(),
            owners: meta
                .owner_references
                .iter()
                .map(|it| it.uid.clone())
                .collect(),
            plan: plans.share(plan),
            priority: spec.priority,
            is_selector: spec.target.selector.is_some(),
            keeps_on_delete: !spec.restores(),
            inputs: (spec.inputs.into_iter())
                .filter(|(_, input)| input.earlier_policies.is_none())
                .collect(),
        }
    }
}

fn listed_names(selector: &LabelSelector) -> impl Iterator<Item = &String> {
    let equal = selector.match_labels.as_ref();
    let equal = equal.and_then(|labels| labels.get(NAMESPACE_NAME));
    let expressions = selector.match_expressions.iter().flatten();
    let lists = expressions.filter(|it| it.key == NAMESPACE_NAME && it.operator == "In");
    lists.flat_map(|it| it.values.iter().flatten()).chain(equal)
}

#[derive(Deserialize)]
struct WithStatus<S> {
    #[serde(default)]
    status: S,
}

fn read_status(object: &Object) -> (StatusFormat, Option<HostStatus>) {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Header {
        format_version: u32,
        host: Option<HostStatus>,
    }
    let Ok(WithStatus::<Header> { status: header }) = object.parse() else {
        return (StatusFormat::Unreadable, None);
    };
    if header.format_version == FORMAT_VERSION {
        return (StatusFormat::Report, header.host);
    }
    let status = IndexedScaler::parse_status(&object.json()).ok();
    let format = match status.filter(|_| header.format_version < FORMAT_VERSION) {
        None => StatusFormat::Unreadable,
        Some(status) if status.targets.is_empty() => StatusFormat::Report,
        Some(status) => {
            let entries = status.targets.iter();
            let ids =
                entries.map(|it| TargetId::of_checkpoint(&it.namespace, &it.checkpoint_target()));
            StatusFormat::Unmigrated(ids.collect())
        }
    };
    (format, None)
}
