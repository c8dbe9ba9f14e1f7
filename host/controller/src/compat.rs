//! Serves ScheduledScalers and CustomPodAutoscalers wherever their CRDs are installed, with one
//! task for each object.

mod condition;
mod error;
mod location;
mod owner;
mod pods;
mod reconciler;
mod scaler;
mod served;
mod status;

use std::{collections::HashMap, sync::Arc};

use reconciler::Reconciler;
use served::ServedKind;
use tokio_util::task::AbortOnDropHandle;
use trimsail_api::compat::ForeignKind;

use crate::{
    Context,
    discovery::Kind,
    notify::Notify,
    watches::{Interest, Key, Scope, Watch},
};

/// Runs until it is dropped.
pub async fn run(context: Arc<Context>) {
    let notify = Notify::default();
    let catalog = context.catalog.subscribe(&notify);
    let mut running: [Option<Server>; 2] = Default::default();
    loop {
        for (foreign, server) in ForeignKind::ALL.into_iter().zip(&mut running) {
            let kind = catalog.get().find(&foreign.kind_name()).ok();
            if kind.as_ref() != server.as_ref().map(|server| &server.kind) {
                *server = kind.map(|kind| Server::start(&context, foreign, kind));
            }
        }
        notify.notified().await;
    }
}

/// The task that serves one kind. It is replaced when the kind's CRD changes.
struct Server {
    kind: Arc<Kind>,
    _task: AbortOnDropHandle<()>,
}

impl Server {
    fn start(context: &Arc<Context>, foreign: ForeignKind, kind: Arc<Kind>) -> Self {
        let served = ServedKind {
            context: context.clone(),
            foreign,
            kind: kind.clone(),
        };
        Self {
            kind,
            _task: AbortOnDropHandle::new(tokio::spawn(serve(Arc::new(served)))),
        }
    }
}

async fn serve(served: Arc<ServedKind>) {
    tracing::info!(
        kind = served.foreign.kind(),
        "serving another autoscaler's kind"
    );
    let notify = Notify::default();
    let objects: Watch = served
        .context
        .watches
        .subscribe(&served.kind, Scope::Served, Interest::All, &notify)
        .tracking();
    let mut reconcilers: HashMap<Key, AbortOnDropHandle<()>> = HashMap::new();
    loop {
        for key in objects.take_changed() {
            if objects.get(&key).is_some() {
                reconcilers.entry(key).or_insert_with_key(|key| {
                    AbortOnDropHandle::new(tokio::spawn(Reconciler::new(served.clone(), key).run()))
                });
            } else {
                reconcilers.remove(&key);
            }
        }
        notify.notified().await;
    }
}
