//! What Linux and macOS share.

pub(super) mod mapping;

use std::ffi::CStr;

#[cfg(target_os = "linux")]
use libc::__errno_location as errno_location;
#[cfg(target_os = "macos")]
use libc::__error as errno_location;

/// Runs `call` and puts `errno` back, since `free` must not change it.
pub fn keeping_errno<T>(call: impl FnOnce() -> T) -> T {
    // SAFETY: the C library gives each thread a valid `errno` for its whole life.
    unsafe {
        let errno = errno_location();
        let saved = *errno;
        let result = call();
        *errno = saved;
        result
    }
}

/// Calls `read` with a variable's value, if it is set and not empty.
pub fn with_variable(name: &CStr, read: impl FnOnce(&str)) {
    // SAFETY: the value stays valid unless the environment is changed, which is unsafe to do while
    // other threads run.
    let value = unsafe {
        libc::getenv(name.as_ptr())
            .as_ref()
            .map(|value| CStr::from_ptr(value))
    };
    if let Some(value) = value.filter(|value| !value.is_empty()) {
        read(value.to_str().unwrap_or("\u{fffd}"));
    }
}

/// A non-zero number that no other live thread has. A forked child keeps its parent's.
pub fn thread_id() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

#[inline]
pub(super) fn milliseconds_on(clock: libc::clockid_t) -> u64 {
    // SAFETY: zeros are a valid `timespec`, and the call only fills it.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

/// Keeps the library that holds this copy loaded for good. The loader may allocate.
pub fn stay_loaded() {
    static HERE: u8 = 0;
    // SAFETY: zeros are a valid `Dl_info`, and `dladdr` fills in a C string when it succeeds.
    keeping_errno(|| unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr((&raw const HERE).cast(), &mut found) != 0 {
            // Unless it is told otherwise, macOS makes the library's symbols global.
            let flags =
                libc::RTLD_LAZY | libc::RTLD_LOCAL | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            libc::dlopen(found.dli_fname, flags);
        }
    });
}
