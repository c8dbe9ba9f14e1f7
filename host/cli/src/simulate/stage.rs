//! What stands in for the cluster: one workload, its surroundings, and the readings that a load gives on it.

use std::sync::Arc;

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use trimsail_api::{
    Scaler,
    scaler::{Input, Selection, Source, input::ResourceSource},
};
use trimsail_engine::{
    Cadence, Control, Labels, ObjectRef, Plan, PodSample, Position, Range, Readiness, Reading,
    World, units::parse_quantity,
};

use super::{
    fleet::{Fleet, MOST_PODS},
    loads::Load,
    series::Series,
};
use crate::{flags::assignment, manifests::Manifest, times};

/// What the manifests do not say of the workload.
#[derive(clap::Args, Clone, Default)]
#[group(id = "workload")]
pub struct Flags {
    /// The count to start from [default: that of the workload's manifest, or minReplicas, or 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=i64::from(i32::MAX)))]
    replicas: Option<u32>,

    /// An HPA's or GCE autoscaler's own minimum and maximum [default: those of the HPA's manifest, or the starting count]
    #[arg(long, value_name = "MIN..MAX", value_parser = range)]
    range: Option<Range>,

    /// How long a new pod takes to become ready
    #[arg(long, value_name = "DURATION", value_parser = times::duration, default_value = "0s")]
    startup: SignedDuration,

    /// What each pod requests of a resource, such as cpu=500m [default: as in the workload's manifest]
    #[arg(long = "request", value_name = "RESOURCE=QUANTITY", value_parser = request)]
    requests: Vec<(String, f64)>,

    /// Show policies this input divided by the ready pods, as they would see a mean. Per-pod inputs always are
    #[arg(long = "divide", value_name = "NAME")]
    pub(super) divided: Vec<String>,
}

pub struct Stage {
    flags: Flags,
    world: World,
    control: Control,
    /// The count at the start, to which a simulated HPA returns as far as its range allows.
    starting_count: u32,
    fleet: Fleet,
    containers: Vec<Value>,
    feeds: Vec<Feed>,
    assumptions: Vec<String>,
}

struct Feed {
    name: String,
    input: Input,
    load: Load,
    request: Option<f64>,
}

/// Whether any of the plan's inputs is read at every interval.
pub fn polls(plan: &Plan) -> bool {
    plan.inputs
        .values()
        .any(|cadence| *cadence == Cadence::Polled)
}

impl Stage {
    /// The Scaler's target as `manifests` describe it, if they do. It has no inputs until it is fed.
    pub fn new<'a>(
        scaler: &Scaler,
        manifests: impl Iterator<Item = &'a Manifest> + Clone,
        flags: &Flags,
    ) -> Self {
        let (target, namespace) = (&scaler.spec.target, scaler.metadata.namespace.as_deref());
        let find = |kind: &str, name: &str| {
            let is_here = |found: &Manifest| {
                found
                    .namespace()
                    .zip(namespace)
                    .is_none_or(|(theirs, ours)| theirs == ours)
            };
            let found = manifests
                .clone()
                .find(|found| found.kind() == kind && found.name() == name && is_here(found));
            found.map_or(&Value::Null, |found| &found.object)
        };
        let reference = ObjectRef {
            api_version: target
                .api_version
                .clone()
                .unwrap_or_else(|| "apps/v1".into()),
            kind: target.kind.clone().unwrap_or_else(|| "Deployment".into()),
            namespace: namespace.unwrap_or("default").into(),
            name: target.name.clone().unwrap_or_else(|| "each-match".into()),
        };
        let object = find(&reference.kind, &reference.name);
        let scaled = |field: &str| object["spec"]["scaleTargetRef"][field].as_str();
        let workload = scaled("kind")
            .zip(scaled("name"))
            .map_or(object, |(kind, name)| find(kind, name));

        let mut assumptions = Vec::new();
        let count = |object: &Value, field: &str| u32::deserialize(&object["spec"][field]).ok();
        let written = count(object, "maxReplicas").map(|max| Range {
            min: count(object, "minReplicas").unwrap_or(1),
            max,
        });
        let range = flags.range.or(written);
        let starting_count = flags
            .replicas
            .or(count(workload, "replicas"))
            .unwrap_or_else(|| {
                let assumed = range
                    .map(|range| range.min)
                    .or(scaler.spec.min_replicas)
                    .unwrap_or(1)
                    .max(1);
                assumptions.push(format!(
                    "{reference} starts at {assumed}; pass --replicas, or add its manifest to -f"
                ));
                assumed
            });
        let mut own_range = || {
            range.unwrap_or_else(|| {
                let count = starting_count.max(1);
                assumptions.push(format!(
                    "{reference} has {count}..{count} as its own range; pass --range"
                ));
                Range::exactly(count)
            })
        };
        let control = match target.selection() {
            Ok(Selection::Hpa { .. }) => Control::Hpa(own_range()),
            Ok(Selection::InstanceGroup(_)) => Control::Group(own_range()),
            _ => Control::Count,
        };

        let strings = |object: &Value, field: &str| {
            Arc::new(Labels::deserialize(&object["metadata"][field]).unwrap_or_default())
        };
        let mut world = World {
            scaler_annotations: Arc::new(scaler.metadata.annotations.clone().unwrap_or_default()),
            namespace_annotations: strings(find("Namespace", &reference.namespace), "annotations"),
            ..World::default()
        };
        (world.target.labels, world.target.annotations) =
            (strings(object, "labels"), strings(object, "annotations"));
        world.target.json = if object.is_null() {
            "".into()
        } else {
            object.to_string().into()
        };
        world.target.reference = Arc::new(reference);
        let containers = workload["spec"]["template"]["spec"]["containers"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let (fleet, feeds) = Default::default();
        Self {
            flags: flags.clone(),
            world,
            control,
            starting_count,
            fleet,
            containers,
            feeds,
            assumptions,
        }
    }

    /// A world and a control in which every input reads 1, for trying a config.
    pub fn sample(scaler: &Scaler, now: Timestamp) -> anyhow::Result<(World, Control)> {
        let mut stage = Self::new(
            scaler,
            std::iter::empty(),
            &Flags {
                replicas: Some(1),
                ..Flags::default()
            },
        );
        stage.feed(scaler, |_| {
            Ok(Load::Numbers(Arc::new(Series::constant(1.0))))
        })?;
        stage.start(now);
        stage.read(now, true)?;
        Ok(stage.view(now))
    }

    /// Gives each of the Scaler's inputs its load.
    pub(super) fn feed(
        &mut self,
        scaler: &Scaler,
        load: impl Fn(&str) -> anyhow::Result<Load>,
    ) -> anyhow::Result<()> {
        for (name, input) in &scaler.spec.inputs {
            let load = if input.pods.is_some() {
                Load::Text(String::new())
            } else {
                load(name)?
            };
            let request = input
                .resource
                .as_ref()
                .map(|resource| self.request(resource));
            self.feeds.push(Feed {
                name: name.clone(),
                input: input.clone(),
                load,
                request,
            });
        }
        Ok(())
    }

    fn request(&mut self, resource: &ResourceSource) -> f64 {
        let name = &resource.name;
        let given = self
            .flags
            .requests
            .iter()
            .rfind(|(resource, _)| resource == name)
            .map(|&(_, amount)| amount);
        let is_measured = |container: &&Value| {
            resource
                .container
                .as_ref()
                .is_none_or(|only| container["name"] == **only)
        };
        let written = self.containers.iter().filter(is_measured).map(|container| {
            // The API server copies a limit into a request that is absent.
            let amount = ["requests", "limits"]
                .iter()
                .find_map(|part| container["resources"][part].get(name))?;
            amount
                .as_f64()
                .or_else(|| parse_quantity(amount.as_str()?).ok())
        });
        given
            .or(written.sum::<Option<f64>>().filter(|total| *total > 0.0))
            .unwrap_or_else(|| {
                let (text, amount) = if name == "memory" {
                    ("1Gi", f64::from(1 << 30))
                } else {
                    ("1", 1.0)
                };
                self.assumptions.push(format!(
                    "each pod requests {text} {name}; pass --request {name}=QUANTITY"
                ));
                amount
            })
    }

    /// What was taken for granted, and how to say otherwise.
    pub(super) fn assumptions(&self) -> &[String] {
        &self.assumptions
    }

    pub(super) fn start(&mut self, now: Timestamp) {
        self.fleet = Fleet::settled(self.starting_count, self.flags.startup, now);
    }

    pub(super) fn position(&self) -> Position {
        Position {
            replicas: self.fleet.size(),
            range: self.control.range(),
        }
    }

    pub(super) fn view(&self, now: Timestamp) -> (World, Control) {
        let mut world = self.world.clone();
        world.target.counts = self.fleet.counts(now);
        (world, self.control)
    }

    /// Does what the writer would.
    pub(super) fn write(&mut self, position: Position, now: Timestamp) {
        self.fleet.resize(position.replicas, now);
        if let (Control::Hpa(range) | Control::Group(range), Some(written)) =
            (&mut self.control, position.range)
        {
            *range = written;
        }
    }

    /// Does what an autoscaler with a steady load would. An HPA leaves a workload at 0 alone.
    pub(super) fn let_autoscaler_act(&mut self, now: Timestamp) {
        match self.control {
            Control::Hpa(range) if self.fleet.size() > 0 => {
                self.fleet.resize(range.clamp(self.starting_count), now)
            }
            Control::Group(range) => self.fleet.resize(range.clamp(self.starting_count), now),
            Control::Hpa(_) | Control::Count => {}
        }
    }

    /// Takes a reading of the watched inputs that have changed and, at a poll, of all the others.
    pub(super) fn read(&mut self, now: Timestamp, is_poll: bool) -> anyhow::Result<()> {
        let inputs = &mut self.world.inputs;
        for feed in self
            .feeds
            .iter()
            .filter(|feed| is_poll || feed.input.watch.is_some())
        {
            let reading = feed.read(
                &mut self.fleet,
                self.flags.divided.contains(&feed.name),
                now,
            )?;
            match inputs.get_mut(&feed.name) {
                Some(old) if feed.input.watch.is_some() && **old == reading => {}
                Some(old) => *old = Arc::new(reading),
                None => drop(inputs.insert(feed.name.clone(), Arc::new(reading))),
            }
        }
        Ok(())
    }

    /// When a watched input next changes.
    pub(super) fn next_watched_change(&self, now: Timestamp) -> Option<Timestamp> {
        let watched = self.feeds.iter().filter(|feed| feed.input.watch.is_some());
        watched
            .filter_map(|feed| feed.load.numbers()?.next_point(now))
            .min()
    }
}

impl Feed {
    fn read(&self, fleet: &mut Fleet, divided: bool, now: Timestamp) -> anyhow::Result<Reading> {
        let Some(source) = self.input.source() else {
            return Ok(Reading::Failed("it has no source".into()));
        };
        let total = match &self.load {
            Load::Text(_) if source == Source::Pods => None,
            Load::Text(text) => return Ok(Reading::Document(text.clone())),
            Load::Numbers(series) => match series.at(now) {
                None => return Ok(Reading::Failed("the data has no value at this time".into())),
                value => value,
            },
        };
        let sharers = if divided || source.is_per_pod() {
            fleet.counts(now).ready.max(1)
        } else {
            1
        };
        let share = total.map(|total| total / f64::from(sharers));
        if let Some(value) = share.filter(|_| !source.is_per_pod()) {
            let is_document = matches!(source, Source::Http(_) | Source::Watch(_));
            return Ok(if is_document {
                Reading::Document(value.to_string())
            } else {
                Reading::of_number(value, now)
            });
        }
        let too_many = || {
            format!(
                "at {now} there are more than the limit of {MOST_PODS} pods; lower spec.maxReplicas"
            )
        };
        let samples = fleet.pods(now).with_context(too_many)?.iter().map(|pod| {
            let value = share.filter(|_| pod.readiness == Readiness::Ready);
            let text = value
                .filter(|_| self.input.http.is_some())
                .map(|value| value.to_string());
            PodSample {
                pod: pod.clone(),
                value,
                request: self.request,
                text,
                at: now,
                window_ms: 0,
            }
        });
        let resource = self
            .input
            .resource
            .as_ref()
            .map(|resource| resource.name.clone());
        Ok(Reading::PerPod {
            resource,
            pods: samples.collect(),
        })
    }
}

fn range(text: &str) -> Result<Range, String> {
    let ends = text.split_once("..").and_then(|(min, max)| {
        Some(Range {
            min: min.parse().ok()?,
            max: max.parse().ok()?,
        })
    });
    ends.filter(|range| range.min <= range.max)
        .ok_or_else(|| "write the minimum and then the maximum, as in 2..8".into())
}

fn request(text: &str) -> Result<(String, f64), String> {
    let (resource, amount) = assignment(text)?;
    let amount = Some(parse_quantity(&amount)?)
        .filter(|amount| *amount > 0.0)
        .ok_or("a request must be above 0")?;
    Ok((resource, amount))
}
