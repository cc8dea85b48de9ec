//! What the systems with POSIX threads share.

use std::mem;

/// How long the calling thread has run.
pub fn cpu_ns() -> Option<u64> {
    // SAFETY: zeros are a valid time, and the call only fills it.
    crate::keeping_errno(|| unsafe {
        let mut time: libc::timespec = mem::zeroed();
        (libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) == 0)
            .then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    })
}

pub(super) fn usage(who: libc::c_int) -> libc::rusage {
    // SAFETY: zeros are valid figures, and stay if the call fails.
    crate::keeping_errno(|| unsafe {
        let mut usage = mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    })
}

pub(super) fn faults(usage: &libc::rusage) -> u64 {
    usage.ru_minflt as u64 + usage.ru_majflt as u64
}
