//! `trimsail:host/inputs`: each reading in the forms that it has, and a note of which inputs were
//! read.

use jiff::Timestamp;
use trimsail_engine::{InputError, Phase, Pod, PodSample, Readiness, Reading};
use wasmtime::Result;

use super::{Pairs, argument, pairs, trimsail::host::inputs as wit};
use crate::{call::Call, one_line};

type Answer<T> = Result<Result<T, wit::InputError>>;

impl Call {
    /// Takes one form of a reading. `form` says why when the reading does not have it.
    fn read<T>(
        &mut self,
        name: &str,
        form: impl FnOnce(&Reading) -> Result<T, String>,
    ) -> Answer<T> {
        let world = &self.snapshot.world;
        if world.inputs.contains_key(name) && !self.inputs_read.contains(name) {
            self.inputs_read.insert(name.to_owned());
        }
        let reading = argument(name)
            .map_err(InputError::Unknown)
            .and_then(|name| world.reading(name));
        let mismatch = |cause| InputError::Mismatch(format!("input {name}: {cause}"));
        Ok(reading
            .and_then(|reading| form(reading).map_err(mismatch))
            .map_err(Into::into))
    }
}

fn per_pod(reading: &Reading) -> Result<(Option<&String>, &[PodSample]), String> {
    match reading {
        Reading::PerPod { resource, pods } => Ok((resource.as_ref(), pods)),
        _ => Err(
            "it has no value for each pod; use a resource, podsMetric or http.pods input".into(),
        ),
    }
}

impl wit::Host for Call {
    fn names(&mut self) -> Result<Vec<String>> {
        Ok(self.snapshot.world.inputs.keys().cloned().collect())
    }

    fn shape_of(&mut self, name: String) -> Answer<wit::Shape> {
        self.read(&name, |reading| match reading {
            Reading::PerPod { .. } => Ok(wit::Shape::PerPod),
            Reading::Document(_) => Ok(wit::Shape::Document),
            _ => Ok(wit::Shape::Series),
        })
    }

    fn number(&mut self, name: String) -> Answer<f64> {
        self.read(&name, |reading| {
            reading.number().map_err(|error| error.to_string())
        })
    }

    fn max_consumers(&mut self, name: String) -> Answer<Option<u32>> {
        self.read(&name, |reading| Ok(reading.max_consumers()))
    }

    fn samples(&mut self, name: String) -> Answer<Vec<wit::Sample>> {
        self.has_read_samples = true;
        let now = self.snapshot.now;
        let sample = |labels, value, at: Timestamp| wit::Sample {
            labels,
            value,
            at: at.as_millisecond(),
        };
        self.read(&name, |reading| match reading {
            Reading::Series { samples, .. } => Ok(samples
                .iter()
                .map(|series| sample(pairs(&series.labels), series.value, series.at))
                .collect()),
            Reading::History(history) => Ok(history
                .points()
                .map(|(at, value)| sample(Pairs::new(), value, at))
                .collect()),
            Reading::PerPod { pods, .. } => Ok(pods
                .iter()
                .filter_map(|each| {
                    Some(sample(
                        vec![("pod".into(), each.pod.name.clone())],
                        each.value?,
                        each.at,
                    ))
                })
                .collect()),
            _ => {
                let value = reading.number().map_err(|error| error.to_string())?;
                Ok(vec![sample(Pairs::new(), value, now)])
            }
        })
    }

    fn pods(&mut self, name: String) -> Answer<wit::PodSamples> {
        self.has_read_time = true;
        self.read(&name, |reading| {
            let (resource, pods) = per_pod(reading)?;
            let pods = pods.iter().map(|each| wit::PodSample {
                pod: each.pod.as_ref().into(),
                value: each.value,
                request: each.request,
                at: each.at.as_millisecond(),
                window_ms: each.window_ms,
            });
            Ok(wit::PodSamples {
                resource_name: resource.cloned(),
                pods: pods.collect(),
            })
        })
    }

    fn text(&mut self, name: String) -> Answer<String> {
        self.read(&name, |reading| match reading {
            Reading::Document(text) => Ok(text.clone()),
            Reading::PerPod { .. } => {
                Err("it has a value for each pod where one text is needed".into())
            }
            _ => Err("it is a metric where text is needed; use an http or watch input".into()),
        })
    }

    fn pod_texts(&mut self, name: String) -> Answer<Vec<wit::PodText>> {
        self.read(&name, |reading| {
            let pods = per_pod(reading)?.1.iter();
            Ok(pods
                .map(|each| wit::PodText {
                    pod: each.pod.as_ref().into(),
                    text: each.text.clone(),
                })
                .collect())
        })
    }

    fn pod_labels(&mut self, name: String, pod: String) -> Answer<Pairs> {
        self.read(&name, |reading| {
            let pods = per_pod(reading)?.1;
            match pods.binary_search_by(|each| each.pod.name.cmp(&pod)) {
                Ok(index) => Ok(pairs(&pods[index].pod.labels)),
                Err(_) => Err(format!("it has no pod {:?}", one_line(&pod, 253))),
            }
        })
    }
}

impl From<InputError> for wit::InputError {
    fn from(error: InputError) -> Self {
        match error {
            InputError::Unknown(cause) => Self::Unknown(cause),
            InputError::Pending(cause) => Self::Pending(cause),
            InputError::Failed(cause) => Self::Failed(cause),
            InputError::Mismatch(cause) => Self::Mismatch(cause),
        }
    }
}

impl From<&Pod> for wit::Pod {
    fn from(pod: &Pod) -> Self {
        Self {
            name: pod.name.clone(),
            phase: match pod.phase {
                Phase::Pending => wit::Phase::Pending,
                Phase::Running => wit::Phase::Running,
                Phase::Succeeded => wit::Phase::Succeeded,
                Phase::Failed => wit::Phase::Failed,
                Phase::Unknown => wit::Phase::Unknown,
            },
            deleting: pod.deleting,
            started_at: pod.started_at.map(Timestamp::as_millisecond),
            readiness: match pod.readiness {
                Readiness::Ready => wit::Readiness::Ready,
                Readiness::NotReady => wit::Readiness::NotReady,
                Readiness::Unknown => wit::Readiness::Unknown,
                Readiness::Unreported => wit::Readiness::Unreported,
            },
            readiness_changed_at: pod.readiness_changed_at.map(Timestamp::as_millisecond),
        }
    }
}
