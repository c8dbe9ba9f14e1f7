//! The host's side of one call: what the guest is shown, what it has asked for and used, and why it was stopped.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use trimsail_engine::Snapshot;
use wasmtime::{Engine, ResourceLimiter, Store, Trap, component::ResourceTableError};
use wasmtime_wasi::I32Exit;

use crate::{
    Limits,
    journal::Journal,
    limits::{self, show_bytes},
    slices::Ticker,
    wasi::Wasi,
};

/// The data of one call's store.
pub struct Call {
    /// Its `state` is replaced when the guest saves.
    pub snapshot: Snapshot,
    pub wake_at: Option<Timestamp>,
    pub inputs_read: BTreeSet<String>,
    pub calendar_calls: u32,
    pub journal: Journal,
    pub wasi: Option<Box<Wasi>>,
    pub memory_bytes: u64,
    limits: Limits,
}

/// A limit that the guest passed. The text goes into status, so it holds nothing that varies from call to call.
#[derive(Debug, thiserror::Error)]
pub enum Breach {
    #[error(
        "the plugin ran out of fuel ({0} units); look for an endless loop, or raise limits.fuel in its Plugin"
    )]
    Fuel(u64),
    #[error(
        "the plugin ran for more than {0:?}; make fewer host calls, or raise limits.time in its Plugin"
    )]
    Time(Duration),
    #[error("the plugin needs more than {} of memory; use less, or raise limits.memory in its Plugin", show_bytes(*.0))]
    Memory(u64),
    #[error("the plugin overflowed its stack of {}; look for endless recursion", show_bytes(limits::STACK_BYTES as u64))]
    Stack,
    #[error(
        "the plugin tried to sleep, but time stands still during a call; use wake-at to run again later"
    )]
    Sleep,
    #[error("the plugin saved more than {} of state; save less", show_bytes(limits::STATE_BYTES as u64))]
    State,
    #[error(
        "the plugin gave more than {} verdicts; combine them",
        limits::VERDICTS
    )]
    Verdicts,
    #[error(
        "the plugin made more than {} calendar calls; make fewer",
        limits::CALENDAR_CALLS
    )]
    Calendar,
    #[error(
        "the plugin passed the host more than {} at once; return, log or save less",
        show_bytes(limits::TRANSFER_BYTES as u64)
    )]
    Transfer,
    #[error(
        "the plugin opened more than {} WASI handles; close those that it is done with",
        limits::HANDLES
    )]
    Handles,
}

impl Call {
    /// A store that shows its guest `snapshot` and holds it to `limits`.
    pub fn store(engine: &Engine, snapshot: Snapshot, limits: &Limits) -> Store<Self> {
        let call = Self {
            snapshot,
            wake_at: None,
            inputs_read: BTreeSet::new(),
            calendar_calls: 0,
            journal: Journal::default(),
            wasi: None,
            memory_bytes: 0,
            limits: *limits,
        };
        let mut store = Store::new(engine, call);
        store.limiter(|call| call);
        store.set_fuel(limits.fuel).expect("the engine meters fuel");
        store.set_hostcall_fuel(limits::TRANSFER_BYTES);
        Ticker::slice(&mut store);
        store
    }

    /// Says why the guest stopped without an answer.
    pub fn explain(&self, error: &wasmtime::Error) -> String {
        if let Some(breach) = error.downcast_ref::<Breach>() {
            return breach.to_string();
        }
        let cause = error.root_cause().to_string();
        let breach = match error.downcast_ref::<Trap>() {
            Some(Trap::OutOfFuel) => Breach::Fuel(self.limits.fuel),
            Some(Trap::StackOverflow) => Breach::Stack,
            _ if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) => Breach::Handles,
            // wasmtime keeps this error's type private.
            _ if cause.contains("fuel allocated for hostcalls") => Breach::Transfer,
            _ => {
                return match (self.journal.last_words(), error.downcast_ref::<I32Exit>()) {
                    (Some(words), _) => format!("the plugin crashed: {words}"),
                    (None, Some(_)) => {
                        "the plugin exited; return a decision or a failure instead".into()
                    }
                    (None, None) => format!("the plugin crashed: {cause}"),
                };
            }
        };
        breach.to_string()
    }

    /// Traps and does not just refuse, since a guest's own report of a failed allocation would not name the limit.
    fn grow(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
        unit: usize,
    ) -> wasmtime::Result<bool> {
        let more = desired.saturating_sub(current).saturating_mul(unit) as u64;
        let total = self.memory_bytes.saturating_add(more);
        if total > self.limits.memory {
            return Err(Breach::Memory(self.limits.memory).into());
        }
        let allowed = maximum.is_none_or(|maximum| desired <= maximum);
        if allowed {
            self.memory_bytes = total;
        }
        Ok(allowed)
    }
}

impl ResourceLimiter for Call {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>())
    }
}
