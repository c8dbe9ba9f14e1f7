//! Compiles, limits and runs one policy on one snapshot.
//!
//! A [`Sandbox`] turns a component's bytes into a [`Plugin`], which runs in a fresh instance for
//! every call. A [`Library`] names the built-in plugins and those of a folder, for commands that
//! need no cluster.

pub mod folder;
pub mod limits;

mod builtins;
mod cache;
mod call;
mod call_log;
mod compile;
mod component;
mod host;
mod library;
mod plugin;
mod runtime;
mod sandbox;
mod schema;
mod semaphore;
mod text;
mod time_slices;
mod wasi;

pub use builtins::{BUILTIN_NAMES, builtin_digest};
pub use cache::DiskCache;
pub use compile::{Compiler, compile_if_asked};
pub use component::{Externs, LoadError, WIT_VERSION, digest, imports, read_component};
pub use library::{Library, LibraryError};
pub use limits::Limits;
pub use plugin::{Description, Plugin};
pub use runtime::Allocation;
pub use sandbox::{Sandbox, Settings, StartError, blocking};
pub use schema::SchemaError;
pub use semaphore::{FairSemaphore, Permit};
pub use text::{closest, one_line};
