//! End-to-end tests: the real binary on a real API server. One module a topic.

mod api_faults;
mod bad_input;
mod baseline;
mod checkpoints;
mod commands;
mod compat;
mod conflicts;
mod declared_sizes;
mod deletion;
mod deploy;
mod downgrade;
mod harness;
mod hpa_target;
mod inputs;
mod kinds;
mod large_selectors;
mod leader;
mod manual;
mod packages;
mod pause;
mod plugins;
mod reporting;
mod restore;
mod schedules;
mod selectors;
