//! The size of each running watch.

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{MetricType, gauge::ConstGauge},
};

use crate::watches::Watches;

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
