//! The pointer with one owner.

use core::alloc::Layout;
use core::borrow::BorrowMut;
use core::marker::PhantomData;
use core::mem::{self, ManuallyDrop};
use core::ops::{Deref, DerefMut};
use core::ptr::{self, NonNull};

use super::error::{PointerError, granted};
use super::fill::{as_str, fill, slice_layout};
use super::forward::forward_to_value;
use crate::Allocator;

/// The one owner of a value in allocator `A`. Dropping it runs the destructor and frees the memory,
/// even if the destructor panics.
pub struct Unique<T: ?Sized, A: Allocator> {
    pub(super) value: NonNull<T>,
    allocator: A,
    owns: PhantomData<T>,
}

// SAFETY: it owns a `T` and an `A`, and shares neither.
unsafe impl<T: ?Sized + Send, A: Allocator + Send> Send for Unique<T, A> {}
// SAFETY: a reference to it gives only references to the two.
unsafe impl<T: ?Sized + Sync, A: Allocator + Sync> Sync for Unique<T, A> {}

/// Frees a block when it is dropped.
struct Block<'a, A: Allocator> {
    start: NonNull<u8>,
    layout: Layout,
    allocator: &'a A,
}

impl<A: Allocator> Drop for Block<'_, A> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: a `Block` is only made by the owner of the memory, who gives it up.
        unsafe { self.allocator.deallocate(self.start, self.layout) }
    }
}

#[inline(always)]
fn allocate(layout: Layout, allocator: &impl Allocator) -> Result<NonNull<u8>, PointerError> {
    match allocator.allocate(layout) {
        Ok(block) => Ok(block.cast()),
        Err(_) => Err(PointerError::refused(layout)),
    }
}

impl<T, A: Allocator> Unique<T, A> {
    /// Moves a value into the allocator.
    #[inline]
    #[track_caller]
    pub fn new_in(value: T, allocator: A) -> Self {
        granted(Self::try_new_in(value, allocator))
    }

    /// Moves a value into the allocator, or gives it back in the error.
    #[inline]
    pub fn try_new_in(value: T, allocator: A) -> Result<Self, PointerError<T>> {
        match allocate(Layout::new::<T>(), &allocator) {
            // SAFETY: the block is fresh from this allocator, and fits a `T`.
            Ok(place) => unsafe {
                place.cast().write(value);
                Ok(Self::from_raw_in(place.cast(), allocator))
            },
            Err(error) => Err(error.holding(value)),
        }
    }

    /// Moves the value out, and frees its memory.
    #[inline]
    pub fn into_inner(this: Self) -> T {
        let (place, allocator) = Self::into_raw(this);
        // SAFETY: we own the value and its memory.
        unsafe {
            let value = place.read();
            allocator.deallocate(place.cast(), Layout::new::<T>());
            drop(allocator);
            value
        }
    }
}

impl<T, A: Allocator> Unique<[T], A> {
    /// Makes a slice from a function of each index.
    #[track_caller]
    pub fn from_fn_in(len: usize, make: impl FnMut(usize) -> T, allocator: A) -> Self {
        granted(Self::try_from_fn_in(len, make, allocator))
    }

    /// Makes a slice from a function of each index, which is not called on failure.
    pub fn try_from_fn_in(
        len: usize,
        make: impl FnMut(usize) -> T,
        allocator: A,
    ) -> Result<Self, PointerError> {
        let layout = slice_layout::<T>(len)?;
        let block = Block {
            start: allocate(layout, &allocator)?,
            layout,
            allocator: &allocator,
        };
        // SAFETY: the block is fresh from this allocator, and fits `len` values.
        unsafe {
            let values = fill(block.start.cast(), len, make);
            mem::forget(block);
            Ok(Self::from_raw_in(values, allocator))
        }
    }
}

impl<T: Clone, A: Allocator> Unique<[T], A> {
    /// Clones a slice into the allocator.
    #[track_caller]
    pub fn from_slice_in(values: &[T], allocator: A) -> Self {
        granted(Self::try_from_slice_in(values, allocator))
    }

    /// Clones a slice into the allocator.
    pub fn try_from_slice_in(values: &[T], allocator: A) -> Result<Self, PointerError> {
        Self::try_from_fn_in(values.len(), |index| values[index].clone(), allocator)
    }
}

impl<A: Allocator> Unique<str, A> {
    /// Copies a string into the allocator.
    #[track_caller]
    pub fn from_str_in(text: &str, allocator: A) -> Self {
        granted(Self::try_from_str_in(text, allocator))
    }

    /// Copies a string into the allocator.
    pub fn try_from_str_in(text: &str, allocator: A) -> Result<Self, PointerError> {
        let bytes = Unique::try_from_slice_in(text.as_bytes(), allocator)?;
        let (bytes, allocator) = Unique::into_raw(bytes);
        // SAFETY: they are a string's bytes, and have its layout.
        Ok(unsafe { Self::from_raw_in(as_str(bytes), allocator) })
    }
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

    /// Gives the value up, until [`from_raw_in`](Self::from_raw_in) takes it over again.
    #[inline(always)]
    #[must_use = "the value leaks unless it is taken over again"]
    pub fn into_raw(this: Self) -> (NonNull<T>, A) {
        let this = ManuallyDrop::new(this);
        // SAFETY: the allocator is moved out of a pointer that is never dropped.
        (this.value, unsafe { ptr::read(&this.allocator) })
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
        let _block = Block {
            start: self.value.cast(),
            layout: Layout::for_value::<T>(self),
            allocator: &self.allocator,
        };
        // SAFETY: this pointer owns the value, and is not used again.
        unsafe { self.value.drop_in_place() }
    }
}

impl<T: ?Sized, A: Allocator> AsMut<T> for Unique<T, A> {
    fn as_mut(&mut self) -> &mut T {
        self
    }
}

impl<T: ?Sized, A: Allocator> BorrowMut<T> for Unique<T, A> {
    fn borrow_mut(&mut self) -> &mut T {
        self
    }
}

forward_to_value!(Unique);
