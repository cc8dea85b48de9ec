//! Threads of Larder's own, and what they find out about the process. These calls allocate.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(target_arch = "wasm32", path = "wasm.rs")]
mod native;
#[cfg(unix)]
mod pthread;

pub use native::{Thread, command, memory};
#[cfg(target_os = "linux")]
pub use native::{leave_descriptor_table, only_left};

/// The process's memory in bytes. A figure that the system does not give is zero.
#[derive(Default)]
pub struct Memory {
    pub resident: u64,
    /// The part of that which no file backs.
    pub anonymous: u64,
    pub peak_resident: u64,
}

/// Only Linux gives a thread descriptors of its own.
#[cfg(not(target_os = "linux"))]
pub fn leave_descriptor_table() -> bool {
    false
}

/// Only on Linux is a program that ends with its last thread looked for.
#[cfg(not(target_os = "linux"))]
pub fn only_left(_count: u64) -> Option<bool> {
    Some(false)
}

#[cfg(not(target_os = "linux"))]
pub fn arguments() -> Vec<String> {
    (std::env::args_os().map(|argument| argument.to_string_lossy().into())).collect()
}

/// Runs the whole life of a new thread, which it is given before the thread allocates or frees.
pub type Adopt = fn(&mut dyn FnMut());
