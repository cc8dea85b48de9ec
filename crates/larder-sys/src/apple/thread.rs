//! Threads on macOS and iOS: waiting and exit.

pub use std::thread::sleep;

use std::ptr;
use std::sync::atomic::AtomicU32;

use super::keeping_errno;
pub use crate::exit_hook::at_thread_exit;
pub use crate::no_liveness::LivenessMutex;
pub use crate::unix::keyed_slot::at_load;
pub use crate::unix::thread_id as id;

/// Waiting on an address is public only from macOS 14.4, so a waiter polls.
pub fn wait(_word: &AtomicU32, _expected: u32) {
    nap();
}

pub fn wake_one(_word: &AtomicU32) {}

pub fn nap() {
    let pause = libc::timespec {
        tv_sec: 0,
        tv_nsec: 20_000,
    };
    // SAFETY: the call only reads the time.
    keeping_errno(|| unsafe { libc::nanosleep(&pause, ptr::null_mut()) });
}
