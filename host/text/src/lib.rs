//! How trimsail reads text and YAML. Every reader uses these, so that all accept the same files.

pub mod files;
pub mod yaml;

mod decode;

pub use decode::decode;
