//! The gauges of each Scaler.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{MetricType, gauge::ConstGauge},
};

use crate::watches::Key;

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

/// Every Scaler's gauges. Six metric families would each hold a copy of every Scaler's name.
#[derive(Clone, Debug, Default)]
pub(super) struct ScalerCollector(pub Arc<Mutex<BTreeMap<Key, ScalerGauges>>>);

impl Collector for ScalerCollector {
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
