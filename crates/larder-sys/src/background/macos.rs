//! Background threads on macOS.

use std::ffi::CStr;
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

pub use super::arguments as command;
pub use super::pthread::Thread;

pub(super) fn name_this_thread(name: &CStr) {
    // SAFETY: the name is a C string.
    unsafe { libc::pthread_setname_np(name.as_ptr()) };
}

/// There is no timed join, but a thread that has ended can no longer be signalled.
///
/// # Safety
///
/// Nothing else joins the thread.
pub(super) unsafe fn join_within(thread: libc::pthread_t, patience: Duration) -> bool {
    let deadline = Instant::now() + patience;
    // SAFETY: the thread has not been joined, and signal zero is not sent.
    unsafe {
        while libc::pthread_kill(thread, 0) == 0 {
            if Instant::now() > deadline {
                return false;
            }
            thread::sleep(Duration::from_millis(1));
        }
        libc::pthread_join(thread, ptr::null_mut()) == 0
    }
}

pub fn memory() -> super::Memory {
    super::Memory {
        resident: resident_bytes().unwrap_or(0),
        ..Default::default()
    }
}

fn resident_bytes() -> Option<u64> {
    // SAFETY: zeros are a valid description, and the call is told its length.
    unsafe {
        let mut task: libc::proc_taskinfo = mem::zeroed();
        let (place, len) = ((&raw mut task).cast(), size_of_val(&task) as libc::c_int);
        let filled = libc::proc_pidinfo(libc::getpid(), libc::PROC_PIDTASKINFO, 0, place, len);
        (filled == len).then_some(task.pti_resident_size)
    }
}
