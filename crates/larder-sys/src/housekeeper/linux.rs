//! Linux and Android.

use std::ffi::CStr;
use std::sync::atomic::AtomicU32;
use std::time::Duration;
use std::{mem, ptr};

pub use super::pthread::Thread;
use crate::sandbox::unless_confined;
use crate::unix::futex;

pub fn is_first_thread() -> bool {
    // SAFETY: plain queries, which cannot fail.
    let ask = || unsafe { libc::syscall(libc::SYS_gettid) == libc::getpid().into() };
    unless_confined(ask) != Some(false)
}

/// Refuses under a filter that may punish a new thread with death. Every Android app has a filter
/// that allows them.
pub(super) fn prepare(_name: &CStr) -> bool {
    crate::sandbox::unless_filtered(|| ()).is_some()
}

/// Android has no such attribute before version 9, so [`name_and_unpin`] sets the priority there.
pub(super) fn ask_for_ordinary_priority(_attributes: &mut libc::pthread_attr_t) {
    #[cfg(target_os = "linux")]
    // SAFETY: the calls only write the attributes.
    unsafe {
        libc::pthread_attr_setinheritsched(_attributes, libc::PTHREAD_EXPLICIT_SCHED);
        libc::pthread_attr_setschedpolicy(_attributes, libc::SCHED_OTHER);
    }
}

/// # Safety
///
/// The thread has not been joined.
pub(super) unsafe fn name_and_unpin(thread: libc::pthread_t, name: &CStr) {
    let size = size_of::<libc::cpu_set_t>();
    // SAFETY: passed on to the caller; zeros are a valid set, and valid parameters.
    unsafe {
        libc::pthread_setname_np(thread, name.as_ptr());
        // It is not to stay on a core that the caller is pinned to.
        let mut cores = mem::zeroed();
        let has_cores = libc::sched_getaffinity(libc::getpid(), size, &mut cores) == 0;
        #[cfg(target_os = "linux")]
        if has_cores {
            libc::pthread_setaffinity_np(thread, size, &cores);
        }
        #[cfg(target_os = "android")]
        if let id @ 1.. = libc::pthread_gettid_np(thread) {
            libc::sched_setscheduler(id, libc::SCHED_NORMAL, &mem::zeroed());
            libc::setpriority(libc::PRIO_PROCESS, id as _, 0);
            if has_cores {
                libc::sched_setaffinity(id, size, &cores);
            }
        }
    }
}

/// # Safety
///
/// Nothing else joins the thread.
pub(super) unsafe fn join(thread: libc::pthread_t) {
    #[cfg(target_os = "linux")]
    // SAFETY: passed on to the caller; zeros are a valid `timespec`.
    unsafe {
        /// A thread that has not ended after these waits for a lock that a signal handler's `exit`
        /// interrupted. A debugger's pause or a step of the clock uses up only one of them.
        const WAITS: usize = 3;
        for _ in 0..WAITS {
            let mut deadline: libc::timespec = mem::zeroed();
            libc::clock_gettime(libc::CLOCK_REALTIME, &mut deadline);
            deadline.tv_sec += 1;
            if libc::pthread_timedjoin_np(thread, ptr::null_mut(), &deadline) != libc::ETIMEDOUT {
                break;
            }
        }
    }
    #[cfg(target_os = "android")]
    // SAFETY: passed on to the caller. There, `exit` does not join the thread.
    unsafe {
        libc::pthread_join(thread, ptr::null_mut());
    }
}

pub fn wait_for(word: &AtomicU32, expected: u32, milliseconds: u32) {
    futex::wait_for(word, expected, Duration::from_millis(milliseconds.into()));
}
