//! The binary as the child that compiles, and its limits.

use std::time::Duration;

use trimsail_guest::{pinning, slow_to_compile};
use trimsail_sandbox::{Compiler, LoadError, Sandbox, Settings};

use super::*;

fn compile(component: Vec<u8>, seconds: u64, mebibytes: u64) -> Result<(), LoadError> {
    let (processor_time, memory) = (Duration::from_secs(seconds), mebibytes << 20);
    let compiler = Compiler::Child {
        program: trimsail_path(),
        processor_time,
        memory,
    };
    let sandbox = Sandbox::new(Settings {
        compiler,
        cache_dir: None,
    })
    .unwrap();
    block_on(sandbox.load("test", component)).map(drop)
}

#[test]
fn a_compile_is_stopped_at_its_limit_of_processor_time() {
    assert_eq!(
        compile(slow_to_compile(), 1, 2048),
        Err(LoadError::TooCostly("1s of processor time".into()))
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_compile_is_stopped_at_its_limit_of_memory() {
    assert_eq!(compile(pinning(1), 180, 64), Ok(()));
    assert_eq!(
        compile(slow_to_compile(), 180, 64),
        Err(LoadError::TooCostly("64 MiB of memory".into()))
    );
}
