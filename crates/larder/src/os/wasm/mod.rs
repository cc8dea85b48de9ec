//! The WebAssembly back end: one module, and no environment, clock or standard error.

pub(super) mod memory;
pub(crate) mod modules;
pub(crate) mod thread;

#[cfg(feature = "tracking")]
pub(crate) fn keeping_errno<T>(call: impl FnOnce() -> T) -> T {
    call()
}

#[cfg(feature = "tracking")]
pub(crate) fn with_variable(_name: &std::ffi::CStr, _read: impl FnOnce(&str)) {}

pub(super) fn write_to_stderr(_bytes: &[u8]) {}
