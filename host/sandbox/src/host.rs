//! `trimsail:host`, answered from one snapshot. The larger interfaces have modules of their own.

mod calendar;
mod inputs;
mod json;

use jiff::Timestamp;
use trimsail_engine::{Labels, Level, units as engine_units};
use wasmtime::Result;

pub use self::json::{HostCallError, host_call};
use self::trimsail::host::{annotations, clock, log, state, target, units};
use crate::{
    call::{Call, LimitExceeded},
    limits,
};

wasmtime::component::bindgen!({
    path: "wit",
    world: "trimsail:policy/described-plugin",
    imports: { default: trappable },
    exports: { default: async },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

type Pairs = Vec<(String, String)>;

fn pairs(labels: &Labels) -> Pairs {
    labels
        .iter()
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

/// Refuses text too long to be what it stands for, before the host parses or quotes it. This is an
/// error and not a trap, because the text may be an annotation that the plugin must survive.
pub fn argument(text: &str) -> Result<&str, String> {
    if text.len() <= limits::ARGUMENT_BYTES {
        return Ok(text);
    }
    Err(format!(
        "{:?} is longer than {} bytes; shorten it",
        crate::one_line(text, 32),
        limits::ARGUMENT_BYTES
    ))
}

impl clock::Host for Call {
    fn now(&mut self) -> Result<i64> {
        Ok(self.read_time().as_millisecond())
    }

    fn wake_at(&mut self, at: i64) -> Result<()> {
        let at = Timestamp::from_millisecond(at).unwrap_or(if at < 0 {
            Timestamp::MIN
        } else {
            Timestamp::MAX
        });
        self.wake_at = Some(self.wake_at.map_or(at, |earlier| earlier.min(at)));
        Ok(())
    }
}

impl target::Host for Call {
    fn identity(&mut self) -> Result<target::Reference> {
        let trimsail_engine::ObjectRef {
            api_version,
            kind,
            namespace,
            name,
        } = self.snapshot.world.target.reference.as_ref().clone();
        Ok(target::Reference {
            api_version,
            kind,
            namespace,
            name,
        })
    }

    fn replicas(&mut self) -> Result<u32> {
        Ok(self.snapshot.world.target.counts.configured)
    }

    fn actual_replicas(&mut self) -> Result<u32> {
        Ok(self.snapshot.world.target.counts.actual)
    }

    fn ready_replicas(&mut self) -> Result<u32> {
        Ok(self.snapshot.world.target.counts.ready)
    }

    fn labels(&mut self) -> Result<Pairs> {
        let labels = self.snapshot.world.target.labels.iter();
        Ok(labels
            .map(|(key, value)| (key.into(), value.into()))
            .collect())
    }

    fn json(&mut self) -> Result<String> {
        let json = self.snapshot.world.target.json.text();
        Ok(if json.is_empty() { "{}".into() } else { json }.into_owned())
    }
}

impl annotations::Host for Call {
    fn of_target(&mut self) -> Result<Pairs> {
        Ok(pairs(&self.snapshot.world.target.annotations))
    }

    fn of_scaler(&mut self) -> Result<Pairs> {
        Ok(pairs(&self.snapshot.world.scaler_annotations))
    }

    fn of_namespace(&mut self) -> Result<Pairs> {
        Ok(pairs(&self.snapshot.world.namespace_annotations))
    }
}

/// The contract gives a plugin its errors as text.
fn parse_argument<T, E: ToString>(
    text: &str,
    parse: fn(&str) -> Result<T, E>,
) -> Result<T, String> {
    parse(argument(text)?).map_err(|error| error.to_string())
}

impl units::Host for Call {
    fn parse_quantity(&mut self, text: String) -> Result<Result<f64, String>> {
        Ok(parse_argument(&text, engine_units::parse_quantity))
    }

    fn parse_duration(&mut self, text: String) -> Result<Result<u64, String>> {
        let duration = parse_argument(&text, engine_units::parse_duration);
        Ok(duration.map(|duration| duration.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

impl state::Host for Call {
    fn load(&mut self) -> Result<Option<String>> {
        Ok(self.snapshot.state.clone())
    }

    fn save(&mut self, value: Option<String>) -> Result<()> {
        if value
            .as_ref()
            .is_some_and(|value| value.len() > limits::STATE_BYTES)
        {
            return Err(LimitExceeded::State.into());
        }
        self.snapshot.state = value;
        Ok(())
    }
}

impl log::Host for Call {
    fn write(&mut self, level: log::Level, message: String) -> Result<()> {
        let level = match level {
            log::Level::Debug => Level::Debug,
            log::Level::Info => Level::Info,
            log::Level::Warn => Level::Warn,
            log::Level::Error => Level::Error,
        };
        self.log.log(level, &message);
        Ok(())
    }
}
