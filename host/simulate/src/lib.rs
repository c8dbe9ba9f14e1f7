//! Runs Scalers on a virtual clock, with no cluster.
//!
//! [`Layers`] are the Scalers of one target, and [`Loads`] gives each input's history. A
//! [`SimulatedTarget`] turns that into readings, and a [`Timeline`] drives the engine over them.
//! A [`Report`] sums the timelines up.

pub mod csv;
pub mod layers;
pub mod loads;
pub mod report;
pub mod time;
pub mod timeline;

mod input;
mod pods;
mod prometheus;
mod series;
mod target;

pub use layers::Layers;
pub use loads::Loads;
pub use prometheus::{Prometheus, PrometheusError};
pub use report::Report;
pub use series::Series;
pub use target::{Readings, SimulatedTarget, TargetOptions};
pub use time::Period;
pub use timeline::Timeline;
