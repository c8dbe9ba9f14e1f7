//! The count that one signal proposes.

use trimsail_sdk::{inputs::Shape, prelude::*};

use crate::config::{Setpoint, Signal};

pub struct Proposal<'a> {
    pub input: &'a str,
    pub replicas: u32,
    /// Whether the signal calls for at least one replica.
    pub active: bool,
}

impl<'a> Signal<'a> {
    /// None when the signal is measured on pods and there are none.
    pub fn propose(&self, actual: u32) -> Result<Option<Proposal<'a>>> {
        let Some(signal) = level(self.input)? else {
            return Ok(None);
        };
        let setpoint = match self.setpoint {
            Setpoint::Fixed(level) => level,
            Setpoint::Input(input) => match level(input)? {
                Some(0.0) => {
                    return Err(Failure::other(format!(
                        "input {input}: a setpoint must be above 0"
                    )));
                }
                Some(level) => level,
                None => return Ok(None),
            },
        };
        let gradient = (signal / setpoint).powf(self.slope);
        // A signal of 0 with a negative slope has an infinite gradient, which the step limit then cuts down.
        let replicas =
            round_up(f64::from(actual) * gradient.clamp(self.min, self.max).min(u32::MAX.into()))?;
        let active = self
            .activation
            .map_or(gradient > 1.0, |threshold| signal > threshold);
        Ok(Some(Proposal {
            input: self.input,
            replicas,
            active,
        }))
    }
}

fn level(input: &str) -> Result<Option<f64>> {
    let values = if inputs::shape_of(input)? == Shape::PerPod {
        let mut pods = inputs::pods(input)?.pods;
        pods.retain(|sample| !sample.pod.is_leaving());
        if pods.is_empty() {
            return Ok(None);
        }
        pods.iter().filter_map(|sample| sample.value).collect()
    } else {
        vec![inputs::number(input)?]
    };
    if values.is_empty() {
        return Err(Failure::other(format!(
            "input {input}: no pod has a sample"
        )));
    }
    if values.iter().any(|value| *value < 0.0) {
        return Err(Failure::other(format!(
            "input {input}: a value is negative"
        )));
    }
    Ok(Some(
        values.iter().map(|value| value / values.len() as f64).sum(),
    ))
}
