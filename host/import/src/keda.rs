//! KEDA's ScaledObject.

mod schedule;
mod triggers;
mod window;

use serde_json::Value;
use triggers::Triggers;
use trimsail_api::{
    ScalerSpec,
    compat::Field,
    scaler::{FallbackSpec, OnDelete, PolicySpec, TargetSpec},
};

use crate::{endpoints::Endpoints, hpa::Behavior};
use trimsail_manifests::Index;

const DEFAULT_MAX_REPLICAS: u32 = 100;
/// The default of both `cooldownPeriod` and the window for scaling down.
const DEFAULT_WAIT_SECONDS: u32 = 300;

/// Whether an HPA is one that KEDA made, which is not imported. If so, this says what to do
/// instead.
pub(crate) fn owns(hpa: &Field<'_>, index: &Index) -> bool {
    let metadata = hpa.get("metadata");
    let owners = metadata.get("ownerReferences");
    let owner = owners
        .peek()
        .as_array()
        .into_iter()
        .flatten()
        .find(|owner| owner["kind"] == "ScaledObject");
    let Some(name) = owner.and_then(|owner| owner["name"].as_str()) else {
        return false;
    };
    let namespace = metadata.peek()["namespace"].as_str();
    if index.get("ScaledObject", namespace, name).is_none() {
        owners.loss(format!(
            "KEDA made this HPA and serves its metrics; import the ScaledObject {name} instead"
        ));
    }
    true
}

pub(crate) fn translate(root: &Field<'_>, endpoints: &Endpoints) -> Option<ScalerSpec> {
    let spec = root.get("spec");
    let advanced = spec.get("advanced");
    let target = target(&spec.get("scaleTargetRef"));
    let hpa = advanced.get("horizontalPodAutoscalerConfig");
    // There is no HPA to name any more.
    hpa.get("name").take();
    let behavior = Behavior::read(&hpa.get("behavior"));
    let mut triggers = Triggers::read(&spec.get("triggers"), endpoints);

    let modifiers = advanced.get("scalingModifiers");
    if modifiers.take()["formula"].is_string() {
        modifiers.loss(
            "write it as a formula policy over the same inputs, then remove dryRun from the Scaler",
        );
        triggers.is_partial = true;
    }
    let can_wake = !triggers.totals.is_empty() || !triggers.windows.is_empty();
    let min = spec
        .get("minReplicaCount")
        .count()
        .unwrap_or(0)
        .max(u32::from(!can_wake));
    let max = spec
        .get("maxReplicaCount")
        .count()
        .unwrap_or(DEFAULT_MAX_REPLICAS);
    report_zero_rules(root, &behavior, min == 0 && !triggers.totals.is_empty());

    let mut policies = load_policies(&triggers, &behavior, fallback(&spec.get("fallback")));
    policies.extend(schedule::from_windows(&triggers, min));
    let restore = advanced.get("restoreToOriginalReplicaCount");
    let restores = restore.flag() == Some(true);
    if restores {
        restore
            .note("deleting the Scaler restores its baseline, which follows the load, and not the count before KEDA");
    }
    let interval = spec
        .get("pollingInterval")
        .count()
        .map(|seconds| format!("{seconds}s"));
    spec.finish(target.map(|target| ScalerSpec {
        target,
        priority: None,
        min_replicas: Some(min),
        max_replicas: Some(max),
        interval,
        dry_run: triggers.is_partial,
        on_delete: (!restores).then_some(OnDelete::Keep),
        inputs: triggers.inputs.0,
        policies,
        behavior: behavior.damping,
    }))
}

fn target(reference: &Field<'_>) -> Option<TargetSpec> {
    // It matters only to a trigger's settings that end in FromEnv, each of which is reported.
    reference.get("envSourceContainerName").take();
    let api_version = reference
        .get("apiVersion")
        .text()
        .unwrap_or_else(|| "apps/v1".into());
    let kind = reference
        .get("kind")
        .text()
        .unwrap_or_else(|| "Deployment".into());
    Some(TargetSpec::named(
        &api_version,
        &kind,
        &reference.get("name").required_text("name the workload")?,
    ))
}

/// KEDA has rules of its own for the step to and from zero, which a Scaler takes like any other.
fn report_zero_rules(root: &Field<'_>, behavior: &Behavior, sleeps_when_idle: bool) {
    let spec = root.get("spec");
    let window = behavior
        .damping
        .as_ref()
        .and_then(|it| it.scale_down.as_ref()?.stabilization_window_seconds);
    let window = window.unwrap_or(DEFAULT_WAIT_SECONDS);
    let [cooldown, initial, idle] = [
        "cooldownPeriod",
        "initialCooldownPeriod",
        "idleReplicaCount",
    ]
    .map(|it| spec.get(it));
    let seconds = cooldown.count().unwrap_or(DEFAULT_WAIT_SECONDS);
    if sleeps_when_idle && seconds != window {
        cooldown.loss(format!(
            "the step to zero waits {window}s like any other step down, not {seconds}s; to change both, set \
             behavior.scaleDown.stabilizationWindowSeconds"
        ));
    }
    if initial
        .count()
        .is_some_and(|seconds| sleeps_when_idle && seconds > window)
    {
        initial
            .loss(format!("a new Scaler waits {window}s before it shrinks; for longer, use trimsail.dev/paused-until"));
    }
    if idle.count().is_some() {
        idle.loss("a Scaler has one minimum, so it never idles below it; set minReplicas to 0 to let it reach zero");
    }
    root.annotation("autoscaling.keda.sh/force-activation")
        .loss_if_set("set minReplicas to 1 instead");
}

fn fallback(fallback: &Field<'_>) -> Option<FallbackSpec> {
    if !fallback.is_present() {
        return None;
    }
    let [threshold, replicas] = ["failureThreshold", "replicas"]
        .map(|it| fallback.get(it).required("a fallback needs it")?.count());
    let behavior = fallback.get("behavior");
    match behavior.text().as_deref() {
        None | Some("static" | "currentReplicasIfHigher") => {}
        // A failing policy keeps the count from shrinking even with no fallback.
        Some("currentReplicas") => return None,
        Some(_) => {
            behavior.loss("the count stays while a trigger fails; to have it grow, give the policy a fallback");
            return None;
        }
    }
    // KEDA falls back when the failures pass the threshold, and a Scaler when they reach `after`.
    Some(FallbackSpec {
        after: Some(threshold?.saturating_add(1).min(10_000)),
        replicas: replicas?,
    })
}

/// `hpa` fails only when all of its metrics do, so under a fallback each total has a policy of its
/// own. CPU and memory stay with the totals, since alone they would never let the last pod go.
fn load_policies(
    triggers: &Triggers,
    behavior: &Behavior,
    fallback: Option<FallbackSpec>,
) -> Vec<PolicySpec> {
    let Triggers {
        totals, per_pod, ..
    } = triggers;
    let all = [totals.as_slice(), per_pod].concat();
    let own = |total: &Value| PolicySpec {
        name: total["input"]
            .as_str()
            .filter(|_| all.len() > 1)
            .map(|input| format!("{input}-or-fallback")),
        fallback,
        ..behavior.policy(std::slice::from_ref(total))
    };
    let is_shared = !per_pod.is_empty() || (fallback.is_none() && !totals.is_empty());
    let separate = totals.iter().filter(|_| fallback.is_some()).map(own);
    is_shared
        .then(|| behavior.policy(&all))
        .into_iter()
        .chain(separate)
        .collect()
}
