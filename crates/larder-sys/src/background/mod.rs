//! Threads of Larder's own, and what they find out about the process. These calls allocate.

#[cfg(target_os = "linux")]
mod descriptors;
#[cfg_attr(any(target_os = "linux", target_os = "android"), path = "linux.rs")]
#[cfg_attr(target_vendor = "apple", path = "apple.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(larder_posix, windows)), path = "none.rs")]
mod native;
#[cfg(larder_posix)]
mod pthread;

#[cfg(target_os = "linux")]
pub use descriptors::Descriptors;
pub use native::{Thread, command, memory};
#[cfg(target_os = "linux")]
pub use native::{leave_descriptor_table, only_left};

/// Whether Larder can start a thread on this system.
pub const HAS_THREADS: bool = cfg!(any(larder_posix, windows));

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

#[cfg(not(target_os = "linux"))]
pub struct Descriptors;

#[cfg(not(target_os = "linux"))]
impl Descriptors {
    pub fn list() -> Option<Self> {
        None
    }

    pub fn reopen(&self) -> bool {
        false
    }
}

/// Only on Linux is a program that ends with its last thread looked for.
#[cfg(not(target_os = "linux"))]
pub fn only_left(_count: u64) -> Option<bool> {
    Some(false)
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
pub fn arguments() -> Vec<String> {
    (std::env::args_os().map(|argument| argument.to_string_lossy().into())).collect()
}

/// Runs the whole life of a new thread, which it is given before the thread allocates or frees.
pub type Adopt = fn(&mut dyn FnMut());
