//! kube-downscaler's annotations: a selector for a Namespace, and a Scaler for each workload that
//! has its own.

mod times;

use std::collections::HashSet;

use serde_json::{Value, json};
use times::Span;
use trimsail_api::{
    ScalerSpec,
    compat::{Field, policy},
    scaler::{EXCLUDE, TargetSpec},
};
use trimsail_engine::calendar;

use crate::translation::Translation;
use trimsail_manifests::{Index, Manifest};

const PREFIX: &str = "downscaler/";
const WORKLOADS: [&str; 4] = ["Deployment", "StatefulSet", "Rollout", "Stack"];
const TIMES: [&str; 6] = [
    "uptime",
    "downtime",
    "upscale-period",
    "downscale-period",
    "force-uptime",
    "force-downtime",
];
const SETTINGS: [&str; 3] = ["exclude", "exclude-until", "downtime-replicas"];

/// An object's annotations, over those of its Namespace.
struct Annotations<'a> {
    root: &'a Field<'a>,
    inherited: &'a Value,
}

/// Translates one object's annotations, which depend on its Namespace or on the workloads in it.
pub(crate) struct Downscaler<'a> {
    index: &'a Index<'a>,
    /// The namespaces with a workload that kube-downscaler excludes, but that a selector would
    /// still match.
    with_unlabelled_exclusions: HashSet<&'a str>,
}

impl<'a> Downscaler<'a> {
    pub fn new(manifests: &'a [Manifest], index: &'a Index<'a>) -> Self {
        let unlabelled = manifests.iter().filter(|manifest| {
            WORKLOADS.contains(&manifest.kind())
                && is_excluded(manifest)
                && !has_opted_out(manifest)
        });
        Self {
            index,
            with_unlabelled_exclusions: unlabelled.filter_map(Manifest::namespace).collect(),
        }
    }

    pub fn translate(&self, manifest: &'a Manifest, root: &Field<'_>) -> Option<Translation<'a>> {
        let keys = manifest.object["metadata"]["annotations"]
            .as_object()?
            .keys();
        let keys: Vec<_> = keys.filter_map(|key| key.strip_prefix(PREFIX)).collect();
        let own = |key: &str| root.annotation(&format!("{PREFIX}{key}"));
        let first = own(keys.first()?);
        let is_namespace = manifest.kind() == "Namespace";
        if !is_namespace && !WORKLOADS.contains(&manifest.kind()) {
            if !is_excluded(manifest) {
                first.loss(format!(
                    "it is read on a Namespace and on {}; annotate one of those instead",
                    WORKLOADS.join(", ")
                ));
            }
            return None;
        }
        for key in keys
            .iter()
            .filter(|key| !TIMES.contains(key) && !SETTINGS.contains(key))
        {
            own(key).loss(match *key {
            "original-replicas" => "it is asleep now, and a Scaler would take that for its size; wake it first",
            "grace-period" => "a new workload joins the sleep at once; set trimsail.dev/awake-until when deploying",
            _ => "trimsail does not know this annotation; check its spelling",
        });
        }
        if is_excluded(manifest) {
            if is_namespace {
                own("exclude").note("it is excluded, so it gets no Scaler");
            } else if !has_opted_out(manifest) {
                own("exclude").loss(format!(
                    "selectors do not read it; label the workload with {EXCLUDE}=true"
                ));
            }
            return None;
        }

        let namespace = manifest
            .namespace()
            .and_then(|name| self.index.find("Namespace", None, name));
        if namespace.is_some_and(is_excluded)
            || !keys
                .iter()
                .any(|key| TIMES.contains(key) || SETTINGS[1..].contains(key))
        {
            return None;
        }
        let inherited = namespace.map_or(
            &Value::Null,
            |namespace| &namespace.object["metadata"]["annotations"],
        );
        let annotations = Annotations { root, inherited };
        if TIMES.iter().all(|key| !annotations.get(key).is_present()) {
            return first.refuse(
            "its times are set elsewhere; import its Namespace with it, or copy kube-downscaler's --default-uptime to \
             the annotation downscaler/uptime",
        );
        }

        let spec = ScalerSpec {
            policies: vec![policy("schedule", annotations.schedule())],
            ..ScalerSpec::default()
        };
        let mut translation = Translation::new(manifest, spec);
        // Policies read these on the workload and the Namespace themselves.
        translation.annotations = annotations.awake_until().into_iter().collect();
        if is_namespace {
            (translation.name, translation.namespace) =
                ("downtime".into(), Some(manifest.name().into()));
            translation.spec.target.selector = Some(Default::default());
            translation.spec.dry_run = self.with_unlabelled_exclusions.contains(manifest.name());
            first.note(if translation.spec.dry_run {
            "its Scaler is marked dryRun; remove that once the excluded workloads have their label"
        } else {
            "its Scaler takes in every Deployment and StatefulSet; import those with annotations of their own too"
        });
        } else {
            translation.spec.target =
                TargetSpec::named(manifest.api_version(), manifest.kind(), manifest.name());
        }
        Some(translation).filter(|_| root.is_sound())
    }
}

/// As kube-downscaler has it, any value but false excludes.
fn is_excluded(manifest: &Manifest) -> bool {
    let value = &manifest.object["metadata"]["annotations"]["downscaler/exclude"];
    !value.is_null()
        && *value != false
        && !value
            .as_str()
            .is_some_and(|text| text.eq_ignore_ascii_case("false"))
}

fn has_opted_out(manifest: &Manifest) -> bool {
    ["labels", "annotations"]
        .iter()
        .any(|group| manifest.object["metadata"][group][EXCLUDE] == "true")
}

impl<'a> Annotations<'a> {
    fn get(&self, key: &str) -> Field<'a> {
        let key = format!("{PREFIX}{key}");
        let own = self.root.annotation(&key);
        if own.is_present() {
            own
        } else {
            own.holding(&self.inherited[&key])
        }
    }

    fn awake_until(&self) -> Option<(String, String)> {
        let field = self.get("exclude-until");
        Some((
            "trimsail.dev/awake-until".into(),
            field
                .check(calendar::parse_time(&field.text()?, ""))?
                .to_string(),
        ))
    }

    /// A later window beats an earlier, which gives kube-downscaler's order: forced times,
    /// downtime, uptime.
    fn schedule(&self) -> Value {
        let replicas = self.get("downtime-replicas").count().unwrap_or(0);
        let spans = |key: &str| times::read(&self.get(key));
        let [uptime, downtime, upscale, downscale, force_up, force_down] = TIMES.map(spans);
        let zone = [
            &uptime,
            &downtime,
            &upscale,
            &downscale,
            &force_up,
            &force_down,
        ]
        .into_iter()
        .flatten()
        .find_map(Span::zone);
        let (mut steps, mut windows) = (Vec::new(), Vec::new());
        let mut open = |spans: &[Span], name: &str, max| {
            windows.extend(spans.iter().map(|span| span.window(name, zone, max)))
        };
        if upscale.is_empty() && downscale.is_empty() {
            if self.get("uptime").is_present() && !uptime.contains(&Span::Always) {
                steps.push(json!({"name": "outside uptime", "cron": "@daily", "max": replicas}));
                open(&uptime, "uptime", None);
            }
            open(&downtime, "downtime", Some(replicas));
        } else {
            for (key, spans, max) in [
                ("downscale-period", &downscale, Some(replicas)),
                ("upscale-period", &upscale, None),
            ] {
                let starts: Option<Vec<_>> = spans.iter().map(|span| span.start(zone)).collect();
                match starts.filter(|starts| !starts.is_empty()) {
                    Some(starts) => {
                        steps.extend(starts.iter().map(|cron| json!({"name": key, "cron": cron, "max": max})))
                    }
                    None => self.get(key).fault(
                        "a Scaler stays asleep from one period to the next, so both must come round each week; \
                         write both as \"Mon-Fri 19:00-20:00 UTC\" is, or use downscaler/downtime",
                    ),
                }
            }
            self.get("downscale-period")
                .note("the sleep is kept up until the upscale period begins");
        }
        open(&force_down, "forced downtime", Some(replicas));
        open(&force_up, "forced uptime", None);
        let listed = |entries: Vec<Value>| Some(entries).filter(|entries| !entries.is_empty());
        json!({"timeZone": zone, "steps": listed(steps), "windows": listed(windows)})
    }
}
