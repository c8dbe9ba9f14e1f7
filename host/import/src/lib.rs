//! Translates other autoscalers' manifests into Scalers, and reports everything that does not carry
//! over.

mod aperture;
mod downscaler;
mod endpoints;
mod findings;
mod hpa;
mod import;
mod keda;
mod kube_green;
mod merge;
#[cfg(test)]
mod tests;
mod translation;

pub use endpoints::{Endpoint, EndpointError};
pub use findings::Finding;
pub use import::{Imported, SOURCES, import};
