//! The WebAssembly back end: one module, and no environment, clock or standard error.

pub(super) mod memory;
pub mod modules;
pub mod thread;

pub fn keeping_errno<T>(call: impl FnOnce() -> T) -> T {
    call()
}

pub fn with_variable(_name: &std::ffi::CStr, _read: impl FnOnce(&str)) {}

pub(super) fn write_to_stderr(_bytes: &[u8]) {}
