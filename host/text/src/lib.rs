//! How trimsail reads text and YAML, and escapes text for printing. Every command shares these, so
//! that all agree.

pub mod files;
pub mod yaml;

mod decode;
mod escape;
mod line;

pub use decode::decode;
pub use escape::{escape, is_unprintable, needs_escape};
pub use line::one_line;
