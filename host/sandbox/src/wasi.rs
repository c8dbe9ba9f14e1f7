//! A WASI that grants nothing: no files, sockets or environment, clocks that stand still at the
//! snapshot's time, seeded randomness and captured output. Nothing in it can block, so a call that
//! is not running is only queueing.

use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use sha2::{Digest, Sha256};
use tokio::io::AsyncWrite;
use trimsail_engine::Snapshot;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::{
    HostWallClock, WasiCtx, WasiCtxView, WasiView, async_trait,
    cli::{IsTerminal, StdoutStream},
    p2::{
        DynPollable, OutputStream, Pollable, StreamResult, bindings::clocks::monotonic_clock,
        subscribe,
    },
};

use crate::{
    call::{Call, LimitExceeded},
    call_log::{CallLog, Stream},
    limits,
};

pub fn add_to_linker(linker: &mut Linker<Call>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, HasSelf<Call>>(linker, |call| call)?;
    linker.allow_shadowing(false);
    Ok(())
}

/// Made at a call's first use of WASI, which a Rust or C plugin may never reach.
pub struct Wasi {
    context: WasiCtx,
    handles: ResourceTable,
}

impl Wasi {
    fn new(snapshot: &Snapshot, log: &CallLog) -> Self {
        let seed = Sha256::digest(format!(
            "{} {}",
            snapshot.now.as_millisecond(),
            snapshot.world.target.reference
        ));
        let mut random = Xoshiro256PlusPlus::from_seed(seed.into());
        let context = WasiCtx::builder()
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .stdout(Capture(log.clone(), Stream::Out))
            .stderr(Capture(log.clone(), Stream::Err))
            .wall_clock(Frozen(since_epoch(snapshot.now)))
            .insecure_random(Xoshiro256PlusPlus::from_rng(&mut random))
            .secure_random(random)
            .insecure_random_seed(0)
            .max_random_size(limits::RANDOM_BYTES)
            .build();
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(limits::HANDLES);
        Self { context, handles }
    }
}

impl WasiView for Call {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        // Its clock and its randomness both follow from the time.
        self.has_read_time = true;
        let wasi = self
            .wasi
            .get_or_insert_with(|| Box::new(Wasi::new(&self.snapshot, &self.log)));
        WasiCtxView {
            ctx: &mut wasi.context,
            table: &mut wasi.handles,
        }
    }
}

/// To the millisecond, as the plugin's own clock is.
fn since_epoch(now: Timestamp) -> Duration {
    Duration::from_millis(now.as_millisecond().try_into().unwrap_or_default())
}

struct Frozen(Duration);

impl HostWallClock for Frozen {
    fn resolution(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn now(&self) -> Duration {
        self.0
    }
}

impl monotonic_clock::Host for Call {
    fn now(&mut self) -> wasmtime::Result<u64> {
        // Go's runtime refuses a clock that reads 0, and keeps the reading in a signed integer.
        Ok(since_epoch(self.read_time())
            .as_nanos()
            .clamp(1, i64::MAX as u128 / 2) as u64)
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(1_000_000)
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let wait = when.saturating_sub(self.now()?);
        self.subscribe_duration(wait)
    }

    fn subscribe_duration(&mut self, nanoseconds: u64) -> wasmtime::Result<Resource<DynPollable>> {
        if nanoseconds > 0 {
            return Err(LimitExceeded::Sleep.into());
        }
        let handles = self.ctx().table;
        let elapsed = handles.push(Elapsed)?;
        subscribe(handles, elapsed)
    }
}

struct Elapsed;

#[async_trait]
impl Pollable for Elapsed {
    async fn ready(&mut self) {}
}

/// An output stream that is always ready, and drops what the log has no room for.
#[derive(Clone)]
struct Capture(CallLog, Stream);

impl IsTerminal for Capture {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Capture {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI p3 asks for this, and that is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Capture {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0.print(self.1, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(limits::LOG_BYTES)
    }
}

#[async_trait]
impl Pollable for Capture {
    async fn ready(&mut self) {}
}
