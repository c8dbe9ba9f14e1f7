//! The host's version, and its number of tasks.

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{MetricType, gauge::ConstGauge},
};

#[derive(Debug)]
pub(super) struct ProcessGauges;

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
