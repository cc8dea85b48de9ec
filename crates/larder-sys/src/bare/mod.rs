//! A system that Larder does not know. Memory, time and the slot come from the provider, and the
//! little else from the standard library.

pub mod thread;

use std::io::{self, Write};

pub use crate::no_modules as modules;
pub(super) use crate::provider as memory;

pub fn keeping_errno<T>(call: impl FnOnce() -> T) -> T {
    call()
}

/// The standard library would allocate.
pub fn with_variable(_name: &std::ffi::CStr, _read: impl FnOnce(&str)) {}

pub(super) fn write_to_stderr(bytes: &[u8]) {
    _ = io::stderr().write_all(bytes);
}
