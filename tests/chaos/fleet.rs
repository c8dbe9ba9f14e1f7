//! Deployments of random sizes, scaled in each of the four ways: by name or by selector, with an HPA or without.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rand::RngExt;
use serde_json::{Value, json};
use trimsail_tests::schedules::{always, schedule};
use trimsail_tests::*;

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

struct Member {
    name: String,
    own: u32,
    has_hpa: bool,
    is_selected: bool,
}

pub struct Fleet<'a> {
    ns: &'a Namespace,
    members: Vec<Member>,
}

impl<'a> Fleet<'a> {
    pub fn new(run: &mut Run<'a>) -> Self {
        let member = |index: usize| Member {
            name: format!("app-{index}"),
            own: run.rng.random_range(2..10),
            has_hpa: index % 8 == 2 || index % 8 == 3,
            is_selected: index % 2 == 1,
        };
        let members: Vec<Member> = (0..run.args.fleet).map(member).collect();
        run.ns.create_all(members.iter().flat_map(|member| {
            let mut workload = deployment(&member.name, member.own);
            workload["metadata"]["labels"]["selected"] = member.is_selected.to_string().into();
            [
                Some(workload),
                member
                    .has_hpa
                    .then(|| hpa(&member.name, OWN_RANGE.0, OWN_RANGE.1)),
            ]
            .into_iter()
            .flatten()
        }));
        Self {
            ns: run.ns,
            members,
        }
    }

    /// Gives every Scaler this config of `schedule`.
    pub fn schedule(&self, config: &str) {
        schedule(
            self.ns,
            "selector",
            "target: {selector: {matchLabels: {selected: 'true'}}}",
            config,
        );
        for Member { name, has_hpa, .. } in self.members.iter().filter(|member| !member.is_selected)
        {
            let kind = if *has_hpa {
                "HorizontalPodAutoscaler"
            } else {
                "Deployment"
            };
            schedule(
                self.ns,
                name,
                &format!("target: {{kind: {kind}, name: {name}}}"),
                config,
            );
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
        while let Some(straggler) = self.straggler(state) {
            assert!(
                start.elapsed() < limit,
                "the fleet never became {state:?}: {straggler}"
            );
            sleep(Duration::from_millis(100));
        }
    }

    #[track_caller]
    pub fn reach(&self, state: State) {
        self.order(state);
        self.wait_until(state);
    }

    fn straggler(&self, state: State) -> Option<String> {
        let (workloads, hpas) = (self.ns.list("deployments"), self.ns.list("hpa"));
        self.members.iter().find_map(
            |Member {
                 name, own, has_hpa, ..
             }| {
                let spec_in = |objects: &[Value]| {
                    let object = objects
                        .iter()
                        .find(|object| object["metadata"]["name"] == *name);
                    object.map_or(Value::Null, |object| object["spec"].clone())
                };
                let (count, range) = match (state, has_hpa) {
                    (State::Asleep, _) => (0, None),
                    (State::Awake, _) => (*own, has_hpa.then_some(OWN_RANGE)),
                    (State::At(count), true) => (*own, Some((count, count))),
                    (State::At(count), false) => (count, None),
                };
                let (replicas, hpa) = (spec_in(&workloads)["replicas"].take(), spec_in(&hpas));
                let pair = json!([hpa["minReplicas"], hpa["maxReplicas"]]);
                let has_arrived =
                    replicas == count && range.is_none_or(|range| pair == json!(range));
                (!has_arrived)
                    .then(|| format!("{name} has {replicas} and {pair}, not {count} and {range:?}"))
            },
        )
    }

    /// For a fleet that only slept and woke: no host ever wrote a third count. Returns how many they wrote.
    pub fn check_only_own_counts(&self) -> usize {
        let writes = audit::writes(self.ns);
        let check = |Member { name, own, .. }: &Member| {
            let counts = audit::counts(&writes, name);
            assert!(
                counts.iter().all(|count| [0, *own].contains(count)),
                "{name}, of {own}, was given {counts:?}"
            );
            counts.len()
        };
        let written: usize = self.members.iter().map(check).sum();
        assert!(
            written > 0,
            "the audit log shows no count, so nothing was checked"
        );
        written
    }

    /// For a fleet that was only ever ordered to grow: no write undid a later decision.
    pub fn check_never_shrank(&self) {
        let writes = audit::writes(self.ns);
        for Member { name, .. } in &self.members {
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
