//! The pointer with one owner.

use core::alloc::Layout;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use crate::Allocator;

/// The one owner of a value in allocator `A`. Dropping it runs the destructor and frees the memory.
pub struct Unique<T: ?Sized, A: Allocator> {
    value: NonNull<T>,
    allocator: A,
    owns: PhantomData<T>,
}

impl<T: ?Sized, A: Allocator> Unique<T, A> {
    /// Takes a value over.
    ///
    /// # Safety
    ///
    /// The caller gives up `value`, which is initialised and which `allocator` may free with the
    /// value's layout.
    #[inline(always)]
    pub unsafe fn from_raw_in(value: NonNull<T>, allocator: A) -> Self {
        Self {
            value,
            allocator,
            owns: PhantomData,
        }
    }
}

impl<T: ?Sized, A: Allocator> Deref for Unique<T, A> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the value is initialised, and this pointer owns it.
        unsafe { self.value.as_ref() }
    }
}

impl<T: ?Sized, A: Allocator> DerefMut for Unique<T, A> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the value is initialised, and this pointer owns it.
        unsafe { self.value.as_mut() }
    }
}

impl<T: ?Sized, A: Allocator> Drop for Unique<T, A> {
    #[inline]
    fn drop(&mut self) {
        let layout = Layout::for_value::<T>(self);
        // SAFETY: this pointer owns the value and its memory, and is not used again.
        unsafe {
            self.value.drop_in_place();
            self.allocator.deallocate(self.value.cast(), layout);
        }
    }
}
