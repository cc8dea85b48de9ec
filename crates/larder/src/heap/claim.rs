//! A value that any thread may work on, and that no allocation or free ever waits for.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::{AtomicBool, UnsafeCell, constructor};

pub(super) struct Claim<T> {
    taken: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached by one thread at a time.
unsafe impl<T: Send> Sync for Claim<T> {}

impl<T> Claim<T> {
    constructor! {
        pub(super) fn new(value: T) -> Self {
            Self { taken: AtomicBool::new(false), value: UnsafeCell::new(value) }
        }
    }

    /// Runs `work` on the value, unless another thread is at it.
    #[inline]
    pub(super) fn try_with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        if !self.try_hold() {
            return None;
        }
        // SAFETY: this thread holds the claim.
        let result = self.value.with_mut(|value| work(unsafe { &mut *value }));
        // SAFETY: as above, and the reference has ended.
        unsafe { self.let_go() };
        Some(result)
    }

    /// Keeps everybody out until [`Self::let_go`], unless somebody is in.
    #[inline]
    pub(super) fn try_hold(&self) -> bool {
        (self.taken.compare_exchange(false, true, Acquire, Relaxed)).is_ok()
    }

    /// # Safety
    ///
    /// The caller holds the claim, through [`Self::try_hold`].
    #[inline]
    pub(super) unsafe fn let_go(&self) {
        self.taken.store(false, Release);
    }
}
