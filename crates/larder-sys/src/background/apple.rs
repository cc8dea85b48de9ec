//! Background threads on macOS and iOS.

use std::ffi::CStr;
use std::mem;

pub use super::arguments as command;
pub use super::pthread::Thread;
use crate::modules::mach_task_self_;

pub(super) fn name_this_thread(name: &CStr) {
    // SAFETY: the name is a C string.
    unsafe { libc::pthread_setname_np(name.as_ptr()) };
}

pub fn memory() -> super::Memory {
    super::Memory {
        resident: resident_bytes().unwrap_or(0),
        ..Default::default()
    }
}

/// Unlike `proc_pidinfo`, this is public on iOS too.
fn resident_bytes() -> Option<u64> {
    let (kind, mut len) = (libc::MACH_TASK_BASIC_INFO, libc::MACH_TASK_BASIC_INFO_COUNT);
    // SAFETY: zeros are a valid description, and the call is told its length.
    unsafe {
        let mut task: libc::mach_task_basic_info = mem::zeroed();
        let result = libc::task_info(mach_task_self_, kind, (&raw mut task).cast(), &mut len);
        (result == libc::KERN_SUCCESS).then_some(task.resident_size)
    }
}
