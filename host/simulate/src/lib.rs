//! Runs Scalers on a virtual clock, with no cluster.
//!
//! A [`Selection`] finds the targets, [`Layers`] are the Scalers of one, and [`Loads`] gives each
//! input's history. A [`SimulatedTarget`] turns that into readings, and a [`Timeline`] drives the
//! engine over them. A [`Scenario`] does all that on the threads of [`Workers`]. [`score`] says what
//! the timelines cost and what they left unserved, and a [`Report`] sums them up.

pub mod csv;
pub mod group;
pub mod layers;
pub mod loads;
pub mod report;
pub mod score;
pub mod selection;
pub mod time;
pub mod timeline;

mod answers;
mod input;
mod pods;
mod prometheus;
mod scenario;
mod series;
mod target;
mod workers;
mod workloads;

pub use input::Load;
pub use layers::Layers;
pub use loads::Loads;
pub use prometheus::{Prometheus, PrometheusError};
pub use report::Report;
pub use scenario::{Prepared, Scenario};
pub use selection::Selection;
pub use series::Series;
pub use target::{Readings, SimulatedTarget, TargetOptions};
pub use time::Period;
pub use timeline::Timeline;
pub use workers::Workers;
pub use workloads::{Workload, Workloads};
