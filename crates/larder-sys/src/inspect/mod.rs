//! Reads the process's own memory while its threads go on. Any address may be given, since the
//! kernel does the reading. Only Linux has this, and the Linux files say what each item does.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "none.rs")]
mod native;
#[cfg(target_os = "linux")]
mod threads;

#[cfg(not(target_os = "linux"))]
pub use native::watch_blocking_calls;
pub use native::{Inspector, absent_bytes, copy_registers, cores, stale_stacks};
pub use native::{is_readable, is_writable, processor_time, time_without_core};
#[cfg(target_os = "linux")]
pub use threads::watch_blocking_calls;

/// The process at one moment.
#[derive(Clone, Copy)]
pub struct Status {
    /// Without those of recordings.
    pub threads: usize,
    /// Resident memory that no file backs.
    pub anonymous_bytes: u64,
    /// If so, a page that is not resident may have been written all the same.
    pub has_swapped: bool,
}

/// A thread that waits in a call of the C library's.
pub struct Blocked {
    /// Where its saved registers are. The frames below that are the C library's.
    pub start: usize,
    /// The call's return address, and the stack pointer and frame pointer that go with it.
    pub frame: [usize; 3],
}

/// How many words [`copy_registers`] puts before the stack's. The last is the address of those.
pub const COPIED_REGISTERS: usize = 7;
