//! Spares a call whose answer is known. Most loads have fewer rows than a Scaler has polls, and a
//! policy that did not look at the time gives the same answer to the same values.

use parking_lot::Mutex;
use trimsail_engine::{Evaluation, PluginState, Plugins, Reading, Sample, Snapshot, World};

/// The latest answer of each policy on one target, among those that ignored the time.
#[derive(Default)]
pub(crate) struct Answers(Mutex<Vec<Answer>>);

struct Answer {
    plugin: String,
    config: String,
    snapshot: Snapshot,
    evaluation: Evaluation,
}

pub(crate) struct WithAnswers<'a, P> {
    answers: &'a Answers,
    plugins: &'a P,
}

impl Answers {
    /// `plugins`, called only for an answer that is not known.
    pub fn before<'a, P>(&'a self, plugins: &'a P) -> WithAnswers<'a, P> {
        WithAnswers {
            answers: self,
            plugins,
        }
    }

    fn find(&self, plugin: &str, config: &str, snapshot: &Snapshot) -> Option<Evaluation> {
        let answers = self.0.lock();
        let answer = answers.iter().find(|it| it.is_from(plugin, config))?;
        has_same_values(&answer.snapshot, snapshot).then(|| answer.evaluation.clone())
    }

    fn keep(&self, plugin: &str, config: &str, snapshot: &Snapshot, evaluation: &Evaluation) {
        let mut answers = self.0.lock();
        answers.retain(|it| !it.is_from(plugin, config));
        answers.push(Answer {
            plugin: plugin.into(),
            config: config.into(),
            snapshot: snapshot.clone(),
            evaluation: evaluation.clone(),
        });
    }
}

impl Answer {
    fn is_from(&self, plugin: &str, config: &str) -> bool {
        self.plugin == plugin && self.config == config
    }
}

impl<P: Plugins> Plugins for WithAnswers<'_, P> {
    fn state(&self, plugin: &str) -> PluginState {
        self.plugins.state(plugin)
    }

    async fn evaluate(&self, plugin: &str, config: &str, snapshot: &Snapshot) -> Evaluation {
        if let Some(known) = self.answers.find(plugin, config, snapshot) {
            return known;
        }
        let evaluation = self.plugins.evaluate(plugin, config, snapshot).await;
        // A failure may be the time limit, which depends on the machine.
        if evaluation.ignores_time && evaluation.result.is_ok() {
            self.answers.keep(plugin, config, snapshot, &evaluation);
        }
        evaluation
    }
}

/// Whether the two differ only in their time and that of their samples. Each struct is taken apart
/// in full, so that a new field cannot be forgotten.
fn has_same_values(one: &Snapshot, other: &Snapshot) -> bool {
    let Snapshot {
        now: _,
        world,
        state,
    } = one;
    let World {
        target,
        scaler_annotations,
        namespace_annotations,
        inputs,
    } = world;
    let mut readings = inputs.values().zip(other.world.inputs.values());
    readings.all(|(one, other)| is_same_reading(one, other))
        && inputs.keys().eq(other.world.inputs.keys())
        && *state == other.state
        && *target == other.world.target
        && *scaler_annotations == other.world.scaler_annotations
        && *namespace_annotations == other.world.namespace_annotations
}

fn is_same_reading(one: &Reading, other: &Reading) -> bool {
    match (series_values(one), series_values(other)) {
        (Some(one), Some(other)) => one == other,
        _ => one == other,
    }
}

/// All of a series but its times.
fn series_values(reading: &Reading) -> Option<impl PartialEq> {
    let Reading::Series {
        samples,
        additive,
        max_consumers,
    } = reading
    else {
        return None;
    };
    let values = samples.iter().map(
        |Sample {
             labels,
             value,
             at: _,
         }| (labels, value.to_bits()),
    );
    Some((values.collect::<Vec<_>>(), additive, max_consumers))
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    };

    use jiff::Timestamp;
    use trimsail_engine::{Decision, Failure};

    use super::*;

    /// Gives the number of its calls as its reason. Its config says how else it behaves.
    #[derive(Default)]
    struct Counter(AtomicU32);

    impl Plugins for Counter {
        fn state(&self, _: &str) -> PluginState {
            PluginState::Loading
        }

        async fn evaluate(&self, _: &str, config: &str, _: &Snapshot) -> Evaluation {
            let reason = self.0.fetch_add(1, Ordering::Relaxed).to_string();
            let result = match config {
                "fails" => Err(Failure::Other(reason)),
                _ => Ok(Decision {
                    verdicts: Vec::new(),
                    reason,
                }),
            };
            Evaluation {
                ignores_time: config != "reads the clock",
                ..result.into()
            }
        }
    }

    fn poll(second: i64, load: f64) -> Snapshot {
        let mut snapshot = Snapshot {
            now: Timestamp::from_second(second).unwrap(),
            ..Snapshot::default()
        };
        let reading = Reading::of_number(load, snapshot.now);
        snapshot.world.inputs.insert("load".into(), reading.into());
        snapshot
    }

    /// Whether the second of two calls gets the first one's answer.
    async fn is_reused(configs: [&str; 2], second: &Snapshot) -> bool {
        let (answers, counter) = (Answers::default(), Counter::default());
        let plugins = answers.before(&counter);
        let first = plugins.evaluate("p", configs[0], &poll(0, 5.0)).await;
        plugins.evaluate("p", configs[1], second).await == first
    }

    #[tokio::test]
    async fn only_a_success_that_ignored_the_time_is_reused_and_only_for_its_own_config() {
        let later = poll(15, 5.0);
        assert!(is_reused(["a"; 2], &later).await);
        for configs in [["a", "b"], ["fails"; 2], ["reads the clock"; 2]] {
            assert!(!is_reused(configs, &later).await, "{configs:?}");
        }
    }

    #[tokio::test]
    async fn any_change_but_the_time_makes_a_new_call() {
        let note = || Arc::new([("a".to_owned(), "b".to_owned())].into());
        let changes: [&dyn Fn(&mut Snapshot); 7] = [
            &|it| *it = poll(15, 6.0),
            &|it| it.state = Some("saved".into()),
            &|it| it.world.target.counts.ready = 1,
            &|it| it.world.scaler_annotations = note(),
            &|it| it.world.namespace_annotations = note(),
            &|it| it.world.inputs.clear(),
            &|it| {
                drop(
                    it.world
                        .inputs
                        .insert("load".into(), Reading::Pending.into()),
                )
            },
        ];
        for change in changes {
            let mut later = poll(15, 5.0);
            change(&mut later);
            assert!(!is_reused(["a"; 2], &later).await, "{later:?}");
        }
    }
}
