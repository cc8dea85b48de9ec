//! The pointer with many owners.

use core::alloc::Layout;
use core::marker::PhantomData;
use core::mem::{self, ManuallyDrop};
use core::ops::Deref;
use core::ptr::{self, NonNull};

use super::counts::Counts;
use super::error::{PointerError, granted};
use super::fill::{as_str, fill, slice_layout};
use super::forward::forward_to_value;
use super::weak::Weak;
use crate::Allocator;

pub(super) type Header<A> = super::header::Header<Counts, A>;

/// One of the owners of a value in allocator `A`, counted atomically.
///
/// The allocator is kept once, beside the counts, so a pointer to a sized value is one word. A value
/// can have 2³¹ owners; one more aborts the program.
pub struct Shared<T: ?Sized, A: Allocator> {
    pub(super) value: NonNull<T>,
    owns: PhantomData<(A, T)>,
}

// SAFETY: any owner's thread may read the value, drop it, and use and drop the allocator.
unsafe impl<T: ?Sized + Send + Sync, A: Allocator + Send + Sync> Send for Shared<T, A> {}
// SAFETY: a reference can be cloned into an owner, so the same holds.
unsafe impl<T: ?Sized + Send + Sync, A: Allocator + Send + Sync> Sync for Shared<T, A> {}

impl<T, A: Allocator> Shared<T, A> {
    /// Moves a value into the allocator.
    #[inline]
    #[track_caller]
    pub fn new_in(value: T, allocator: A) -> Self {
        granted(Self::try_new_in(value, allocator))
    }

    /// Moves a value into the allocator, or gives it back in the error.
    #[inline]
    pub fn try_new_in(value: T, allocator: A) -> Result<Self, PointerError<T>> {
        match Header::allocate(Layout::new::<T>(), Counts::new(1), allocator) {
            // SAFETY: the place fits a `T`, and its one strong reference is ours.
            Ok(place) => unsafe {
                place.cast().write(value);
                Ok(Self::from_raw(place.cast()))
            },
            Err(error) => Err(error.holding(value)),
        }
    }

    /// Makes a value that can keep weak pointers to itself. They upgrade once this has returned.
    #[track_caller]
    pub fn new_cyclic_in(make: impl FnOnce(&Weak<T, A>) -> T, allocator: A) -> Self {
        granted(Self::try_new_cyclic_in(make, allocator))
    }

    /// Makes a value that can keep weak pointers to itself. `make` is not called on failure.
    pub fn try_new_cyclic_in(
        make: impl FnOnce(&Weak<T, A>) -> T,
        allocator: A,
    ) -> Result<Self, PointerError> {
        let place = Header::allocate(Layout::new::<T>(), Counts::new(0), allocator)?.cast::<T>();
        // SAFETY: the block starts with one weak reference, which is ours.
        let weak = unsafe { Weak::from_raw(place) };
        let value = make(&weak);
        // SAFETY: nobody can reach the place while the strong count is zero.
        unsafe { place.write(value) };
        weak.counts().publish();
        // It becomes the one that the strong references share.
        mem::forget(weak);
        // SAFETY: the strong reference just added is ours.
        Ok(unsafe { Self::from_raw(place) })
    }

    /// Moves the value out if this is its only owner.
    pub fn try_unwrap(this: Self) -> Result<T, Self> {
        if !this.counts().release_if_only() {
            return Err(this);
        }
        // SAFETY: that was the last strong reference.
        Ok(unsafe { Self::take(Self::into_raw(this)) })
    }

    /// Gives up this owner, and moves the value out if it was the last. If all the owners call
    /// this, exactly one gets the value.
    pub fn into_inner(this: Self) -> Option<T> {
        let this = ManuallyDrop::new(this);
        let last = this.counts().strong.release();
        // SAFETY: that was the last strong reference.
        last.then(|| unsafe { Self::take(this.value) })
    }

    /// # Safety
    ///
    /// The caller has released the last strong reference.
    unsafe fn take(place: NonNull<T>) -> T {
        // SAFETY: the value, and the weak reference that the owners shared, are now the caller's.
        unsafe {
            let value = place.read();
            drop(Weak::<T, A>::from_raw(place));
            value
        }
    }
}

impl<T, A: Allocator> Shared<[T], A> {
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
        let place = Header::allocate(slice_layout::<T>(len)?, Counts::new(1), allocator)?;
        // SAFETY: the place fits `len` values, and its one strong reference is ours.
        unsafe {
            let block = Header::<A>::free_on_drop(place);
            let values = fill(place.cast(), len, make);
            mem::forget(block);
            Ok(Self::from_raw(values))
        }
    }
}

impl<T: Clone, A: Allocator> Shared<[T], A> {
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

impl<A: Allocator> Shared<str, A> {
    /// Copies a string into the allocator.
    #[track_caller]
    pub fn from_str_in(text: &str, allocator: A) -> Self {
        granted(Self::try_from_str_in(text, allocator))
    }

    /// Copies a string into the allocator.
    pub fn try_from_str_in(text: &str, allocator: A) -> Result<Self, PointerError> {
        let bytes = Shared::try_from_slice_in(text.as_bytes(), allocator)?;
        // SAFETY: they are a string's bytes, and we gave up the reference.
        Ok(unsafe { Self::from_raw(as_str(Shared::into_raw(bytes))) })
    }
}

impl<T: ?Sized, A: Allocator> Shared<T, A> {
    /// Makes a weak pointer to the value.
    #[inline]
    pub fn downgrade(this: &Self) -> Weak<T, A> {
        this.counts().downgrade();
        // SAFETY: the weak reference just added is ours.
        unsafe { Weak::from_raw(this.value) }
    }

    /// The value, if no other pointer to it exists, shared or weak.
    #[inline]
    pub fn get_mut(this: &mut Self) -> Option<&mut T> {
        if !this.counts().is_unique() {
            return None;
        }
        // SAFETY: there is no other pointer, and none can be made while this one is borrowed.
        Some(unsafe { this.value.as_mut() })
    }

    /// The number of owners, which other threads may be changing.
    pub fn strong_count(this: &Self) -> usize {
        this.counts().strong.get()
    }

    /// The number of weak pointers, which other threads may be changing.
    pub fn weak_count(this: &Self) -> usize {
        this.counts().observers()
    }

    /// Whether the two own the same value.
    pub fn ptr_eq(this: &Self, other: &Self) -> bool {
        ptr::addr_eq(this.value.as_ptr(), other.value.as_ptr())
    }

    /// Turns this owner into the value's address, until [`from_raw`](Self::from_raw) turns it back.
    #[inline(always)]
    #[must_use = "the value leaks unless it is taken over again"]
    pub fn into_raw(this: Self) -> NonNull<T> {
        ManuallyDrop::new(this).value
    }

    /// Turns an address back into the owner that it was.
    ///
    /// # Safety
    ///
    /// `value` is from [`into_raw`](Self::into_raw) on this same type, and is turned back once.
    #[inline(always)]
    pub unsafe fn from_raw(value: NonNull<T>) -> Self {
        Self {
            value,
            owns: PhantomData,
        }
    }

    #[inline(always)]
    fn counts(&self) -> &Counts {
        // SAFETY: this pointer keeps the block.
        unsafe { Header::<A>::state(self.value).as_ref() }
    }

    /// # Safety
    ///
    /// The caller has released the last strong reference.
    #[inline(never)]
    unsafe fn destroy(value: NonNull<T>) {
        // SAFETY: the value, and the weak reference that the owners shared, are now the caller's.
        unsafe {
            let _weak = Weak::<T, A>::from_raw(value);
            value.drop_in_place();
        }
    }
}

impl<T: ?Sized, A: Allocator> Clone for Shared<T, A> {
    #[inline(always)]
    fn clone(&self) -> Self {
        self.counts().strong.retain();
        // SAFETY: the strong reference just added is ours.
        unsafe { Self::from_raw(self.value) }
    }
}

impl<T: ?Sized, A: Allocator> Deref for Shared<T, A> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this pointer keeps the value.
        unsafe { self.value.as_ref() }
    }
}

impl<T: ?Sized, A: Allocator> Drop for Shared<T, A> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.counts().strong.release() {
            // SAFETY: that was the last strong reference.
            unsafe { Self::destroy(self.value) }
        }
    }
}

forward_to_value!(Shared);
