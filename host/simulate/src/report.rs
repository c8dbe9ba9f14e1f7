//! The result as data. Its serialised form is `-o json`, so it only ever gains fields.

use jiff::Timestamp;
use serde::Serialize;
use trimsail_engine::Range;

use crate::{
    time::{Period, zone_name},
    timeline::{self, Layer, Outage, Timeline},
};

/// One set of manifests, and what each of its Scalers did.
pub struct Version {
    pub label: String,
    pub timelines: Vec<Timeline>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    from: Timestamp,
    to: Timestamp,
    time_zone: &'a str,
    #[serde(flatten)]
    pub base: Summary<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compare: Option<Summary<'a>>,
}

/// What one version did.
#[derive(Serialize)]
pub struct Summary<'a> {
    pub file: &'a str,
    /// In order of time.
    pub changes: Vec<Change<'a>>,
    pub totals: Totals,
    pub scalers: Vec<ScalerSummary<'a>>,
}

#[derive(Serialize)]
pub struct Change<'a> {
    pub at: Timestamp,
    pub from: u32,
    pub to: u32,
    pub reason: &'a str,
    pub scaler: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<RangeChange>,
}

#[derive(Clone, Copy, Serialize)]
pub struct RangeChange {
    pub from: Range,
    pub to: Range,
}

#[derive(Serialize)]
pub struct ScalerSummary<'a> {
    pub name: &'a str,
    pub totals: Totals,
    pub failures: &'a [Outage],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limited: Option<&'a str>,
    /// Every Scaler that applied to this one's target, lowest first. Empty if it was alone.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub layers: &'a [Layer],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub starting_replicas: u64,
    pub replica_hours: f64,
    /// The replica-hours if the count had stayed where it started.
    pub replica_hours_unscaled: f64,
    pub peak: u64,
    pub changes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saving: Option<f64>,
}

impl<'a> Report<'a> {
    /// `versions` holds the base, and then the one to compare it with, if any.
    pub fn new(versions: &'a [Version], period: &'a Period, price: Option<f64>) -> Self {
        let summary = |version| Summary::new(version, period, price);
        let (base, compare) = (summary(&versions[0]), versions.get(1).map(summary));
        Self {
            from: period.from,
            to: period.to,
            time_zone: zone_name(&period.zone),
            base,
            compare,
        }
    }

    pub fn versions(&self) -> impl Iterator<Item = &Summary<'a>> {
        std::iter::once(&self.base).chain(&self.compare)
    }
}

impl<'a> Summary<'a> {
    fn new(version: &'a Version, period: &Period, price: Option<f64>) -> Self {
        let changes = version.timelines.iter().flat_map(|timeline| {
            timeline.changes.iter().map(|change| Change {
                at: change.at,
                from: change.from.replicas,
                to: change.to.replicas,
                reason: &change.reason,
                scaler: &timeline.scaler,
                range: change
                    .from
                    .range
                    .zip(change.to.range)
                    .map(|(from, to)| RangeChange { from, to }),
            })
        });
        let mut changes: Vec<Change> = changes.collect();
        changes.sort_by_key(|change| change.at);
        let scalers = version.timelines.iter().map(|timeline| {
            let layers = &timeline.layers[..];
            let own = layers.iter().find(|layer| layer.name == timeline.scaler);
            ScalerSummary {
                name: &timeline.scaler,
                totals: Totals::new(std::slice::from_ref(timeline), period, price),
                failures: own.map_or(&[], |own| &own.outages),
                limited: own.and_then(|own| own.limited.as_deref()),
                layers: if layers.len() > 1 { layers } else { &[] },
            }
        });
        let totals = Totals::new(&version.timelines, period, price);
        Self {
            file: &version.label,
            changes,
            totals,
            scalers: scalers.collect(),
        }
    }
}

impl Totals {
    fn new(timelines: &[Timeline], period: &Period, price: Option<f64>) -> Self {
        let replicas = timeline::replicas(timelines);
        let hours = |(length, count): (jiff::SignedDuration, Option<f64>)| {
            length.as_secs_f64() * count.unwrap_or(0.0) / 3600.0
        };
        let used: f64 = replicas
            .segments(period.from, period.to)
            .map(|(_, length, count)| hours((length, count)))
            .sum();
        let starting_replicas = timelines
            .iter()
            .map(|timeline| u64::from(timeline.start.replicas))
            .sum();
        let unscaled = hours((period.length(), Some(starting_replicas as f64)));
        Self {
            starting_replicas,
            replica_hours: rounded(used),
            replica_hours_unscaled: rounded(unscaled),
            peak: replicas.peak(period.from, period.to).unwrap_or(0.0) as u64,
            changes: timelines
                .iter()
                .map(|timeline| timeline.changes.len())
                .sum(),
            cost: price.map(|price| rounded(price * used)),
            saving: price.map(|price| rounded(price * (unscaled - used))),
        }
    }
}

/// Rounds away the error that a long sum leaves in the last digits. Adding 0 turns -0 into 0.
fn rounded(amount: f64) -> f64 {
    (amount * 1e6).round() / 1e6 + 0.0
}
