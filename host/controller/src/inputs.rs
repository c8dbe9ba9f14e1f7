//! Fetches the readings that policies see, on its own schedule.
//!
//! Each kind of input is one file that implements `Source`, and one arm of `Inputs::open`. Sharing, timing, deadlines,
//! `default`, staleness and metrics are the same for all, and are done around it.

mod document;
mod external_metric;
mod http_endpoint;
mod http_pods;
mod limits;
mod metrics_api;
mod object_metric;
mod pods;
mod pods_metric;
mod poller;
mod prometheus;
mod resource;
mod source;
mod tally;
mod watch;
pub(crate) mod web;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use metrics_api::MetricsApi;
use parking_lot::Mutex;
use pods::TargetPods;
use poller::{Poller, Seat};
use source::{Refused, Rules, Source};
use tally::Tally;
use tokio::time::Instant;
use trimsail_api::scaler::{self as spec, Input};
use trimsail_engine::Reading;
use web::Web;

use crate::{Context, notify::Notify};

/// The gap between first polls, so that a host that starts with many Scalers does not ask for everything at once.
const FIRST_POLL_SPACING: Duration = Duration::from_millis(2);

/// Every input that some Scaler uses.
pub struct Inputs {
    context: Arc<Context>,
    web: Web,
    metrics_api: MetricsApi,
    tally: Tally,
    running: Mutex<Running>,
}

struct Running {
    pollers: HashMap<String, Weak<Poller>>,
    /// The size at which the pollers that have ended are next forgotten.
    sweep_at: usize,
    last_start: Instant,
}

/// One input, for one target.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub input: &'a Input,
    /// The Scaler's namespace, which grants apply to.
    pub namespace: &'a str,
    pub interval: Duration,
    /// Where the target's pods are.
    pub target_namespace: &'a str,
    /// The `status.selector` of the target's scale. `None` when it is empty or there is none.
    pub pod_selector: Option<&'a str>,
}

/// Keeps an input going, and has a bell rung at each new reading.
pub struct InputSubscription(Seat);

impl Inputs {
    pub fn new(context: &Arc<Context>) -> Self {
        Self {
            context: context.clone(),
            web: Web::default(),
            metrics_api: MetricsApi::new(context.cluster.client()),
            tally: Tally::register(&context.metrics),
            running: Mutex::new(Running {
                pollers: HashMap::new(),
                sweep_at: 0,
                last_start: Instant::now(),
            }),
        }
    }

    /// Joins the fetch of an identical input, or starts one. An input that cannot work gives failed readings.
    pub fn subscribe(&self, request: Request<'_>, notify: &Notify) -> InputSubscription {
        let rules = Rules::of(request.input);
        // Opening comes first, since it checks this namespace's grant.
        let (identity, source) = match self.open(request, rules) {
            Ok(source) => (identity(request), source),
            Err(cause) => (
                format!("refused: {cause}"),
                Box::new(Refused(cause)) as Box<dyn Source>,
            ),
        };
        let mut running = self.running.lock();
        let poller = running
            .pollers
            .get(&identity)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                running.last_start = (running.last_start + FIRST_POLL_SPACING).max(Instant::now());
                let counts = self.tally.start(source.name());
                let poller = Arc::new(Poller::start(source, rules, counts, running.last_start));
                running.add(identity, &poller);
                poller
            });
        InputSubscription(Seat::take(poller, request.interval, notify))
    }

    fn open(&self, request: Request<'_>, rules: Rules) -> Result<Box<dyn Source>, String> {
        let (context, namespace, api) =
            (&self.context, request.namespace, self.metrics_api.clone());
        let pods = || TargetPods::open(context, request, rules);
        let endpoint = |name: &str| self.web.endpoint(&context.settings.config, name, namespace);
        Ok(
            match request.input.source().ok_or("set exactly one source")? {
                spec::Source::Resource(spec) => {
                    Box::new(resource::Resource::open(spec, api, pods()?)?)
                }
                spec::Source::PodsMetric(spec) => {
                    Box::new(pods_metric::PodsMetric::open(spec, api, pods()?)?)
                }
                spec::Source::ObjectMetric(spec) => Box::new(object_metric::ObjectMetric::open(
                    spec,
                    api,
                    context.catalog.clone(),
                    namespace,
                )?),
                spec::Source::ExternalMetric(spec) => {
                    Box::new(external_metric::ExternalMetric::open(spec, api, namespace)?)
                }
                spec::Source::Prometheus(spec) => Box::new(prometheus::Prometheus::open(
                    spec,
                    endpoint(&spec.endpoint)?,
                )?),
                spec::Source::Http(spec) => match (&spec.endpoint, &spec.pods) {
                    (Some(name), None) => {
                        Box::new(http_endpoint::HttpEndpoint::open(spec, endpoint(name)?)?)
                    }
                    (None, Some(on)) => Box::new(http_pods::HttpPods::open(
                        spec,
                        on.port,
                        self.web.for_pods()?,
                        pods()?,
                    )?),
                    _ => return Err("set either endpoint or pods".into()),
                },
                spec::Source::Watch(spec) => {
                    Box::new(watch::Watched::open(spec, context, namespace, rules)?)
                }
                spec::Source::Pods => Box::new(pods()?),
            },
        )
    }
}

impl Running {
    fn add(&mut self, identity: String, poller: &Arc<Poller>) {
        if self.pollers.len() >= self.sweep_at {
            self.pollers.retain(|_, poller| poller.strong_count() > 0);
            self.sweep_at = self.pollers.len() * 2;
        }
        self.pollers.insert(identity, Arc::downgrade(poller));
    }
}

/// All that a reading depends on. An endpoint gives every namespace the same answer, so they all share its fetches.
fn identity(request: Request<'_>) -> String {
    let scope = match request.input.source() {
        Some(source) if source.is_per_pod() => (request.target_namespace, request.pod_selector),
        Some(spec::Source::Prometheus(_) | spec::Source::Http(_)) => ("", None),
        _ => (request.namespace, None),
    };
    serde_json::json!([request.input, scope]).to_string()
}

impl InputSubscription {
    /// The latest reading. It stays the same allocation until there is a new one.
    pub fn reading(&self) -> Arc<Reading> {
        self.0.reading()
    }
}
