//! Turns `spec.target` into the addresses that it stands for just now.

use std::{collections::BTreeSet, sync::Arc};

use kube::core::{Selector, SelectorExt};
use trimsail_api::scaler::{
    EXCLUDE, KindName, MAX_TARGETS, Selection, status::NotReadyReason, target::HPA_KIND,
};
use trimsail_engine::Labels;

use crate::{
    discovery::{Catalog, Kind},
    foreign_autoscalers::Rivals,
    not_ready::NotReady,
    targets::{Access, Address, Locator, WorkloadId, listed},
    watches::{Interest, Key, Scope, Watch},
};

/// The watches that a selection needs, and the Namespaces of its targets.
pub(super) struct Finder {
    namespaces: Watch,
    /// The catalog in which `kinds` were looked up.
    catalog: Arc<Catalog>,
    kinds: Vec<Result<Arc<Kind>, String>>,
    /// For a selector, one for each of `kinds` that was found.
    watches: Vec<Watch>,
    /// For a GCE autoscaler.
    locator: Option<Locator>,
}

/// What a selection comes to.
#[derive(Default)]
pub(super) struct Found {
    pub addresses: BTreeSet<Address>,
    /// Why there may be too few.
    pub trouble: Option<NotReady>,
}

impl Finder {
    pub fn new(selection: Option<&Selection>, access: Access<'_>) -> Self {
        let Access {
            context,
            namespace,
            notify,
            ..
        } = access;
        let catalog = context.catalog.get();
        let names = match selection {
            Some(Selection::Workload { kind, .. }) => std::slice::from_ref(kind),
            Some(Selection::Matching { kinds, .. }) => kinds,
            _ => &[],
        };
        let kinds: Vec<_> = names
            .iter()
            .map(|name| catalog.find_scalable(name).map_err(String::from))
            .collect();
        let is_wide = matches!(
            selection,
            Some(Selection::Matching {
                namespaces: Some(_),
                ..
            })
        ) && is_admin(access);
        let interest = |own| if is_wide { Interest::All } else { own };
        let watch = |kind: &Arc<Kind>| {
            context.watches.subscribe(
                kind,
                Scope::Served,
                interest(Interest::Namespace(namespace.into())),
                notify,
            )
        };
        let is_selector = matches!(selection, Some(Selection::Matching { .. }));
        Self {
            namespaces: context
                .watches
                .namespaces(interest(Interest::Object(Key::new("", namespace))), notify),
            watches: kinds
                .iter()
                .flatten()
                .filter(|_| is_selector)
                .map(watch)
                .collect(),
            locator: match selection {
                Some(Selection::InstanceGroup(group)) => Some(Locator::new(group, access)),
                _ => None,
            },
            catalog,
            kinds,
        }
    }

    /// False once the cluster's kinds have changed, when it must be made again.
    pub fn is_current(&self, access: Access<'_>) -> bool {
        Arc::ptr_eq(&self.catalog, &access.context.catalog.get())
    }

    pub fn namespace_annotations(&self, namespace: &str) -> Arc<Labels> {
        self.namespaces
            .get(&Key::new("", namespace))
            .map(|it| it.meta().annotations.clone())
            .unwrap_or_default()
    }

    /// An error means that the selection is not known, so no target may be taken up or let go.
    pub fn find(
        &self,
        selection: &Selection,
        rivals: &Rivals,
        access: Access<'_>,
    ) -> Result<Found, NotReady> {
        // A Namespace may hold a pause, so nothing moves until it has been seen.
        listed(&self.namespaces, access)?;
        let missing_kind = self.kinds.iter().find_map(|kind| kind.as_ref().err());
        let trouble = missing_kind.map(|cause| {
            NotReady::new(
                NotReadyReason::KindNotFound,
                format!("spec.target: {cause}"),
            )
        });
        let addresses = match selection {
            Selection::Workload { name, .. } => {
                let id = |kind: &Arc<Kind>| workload_id(kind, Key::new(access.namespace, name));
                self.kinds
                    .iter()
                    .flatten()
                    .map(id)
                    .map(Address::Workload)
                    .collect()
            }
            Selection::Hpa { name } => {
                return self.find_hpa(Key::new(access.namespace, name), rivals);
            }
            Selection::InstanceGroup(group) => self
                .locator
                .iter()
                .map(|it| it.locate(group, access).map(Address::Group))
                .collect::<Result<_, _>>()?,
            Selection::Matching {
                namespaces: Some(_),
                ..
            } if !is_admin(access) => {
                let admin = &access.context.settings.admin_namespace;
                let message = format!(
                    "spec.target.namespaceSelector works only in {admin}; move the Scaler there"
                );
                return Ok(Found::nothing(NotReadyReason::Forbidden, message));
            }
            Selection::Matching {
                labels, namespaces, ..
            } => {
                self.watches
                    .iter()
                    .try_for_each(|watch| listed(watch, access))?;
                self.matches(labels, namespaces.as_ref(), access)
                    .map(|workload| route(workload, rivals))
                    .collect()
            }
        };
        Ok(Found { addresses, trouble })
    }

    fn find_hpa(&self, key: Key, rivals: &Rivals) -> Result<Found, NotReady> {
        if let Some((_, trouble)) = rivals.unseen.iter().find(|(kind, _)| *kind == HPA_KIND) {
            return Err(trouble.clone());
        }
        let Some(hpa) = rivals.hpa(&key) else {
            let message =
                format!("{HPA_KIND} {key} does not exist; create it, or correct spec.target");
            return Ok(Found::nothing(NotReadyReason::TargetNotFound, message));
        };
        let WorkloadId {
            kind,
            key: workload,
        } = hpa.workload.clone();
        let workload = match self.catalog.find(&kind) {
            Ok(kind) => workload_id(&kind, workload),
            Err(_) => WorkloadId {
                kind: KindName {
                    group: Some(kind.group.unwrap_or_default()),
                    ..kind
                },
                key: workload,
            },
        };
        Ok(Found {
            addresses: [Address::Hpa {
                name: key.name,
                workload,
            }]
            .into(),
            trouble: None,
        })
    }

    fn matches(
        &self,
        labels: &Selector,
        namespaces: Option<&Selector>,
        access: Access<'_>,
    ) -> impl Iterator<Item = WorkloadId> {
        let chosen: Option<BTreeSet<String>> = namespaces.map(|selector| {
            let served = self
                .namespaces
                .list()
                .into_iter()
                .filter(|it| access.context.settings.serves(it));
            served
                .filter(|it| selector.matches(&it.meta().labels))
                .map(|it| it.meta().name.clone())
                .collect()
        });
        let objects = self
            .watches
            .iter()
            .flat_map(|watch| watch.list().into_iter().map(move |it| (watch.kind(), it)));
        objects.filter_map(move |(kind, object)| {
            let meta = object.meta();
            let opts_out = |marks: &Labels| {
                marks
                    .get(EXCLUDE)
                    .is_some_and(|it| it.trim().eq_ignore_ascii_case("true"))
            };
            let is_chosen = chosen
                .as_ref()
                .is_none_or(|chosen| chosen.contains(&meta.namespace))
                && labels.matches(&meta.labels)
                && !(opts_out(&meta.annotations) || opts_out(&meta.labels));
            is_chosen.then(|| workload_id(kind, meta.key()))
        })
    }
}

impl Found {
    fn nothing(reason: NotReadyReason, message: String) -> Self {
        Self {
            addresses: BTreeSet::new(),
            trouble: Some(NotReady::new(reason, message)),
        }
    }

    /// Past the limit nothing new joins, but the targets in hand go on, so that what sleeps still wakes.
    pub fn limit(&mut self, is_in_hand: impl Fn(&Address) -> bool) {
        if self.addresses.len() > MAX_TARGETS {
            self.addresses.retain(is_in_hand);
            let message = format!(
                "spec.target.selector matches more than {MAX_TARGETS} workloads; narrow it, or use several Scalers"
            );
            self.trouble = Some(NotReady::new(NotReadyReason::TooManyTargets, message));
        }
    }
}

/// Whether the Scaler may reach beyond its own namespace.
pub(super) fn is_admin(access: Access<'_>) -> bool {
    access.namespace == access.context.settings.admin_namespace
}

fn workload_id(kind: &Kind, key: Key) -> WorkloadId {
    WorkloadId {
        kind: KindName::new(&kind.resource.api_version, &kind.resource.kind),
        key,
    }
}

fn route(workload: WorkloadId, rivals: &Rivals) -> Address {
    let hpa = rivals
        .of(&workload)
        .find(|rival| rival.kind == HPA_KIND)
        .map(|hpa| hpa.name.clone());
    match hpa {
        Some(name) => Address::Hpa { name, workload },
        None => Address::Workload(workload),
    }
}
