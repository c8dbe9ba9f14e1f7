//! The state machine through its public API, with scripted policies and an in-memory cluster.

mod adoption;
mod baseline;
mod checkpoints;
mod contention;
mod crashes;
mod damping;
mod declared;
mod deletion;
mod dry_run;
mod due;
mod failures;
mod harness;
mod invariants;
mod layers;
mod lookahead;
mod model;
mod outages;
mod ranges;
mod scripts;
mod unset;
mod verdicts;
mod writes;
