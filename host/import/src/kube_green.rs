//! kube-green's SleepInfo, as a schedule on a selection of workloads.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde_json::json;
use trimsail_api::{
    ScalerSpec,
    compat::{Field, policy, scale_target},
    scaler::{EXCLUDE, TargetSpec},
};
use trimsail_engine::calendar::{self, Dialect, Recurrence};

use crate::translation::Translation;
use trimsail_manifests::Manifest;

pub(crate) fn translate<'a>(manifest: &'a Manifest, root: &Field<'_>) -> Vec<Translation<'a>> {
    let spec = root.get("spec");
    let zone = spec
        .get("timeZone")
        .text()
        .filter(|zone| spec.get("timeZone").check(calendar::zone(zone)).is_some());
    let sleep = cron(&spec, "sleepAt", "write a time, such as \"20:00\"");
    let wake = cron(
        &spec,
        "wakeUpAt",
        "a Scaler keeps a workload asleep until it is told to wake it, so add a time",
    );
    let steps = json!([{"name": "sleep", "cron": sleep, "max": 0}, {"name": "wake", "cron": wake}]);
    let policies = vec![policy(
        "schedule",
        json!({"timeZone": zone, "steps": steps}),
    )];
    spec.get("suspendCronJobs")
        .loss_if_set("a CronJob has no replica count; fit its own schedule to the waking hours");
    spec.get("patches")
        .loss_if_set("trimsail only scales; list each kind that has /scale in spec.target.kinds");

    let (targets, dry_run) = targets(&spec);
    let translations = targets.into_iter().map(|target| {
        let suffix = target
            .name
            .as_ref()
            .map(|name| format!("-{name}"))
            .unwrap_or_default();
        let mut translation = Translation::new(
            manifest,
            ScalerSpec {
                target,
                dry_run,
                policies: policies.clone(),
                ..ScalerSpec::default()
            },
        );
        translation.name += &suffix;
        translation
    });
    spec.finish(Some(translations.collect()))
        .unwrap_or_default()
}

fn cron(spec: &Field<'_>, key: &str, fix: &str) -> Option<String> {
    let (weekdays, time) = (spec.get("weekdays"), spec.get(key));
    let parses = |field: &Field<'_>, cron: String| {
        field
            .check(Recurrence::parse(&cron, Dialect::Cron, ""))
            .map(|_| cron)
    };
    let days = weekdays
        .required_text("write days as cron does, such as \"1-5\" or \"*\"")?
        .replace(' ', "");
    parses(&weekdays, format!("0 0 * * {days}"))?;
    let text = time.required_text(fix)?;
    let Some((hour, minute)) = text.split_once(':').filter(|_| !text.trim().contains(' ')) else {
        return time.refuse(format!(
            "{text:?} is not a time; write hours and minutes in quotes, such as \"20:00\""
        ));
    };
    parses(
        &time,
        format!("{} {} * * {days}", minute.trim(), hour.trim()),
    )
}

/// The targets, and whether they take in a workload that is meant to stay awake.
fn targets(spec: &Field<'_>) -> (Vec<TargetSpec>, bool) {
    let kinds = [
        ("suspendDeployments", "Deployment"),
        ("suspendStatefulSets", "StatefulSet"),
    ];
    let kinds = kinds
        .into_iter()
        .filter(|(key, _)| spec.get(key).flag() != Some(false))
        .map(|(_, kind)| kind.to_owned());
    let mut kinds: Vec<_> = kinds.collect();
    let (mut named, mut requirements, mut is_too_wide) = (Vec::new(), Vec::new(), false);
    for (list, operator) in [("includeRef", "In"), ("excludeRef", "NotIn")] {
        for entry in spec.get(list).items() {
            for (key, value) in entry.get("matchLabels").entries() {
                let values = Some(vec![value.text().unwrap_or_default()]);
                requirements.push(LabelSelectorRequirement {
                    key: key.into(),
                    operator: operator.into(),
                    values,
                });
            }
            let target = entry
                .get("name")
                .is_present()
                .then(|| scale_target(&entry))
                .flatten();
            let Some(target) =
                target.filter(|it| it.kind.as_ref().is_some_and(|kind| kinds.contains(kind)))
            else {
                continue;
            };
            if list == "includeRef" {
                entry.note("only the workloads named here sleep, each under a Scaler of its own");
                named.push(target);
            } else if named.is_empty() {
                let (kind, name) = (
                    target.kind.unwrap_or_default(),
                    target.name.unwrap_or_default(),
                );
                entry.loss(format!(
                    "a selector cannot leave out by name; label {kind} {name} with {EXCLUDE}=true, then remove dryRun \
                     from the Scaler"
                ));
                is_too_wide = true;
            }
        }
    }
    if kinds.is_empty() {
        spec.fault(
            "it suspends neither Deployments nor StatefulSets, so there is nothing to scale",
        );
    }
    if !named.is_empty() {
        if !requirements.is_empty() {
            spec.get("includeRef").loss(
                "matchLabels do not apply to workloads that are named; use the one or the other",
            );
        }
        return (named, false);
    }
    if kinds.len() > 1 {
        kinds.clear();
    }
    let selector = LabelSelector {
        match_expressions: Some(requirements).filter(|it| !it.is_empty()),
        match_labels: None,
    };
    (
        vec![TargetSpec {
            selector: Some(selector),
            kinds,
            ..TargetSpec::default()
        }],
        is_too_wide,
    )
}
