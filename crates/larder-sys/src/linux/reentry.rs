//! Keeps a signal handler from waiting for a lock that the code it has interrupted holds.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use super::{locals, sandbox};

/// Blocking one of these turns the fault that raises it into the end of the process.
pub(super) const FAULTS: [libc::c_int; 6] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
    libc::SIGSYS,
];

/// Whether this thread holds, or waits for, a [counted](crate::lock::Lock::counted) lock.
#[inline(always)]
pub fn holds_lock() -> bool {
    locals::with(|it| it.held_locks.get() != 0)
}

#[inline(always)]
pub(crate) fn count_locks(change: i32) {
    compiler_fence(SeqCst);
    locals::with(|it| {
        it.held_locks
            .update(|held| held.wrapping_add_signed(change))
    });
    compiler_fence(SeqCst);
}

/// Clears a flag also when the work panics.
struct Raised<'a>(&'a Cell<bool>);

impl<'a> Raised<'a> {
    fn new(flag: &'a Cell<bool>) -> Self {
        flag.set(true);
        compiler_fence(SeqCst);
        Self(flag)
    }
}

impl Drop for Raised<'_> {
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        self.0.set(false);
    }
}

#[inline]
fn unless_raised<R>(flag: &Cell<bool>, work: impl FnOnce() -> R) -> Option<R> {
    let _raised = (!flag.get()).then(|| Raised::new(flag))?;
    Some(work())
}

/// Runs `work`, unless this thread is already in such a call.
#[inline]
pub fn exclusive<R>(work: impl FnOnce() -> R) -> Option<R> {
    locals::with(|it| unless_raised(&it.is_in_exclusive_section, work))
}

/// The same with a flag of its own, for a region that replaces `malloc` and calls the tracker.
#[inline]
pub fn exclusive_in_region<R>(work: impl FnOnce() -> R) -> Option<R> {
    locals::with(|it| unless_raised(&it.is_in_region, work))
}

/// Holds back all signals but faults until `work` is done, unless a sandbox may forbid that. It
/// costs two system calls, and a call inside another costs none.
#[inline]
pub fn without_signals<R>(work: impl FnOnce() -> R) -> R {
    locals::with(|it| {
        if it.blocks_signals.get() {
            return work();
        }
        let Some(_permit) = sandbox::Permit::take() else {
            return work();
        };
        let mut before = MaybeUninit::uninit();
        let _blocked = Blocked::new(&mut before);
        let _raised = Raised::new(&it.blocks_signals);
        work()
    })
}

struct Blocked<'a>(&'a libc::sigset_t);

impl<'a> Blocked<'a> {
    #[inline(never)]
    fn new(before: &'a mut MaybeUninit<libc::sigset_t>) -> Self {
        let mut signals = MaybeUninit::uninit();
        // SAFETY: the calls fill both sets, cannot fail, and leave `errno` alone.
        unsafe {
            libc::sigfillset(signals.as_mut_ptr());
            for fault in FAULTS {
                libc::sigdelset(signals.as_mut_ptr(), fault);
            }
            before.as_mut_ptr().write_bytes(0, 1);
            libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), before.as_mut_ptr());
            Self(before.assume_init_ref())
        }
    }
}

impl Drop for Blocked<'_> {
    fn drop(&mut self) {
        // SAFETY: the call only reads the set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, self.0, ptr::null_mut()) };
    }
}
