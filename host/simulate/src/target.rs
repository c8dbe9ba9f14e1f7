//! What stands in for the cluster: one target, its pods and its inputs.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use trimsail_api::{
    Scaler,
    scaler::{Selection, input::ResourceSource},
};
use trimsail_engine::{Control, Labels, ObjectRef, Position, Range, World, units::parse_quantity};
use trimsail_manifests::Index;

use crate::{
    input::{Load, SimulatedInput, TooManyPods},
    pods::PodSet,
};

/// Settings that add to the target's manifest, or override it.
#[derive(Clone, Default)]
pub struct TargetOptions {
    /// The count to start from.
    pub replicas: Option<u32>,
    /// An HPA's or GCE autoscaler's own range.
    pub range: Option<Range>,
    /// How long a new pod takes to become ready.
    pub startup: SignedDuration,
    /// What each pod requests, by resource. The last entry for a resource wins.
    pub requests: Vec<(String, f64)>,
    /// The inputs whose load is divided by the ready pods.
    pub divided: Vec<String>,
}

pub struct SimulatedTarget {
    options: TargetOptions,
    world: World,
    control: Control,
    /// The count at the start, to which a simulated HPA returns as far as its range allows.
    starting_count: u32,
    pods: PodSet,
    containers: Vec<Value>,
    inputs: Vec<SimulatedInput>,
    assumptions: Vec<String>,
}

impl SimulatedTarget {
    /// The Scaler's target, as `manifests` describe it if they have it. `loads` has the load of each input.
    pub fn new(
        scaler: &Scaler,
        manifests: &Index,
        options: &TargetOptions,
        loads: Vec<(String, Load)>,
    ) -> Self {
        let find = |kind: &str, name: &str| {
            let found = manifests.find(kind, scaler.metadata.namespace.as_deref(), name);
            found.map_or(&Value::Null, |manifest| &manifest.object)
        };
        let reference = reference_of(scaler);
        let object = find(&reference.kind, &reference.name);
        let namespace = find("Namespace", &reference.namespace);
        // An HPA's pods are those of the workload that it scales.
        let scaled = &object["spec"]["scaleTargetRef"];
        let workload = match (scaled["kind"].as_str(), scaled["name"].as_str()) {
            (Some(kind), Some(name)) => find(kind, name),
            _ => object,
        };

        let mut assumptions = Vec::new();
        let range = options.range.or_else(|| range_of(object));
        let known_count = options.replicas.or_else(|| count_in(workload, "replicas"));
        let starting_count = known_count.unwrap_or_else(|| {
            let min = range.map(|range| range.min).or(scaler.spec.min_replicas);
            let assumed = min.unwrap_or(1).max(1);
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
        let control = match scaler.spec.target.selection() {
            Ok(Selection::Hpa { .. }) => Control::Hpa(own_range()),
            Ok(Selection::InstanceGroup(_)) => Control::Group(own_range()),
            _ => Control::Count,
        };

        let mut world = World {
            scaler_annotations: Arc::new(scaler.metadata.annotations.clone().unwrap_or_default()),
            namespace_annotations: metadata_in(namespace, "annotations"),
            ..World::default()
        };
        world.target.reference = Arc::new(reference);
        world.target.labels = metadata_in(object, "labels");
        world.target.annotations = metadata_in(object, "annotations");
        if !object.is_null() {
            world.target.json = object.to_string().into();
        }

        let containers = workload["spec"]["template"]["spec"]["containers"].as_array();
        let mut target = Self {
            options: options.clone(),
            world,
            control,
            starting_count,
            pods: PodSet::default(),
            containers: containers.cloned().unwrap_or_default(),
            inputs: Vec::new(),
            assumptions,
        };
        for (name, load) in loads {
            target.add_input(scaler, name, load);
        }
        target
    }

    /// A target with one pod, on which every input reads 1. Policies' configs are checked against it.
    pub fn example(scaler: &Scaler, now: Timestamp) -> Result<(World, Control), TooManyPods> {
        let options = TargetOptions {
            replicas: Some(1),
            ..TargetOptions::default()
        };
        let names = scaler.spec.inputs.keys();
        let loads = names.map(|name| (name.clone(), Load::constant(1.0)));

        let mut target = Self::new(scaler, &Index::new([]), &options, loads.collect());
        target.start(now);
        target.read(now, true)?;
        Ok(target.view(now))
    }

    /// The values that had to be assumed, each with the flag that sets it.
    pub fn assumptions(&self) -> &[String] {
        &self.assumptions
    }

    fn add_input(&mut self, scaler: &Scaler, name: String, load: Load) {
        let Some(spec) = scaler.spec.inputs.get(&name) else {
            return;
        };
        let request = spec
            .resource
            .as_ref()
            .map(|resource| self.request(resource));
        let is_divided = self.options.divided.contains(&name);
        self.inputs.push(SimulatedInput {
            name,
            spec: spec.clone(),
            load,
            request,
            is_divided,
        });
    }

    fn request(&mut self, resource: &ResourceSource) -> f64 {
        let name = &resource.name;
        let given = self
            .options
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

    pub(crate) fn start(&mut self, now: Timestamp) {
        self.pods = PodSet::all_ready(self.starting_count, self.options.startup, now);
    }

    pub(crate) fn position(&self) -> Position {
        Position {
            replicas: self.pods.size(),
            range: self.control.range(),
        }
    }

    pub(crate) fn view(&self, now: Timestamp) -> (World, Control) {
        let mut world = self.world.clone();
        world.target.counts = self.pods.counts(now);
        (world, self.control)
    }

    /// Applies a count and a range, as the host's writer would.
    pub(crate) fn write(&mut self, position: Position, now: Timestamp) {
        self.pods.resize(position.replicas, now);
        if let (Control::Hpa(range) | Control::Group(range), Some(written)) =
            (&mut self.control, position.range)
        {
            *range = written;
        }
    }

    /// Moves the count into the range, as the target's own autoscaler would under a steady load.
    /// An HPA leaves a workload at 0 alone.
    pub(crate) fn let_autoscaler_act(&mut self, now: Timestamp) {
        match self.control {
            Control::Hpa(range) if self.pods.size() > 0 => {
                self.pods.resize(range.clamp(self.starting_count), now)
            }
            Control::Group(range) => self.pods.resize(range.clamp(self.starting_count), now),
            Control::Hpa(_) | Control::Count => {}
        }
    }

    /// Takes a reading of the watched inputs that have changed and, at a poll, of all the others.
    pub(crate) fn read(&mut self, now: Timestamp, is_poll: bool) -> Result<(), TooManyPods> {
        let readings = &mut self.world.inputs;
        for input in self
            .inputs
            .iter()
            .filter(|input| is_poll || input.is_watched())
        {
            let reading = input.read(&mut self.pods, now)?;
            match readings.get_mut(&input.name) {
                Some(old) if input.is_watched() && **old == reading => {}
                Some(old) => *old = Arc::new(reading),
                None => drop(readings.insert(input.name.clone(), Arc::new(reading))),
            }
        }
        Ok(())
    }

    /// When a watched input next changes.
    pub(crate) fn next_watched_change(&self, now: Timestamp) -> Option<Timestamp> {
        let watched = self.inputs.iter().filter(|input| input.is_watched());
        watched
            .filter_map(|input| input.load.numbers()?.next_point(now))
            .min()
    }
}

fn reference_of(scaler: &Scaler) -> ObjectRef {
    let target = &scaler.spec.target;
    ObjectRef {
        api_version: target.api_version.as_deref().unwrap_or("apps/v1").into(),
        kind: target.kind.as_deref().unwrap_or("Deployment").into(),
        namespace: scaler
            .metadata
            .namespace
            .as_deref()
            .unwrap_or("default")
            .into(),
        name: target.name.as_deref().unwrap_or("each-match").into(),
    }
}

fn range_of(hpa: &Value) -> Option<Range> {
    Some(Range {
        min: count_in(hpa, "minReplicas").unwrap_or(1),
        max: count_in(hpa, "maxReplicas")?,
    })
}

fn count_in(object: &Value, field: &str) -> Option<u32> {
    u32::deserialize(&object["spec"][field]).ok()
}

fn metadata_in(object: &Value, field: &str) -> Arc<Labels> {
    Arc::new(Labels::deserialize(&object["metadata"][field]).unwrap_or_default())
}
