//! The host's side of one call: what the guest is shown, what it has asked for and used, and why it
//! was stopped.

mod error;

use std::collections::BTreeSet;

use jiff::Timestamp;
use trimsail_engine::{Snapshot, Usage};
use wasmtime::{Engine, ResourceLimiter, Store, Trap, component::ResourceTableError};
use wasmtime_wasi::I32Exit;

pub use self::error::{CallError, LimitExceeded};
use crate::{
    Limits,
    call_log::CallLog,
    limits,
    source::Traffic,
    time_slices::Ticker,
    transport::{Offline, Transport},
    wasi::Wasi,
};

/// The data of one call's store.
pub struct Call {
    /// Its `state` is replaced when the guest saves.
    pub snapshot: Snapshot,
    pub wake_at: Option<Timestamp>,
    pub inputs_read: BTreeSet<String>,
    /// Whether the guest has been shown the time, or anything that follows from it.
    pub has_read_time: bool,
    /// Whether it has been shown samples, each of which has a time.
    pub has_read_samples: bool,
    pub calendar_calls: u32,
    pub log: CallLog,
    pub wasi: Option<Box<Wasi>>,
    memory_bytes: u64,
    /// A source's way to its endpoint.
    pub transport: Box<dyn Transport>,
    pub traffic: Traffic,
    limits: Limits,
}

impl Call {
    pub fn new(snapshot: Snapshot, limits: &Limits) -> Self {
        Self {
            snapshot,
            wake_at: None,
            inputs_read: BTreeSet::new(),
            has_read_time: false,
            has_read_samples: false,
            calendar_calls: 0,
            log: CallLog::default(),
            wasi: None,
            memory_bytes: 0,
            transport: Box::new(Offline),
            traffic: Traffic::default(),
            limits: *limits,
        }
    }

    /// A store that shows its guest `snapshot` and holds it to `limits`.
    pub fn store(engine: &Engine, snapshot: Snapshot, limits: &Limits) -> Store<Self> {
        let mut store = Store::new(engine, Self::new(snapshot, limits));
        store.limiter(|call| call);
        store.set_fuel(limits.fuel).expect("the engine meters fuel");
        store.set_hostcall_fuel(limits::TRANSFER_BYTES);
        Ticker::slice(&mut store);
        store
    }

    /// The time, for showing to the guest.
    pub fn read_time(&mut self) -> Timestamp {
        self.has_read_time = true;
        self.snapshot.now
    }

    /// What the store's guest has used so far.
    pub fn usage(store: &Store<Self>) -> Usage {
        let (call, fuel_left) = (store.data(), store.get_fuel().unwrap_or_default());
        Usage {
            fuel: call.limits.fuel.saturating_sub(fuel_left),
            memory_bytes: call.memory_bytes,
        }
    }

    /// Says why the guest stopped without an answer.
    pub fn explain(&self, error: &wasmtime::Error) -> CallError {
        if let Some(exceeded) = self.exceeded_limit(error) {
            return exceeded.into();
        }
        match self.log.crash_message() {
            Some(message) => CallError::Crashed(message),
            None if error.downcast_ref::<I32Exit>().is_some() => CallError::Exited,
            None => CallError::Crashed(error.root_cause().to_string()),
        }
    }

    fn exceeded_limit(&self, error: &wasmtime::Error) -> Option<LimitExceeded> {
        // wasmtime keeps this error's type private, so only its text identifies it.
        let is_too_much_data = || {
            let cause = error.root_cause().to_string();
            cause.contains("fuel allocated for hostcalls")
        };
        match error.downcast_ref::<Trap>() {
            Some(Trap::OutOfFuel) => Some(LimitExceeded::Fuel(self.limits.fuel)),
            Some(Trap::StackOverflow) => Some(LimitExceeded::Stack),
            _ if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) => {
                Some(LimitExceeded::Handles)
            }
            _ if is_too_much_data() => Some(LimitExceeded::Transfer),
            _ => error.downcast_ref().copied(),
        }
    }

    /// Traps and does not just refuse, since a guest's own report of a failed allocation would not
    /// name the limit.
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
            return Err(LimitExceeded::Memory(self.limits.memory).into());
        }
        let allowed = maximum.is_none_or(|maximum| desired <= maximum);
        if allowed {
            self.memory_bytes = total;
        }
        Ok(allowed)
    }
}

/// Repeats the pool's limits, so that they also hold for memory that is allocated on demand.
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
        let maximum = maximum.unwrap_or(usize::MAX).min(limits::TABLE_ELEMENTS);
        self.grow(current, desired, Some(maximum), size_of::<usize>())
    }

    fn instances(&self) -> usize {
        limits::CORE_INSTANCES as usize
    }

    fn memories(&self) -> usize {
        limits::MEMORIES as usize
    }

    fn tables(&self) -> usize {
        limits::TABLES as usize
    }
}
