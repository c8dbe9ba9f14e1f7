//! Plugin objects: one task for each, which follows its spec and keeps its status.

mod config_map;
mod registry;
mod status;
mod supply;

use std::{collections::HashMap, sync::Arc};

use status::Reporter;
use supply::Supply;
use tokio_util::task::AbortOnDropHandle;
use trimsail_api::Plugin;
use trimsail_sandbox::Gate;

use super::{
    Shared,
    directory::Objects,
    reloader::{Registration, Reloader},
};
use crate::{
    Context,
    discovery::Kind,
    notify::Notify,
    watches::{Freshness, Interest, Key, Scope, Watch},
};

/// Components that are being fetched or wait to be compiled, each of which is held in memory.
const TRANSFERS: usize = 8;
const TRANSFERS_OF_A_NAMESPACE: usize = 2;

struct Kept {
    uid: String,
    registration: Registration,
    _task: AbortOnDropHandle<()>,
}

/// Keeps the directory in step with the Plugins of the served namespaces and the admin namespace.
pub async fn follow(shared: Arc<Shared>, context: Arc<Context>) {
    let (notify, kind, settings) = (Notify::default(), Kind::of::<Plugin>(), &context.settings);
    let catalog = context.catalog.subscribe(&notify);
    while !catalog
        .get()
        .kinds()
        .any(|served| served.resource == kind.resource)
    {
        let cause = "the Plugin CRD is not installed; apply what `trimsail crds` prints";
        shared
            .directory
            .set_objects(Objects::Unavailable(cause.into()));
        notify.notified().await;
    }
    drop(catalog);

    let mut scopes = vec![Scope::Served];
    if !settings.watch_namespaces.is_empty()
        && !settings
            .watch_namespaces
            .contains(&settings.admin_namespace)
    {
        scopes.push(Scope::Namespace(settings.admin_namespace.clone()));
    }
    let watch = |scope: &Scope| {
        context
            .watches
            .subscribe(&kind, scope.clone(), Interest::All, &notify)
    };
    let watches: Vec<Watch> = scopes.iter().map(watch).collect();
    let namespaces = settings
        .namespace_selector
        .is_some()
        .then(|| context.watches.namespaces(Interest::All, &notify));
    let is_served = |namespace: &str| {
        let is_selected = |all: &Watch| {
            all.get(&Key::new("", namespace))
                .is_some_and(|found| settings.serves(&found))
        };
        namespace == settings.admin_namespace || namespaces.as_ref().is_none_or(is_selected)
    };
    let transfers = Gate::new(TRANSFERS, TRANSFERS_OF_A_NAMESPACE);
    let mut kept: HashMap<Key, Kept> = HashMap::new();
    loop {
        // Read before the objects are, so that it never claims more than they show.
        let availability = availability(watches.iter().chain(&namespaces));
        let mut gone = std::mem::take(&mut kept);
        for (scope, watch) in scopes.iter().zip(&watches) {
            for object in watch
                .list()
                .into_iter()
                .filter(|object| is_served(&object.meta().namespace))
            {
                let (key, uid) = (object.meta().key(), &object.meta().uid);
                let known = if gone.get(&key).is_some_and(|known| known.uid == *uid) {
                    gone.remove(&key)
                } else {
                    None
                };
                let entry = known.unwrap_or_else(|| {
                    let registration =
                        Registration::new(&shared, key.clone(), format!("object {uid}"), true);
                    let reloader = registration.reloader.clone();
                    let interest = Interest::Object(key.clone());
                    let watch = context.watches.subscribe(
                        &kind,
                        scope.clone(),
                        interest,
                        &reloader.slot.settled,
                    );
                    let task = AbortOnDropHandle::new(tokio::spawn(keep(
                        context.clone(),
                        reloader,
                        watch,
                        uid.clone(),
                        transfers.clone(),
                    )));
                    Kept {
                        uid: uid.clone(),
                        registration,
                        _task: task,
                    }
                });
                kept.insert(key, entry);
            }
        }
        for (key, gone) in gone {
            tracing::info!(
                namespace = key.namespace,
                plugin = key.name,
                "plugin removed"
            );
            gone.registration.forget();
        }
        shared.directory.set_objects(availability);
        notify.notified().await;
    }
}

/// A host that may not read Plugins still serves its folder, but a mere outage must not change what a name means.
fn availability<'a>(watches: impl Iterator<Item = &'a Watch>) -> Objects {
    let mut availability = Objects::Listed;
    for watch in watches {
        match watch.freshness() {
            Freshness::Failed(error) if matches!(error.code(), Some(403 | 404)) => {
                availability = Objects::Unavailable(watch.explain(&error));
            }
            Freshness::Listing | Freshness::Failed(_) => return Objects::Listing,
            Freshness::Current | Freshness::Stale(_) => {}
        }
    }
    availability
}

async fn keep(
    context: Arc<Context>,
    reloader: Arc<Reloader>,
    mut watch: Watch,
    uid: String,
    transfers: Gate,
) {
    let slot = &reloader.slot;
    let _role = context.role.subscribe(&slot.settled);
    let mut reporter = Reporter::default();
    let mut supply: Option<(i64, AbortOnDropHandle<()>)> = None;
    loop {
        reporter.collect(&context, &mut watch, &slot.key);
        let mut wake_at = None;
        if let Some(object) = watch
            .get(&slot.key)
            .filter(|object| object.meta().uid == uid)
        {
            let generation = object.meta().generation;
            if supply
                .as_ref()
                .is_none_or(|(supplied, _)| *supplied != generation)
            {
                drop(supply.take());
                slot.begin_loading();
                let run = Supply::run(
                    context.clone(),
                    reloader.clone(),
                    object.clone(),
                    transfers.clone(),
                );
                supply = Some((generation, AbortOnDropHandle::new(tokio::spawn(run))));
            }
            wake_at = reporter.report(&context, &reloader, watch.kind(), &object);
        }
        slot.settled.notified_or(wake_at).await;
    }
}
