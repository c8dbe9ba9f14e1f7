//! For `LD_PRELOAD`: moves one process's wall clock by the seconds in the file `$CLOCK_SHIFT_FILE`,
//! which may change.

#![cfg(target_os = "linux")]
#![expect(unsafe_code, reason = "it stands in for a function of the C library")]

use std::ffi::{c_char, c_int, c_long, c_void};
use std::sync::LazyLock;
use std::{env, fs, mem, ptr};

const CLOCK_REALTIME: c_int = 0;
const RTLD_NEXT: *mut c_void = ptr::without_provenance_mut(usize::MAX);

type GetTime = unsafe extern "C" fn(c_int, *mut c_long) -> c_int;

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
}

// SAFETY: the next library's `clock_gettime` is the C library's, which has this signature.
static REAL: LazyLock<GetTime> = LazyLock::new(|| unsafe {
    mem::transmute::<*mut c_void, GetTime>(dlsym(RTLD_NEXT, c"clock_gettime".as_ptr()))
});

fn shift() -> Option<c_long> {
    fs::read_to_string(env::var_os("CLOCK_SHIFT_FILE")?)
        .ok()?
        .parse()
        .ok()
}

/// # Safety
///
/// `time` must point to a `timespec`, whose first field is its seconds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_gettime(clock: c_int, time: *mut c_long) -> c_int {
    // SAFETY: the caller's promise is the one that the real function needs.
    let result = unsafe { REAL(clock, time) };
    if result == 0 && clock == CLOCK_REALTIME {
        // SAFETY: the real function has just written there.
        unsafe { *time += shift().unwrap_or(0) };
    }
    result
}
