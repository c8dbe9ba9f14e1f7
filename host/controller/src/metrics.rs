//! What `/metrics` shows. Labels are bounded, and a series goes when its Scaler or its watch does.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, text},
    metrics::{
        MetricType,
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

use crate::{
    watches::{Key, Watches},
    writer::{Priority, Written},
};

type Labels<const N: usize> = [(&'static str, String); N];

/// The host's registry, and the metrics of its core. Every name gets the prefix `trimsail_`.
pub struct Metrics {
    registry: Mutex<Registry>,
    pub(crate) leader: Gauge,
    scalers: Fleet,
    evaluations: Family<Labels<1>, Counter>,
    evaluation_failures: Family<Labels<1>, Counter>,
    evaluation_seconds: Family<Labels<1>, Histogram>,
    writes: Family<Labels<2>, Counter>,
    write_seconds: Family<Labels<1>, Histogram>,
    /// How many Scalers use each plugin, so that its series go with the last.
    plugin_users: Mutex<BTreeMap<String, usize>>,
}

/// One Scaler's gauges. Counts are summed over its targets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ScalerGauges {
    pub configured: u64,
    pub actual: u64,
    pub desired: u64,
    pub ready: bool,
    pub limited: bool,
    pub paused: bool,
}

impl Default for Metrics {
    fn default() -> Self {
        let metrics = Self {
            registry: Mutex::new(Registry::with_prefix("trimsail")),
            leader: Gauge::default(),
            scalers: Default::default(),
            evaluations: Family::default(),
            evaluation_failures: Family::default(),
            evaluation_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.000_025, 4.0, 10))
            }),
            writes: Family::default(),
            write_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.005, 2.0, 14))
            }),
            plugin_users: Mutex::default(),
        };
        metrics.register(
            "leader",
            "1 while this host holds the Lease",
            metrics.leader.clone(),
        );
        metrics.register_collector(metrics.scalers.clone());
        metrics.register(
            "evaluations",
            "Runs of a plugin",
            metrics.evaluations.clone(),
        );
        metrics.register(
            "evaluation_failures",
            "Runs that gave no decision",
            metrics.evaluation_failures.clone(),
        );
        metrics.register(
            "evaluation_duration_seconds",
            "A run's time, queueing included",
            metrics.evaluation_seconds.clone(),
        );
        metrics.register("writes", "Writes that were tried", metrics.writes.clone());
        metrics.register(
            "write_delay_seconds",
            "From deciding on a write to its reply",
            metrics.write_seconds.clone(),
        );
        metrics.register_collector(ProcessGauges);
        // `rate` cannot see the first step of a series that begins above zero.
        for kind in [Priority::Scale, Priority::Report, Priority::Event].map(Priority::name) {
            for result in ["ok", "conflict", "throttled", "error"] {
                metrics
                    .writes
                    .get_or_create(&[("kind", kind.into()), ("result", result.into())])
                    .inc_by(0);
            }
        }
        metrics
    }
}

impl Metrics {
    /// Adds a module's own metric.
    pub fn register(&self, name: &str, help: &str, metric: impl Metric) {
        self.registry.lock().register(name, help, metric);
    }

    /// Adds metrics that are worked out at each scrape.
    pub fn register_collector(&self, collector: impl Collector) {
        self.registry.lock().register_collector(Box::new(collector));
    }

    /// Everything, as OpenMetrics text.
    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut page = String::new();
        text::encode(&mut page, &self.registry.lock()).map(|()| page)
    }

    pub(crate) fn count_write(&self, priority: Priority, result: &Written, delay: Duration) {
        let result = match result.as_ref().map_err(|error| error.code()) {
            Ok(_) => "ok",
            Err(Some(409)) => "conflict",
            Err(Some(429)) => "throttled",
            Err(_) => "error",
        };
        self.writes
            .get_or_create(&[("kind", priority.name().into()), ("result", result.into())])
            .inc();
        self.write_seconds
            .get_or_create(&[("kind", priority.name().into())])
            .observe(delay.as_secs_f64());
    }

    pub(crate) fn count_evaluation(&self, plugin: &str, failed: bool, time: Duration) {
        let labels = plugin_labels(plugin);
        self.evaluations.get_or_create(&labels).inc();
        self.evaluation_failures
            .get_or_create(&labels)
            .inc_by(failed.into());
        self.evaluation_seconds
            .get_or_create(&labels)
            .observe(time.as_secs_f64());
    }

    pub(crate) fn add_plugin_user(&self, plugin: &str) {
        *self.plugin_users.lock().entry(plugin.into()).or_default() += 1;
    }

    pub(crate) fn remove_plugin_user(&self, plugin: &str) {
        let mut users = self.plugin_users.lock();
        let Some(count) = users.get_mut(plugin) else {
            return;
        };
        *count -= 1;
        if *count == 0 {
            users.remove(plugin);
            let labels = plugin_labels(plugin);
            self.evaluations.remove(&labels);
            self.evaluation_failures.remove(&labels);
            self.evaluation_seconds.remove(&labels);
        }
    }

    /// Sets a Scaler's gauges, or with `None` removes them.
    pub(crate) fn set_scaler(&self, scaler: &Key, gauges: Option<ScalerGauges>) {
        let mut scalers = self.scalers.0.lock();
        match gauges {
            Some(gauges) => scalers.insert(scaler.clone(), gauges),
            None => scalers.remove(scaler),
        };
    }
}

/// The encoder does not escape label values, and a plugin's name is a user's text.
fn plugin_labels(plugin: &str) -> Labels<1> {
    [(
        "plugin",
        plugin.replace(|c: char| c == '"' || c == '\\' || c.is_control(), "_"),
    )]
}

/// Every Scaler's gauges. A metric family for each would hold six copies of its name.
#[derive(Clone, Debug, Default)]
struct Fleet(Arc<Mutex<BTreeMap<Key, ScalerGauges>>>);

impl Collector for Fleet {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> std::fmt::Result {
        let mut gauge = |name: &str, help: &str, value: fn(&ScalerGauges) -> u64| {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            self.0.lock().iter().try_for_each(|(key, gauges)| {
                let labels = [
                    ("namespace", key.namespace.as_str()),
                    ("scaler", key.name.as_str()),
                ];
                let value = i64::try_from(value(gauges)).unwrap_or(i64::MAX);
                ConstGauge::new(value).encode(family.encode_family(&labels)?)
            })
        };
        gauge(
            "scaler_configured_replicas",
            "The count in the targets' specs.",
            |it| it.configured,
        )?;
        gauge("scaler_actual_replicas", "The replicas that exist.", |it| {
            it.actual
        })?;
        gauge(
            "scaler_desired_replicas",
            "The count that the policies lead to.",
            |it| it.desired,
        )?;
        gauge(
            "scaler_ready",
            "1 while the Scaler does its whole job.",
            |it| it.ready.into(),
        )?;
        gauge(
            "scaler_limited",
            "1 while a limit cuts a verdict short.",
            |it| it.limited.into(),
        )?;
        gauge(
            "scaler_paused",
            "1 while a pause annotation applies.",
            |it| it.paused.into(),
        )
    }
}

#[derive(Debug)]
struct ProcessGauges;

impl Collector for ProcessGauges {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> std::fmt::Result {
        let mut build = encoder.encode_descriptor(
            "build_info",
            "The host's version.",
            None,
            MetricType::Gauge,
        )?;
        ConstGauge::new(1i64)
            .encode(build.encode_family(&[("version", env!("CARGO_PKG_VERSION"))])?)?;
        let alive = tokio::runtime::Handle::try_current()
            .map_or(0, |runtime| runtime.metrics().num_alive_tasks());
        let tasks = encoder.encode_descriptor(
            "tasks",
            "Async tasks that are alive.",
            None,
            MetricType::Gauge,
        )?;
        ConstGauge::new(alive as f64).encode(tasks)
    }
}

/// The gauges of the running watches.
pub(crate) struct WatchGauges(pub Watches);

impl std::fmt::Debug for WatchGauges {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("WatchGauges")
    }
}

impl Collector for WatchGauges {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> std::fmt::Result {
        let counts = self.0.counts();
        for (name, help, of_objects) in [
            ("watch_references", "Readers of a watched kind.", false),
            ("watch_objects", "Objects held of a watched kind.", true),
        ] {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for ((api_version, kind), &(references, objects)) in &counts {
                let labels = [
                    ("api_version", api_version.as_str()),
                    ("kind", kind.as_str()),
                ];
                let value = if of_objects { objects } else { references };
                ConstGauge::new(value as f64).encode(family.encode_family(&labels)?)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_with(metrics: &Metrics, text: &str) -> usize {
        metrics
            .render()
            .unwrap()
            .lines()
            .filter(|line| line.contains(text))
            .count()
    }

    #[test]
    fn a_scalers_series_go_with_it() {
        let metrics = Metrics::default();
        let [web, api] = ["web", "api"].map(|name| Key {
            namespace: "shop".into(),
            name: name.into(),
        });
        for scaler in [&web, &api] {
            metrics.set_scaler(
                scaler,
                Some(ScalerGauges {
                    desired: 7,
                    ..ScalerGauges::default()
                }),
            );
        }
        metrics.set_scaler(&web, None);
        assert_eq!(lines_with(&metrics, r#"scaler="web""#), 0);
        assert_eq!(
            lines_with(
                &metrics,
                r#"trimsail_scaler_desired_replicas{namespace="shop",scaler="api"} 7"#
            ),
            1
        );
    }

    #[test]
    fn a_plugins_series_go_with_its_last_user() {
        let metrics = Metrics::default();
        metrics.add_plugin_user("backlog");
        metrics.add_plugin_user("backlog");
        metrics.count_evaluation("backlog", true, Duration::ZERO);
        metrics.remove_plugin_user("backlog");
        assert_eq!(
            lines_with(
                &metrics,
                r#"trimsail_evaluation_failures_total{plugin="backlog"} 1"#
            ),
            1
        );
        metrics.remove_plugin_user("backlog");
        assert_eq!(lines_with(&metrics, "backlog"), 0);
    }

    #[test]
    fn a_plugins_name_stays_inside_its_label() {
        let metrics = Metrics::default();
        metrics.count_evaluation("a\"} 1\nb\\", false, Duration::ZERO);
        assert_eq!(
            lines_with(
                &metrics,
                r#"trimsail_evaluations_total{plugin="a_} 1_b_"} 1"#
            ),
            1
        );
    }
}
