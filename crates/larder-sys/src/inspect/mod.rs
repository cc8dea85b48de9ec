//! Reads the process's own memory while its threads go on. Any address may be given, since the
//! kernel does the reading. Only Linux has this, and the Linux file says what each item does.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "none.rs")]
mod native;

pub use native::{Inspector, absent_bytes, copy_registers, cores, processor_time, stale_stacks};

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
