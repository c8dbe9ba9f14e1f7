//! Keeps one task for each Scaler, and starts them all afresh from status whenever the host's role changes.

use std::{collections::HashMap, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use tokio::{sync::oneshot, task::JoinHandle};

use super::{Scaler, Services, services::Shift};
use crate::{
    discovery::Kind,
    lease::Term,
    notify::{Notify, Observable},
    watches::{Freshness, Interest, Key, Object, Scope, Watch},
};

const RESTART_AFTER_PANIC: Duration = Duration::from_secs(5);

struct Supervisor {
    shift: Arc<Shift>,
    scalers: Watch,
    /// Only with a namespace selector.
    namespaces: Option<Watch>,
    tasks: HashMap<Key, Running>,
}

/// A Scaler's task. It stops when this is dropped.
struct Running {
    uid: Box<str>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<Option<Box<Scaler>>>,
}

/// Runs every Scaler that this host serves, and keeps `obstacle` at what stops it from doing so.
pub(crate) async fn supervise(services: Arc<Services>, obstacle: Observable<Option<String>>) {
    let (context, notify) = (services.context.clone(), Notify::default());
    let role = context.role.subscribe(&notify);
    let has_selector = context.settings.namespace_selector.is_some();
    let mut supervisor = Supervisor {
        shift: Shift::begin(&services, None),
        scalers: watch_scalers(&services, Interest::All, &notify).tracking(),
        namespaces: has_selector.then(|| {
            context
                .watches
                .namespaces(Interest::All, &notify)
                .tracking()
        }),
        tasks: HashMap::new(),
    };
    loop {
        let term = role.get();
        context.metrics.leader.set(term.is_some().into());
        obstacle.publish(supervisor.obstacle());
        // Status is what the last leader left only if it was read after that leader had stopped.
        let since = term.as_ref().map(Term::began);
        let is_fresh = supervisor
            .watches()
            .filter(|watch| !watch.freshness_since(since).is_listed())
            .count()
            == 0;
        if is_fresh {
            supervisor
                .catch_up((term != supervisor.shift.term).then(|| Shift::begin(&services, term)))
                .await;
        }
        notify.notified().await;
    }
}

impl Supervisor {
    fn watches(&self) -> impl Iterator<Item = &Watch> {
        [&self.scalers].into_iter().chain(&self.namespaces)
    }

    fn obstacle(&self) -> Option<String> {
        self.watches().find_map(|watch| {
            let plural = &watch.kind().resource.plural;
            match watch.freshness() {
                Freshness::Current => None,
                Freshness::Listing => Some(format!("listing {plural}")),
                Freshness::Stale(error) | Freshness::Failed(error) => {
                    Some(format!("cannot watch {plural}: {}", watch.explain(&error)))
                }
            }
        })
    }

    /// Starts and stops tasks as Scalers come and go. With a new `shift`, every task starts again.
    async fn catch_up(&mut self, shift: Option<Arc<Shift>>) {
        let mut keys = self.scalers.take_changed();
        let restarts = shift.map(|shift| self.shift = shift).is_some();
        if restarts
            | self
                .namespaces
                .as_ref()
                .is_some_and(|namespaces| !namespaces.take_changed().is_empty())
        {
            keys.extend(
                self.tasks
                    .keys()
                    .cloned()
                    .chain(self.scalers.list().iter().map(|it| it.meta().key())),
            );
            keys.sort_unstable();
            keys.dedup();
        }
        let mut starting = Vec::new();
        for key in keys {
            let wanted = self.scalers.get(&key).filter(|scaler| self.serves(scaler));
            let (wanted, running) = (
                wanted.as_ref().map(|it| &*it.meta().uid),
                self.tasks.get(&key).map(|it| &*it.uid),
            );
            if wanted == running && !restarts {
                continue;
            }
            let is_same = wanted == running;
            let earlier = self.stop(&key).await.filter(|_| is_same);
            starting.extend(wanted.and_then(|_| prepare(&self.shift, &key, earlier)));
            tokio::task::consume_budget().await;
        }
        // Only now that each has claimed what its status shows may any take a target that looks free.
        for scaler in starting {
            let (key, uid) = (
                scaler.record.key.clone(),
                scaler.record.object.meta().uid.as_str().into(),
            );
            let (stop, stopped) = oneshot::channel();
            self.tasks.insert(
                key,
                Running {
                    uid,
                    stop,
                    task: tokio::spawn(run(scaler, stopped)),
                },
            );
        }
    }

    fn serves(&self, scaler: &Object) -> bool {
        self.namespaces.as_ref().is_none_or(|namespaces| {
            let namespace = namespaces.get(&Key::new("", &scaler.meta().namespace));
            namespace
                .is_some_and(|namespace| self.shift.services.context.settings.serves(&namespace))
        })
    }

    async fn stop(&mut self, key: &Key) -> Option<Box<Scaler>> {
        let Running { stop, task, .. } = self.tasks.remove(key)?;
        drop(stop);
        let scaler = task.await.ok().flatten();
        self.shift.services.context.metrics.set_scaler(key, None);
        scaler
    }
}

fn watch_scalers(services: &Services, interest: Interest, notify: &Notify) -> Watch {
    services.context.watches.subscribe(
        &Kind::of::<trimsail_api::Scaler>(),
        Scope::Served,
        interest,
        notify,
    )
}

/// `earlier` is dropped only after its successor refers to the same watches, plugins and inputs.
fn prepare(shift: &Arc<Shift>, key: &Key, earlier: Option<Box<Scaler>>) -> Option<Box<Scaler>> {
    let notify = earlier
        .as_ref()
        .map(|earlier| earlier.roster.notify.clone())
        .unwrap_or_default();
    let watch = watch_scalers(&shift.services, Interest::Object(key.clone()), &notify);
    let mut scaler = Box::new(Scaler::new(shift, watch, key, notify)?);
    if let Some(earlier) = earlier {
        scaler.roster.keep_warm(earlier.roster);
    }
    Some(scaler)
}

/// A bug that one Scaler meets stops no other, and does not stop that one for good.
async fn run(mut scaler: Box<Scaler>, mut stopped: oneshot::Receiver<()>) -> Option<Box<Scaler>> {
    loop {
        tokio::select! {
            biased;
            _ = &mut stopped => return Some(scaler),
            _ = async {
                let Err(_) = AssertUnwindSafe(scaler.run()).catch_unwind().await;
                tokio::time::sleep(RESTART_AFTER_PANIC).await;
            } => {}
        }
        let (shift, key) = (scaler.roster.shift.clone(), scaler.record.key.clone());
        tracing::error!(scaler = %key, "a Scaler's task panicked and starts again; please report this");
        drop(scaler);
        scaler = prepare(&shift, &key, None)?;
    }
}
