//! The region's lock, which is held across `fork`.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use larder::lock::{RawMutex, SystemLock};

const PATIENCE: Duration = Duration::from_secs(3);

pub struct ForkLock<T> {
    lock: SystemLock,
    /// The thread that holds the lock for a `fork`. It passes through, since other libraries'
    /// handlers may allocate meanwhile.
    forking_thread: AtomicUsize,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached by one thread at a time.
unsafe impl<T: Send> Sync for ForkLock<T> {}

fn this_thread() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::pthread_self() as usize }
}

impl<T> ForkLock<T> {
    pub fn new(value: T) -> Self {
        Self {
            lock: SystemLock::INIT,
            forking_thread: AtomicUsize::new(0),
            value: UnsafeCell::new(value),
        }
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        if self.lock.try_lock() {
            return Guard(self, Hold::Own);
        }
        // While the forking thread has a guard, nothing marks it, so a second one would wait.
        if self.take_fork_mark() {
            return Guard(self, Hold::ForFork);
        }
        self.lock.lock();
        Guard(self, Hold::Own)
    }

    pub fn lock_or_give_up(&self) -> Option<Guard<'_, T>> {
        let started = Instant::now();
        while !self.lock.try_lock() {
            if started.elapsed() > PATIENCE {
                return None;
            }
            std::thread::yield_now();
        }
        Some(Guard(self, Hold::Own))
    }

    fn take_fork_mark(&self) -> bool {
        let is_ours = self.forking_thread.load(Relaxed) == this_thread();
        if is_ours {
            self.forking_thread.store(0, Relaxed);
        }
        is_ours
    }

    pub fn hold_for_fork(&self) {
        self.lock.lock();
        self.forking_thread.store(this_thread(), Relaxed);
    }

    pub fn release_after_fork(&self) {
        if self.take_fork_mark() {
            // SAFETY: the mark shows that this thread holds the lock, and has no guard.
            unsafe { self.lock.unlock() };
        }
    }
}

enum Hold {
    Own,
    ForFork,
}

pub struct Guard<'a, T>(&'a ForkLock<T>, Hold);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.1 {
            // SAFETY: this guard took the lock.
            Hold::Own => unsafe { self.0.lock.unlock() },
            Hold::ForFork => self.0.forking_thread.store(this_thread(), Relaxed),
        }
    }
}
