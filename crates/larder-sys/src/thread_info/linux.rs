//! Threads on Linux and Android.

use std::fs;

pub use super::posix::cpu_ns;
use super::posix::{faults, usage};
use super::{Events, text_of};

const RUSAGE_THREAD: libc::c_int = 1;

/// The kernel's ID for the calling thread. This makes no system call.
pub fn id() -> u64 {
    cfg_select! {
        // SAFETY: the thread is live.
        target_os = "linux" => unsafe { id_of(libc::pthread_self()) },
        // SAFETY: it has no preconditions, and Bionic remembers the answer.
        _ => unsafe { libc::gettid() as u64 },
    }
}

/// # Safety
///
/// The thread has been neither joined, nor detached and ended.
#[cfg(target_os = "linux")]
pub unsafe fn id_of(thread: libc::pthread_t) -> u64 {
    let mut clock = !0;
    // SAFETY: passed on to the caller.
    unsafe { libc::pthread_getcpuclockid(thread, &mut clock) };
    // The kernel's interface has the ID of a thread in that of its clock.
    !(clock >> 3) as u64
}

/// Tells [`NAMED`](super::NAMED).
///
/// # Safety
///
/// The kernel has just taken `name` as a thread's.
#[cfg(target_os = "linux")]
pub unsafe fn note_name(id: u64, name: *const libc::c_char) {
    if let Some(named) = super::NAMED.get() {
        let mut copy = [0; 16];
        // SAFETY: the kernel has read the same bytes.
        unsafe { libc::strncpy(copy.as_mut_ptr().cast(), name, copy.len() - 1) };
        named(&(id, copy));
    }
}

/// The name of a live thread. It starts as that of the thread's creator.
pub fn name(id: u64) -> Option<String> {
    if id == self::id() {
        let mut name = [0u8; 16];
        // SAFETY: the kernel writes at most 16 bytes.
        return (unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) } == 0)
            .then(|| text_of(&name));
    }
    let line =
        crate::without_cancellation(|| fs::read(format!("/proc/self/task/{id}/comm"))).ok()?;
    Some(text_of(line.strip_suffix(b"\n")?))
}

/// What a thread is most likely called if the program has not named it.
pub fn default_name() -> String {
    name(std::process::id().into()).unwrap_or_default()
}

/// The names of all of the process's threads.
pub fn all_names() -> Vec<String> {
    let threads = crate::without_cancellation(|| fs::read_dir("/proc/self/task"));
    let ids = threads
        .into_iter()
        .flatten()
        .filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
    ids.filter_map(name).collect()
}

pub fn events() -> Events {
    let own = usage(RUSAGE_THREAD);
    Events {
        process_faults: faults(&usage(libc::RUSAGE_SELF)),
        faults: faults(&own),
        major_faults: own.ru_majflt as u64,
        sleeps: own.ru_nvcsw as u64,
        preemptions: own.ru_nivcsw as u64,
        kernel_ns: own.ru_stime.tv_sec as u64 * 1_000_000_000 + own.ru_stime.tv_usec as u64 * 1000,
    }
}
