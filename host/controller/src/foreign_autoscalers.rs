//! Which workloads the cluster's other autoscalers scale: HPAs, ScaledObjects and CustomPodAutoscalers.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde::Deserialize;
use tokio::time::Instant;
use trimsail_api::scaler::{KindName, status::NotReadyReason, target::HPA_KIND};

use crate::{
    Context,
    lease::Term,
    not_ready::NotReady,
    notify::{Notify, Observable},
    targets::WorkloadId,
    watches::{Freshness, Interest, Key, Object, Scope, Watch},
};

/// The `apiVersion` and kind of each.
pub const KINDS: [(&str, &str); 3] = [
    ("autoscaling/v2", HPA_KIND),
    ("keda.sh/v1alpha1", "ScaledObject"),
    ("custompodautoscaler.com/v1", "CustomPodAutoscaler"),
];

/// The rivals, or why no Scaler may act without knowing them.
pub(crate) type Known = Result<Arc<Rivals>, NotReady>;

/// Another autoscaler's object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rival {
    pub kind: &'static str,
    pub name: String,
    pub uid: String,
    /// Its kind may lack a group.
    pub workload: WorkloadId,
}

/// Every rival in the served namespaces.
#[derive(Debug, Default)]
pub(crate) struct Rivals {
    /// It rests on lists that began after this.
    pub fresh_since: Option<Instant>,
    /// The kinds that cannot be read, and why.
    pub unseen: Vec<(&'static str, NotReady)>,
    by_workload: HashMap<Key, Vec<Arc<Rival>>>,
    hpas: HashMap<Key, Arc<Rival>>,
}

impl Rivals {
    /// Those that scale `workload`.
    pub fn of<'a>(&'a self, workload: &'a WorkloadId) -> impl Iterator<Item = &'a Rival> {
        let named_alike = self
            .by_workload
            .get(&workload.key)
            .into_iter()
            .flatten()
            .map(Arc::as_ref);
        named_alike.filter(
            |Rival {
                 workload: WorkloadId { kind, .. },
                 ..
             }| {
                kind.kind == workload.kind.kind
                    && (kind.group.is_none() || kind.group == workload.kind.group)
            },
        )
    }

    pub fn hpa(&self, key: &Key) -> Option<&Rival> {
        self.hpas.get(key).map(Arc::as_ref)
    }
}

impl Rival {
    fn read(kind: &'static str, object: &Object) -> Option<Self> {
        #[derive(Deserialize)]
        struct Autoscaler {
            spec: Spec,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Spec {
            scale_target_ref: Reference,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Reference {
            api_version: Option<String>,
            kind: Option<String>,
            name: String,
        }
        let (target, meta) = (
            object.parse::<Autoscaler>().ok()?.spec.scale_target_ref,
            object.meta(),
        );
        // KEDA's default. The other two require a kind.
        let target_kind = target
            .kind
            .filter(|kind| !kind.is_empty())
            .unwrap_or_else(|| "Deployment".into());
        let target_kind = match target.api_version.filter(|version| !version.is_empty()) {
            Some(api_version) => KindName::new(&api_version, &target_kind),
            None => KindName {
                group: None,
                kind: target_kind,
            },
        };
        let workload = WorkloadId {
            kind: target_kind,
            key: Key::new(&meta.namespace, &target.name),
        };
        Some(Self {
            kind,
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            workload,
        })
    }
}

/// The watch on one kind of rival, and what it has shown.
struct Source {
    kind: &'static str,
    watch: Watch,
    rivals: BTreeMap<Key, Arc<Rival>>,
}

impl Source {
    /// Returns whether a rival came, went or turned to another workload. Most changes are to an HPA's status.
    fn catch_up(&mut self) -> bool {
        let mut changed = false;
        for key in self.watch.take_changed() {
            let rival = self
                .watch
                .get(&key)
                .and_then(|object| Rival::read(self.kind, &object))
                .map(Arc::new);
            changed |= self.rivals.get(&key) != rival.as_ref();
            match rival {
                Some(rival) => self.rivals.insert(key, rival),
                None => self.rivals.remove(&key),
            };
        }
        changed
    }
}

/// Keeps `known` current.
pub(crate) async fn follow(context: Arc<Context>, known: Observable<Known>) {
    let notify = Notify::default();
    let (catalog, role) = (
        context.catalog.subscribe(&notify),
        context.role.subscribe(&notify),
    );
    let mut sources: Vec<Source> = Vec::new();
    let mut changed = true;
    loop {
        let catalog = catalog.get();
        for (api_version, name) in KINDS {
            let kind = catalog.find(&KindName::new(api_version, name)).ok();
            if kind.as_deref()
                != sources
                    .iter()
                    .find(|source| source.kind == name)
                    .map(|source| source.watch.kind())
            {
                sources.retain(|source| source.kind != name);
                let watch = kind.map(|kind| {
                    context
                        .watches
                        .subscribe(&kind, Scope::Served, Interest::All, &notify)
                });
                sources.extend(watch.map(|w| Source {
                    kind: name,
                    watch: w.tracking(),
                    rivals: BTreeMap::new(),
                }));
                changed = true;
            }
        }
        let since = role.get().as_ref().map(Term::began);
        let unseen = unseen_kinds(&sources, since);
        sources
            .iter_mut()
            .for_each(|source| changed |= source.catch_up());
        match (unseen, known.get()) {
            (Err(trouble), Err(told)) if trouble == told => {}
            // A kind that was installed just now need not hold up every Scaler.
            (
                Err(NotReady {
                    reason: NotReadyReason::Starting,
                    ..
                }),
                Ok(_),
            ) => {}
            (Err(trouble), _) => known.publish(Err(trouble)),
            (Ok(unseen), Ok(told))
                if !changed && told.fresh_since == since && told.unseen == unseen => {}
            (Ok(unseen), _) => {
                changed = false;
                known.publish(Ok(Arc::new(index(
                    &sources,
                    Rivals {
                        fresh_since: since,
                        unseen,
                        ..Rivals::default()
                    },
                ))));
            }
        }
        notify.notified().await;
    }
}

/// Scaling goes on without a kind that cannot be read, as that may last. Only the HPAs are worth waiting out an error
/// for, since Scalers also write through them.
fn unseen_kinds(
    sources: &[Source],
    since: Option<Instant>,
) -> Result<Vec<(&'static str, NotReady)>, NotReady> {
    let (mut unseen, mut awaited) = (Vec::new(), None);
    for Source { kind, watch, .. } in sources {
        match watch.freshness_since(since) {
            Freshness::Listing => {
                awaited = Some(NotReady::starting(format_args!("the list of {kind}s")))
            }
            Freshness::Failed(error) if *kind == HPA_KIND && !error.is_denied() => {
                awaited = Some(NotReady::of_watch(watch, &error));
            }
            // Its CRD is being removed.
            Freshness::Failed(error) if error.code() == Some(404) => {}
            Freshness::Failed(error) => unseen.push((*kind, NotReady::of_watch(watch, &error))),
            Freshness::Current | Freshness::Stale(_) => {}
        }
    }
    awaited.map_or(Ok(unseen), Err)
}

fn index(sources: &[Source], mut rivals: Rivals) -> Rivals {
    for (key, rival) in sources.iter().flat_map(|source| &source.rivals) {
        rivals
            .by_workload
            .entry(rival.workload.key.clone())
            .or_default()
            .push(rival.clone());
        if rival.kind == HPA_KIND {
            rivals.hpas.insert(key.clone(), rival.clone());
        }
    }
    rivals
}
