//! The WebAssembly back end, which has one module.

#[cfg_attr(target_os = "emscripten", path = "emscripten.rs")]
#[cfg_attr(not(target_os = "emscripten"), path = "unknown.rs")]
mod host;
pub(super) mod memory;
pub mod thread;

pub use crate::no_modules as modules;
pub(super) use host::write_to_stderr;
pub use host::{keeping_errno, with_variable};
