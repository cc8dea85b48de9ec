//! A region's lock, which can be held across `fork`.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use larder::lock::{RawMutex, SystemLock, ThreadAware};

pub(crate) struct RegionLock {
    lock: SystemLock,
    /// The thread that holds the lock for a `fork`, or zero. It passes through, since other
    /// libraries' handlers may allocate meanwhile.
    forking_thread: AtomicUsize,
}

impl RegionLock {
    #[cfg(target_os = "linux")]
    pub(crate) fn hold_for_fork(&self) {
        self.lock.lock();
        self.forking_thread
            .store(SystemLock::current_thread(), Relaxed);
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn release_after_fork(&self) {
        if self.is_held_for_fork() {
            self.forking_thread.store(0, Relaxed);
            // SAFETY: the mark shows that this thread holds the lock.
            unsafe { self.lock.unlock() };
        }
    }

    #[inline]
    fn is_held_for_fork(&self) -> bool {
        let thread = self.forking_thread.load(Relaxed);
        thread != 0 && thread == SystemLock::current_thread()
    }
}

// SAFETY: only the thread that has the inner lock passes, and a region never locks itself twice.
unsafe impl RawMutex for RegionLock {
    const INIT: Self = Self {
        lock: SystemLock::INIT,
        forking_thread: AtomicUsize::new(0),
    };
    type GuardMarker = <SystemLock as RawMutex>::GuardMarker;

    #[inline]
    fn lock(&self) {
        if !self.try_lock() {
            self.lock.lock();
        }
    }

    #[inline]
    fn try_lock(&self) -> bool {
        self.lock.try_lock() || self.is_held_for_fork()
    }

    #[inline]
    unsafe fn unlock(&self) {
        if !self.is_held_for_fork() {
            // SAFETY: the caller holds the lock.
            unsafe { self.lock.unlock() }
        }
    }
}
