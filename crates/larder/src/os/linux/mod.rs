//! The Linux back end.

#[cfg(not(target_os = "linux"))]
compile_error!("Larder's heap runs on Linux only");

pub(super) mod memory;
pub(crate) mod modules;
pub(crate) mod process;
pub(crate) mod thread;

/// Runs `call` and puts `errno` back, since `free` must not change it.
pub(crate) fn keeping_errno<T>(call: impl FnOnce() -> T) -> T {
    // SAFETY: the C library gives each thread a valid `errno` for its whole life.
    unsafe {
        let errno = libc::__errno_location();
        let saved = *errno;
        let result = call();
        *errno = saved;
        result
    }
}
