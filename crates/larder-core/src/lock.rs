//! Locks for the allocators that can be shared. Any [`RawMutex`] will do; these need no operating system.

use core::cell::Cell;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub use lock_api::{GuardNoSend, GuardSend, RawMutex};

/// A lock that can tell threads apart. An asset cache needs that to tell a loader that waits for
/// itself from one that waits for another thread.
pub trait ThreadAware: RawMutex {
    /// A number that no other running thread which can take the lock has.
    fn current_thread() -> usize;
}

impl ThreadAware for NoLock {
    fn current_thread() -> usize {
        0
    }
}

/// For an allocator that stays on one thread: it cannot be shared with another, and costs next to nothing.
#[derive(Debug)]
pub struct NoLock(Cell<bool>);

// SAFETY: it is not `Sync`, and refuses a second holder on its own thread.
unsafe impl RawMutex for NoLock {
    const INIT: Self = Self(Cell::new(false));
    type GuardMarker = GuardNoSend;

    #[inline(always)]
    fn lock(&self) {
        // It cannot unwind, as an allocator must not.
        #[cold]
        extern "C" fn reentered() -> ! {
            panic!("an allocator was used while its own thread had it locked")
        }

        if !self.try_lock() {
            reentered();
        }
    }

    #[inline(always)]
    fn try_lock(&self) -> bool {
        !self.0.replace(true)
    }

    #[inline(always)]
    unsafe fn unlock(&self) {
        self.0.set(false);
    }
}

/// Waits by spinning. It suits threads that have a core each, and no interrupt handler that allocates.
#[derive(Debug)]
pub struct SpinLock(AtomicBool);

// SAFETY: only the thread that sets the flag holds the lock.
unsafe impl RawMutex for SpinLock {
    const INIT: Self = Self(AtomicBool::new(false));
    type GuardMarker = GuardSend;

    #[inline]
    fn lock(&self) {
        while !self.try_lock() {
            while self.0.load(Relaxed) {
                core::hint::spin_loop();
            }
        }
    }

    #[inline]
    fn try_lock(&self) -> bool {
        !self.0.swap(true, Acquire)
    }

    #[inline]
    unsafe fn unlock(&self) {
        self.0.store(false, Release);
    }
}
