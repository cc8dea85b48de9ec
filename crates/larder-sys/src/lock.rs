//! A mutex that never allocates and can be held across `fork`.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use larder_core::checker;

use super::{reentry, thread};

const FREE: u32 = 0;
const HELD: u32 = 1;
const CONTENDED: u32 = 2;

/// Long enough to outlast work on a span, so that steady frames do not sleep in the kernel.
/// Tests are to reach the sleeping path.
const SPINS: usize = if cfg!(test) { 1 } else { 1000 };

pub struct Lock<T> {
    state: AtomicU32,
    is_counted: bool,
    /// The thread that holds this lock for a `fork`. Other libraries' fork handlers run meanwhile
    /// and may allocate, so that thread passes through.
    forking_thread: AtomicUsize,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached by one thread at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self::with(value, false)
    }

    /// A lock that [`reentry::holds_lock`] knows of. Its guards stay on their thread.
    pub const fn counted(value: T) -> Self {
        Self::with(value, true)
    }

    const fn with(value: T, is_counted: bool) -> Self {
        Self {
            state: AtomicU32::new(FREE),
            is_counted,
            forking_thread: AtomicUsize::new(0),
            value: UnsafeCell::new(value),
        }
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        self.count(1);
        let unlocks = self.try_acquire() || self.acquire_contended();
        if unlocks {
            checker::ignore_races();
        }
        Guard {
            lock: self,
            unlocks,
        }
    }

    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        self.count(1);
        let unlocks = self.try_acquire();
        if unlocks {
            checker::ignore_races();
        }
        let guard = Guard {
            lock: self,
            unlocks,
        };
        unlocks.then_some(guard)
    }

    #[inline(always)]
    fn count(&self, change: i32) {
        if self.is_counted {
            reentry::count_locks(change);
        }
    }

    fn try_acquire(&self) -> bool {
        (self.state.compare_exchange(FREE, HELD, Acquire, Relaxed)).is_ok()
    }

    /// Returns false if this thread already holds the lock for a `fork`.
    #[cold]
    fn acquire_contended(&self) -> bool {
        if self.is_held_for_fork() {
            return false;
        }
        for _ in 0..SPINS {
            if self.state.load(Relaxed) == FREE && self.try_acquire() {
                return true;
            }
            std::hint::spin_loop();
        }
        while self.state.swap(CONTENDED, Acquire) != FREE {
            thread::wait(&self.state, CONTENDED);
        }
        true
    }

    #[inline]
    fn release(&self) {
        checker::heed_races();
        if self.state.swap(FREE, Release) == CONTENDED {
            thread::wake_one(&self.state);
        }
    }

    /// # Safety
    ///
    /// The caller holds the lock, through a guard that it has forgotten.
    #[inline]
    pub unsafe fn force_unlock(&self) {
        if !self.is_held_for_fork() {
            self.release();
        }
    }

    /// Whether the calling thread is between [`Self::hold_for_fork`] and its release.
    #[inline]
    pub fn is_held_for_fork(&self) -> bool {
        let forking = self.forking_thread.load(Relaxed);
        forking != 0 && forking == thread::id()
    }

    /// # Safety
    ///
    /// Until [`Self::release_after_fork`], this thread holds at most one guard at a time.
    pub unsafe fn hold_for_fork(&self) {
        std::mem::forget(self.lock());
        self.forking_thread.store(thread::id(), Relaxed);
        self.count(-1);
    }

    /// # Safety
    ///
    /// This thread called [`Self::hold_for_fork`], and holds no guard.
    pub unsafe fn release_after_fork(&self) {
        self.forking_thread.store(0, Relaxed);
        self.release();
    }
}

pub struct Guard<'a, T> {
    lock: &'a Lock<T>,
    unlocks: bool,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.unlocks {
            self.lock.release();
        }
        self.lock.count(-1);
    }
}
