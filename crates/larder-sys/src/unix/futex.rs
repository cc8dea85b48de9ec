//! Waiting on Linux and Android.

use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use super::keeping_errno;

fn futex(word: &AtomicU32, operation: libc::c_int, value: u32, timeout: Option<&libc::timespec>) {
    let operation = operation | libc::FUTEX_PRIVATE_FLAG;
    let timeout = timeout.map_or(ptr::null(), ptr::from_ref);
    // SAFETY: the kernel only reads the word and the timeout.
    keeping_errno(|| unsafe {
        libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, timeout)
    });
}

/// Sleeps while `word` holds `expected`. It may return early.
pub fn wait(word: &AtomicU32, expected: u32) {
    futex(word, libc::FUTEX_WAIT, expected, None);
}

/// The same, for at most `time`.
pub fn wait_for(word: &AtomicU32, expected: u32, time: Duration) {
    // SAFETY: zeros are a valid `timespec`.
    let mut timeout: libc::timespec = unsafe { std::mem::zeroed() };
    (timeout.tv_sec, timeout.tv_nsec) = (time.as_secs() as _, time.subsec_nanos() as _);
    futex(word, libc::FUTEX_WAIT, expected, Some(&timeout));
}

pub fn wake_one(word: &AtomicU32) {
    futex(word, libc::FUTEX_WAKE, 1, None);
}

/// Sleeps briefly, so that even a thread of lower priority gets to run.
pub fn nap() {
    sleep(Duration::from_micros(20));
}

/// Unlike `nanosleep`, this is no cancellation point. It may return early.
pub fn sleep(time: Duration) {
    wait_for(&AtomicU32::new(0), 0, time);
}
