//! Prometheus, and anything else that serves its HTTP API.

mod instant;
mod reply;

pub use instant::InstantQuery;
pub use reply::{QueryError, parse_instant, parse_range};
