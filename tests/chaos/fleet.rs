//! Deployments of random sizes, scaled in each of the four ways: by name or by selector, with an
//! HPA or without. A third of them are also under a Scaler with a priority.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rand::RngExt;
use serde_json::{Value, json};
use trimsail_tests::schedules::{always, schedule};
use trimsail_tests::*;

use crate::fault_reporting::{GRACE, reports_a_fault};
use crate::{Run, audit};

const OWN_RANGE: (u32, u32) = (2, 12);

#[derive(Clone, Copy, Debug)]
pub enum State {
    Asleep,
    /// Each at its own size.
    Awake,
    /// Each at this count, or with its HPA's range closed on it. It must be above every own size.
    At(u32),
}

struct Workload {
    name: String,
    own: u32,
    has_hpa: bool,
    is_selected: bool,
    is_layered: bool,
}

impl Workload {
    /// The Scaler that has the last word on it.
    fn scaler(&self) -> &str {
        match (self.is_layered, self.is_selected) {
            (true, _) => "layer",
            (false, true) => "selector",
            (false, false) => &self.name,
        }
    }
}

/// A workload that is not where it was ordered to be.
struct Straggler {
    complaint: String,
    scaler: Value,
}

pub struct Fleet<'a> {
    ns: &'a Namespace,
    workloads: Vec<Workload>,
}

impl<'a> Fleet<'a> {
    pub fn new(run: &mut Run<'a>) -> Self {
        let workload = |index: usize| Workload {
            name: format!("app-{index}"),
            own: run.rng.random_range(2..10),
            has_hpa: index % 8 == 2 || index % 8 == 3,
            is_selected: index % 2 == 1,
            is_layered: index.is_multiple_of(3),
        };
        let workloads: Vec<Workload> = (0..run.args.fleet).map(workload).collect();
        run.ns.create_all(workloads.iter().flat_map(|workload| {
            let mut object = deployment(&workload.name, workload.own);
            object["metadata"]["labels"]["selected"] = workload.is_selected.to_string().into();
            object["metadata"]["labels"]["layered"] = workload.is_layered.to_string().into();
            [
                Some(object),
                workload
                    .has_hpa
                    .then(|| hpa(&workload.name, OWN_RANGE.0, OWN_RANGE.1)),
            ]
            .into_iter()
            .flatten()
        }));
        Self {
            ns: run.ns,
            workloads,
        }
    }

    /// Gives the fleet this config of `schedule`. A named Scaler under the layer bounds nothing, so
    /// that the layer alone moves its target.
    pub fn schedule(&self, config: &str) {
        let selector = "target: {selector: {matchLabels: {selected: 'true'}}}";
        schedule(self.ns, "selector", selector, config);
        let layer = "target: {selector: {matchLabels: {layered: 'true'}}}, priority: 10";
        schedule(self.ns, "layer", layer, config);

        let unbounded = always("");
        for workload in self
            .workloads
            .iter()
            .filter(|workload| !workload.is_selected)
        {
            let kind = if workload.has_hpa {
                "HorizontalPodAutoscaler"
            } else {
                "Deployment"
            };
            let target = format!("target: {{kind: {kind}, name: {}}}", workload.name);
            let config = if workload.is_layered {
                &unbounded
            } else {
                config
            };
            schedule(self.ns, &workload.name, &target, config);
        }
    }

    pub fn order(&self, state: State) {
        self.schedule(&always(&match state {
            State::Asleep => "max: 0".into(),
            State::Awake => String::new(),
            State::At(count) => format!("replicas: {count}"),
        }));
    }

    #[track_caller]
    pub fn wait_until(&self, state: State) {
        self.wait_within(PATIENCE, state);
    }

    #[track_caller]
    pub fn wait_within(&self, limit: Duration, state: State) {
        let start = Instant::now();
        while let stragglers @ [first, ..] = &self.stragglers(state)[..] {
            if let Some(hidden) = stragglers.iter().find(|it| is_ready(&it.scaler)) {
                assert!(
                    start.elapsed() < GRACE,
                    "its Scaler is Ready, but {}",
                    hidden.complaint
                );
            }
            assert!(
                start.elapsed() < limit,
                "the fleet never became {state:?}: {}",
                first.complaint
            );
            sleep(Duration::from_millis(100));
        }
    }

    /// For a fleet that is kept from getting there: the Scaler of each workload that has not must
    /// say so.
    #[track_caller]
    pub fn wait_until_there_or_not_ready(&self, state: State) {
        let start = Instant::now();
        while let Some(hidden) = self
            .stragglers(state)
            .iter()
            .find(|it| !reports_a_fault(&it.scaler))
        {
            assert!(
                start.elapsed() < GRACE,
                "its Scaler reports no fault, but {}",
                hidden.complaint
            );
            sleep(Duration::from_millis(100));
        }
    }

    #[track_caller]
    pub fn reach(&self, state: State) {
        self.order(state);
        self.wait_until(state);
    }

    fn stragglers(&self, state: State) -> Vec<Straggler> {
        let [workloads, hpas, scalers] =
            ["deployments", "hpa", "scalers"].map(|kind| self.ns.list(kind));
        let straggler = |workload: &Workload| {
            let Workload {
                name, own, has_hpa, ..
            } = workload;
            let (count, range) = match (state, has_hpa) {
                (State::Asleep, _) => (0, None),
                (State::Awake, _) => (*own, has_hpa.then_some(OWN_RANGE)),
                (State::At(count), true) => (*own, Some((count, count))),
                (State::At(count), false) => (count, None),
            };
            let (replicas, hpa) = (
                &named(&workloads, name)["spec"]["replicas"],
                &named(&hpas, name)["spec"],
            );
            let pair = json!([hpa["minReplicas"], hpa["maxReplicas"]]);
            let has_arrived = *replicas == count && range.is_none_or(|range| pair == json!(range));
            (!has_arrived).then(|| Straggler {
                complaint: format!("{name} has {replicas} and {pair}, not {count} and {range:?}"),
                scaler: named(&scalers, workload.scaler()).clone(),
            })
        };
        self.workloads.iter().filter_map(straggler).collect()
    }

    /// For a fleet that only slept and woke: no host ever wrote a third count. Returns how many
    /// they wrote.
    pub fn check_only_own_counts(&self) -> usize {
        let writes = audit::writes(self.ns);
        let check = |Workload { name, own, .. }: &Workload| {
            let counts = audit::counts(&writes, name);
            assert!(
                counts.iter().all(|count| [0, *own].contains(count)),
                "{name}, of {own}, was given {counts:?}"
            );
            counts.len()
        };
        let written: usize = self.workloads.iter().map(check).sum();
        assert!(
            written > 0,
            "the audit log shows no count, so nothing was checked"
        );
        written
    }

    /// For a fleet that was only ever ordered to grow: no write undid a later decision.
    pub fn check_never_shrank(&self) {
        let writes = audit::writes(self.ns);
        for Workload { name, .. } in &self.workloads {
            let of_hpa = writes.iter().filter(|write| {
                write.resource == "horizontalpodautoscalers" && write.name == *name
            });
            let minimums: Vec<_> = of_hpa
                .filter_map(|write| write.request["spec"]["minReplicas"].as_u64())
                .collect();
            let counts = audit::counts(&writes, name);
            assert!(
                !counts.is_empty() || !minimums.is_empty(),
                "the audit log shows no write for {name}"
            );
            assert!(
                counts.is_sorted() && minimums.is_sorted(),
                "{name} was given {counts:?}, its HPA {minimums:?}"
            );
        }
    }
}

/// Null if there is none.
fn named<'a>(objects: &'a [Value], name: &str) -> &'a Value {
    let found = objects
        .iter()
        .find(|object| object["metadata"]["name"] == name);
    found.unwrap_or(&Value::Null)
}
