//! KEDA's cron triggers, as the windows of one schedule.

use std::iter::successors;

use jiff::Timestamp;
use serde_json::json;
use trimsail_api::{
    compat::{Field, policy},
    scaler::PolicySpec,
};
use trimsail_engine::calendar::{self, Dialect, Recurrence};

use super::triggers::Triggers;

/// How many firings are compared, to learn whether a start and an end take turns.
const SAMPLES: usize = 64;

pub(super) struct Window {
    zone: String,
    start: String,
    end: String,
    replicas: u32,
}

impl Window {
    pub fn read(metadata: &Field<'_>) -> Option<Self> {
        let zone = metadata
            .get("timezone")
            .required_text("write an IANA name, such as Europe/Berlin")?;
        metadata.get("timezone").check(calendar::zone(&zone))?;
        let [start, end] = ["start", "end"].map(|key| {
            let text = metadata
                .get(key)
                .required_text("write a cron expression, such as \"0 8 * * *\"")?;
            let recurrence =
                metadata
                    .get(key)
                    .check(Recurrence::parse(&text, Dialect::Cron, ""))?;
            Some((text, firings(&recurrence)))
        });
        let replicas = metadata
            .get("desiredReplicas")
            .required("write the count for the window")?
            .count();
        let ((start, starts), (end, ends)) = (start?, end?);
        if starts == ends {
            return metadata
                .get("end")
                .refuse("it fires whenever start does; give them different times");
        }
        let mut edges: Vec<_> = starts
            .iter()
            .map(|at| (at, true))
            .chain(ends.iter().map(|at| (at, false)))
            .collect();
        edges.sort();
        if edges
            .windows(2)
            .take(SAMPLES)
            .any(|pair| pair[0].1 == pair[1].1)
        {
            metadata.get("end").note(
                "start and end do not take turns, and a window is open only from a start to the next end; check the \
                 result with trimsail simulate",
            );
        }
        Some(Self {
            zone,
            start,
            end,
            replicas: replicas?,
        })
    }
}

fn firings(recurrence: &Recurrence) -> Vec<Timestamp> {
    successors(Some(Timestamp::UNIX_EPOCH), |&at| recurrence.next(at).ok())
        .skip(1)
        .take(SAMPLES)
        .collect()
}

/// A window is a floor under the other triggers. Outside the windows the count follows those or, if none of them can
/// keep the workload awake, falls to `min`.
pub(super) fn schedule(triggers: &Triggers, min: u32) -> Option<PolicySpec> {
    let zone = &triggers.windows.first()?.zone;
    let is_alone = triggers.totals.is_empty() && triggers.per_pod.is_empty();
    let mut windows: Vec<_> = triggers.windows.iter().collect();
    // KEDA takes the largest of the open windows, and a schedule the last.
    windows.sort_by_key(|window| window.replicas);
    let windows = windows.iter().map(|window| {
        let prefix = if window.zone == *zone { String::new() } else { format!("CRON_TZ={} ", window.zone) };
        let (start, end) = (format!("{prefix}{}", window.start), format!("{prefix}{}", window.end));
        json!({"start": start, "end": end, if is_alone { "replicas" } else { "min" }: window.replicas.max(min).max(1)})
    });
    let rests = is_alone || (triggers.totals.is_empty() && min == 0);
    let steps =
        rests.then(|| json!([{"name": "outside the windows", "cron": "@daily", "replicas": min}]));
    Some(policy(
        "schedule",
        json!({"timeZone": zone, "steps": steps, "windows": windows.collect::<Vec<_>>()}),
    ))
}
