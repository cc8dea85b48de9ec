//! The Android back end. Its kernel is Linux's, but its C library has no robust mutexes, and Rust has
//! no native thread-locals there.

#[path = "../linux/modules.rs"]
pub mod modules;

use std::ffi::{CStr, c_char, c_int};

pub(super) use super::unix::memory;
pub use super::unix::{keeping_errno, with_variable};

pub mod thread {
    pub use crate::exit_hook::at_thread_exit;
    pub use crate::no_liveness::LivenessMutex;
    pub use crate::unix::futex::{nap, sleep, wait, wake_one};
    pub use crate::unix::keyed_slot::at_load;
    pub use crate::unix::thread_id as id;
}

/// An app's standard error leads nowhere, so the text goes to the system's log too.
pub(super) fn write_to_stderr(bytes: &[u8]) {
    const WARNING: c_int = 5;
    #[link(name = "log")]
    unsafe extern "C" {
        fn __android_log_print(
            level: c_int,
            tag: *const c_char,
            format: *const c_char,
            ...
        ) -> c_int;
    }

    let (text, len) = (bytes.as_ptr(), bytes.len());
    crate::unix::write_to_stderr(bytes);
    // SAFETY: the call only reads the bytes, and is told their length.
    keeping_errno(|| unsafe {
        let (tag, format) = (c"larder".as_ptr(), c"%.*s".as_ptr());
        __android_log_print(WARNING, tag, format, len as c_int, text);
    });
}

/// Before Android 10, the filter that every app runs under answers `membarrier` with death.
pub(crate) fn allows_membarrier() -> bool {
    let mut value = [0u8; libc::PROP_VALUE_MAX as usize];
    let name = c"ro.build.version.sdk".as_ptr();
    // SAFETY: no property is longer than the buffer.
    unsafe { libc::__system_property_get(name, value.as_mut_ptr().cast()) };
    let level = || {
        CStr::from_bytes_until_nul(&value)
            .ok()?
            .to_str()
            .ok()?
            .parse()
            .ok()
    };
    level() >= Some(29u32)
}
