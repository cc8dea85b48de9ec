//! What a recording needs from the system.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(target_arch = "wasm32", path = "wasm.rs")]
mod native;
#[cfg(unix)]
mod pthread;

use std::io;
use std::time::{Duration, SystemTime};

use larder_capture::{Process, Sample, Totals};

pub(super) use native::Thread;
#[cfg(target_os = "linux")]
pub(super) use native::{leave_descriptor_table, only_left};

/// Only Linux gives a thread descriptors of its own.
#[cfg(not(target_os = "linux"))]
pub(super) fn leave_descriptor_table() {}

/// Only on Linux is a program that ends with its last thread looked for.
#[cfg(not(target_os = "linux"))]
pub(super) fn only_left(_count: u64) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
fn arguments() -> Vec<String> {
    (std::env::args_os().map(|argument| argument.to_string_lossy().into())).collect()
}

pub(super) fn check_support() -> io::Result<()> {
    if cfg!(target_arch = "wasm32") {
        let message = "a capture needs a clock and files, which WebAssembly lacks";
        return Err(io::Error::new(io::ErrorKind::Unsupported, message));
    }
    Ok(())
}

fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub(super) fn process() -> Process {
    let mut process = Process::default();
    process.pid = std::process::id();
    process.command = native::command();
    process.started_at = since_1970().as_secs();
    process
}

pub(super) fn sample(totals: &Totals) -> Sample {
    let mut sample = Sample::default();
    sample.time_us = totals.time_us;
    sample.resident_bytes = native::resident_bytes().unwrap_or(0);
    sample.heap_bytes = larder_heap::thread::CENTRAL.stats().committed as u64;
    sample.live_bytes = totals.counts.live_bytes();
    sample.tracker_bytes = totals.tracker_bytes;
    sample
}
