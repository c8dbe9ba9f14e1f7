//! What a Scaler's status should say, and which differences are worth a write.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use trimsail_api::{
    ScalerStatus,
    scaler::{
        Selection,
        status::{
            FORMAT_VERSION, HostStatus, LIMITED, OVERRIDDEN, PAUSED, READY, TargetStatus, UNSERVED,
            condition, stored_time,
        },
        target::{HPA_KIND, INSTANCE_GROUP_KIND},
    },
};

use crate::{
    Context,
    index::{Index, IndexedScaler, Membership, ReportList, Reports, TargetReport},
    metrics::ScalerGauges,
    not_ready::NotReady,
};

/// `status.targets` is cut to these, well inside etcd's limit of 1.5 MiB for an object.
const MOST_ENTRIES: usize = 1000;
const MOST_ENTRY_BYTES: usize = 512 * 1024;
/// Past this many targets, their entries leave out their reasons.
const MOST_WITH_REASONS: usize = 20;
const MOST_SKIPPED: usize = 20;
const MOST_UNSERVED: usize = 5;

/// The reports of a Scaler's targets, taken together.
pub(super) struct Summary<'a> {
    scaler: &'a IndexedScaler,
    index: &'a Index,
    reports: ReportList,
    problem: Option<NotReady>,
    has_busy_target: bool,
    /// Whether every target is known, and has reported on this version of the Scaler.
    is_complete: bool,
    awaits_reports: bool,
}

impl<'a> Summary<'a> {
    pub fn new(membership: &'a Membership, index: &'a Index) -> Self {
        let scaler = &*membership.scaler;
        // In this order, since a target publishes its last report and then is no longer busy.
        let (has_busy_target, reports) = (scaler.reports.is_busy(), scaler.reports.all());
        let awaits_reports = membership.unreported > 0;

        let is_real = !scaler.spec.is_dry_run && !index.services.context.settings.dry_run;
        let own = [
            membership.obstacle.clone(),
            scaler.problem.clone().filter(|_| !scaler.is_deleting),
            membership.blind_spot.clone().filter(|_| is_real),
            awaits_reports.then(|| NotReady::starting("a decision for each of its targets")),
        ];
        let current = reports
            .iter()
            .filter(|(_, it)| it.version == scaler.version());
        let of_targets = current.filter_map(|(_, report)| report.problem.as_ref());
        let worst = own
            .iter()
            .flatten()
            .chain(of_targets)
            .min_by_key(|it| it.reason);

        let is_listing = scaler.problem.as_ref().is_some_and(NotReady::is_starting);
        Self {
            scaler,
            index,
            problem: worst.cloned(),
            reports,
            has_busy_target,
            is_complete: membership.obstacle.is_none() && !is_listing && !awaits_reports,
            awaits_reports,
        }
    }

    pub fn add_problem(&mut self, problem: Option<NotReady>) {
        self.problem = NotReady::worst(self.problem.take().into_iter().chain(problem));
    }

    /// Whether a target may have yet to get back what the Scaler took.
    pub fn may_owe(&self) -> bool {
        // Under `onDelete: Keep`, the checkpoints must say so before the Scaler can vanish.
        let is_saving = self.scaler.rule.keeps_on_delete && self.has_busy_target;
        !self.is_complete || is_saving || self.reports.iter().any(|(_, it)| it.holds_finalizer)
    }

    pub fn is_starting(&self) -> bool {
        self.problem.as_ref().is_some_and(NotReady::is_starting)
    }

    /// Whether it is about to change, with no fault to tell of meanwhile.
    pub fn is_busy(&self) -> bool {
        let has_fault = self.problem.is_some() && !self.is_starting();
        self.awaits_reports || (self.has_busy_target && (!has_fault || self.reports.len() == 1))
    }

    fn entries(&self) -> impl Iterator<Item = &TargetStatus> + Clone {
        self.reports.iter().filter_map(|(_, it)| it.entry.as_ref())
    }

    pub fn into_status(self, stored: &ScalerStatus, now: Timestamp) -> ScalerStatus {
        let (scaler, context) = (self.scaler, &self.index.services.context);
        let total = |count: fn(&TargetStatus) -> u32| {
            let counts = self.entries().map(|entry| u64::from(count(entry)));
            counts.reduce(|a, b| a + b)
        };
        let count = self.entries().count();
        let mut targets = listed(self.entries(), count);
        // With no zone in the spec, this entry is how the next leader finds the same autoscaler.
        if targets.is_empty() && matches!(scaler.spec.selection, Ok(Selection::InstanceGroup(_))) {
            let earlier = stored.targets.iter().filter(|_| self.problem.is_some());
            targets.extend(earlier.cloned());
        }

        let reason = match &self.problem {
            Some(problem) => problem.message.clone(),
            None if scaler.spec.is_dry_run || context.settings.dry_run => {
                format!("dry run{}: {}", distance(self.entries()), self.reason())
            }
            None => self.reason(),
        };
        let skipped = self.reports.iter().filter_map(|(_, it)| it.skipped.clone());
        let selection = scaler.spec.selection.as_ref();
        ScalerStatus {
            format_version: Some(FORMAT_VERSION),
            observed_generation: Some(scaler.spec.generation),
            host: Some(host(context)),
            conditions: self.conditions(stored, now),
            reason,
            target: selection.map_or_else(|_| stored.target.clone(), |it| label(it, count)),
            current_replicas: total(|entry| entry.configured),
            desired_replicas: total(|entry| entry.desired),
            omitted_targets: u32::try_from(count.saturating_sub(targets.len()))
                .ok()
                .filter(|&it| it > 0),
            skipped: skipped.take(MOST_SKIPPED).collect(),
            targets,
        }
    }

    fn reason(&self) -> String {
        let mut entries = self.entries();
        match entries.next() {
            Some(first) if entries.all(|other| other.reason == first.reason) => {
                first.reason.clone()
            }
            Some(first) => format!(
                "each target has its own reason; for {}, {}",
                first.reference(),
                first.reason
            ),
            None if self.scaler.is_deleting => "being deleted".into(),
            None => "the selector matches no workload that is free to scale".into(),
        }
    }

    fn conditions(&self, stored: &ScalerStatus, now: Timestamp) -> Vec<Condition> {
        let first = |find: fn(&TargetReport) -> Option<&String>| {
            let mut reports = self.reports.iter();
            let (target, text) = reports.find_map(|(id, report)| Some((id, find(report)?)))?;
            Some(match self.scaler.rule.is_selector {
                true => format!("{target}: {text}"),
                false => text.clone(),
            })
        };
        let present = [
            (LIMITED, "CutShort", first(|it| it.limited.as_ref())),
            (PAUSED, "Annotated", first(|it| it.paused.as_ref())),
            (
                OVERRIDDEN,
                "HigherPriority",
                first(|it| it.overridden.as_ref()),
            ),
            (UNSERVED, "NamespaceNotServed", self.unserved()),
        ];

        let generation = self.scaler.spec.generation;
        let present = present.into_iter().filter_map(|(kind, reason, message)| {
            Some(Condition {
                reason: reason.into(),
                message: message?,
                ..condition(kind, true, generation, &stored.conditions, now)
            })
        });
        let ready = ready(self.problem.as_ref(), generation, stored, now);
        [ready].into_iter().chain(present).collect()
    }

    /// Names the namespaces that `namespaceSelector` matches and this host does not serve.
    fn unserved(&self) -> Option<String> {
        let settings = &self.index.services.context.settings;
        let Ok(Selection::Matching {
            namespaces: Some(selector),
            ..
        }) = &self.scaler.spec.selection
        else {
            return None;
        };
        // A tenant's Scaler must not learn the names of other namespaces.
        if *self.scaler.id().namespace != *settings.admin_namespace {
            return None;
        }
        let mut unserved = self.index.namespaces.list();
        unserved.retain(|it| it.meta().matches(selector) && !settings.serves(it));
        let names = unserved
            .iter()
            .take(MOST_UNSERVED)
            .map(|it| it.meta().name.as_str());
        let more = if unserved.len() > MOST_UNSERVED {
            " and more"
        } else {
            ""
        };
        (!unserved.is_empty()).then(|| {
            format!(
                "spec.target.namespaceSelector matches {}{more}, which this host does not serve, \
                 so nothing is scaled there; widen --watch-namespace or --namespace-selector",
                names.collect::<Vec<_>>().join(", ")
            )
        })
    }
}

pub(super) fn host(context: &Context) -> HostStatus {
    HostStatus {
        lease: context.settings.lease(),
        dry_run: context.settings.dry_run,
    }
}

/// A patch that says only that the Scaler is not `Ready`, and keeps the rest of `stored`.
pub(super) fn not_ready_patch(
    problem: &NotReady,
    scaler: &IndexedScaler,
    stored: &ScalerStatus,
) -> Value {
    let ready = ready(
        Some(problem),
        scaler.spec.generation,
        stored,
        Timestamp::now(),
    );
    json!({"status": {"conditions": [ready], "reason": problem.message}})
}

fn ready(
    problem: Option<&NotReady>,
    generation: i64,
    stored: &ScalerStatus,
    now: Timestamp,
) -> Condition {
    Condition {
        reason: problem.map_or(READY.into(), |it| format!("{:?}", it.reason)),
        message: problem.map(|it| it.message.clone()).unwrap_or_default(),
        ..condition(
            READY,
            problem.is_none(),
            generation,
            &stored.conditions,
            now,
        )
    }
}

pub(super) fn gauges(status: &ScalerStatus, reports: &Reports) -> ScalerGauges {
    let reports = reports.all();
    let entries = reports.iter().filter_map(|(_, it)| it.entry.as_ref());
    ScalerGauges {
        configured: status.current_replicas.unwrap_or_default(),
        actual: entries.map(|entry| u64::from(entry.actual)).sum(),
        desired: status.desired_replicas.unwrap_or_default(),
        ready: status
            .condition(READY)
            .is_some_and(|it| it.status == "True"),
        limited: status.condition(LIMITED).is_some(),
        paused: status.condition(PAUSED).is_some(),
    }
}

/// Whether two differ at most in reasons and in the numbers of wants, which quote live readings.
pub(super) fn says_the_same(one: &ScalerStatus, other: &ScalerStatus) -> bool {
    one == other || without_readings(one) == without_readings(other)
}

pub(super) type StatusDigest = [u8; 32];

/// The same for any two that [`says_the_same`] holds for.
pub(super) fn digest(status: &ScalerStatus) -> StatusDigest {
    Sha256::digest(serde_json::to_vec(&without_readings(status)).unwrap_or_default()).into()
}

fn without_readings(status: &ScalerStatus) -> ScalerStatus {
    let mut status = status.clone();
    status.reason.clear();
    for condition in &mut status.conditions {
        condition.last_transition_time = stored_time(Timestamp::UNIX_EPOCH);
    }
    for target in &mut status.targets {
        target.reason.clear();
        for policy in &mut target.policies {
            policy.reason.clear();
            for verdict in &mut policy.verdicts {
                verdict.want = verdict.want.and(Some(0));
            }
        }
    }
    status
}

/// As many of the `count` entries as status can safely hold.
fn listed<'a>(entries: impl Iterator<Item = &'a TargetStatus>, count: usize) -> Vec<TargetStatus> {
    let mut listed = Vec::with_capacity(count.min(MOST_ENTRIES));
    let mut bytes = "[]".len();
    for entry in entries.take(MOST_ENTRIES) {
        let mut entry = entry.clone();
        if count > MOST_WITH_REASONS {
            entry.reason = String::new();
        }
        bytes += serde_json::to_vec(&entry).map_or(0, |json| json.len() + ",".len());
        if bytes > MOST_ENTRY_BYTES {
            break;
        }
        listed.push(entry);
    }
    listed
}

fn label(selection: &Selection, targets: usize) -> String {
    match selection {
        Selection::Workload { kind, name } => format!("{}/{name}", kind.kind),
        Selection::Hpa { name } => format!("{HPA_KIND}/{name}"),
        Selection::InstanceGroup(group) => format!("{INSTANCE_GROUP_KIND}/{}", group.name),
        Selection::Matching { .. } if targets == 1 => "1 workload".into(),
        Selection::Matching { .. } => format!("{targets} workloads"),
    }
}

/// How far a dry run is from what the targets hold.
fn distance<'a>(entries: impl Iterator<Item = &'a TargetStatus> + Clone) -> String {
    let mut first_two = entries.clone();
    if let (Some(only), None) = (first_two.next(), first_two.next())
        && let Some(range) = only.range.as_ref().filter(|it| it.desired != it.configured)
    {
        return format!(
            ", would set the range to {}..{}",
            range.desired.min, range.desired.max
        );
    }
    let differences = entries.map(|it| i64::from(it.desired) - i64::from(it.configured));
    match differences.sum::<i64>() {
        0 => String::new(),
        more @ 1.. => format!(", {more} above the live count"),
        fewer => format!(", {} below the live count", -fewer),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(count: usize, name_length: usize) -> Vec<TargetStatus> {
        let entry = TargetStatus {
            name: "a".repeat(name_length),
            ..TargetStatus::default()
        };
        listed(std::iter::repeat_n(&entry, count), count)
    }

    #[test]
    fn entries_are_cut_by_their_number_and_by_their_size() {
        assert_eq!(cut(3, 10).len(), 3);
        assert_eq!(cut(50_000, 10).len(), MOST_ENTRIES);

        let bytes = serde_json::to_vec(&cut(1000, 2000)).unwrap().len();
        assert!(
            (MOST_ENTRY_BYTES - 3000..=MOST_ENTRY_BYTES).contains(&bytes),
            "{bytes}"
        );
    }
}
