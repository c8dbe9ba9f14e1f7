//! trimsail's side of the cluster.
//!
//! Data flows one way. Sources ([`discovery`], [`watches`], [`inputs`], [`plugins`], [`lease`]) publish their latest
//! value and ring their readers' bells. One task for each Scaler reads them, drives the engine, and hands its latest
//! intent to the [`writer`], which alone changes anything.

pub mod cluster;
pub mod config;
pub mod discovery;
pub mod foreign_autoscalers;
pub mod inputs;
pub mod labels;
pub mod lease;
pub mod metrics;
pub mod plugins;
pub mod recording;
pub mod scaler;
pub mod watches;
pub mod writer;

mod backoff;
mod claims;
mod clock;
mod compat;
mod context;
mod gce;
mod host;
mod not_ready;
mod server;
mod targets;

pub use context::{Context, Settings};
pub use host::run;
pub use not_ready::NotReady;
pub use trimsail_sources::notify;
