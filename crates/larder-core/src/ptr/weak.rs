//! The pointer that observes a shared value.

use core::fmt;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};

use super::counts::Counts;
use super::shared::{Header, Shared};
use crate::Allocator;

/// Points to a [`Shared`] value without owning it. It keeps the memory, but not the value.
///
/// `Option<Weak<T, A>>` is no larger, and serves for a pointer to nothing.
pub struct Weak<T: ?Sized, A: Allocator> {
    pub(super) value: NonNull<T>,
    owns: PhantomData<A>,
}

// SAFETY: it can be upgraded, so it has the bounds of `Shared`.
unsafe impl<T: ?Sized + Send + Sync, A: Allocator + Send + Sync> Send for Weak<T, A> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync, A: Allocator + Send + Sync> Sync for Weak<T, A> {}

impl<T: ?Sized, A: Allocator> Weak<T, A> {
    /// Makes an owner, if the value still has one.
    #[inline]
    pub fn upgrade(&self) -> Option<Shared<T, A>> {
        // SAFETY: the strong reference just added is ours.
        (self.counts().upgrade()).then(|| unsafe { Shared::from_raw(self.value) })
    }

    /// The number of owners, which other threads may be changing.
    pub fn strong_count(&self) -> usize {
        self.counts().strong.get()
    }

    /// Whether the two point to the same value.
    pub fn ptr_eq(&self, other: &Self) -> bool {
        ptr::addr_eq(self.value.as_ptr(), other.value.as_ptr())
    }

    /// # Safety
    ///
    /// The caller gives up a weak reference to the block.
    #[inline(always)]
    pub(super) unsafe fn from_raw(value: NonNull<T>) -> Self {
        Self {
            value,
            owns: PhantomData,
        }
    }

    #[inline(always)]
    pub(super) fn counts(&self) -> &Counts {
        // SAFETY: this pointer keeps the block.
        unsafe { Header::<A>::state(self.value).as_ref() }
    }
}

impl<T: ?Sized, A: Allocator> Clone for Weak<T, A> {
    #[inline]
    fn clone(&self) -> Self {
        // The count is only locked while there is no `Weak`.
        self.counts().weak.retain();
        // SAFETY: the weak reference just added is ours.
        unsafe { Self::from_raw(self.value) }
    }
}

impl<T: ?Sized, A: Allocator> Drop for Weak<T, A> {
    #[inline]
    fn drop(&mut self) {
        if self.counts().weak.release() {
            // SAFETY: that was the last reference of either kind.
            drop(unsafe { Header::<A>::free_on_drop(self.value) });
        }
    }
}

impl<T: ?Sized, A: Allocator> fmt::Debug for Weak<T, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(Weak)")
    }
}

impl<T: ?Sized, A: Allocator> Unpin for Weak<T, A> {}
