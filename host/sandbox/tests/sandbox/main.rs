//! The sandbox and the built-in plugins, tested through real components.

mod allocation;
mod host;
mod loading;
mod misbehaviour;
mod policies;
mod released;
mod sharing;
mod support;
