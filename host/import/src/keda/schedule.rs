//! KEDA's cron triggers, as one `schedule` policy.

use serde_json::json;
use trimsail_api::{compat::policy, scaler::PolicySpec};

use super::triggers::Triggers;

/// A window is a floor under the other triggers. Outside the windows the count follows those or, if
/// none of them can keep the workload awake, falls to `min`.
pub(super) fn from_windows(triggers: &Triggers, min: u32) -> Option<PolicySpec> {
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
    let needs_default = is_alone || (triggers.totals.is_empty() && min == 0);
    let steps = needs_default
        .then(|| json!([{"name": "outside the windows", "cron": "@daily", "replicas": min}]));
    Some(policy(
        "schedule",
        json!({"timeZone": zone, "steps": steps, "windows": windows.collect::<Vec<_>>()}),
    ))
}
