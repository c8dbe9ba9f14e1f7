//! Endpoints: the URL prefixes that an operator lets inputs fetch from, with their credentials.

mod client;
mod config;
mod prefix;
mod secrets;

pub use client::{EndpointClient, EndpointError};
pub use config::{Endpoint, Headers, InvalidEndpoint};
pub use prefix::{InvalidPath, InvalidPrefix, UrlPrefix};
pub use secrets::Secrets;
