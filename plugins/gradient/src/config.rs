//! The config as it is written, and its checks.

use trimsail_sdk::prelude::*;

/// Scales by how far signals are from their setpoints, in limited steps and with cooldowns. It does its own damping,
/// so give its Scaler `behavior: {immediate: true}`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Gradient {
    /// When and how fast to grow. Any one signal is enough.
    #[serde(default)]
    pub scale_out: ScaleOut,
    /// When and how fast to shrink. Every signal, and the period if there is one, must agree.
    #[serde(default)]
    pub scale_in: ScaleIn,
    /// A scale-out this many percent above the one being held replaces it during its cooldown. 50 when absent.
    pub cooldown_override_percent: Option<u32>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ScaleOut {
    /// The signals that can call for more replicas.
    #[serde(default)]
    pub signals: Vec<OutSignal>,
    /// The largest step, as a percentage of the replicas that exist, and at least one. 10 when absent.
    pub max_percent: Option<u32>,
    /// For how long a scale-out is held, during which nothing scales in. 30s when absent.
    pub cooldown: Option<Duration>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ScaleIn {
    /// The signals that must all call for fewer replicas.
    #[serde(default)]
    pub signals: Vec<InSignal>,
    /// Gives up some replicas now and then, for signals such as latency that never show spare room.
    pub periodic: Option<Periodic>,
    /// The largest step, as a percentage of the replicas that exist, and at least one. 1 when absent.
    #[schemars(range(max = 100))]
    pub max_percent: Option<u32>,
    /// For how long a scale-in is held before the next. 2m when absent.
    pub cooldown: Option<Duration>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Periodic {
    /// How long after the last change to scale in, such as 5m.
    pub period: Duration,
    /// How much to give up, as a percentage of the replicas that exist, and at least one.
    #[schemars(range(max = 100))]
    pub percent: f64,
}

/// Declares a signal: the shared fields, then its own. `#[serde(flatten)]` would let a misspelt field through.
macro_rules! signal {
    (pub struct $name:ident { $($own:tt)* }) => {
        /// Proposes ceil(actual replicas × (signal / setpoint) ^ slope).
        #[derive(Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name {
            /// The name of the input that is the signal. A per-pod input counts as its mean.
            input: String,
            /// The level to keep the signal at.
            setpoint: Option<Quantity>,
            /// In place of setpoint, the name of an input that gives it.
            setpoint_from: Option<String>,
            /// The exponent. Negative for a signal that falls as load rises. 1 when absent.
            slope: Option<f64>,
            $($own)*
        }

        impl $name {
            fn with(&self, min: f64, max: f64, activation: Option<f64>) -> Result<Signal<'_>, &'static str> {
                let setpoint = match (self.setpoint.as_ref().map(Quantity::value), &self.setpoint_from) {
                    (Some(..=0.0), None) => return Err("setpoint must be above 0"),
                    (Some(level), None) => Setpoint::Fixed(level),
                    (None, Some(input)) => Setpoint::Input(input),
                    _ => return Err("give either setpoint or setpointFrom"),
                };
                Ok(Signal { input: &self.input, setpoint, slope: self.slope.unwrap_or(1.0), min, max, activation })
            }
        }
    };
}

signal! {
    pub struct OutSignal {
        /// The most that one proposal may multiply the count by. Unlimited when absent.
        #[schemars(range(min = 1))]
        max_gradient: Option<f64>,
        /// Above this the signal leaves zero and keeps the last replica. When absent, it does so past its setpoint.
        activation: Option<Quantity>,
    }
}

signal! {
    pub struct InSignal {
        /// The least that one proposal may multiply the count by. 0 when absent.
        #[schemars(range(min = 0, max = 1))]
        min_gradient: Option<f64>,
    }
}

/// A signal with no fault in its config.
pub struct Signal<'a> {
    pub input: &'a str,
    pub setpoint: Setpoint<'a>,
    pub slope: f64,
    /// The range that its gradient is clamped into.
    pub min: f64,
    pub max: f64,
    pub activation: Option<f64>,
}

pub enum Setpoint<'a> {
    Fixed(f64),
    Input(&'a str),
}

impl Gradient {
    /// The scale-out signals and the scale-in signals.
    pub fn signals(&self) -> Result<(Vec<Signal<'_>>, Vec<Signal<'_>>)> {
        let Self {
            scale_out,
            scale_in,
            ..
        } = self;
        match &scale_in.periodic {
            None if scale_out.signals.is_empty() && scale_in.signals.is_empty() => {
                return Err(Failure::config(
                    "give scaleOut.signals, scaleIn.signals or scaleIn.periodic",
                ));
            }
            Some(Periodic { period, percent })
                if period.as_millis() == 0 || !(0.0..=100.0).contains(percent) =>
            {
                return Err("period must be above 0, and percent from 0 to 100")
                    .in_field("scaleIn.periodic");
            }
            _ => {}
        }
        let outward = scale_out.signals.iter().enumerate().map(|(index, signal)| {
            let checked = match signal.max_gradient.unwrap_or(f64::INFINITY) {
                ..1.0 => Err("maxGradient must be 1 or more"),
                max => signal.with(1.0, max, signal.activation.as_ref().map(Quantity::value)),
            };
            checked.in_field(format_args!("scaleOut.signals[{index}]"))
        });
        let inward = scale_in.signals.iter().enumerate().map(|(index, signal)| {
            let checked = match signal.min_gradient.unwrap_or(0.0) {
                min @ 0.0..=1.0 => signal.with(min, 1.0, None),
                _ => Err("minGradient must be from 0 to 1"),
            };
            checked.in_field(format_args!("scaleIn.signals[{index}]"))
        });
        Ok((
            outward.collect::<Result<_>>()?,
            inward.collect::<Result<_>>()?,
        ))
    }
}
