//! Threads on macOS and iOS.

pub use super::posix::cpu_ns;
use super::posix::{faults, usage};
use super::{Events, text_of};

/// The thread's Mach port, which unlike its `pthread_t` may be asked about once it has ended.
pub fn id() -> u64 {
    // SAFETY: the thread is live.
    unsafe { libc::pthread_mach_thread_np(libc::pthread_self()) }.into()
}

pub fn name(id: u64) -> Option<String> {
    let (kind, mut len) = (libc::THREAD_EXTENDED_INFO, libc::THREAD_EXTENDED_INFO_COUNT);
    // SAFETY: zeros are a valid description, and the call is told its length.
    unsafe {
        let mut thread: libc::thread_extended_info = std::mem::zeroed();
        let result = libc::thread_info(id as _, kind as _, (&raw mut thread).cast(), &mut len);
        (result == libc::KERN_SUCCESS).then(|| text_of(&thread.pth_name.map(|it| it as u8)))
    }
}

pub fn default_name() -> String {
    String::new()
}

pub fn events() -> Events {
    Events {
        process_faults: faults(&usage(libc::RUSAGE_SELF)),
        ..Events::default()
    }
}
