//! Polls inputs, and reads those that need no cluster: Prometheus and HTTP endpoints.
//!
//! Each kind of input implements [`Source`]. [`Pollers`] does what is the same for all of them:
//! sharing, timing, deadlines, `default`, `maxAge` and metrics.

pub mod document;
pub mod endpoint;
pub mod files;
pub mod http;
pub mod limits;
pub mod notify;
pub mod prometheus;

mod http_endpoint;
mod metrics;
mod namespaces;
mod options;
mod poller;
mod pollers;
mod source;

pub use http_endpoint::HttpEndpoint;
pub use metrics::InputMetrics;
pub use namespaces::Namespaces;
pub use options::ReadOptions;
pub use poller::InputSubscription;
pub use pollers::Pollers;
pub use source::{ReadError, ReadResult, Refused, Source, finite};
