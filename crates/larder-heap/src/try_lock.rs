//! A value that any thread may work on, and that no allocation or free ever waits for.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::{AtomicBool, UnsafeCell, constructor};

pub(crate) struct TryLock<T> {
    taken: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached by one thread at a time.
unsafe impl<T: Send> Sync for TryLock<T> {}

impl<T> TryLock<T> {
    constructor! {
        pub(crate) fn new(value: T) -> Self {
            Self { taken: AtomicBool::new(false), value: UnsafeCell::new(value) }
        }
    }

    /// Runs `work` on the value, unless another thread is at it.
    #[inline]
    pub(crate) fn try_with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        if !self.try_hold() {
            return None;
        }
        // SAFETY: this thread holds the lock.
        let result = self.value.with_mut(|value| work(unsafe { &mut *value }));
        // SAFETY: as above, and the reference has ended.
        unsafe { self.release() };
        Some(result)
    }

    /// Keeps everybody out until [`Self::release`], unless somebody is in.
    #[inline]
    pub(crate) fn try_hold(&self) -> bool {
        (self.taken.compare_exchange(false, true, Acquire, Relaxed)).is_ok()
    }

    /// # Safety
    ///
    /// The caller holds the lock, through [`Self::try_hold`].
    #[inline]
    pub(crate) unsafe fn release(&self) {
        self.taken.store(false, Release);
    }
}
