//! Telling that a thread is gone, on Android.

use std::cell::Cell;
use std::io;

/// The holder's ID. If a later thread is given the same one, the end is noticed after that thread's.
pub struct EndWatch(Cell<libc::pid_t>);

impl EndWatch {
    pub const fn new() -> Self {
        Self(Cell::new(0))
    }

    pub unsafe fn reset(&self) {}

    pub fn hold(&self) {
        // SAFETY: a plain query.
        self.0.set(unsafe { libc::gettid() });
    }

    pub unsafe fn release(&self) {
        self.0.set(0);
    }

    pub fn take_if_dead(&self) -> bool {
        // SAFETY: signal zero is not sent.
        let is_refused = || unsafe { libc::tgkill(libc::getpid(), self.0.get(), 0) } != 0;
        let is_unknown = || io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH);
        crate::keeping_errno(|| is_refused() && is_unknown())
    }
}
