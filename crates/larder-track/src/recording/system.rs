//! What a recording asks of the system.

use std::ffi::CStr;
use std::io;
use std::time::SystemTime;

use larder_capture::Process;
use larder_sys::background;
pub(super) use larder_sys::background::{Thread, leave_descriptor_table, only_left};

/// Starts a thread whose every allocation is the tracker's own.
pub(super) fn spawn(
    name: &'static CStr,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<Thread> {
    Thread::spawn(name, |life| crate::internal::adopt_this_thread(life), work)
}

pub(super) fn check_support() -> io::Result<()> {
    if !background::HAS_THREADS {
        let message = "a capture needs a thread, which Larder cannot start on this system";
        return Err(io::Error::new(io::ErrorKind::Unsupported, message));
    }
    Ok(())
}

pub(super) fn process() -> Process {
    let mut process = Process::default();
    process.pid = std::process::id();
    process.run = super::run_id::get();
    process.command = background::command();
    process.started_at = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs();
    process
}
