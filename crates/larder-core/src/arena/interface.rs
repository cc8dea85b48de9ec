//! What every arena offers.

use core::alloc::Layout;
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::{fmt, slice};

use super::ArenaError;
use super::gather::{self, Gather};
#[cfg(feature = "alloc")]
use crate::collections::Vec;
use crate::ptr::Unique;
use crate::{Allocator, Borrowed};

/// A value in an arena, whose destructor runs when this is dropped. It holds no reference to the
/// arena, so it can go to another thread.
pub type ArenaBox<'a, T> = Unique<T, Borrowed<'a>>;

/// A handle on an arena whose allocations last for `'a`, such as `&'a BlockArena`.
///
/// An arena runs no destructors, so the `alloc` methods do not compile for a type that has one:
/// `cargo build` reports that, though `cargo check` cannot. Use [`boxed`](Self::boxed) or a
/// collection for those.
///
/// Each method panics with the [`ArenaError`] that its `try_` form would return.
///
/// # Safety
///
/// Blocks from this handle and its copies, through either trait, are disjoint and fit their layouts.
/// They stay valid for `'a` unless they are freed or resized, whatever becomes of the handle.
pub unsafe trait Arena<'a>: Allocator + Copy {
    /// Allocates uninitialised memory.
    fn try_alloc_layout(self, layout: Layout) -> Result<NonNull<u8>, ArenaError>;

    /// Resizes a block with no waste, if it is the newest and there is room. Its contents are kept.
    /// Its address is too, except at the back of a [`LinearArena`](super::LinearArena).
    ///
    /// # Safety
    ///
    /// `block` is this arena's and has layout `old`. On success only the result may be used.
    unsafe fn resize_newest(
        self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>>;

    /// The bytes that are left in the current block.
    fn room(self) -> usize;

    /// Allocates uninitialised memory.
    #[inline(always)]
    #[track_caller]
    fn alloc_layout(self, layout: Layout) -> NonNull<u8> {
        granted(self.try_alloc_layout(layout))
    }

    /// Moves a value into the arena.
    #[inline(always)]
    fn try_alloc<T>(self, value: T) -> Result<&'a mut T, ArenaError> {
        const { forbid_destructor::<T>() };
        let mut place = self.try_alloc_layout(Layout::new::<T>())?.cast::<T>();
        // SAFETY: the place fits a `T`, and is ours for `'a`.
        unsafe {
            place.write(value);
            Ok(place.as_mut())
        }
    }

    /// Moves a value into the arena.
    #[inline(always)]
    #[track_caller]
    fn alloc<T>(self, value: T) -> &'a mut T {
        const { forbid_destructor::<T>() };
        let place = self
            .alloc_layout(Layout::new::<T>())
            .cast::<MaybeUninit<T>>();
        // SAFETY: the place fits a `T`, and is ours for `'a`.
        unsafe { &mut *place.as_ptr() }.write(value)
    }

    /// Copies a slice into the arena.
    #[inline(always)]
    fn try_alloc_slice<T: Copy>(self, values: &[T]) -> Result<&'a mut [T], ArenaError> {
        let start = self.try_alloc_layout(Layout::for_value(values))?;
        let start = start.cast::<T>().as_ptr();
        // SAFETY: the block fits the values, and is ours for `'a`.
        unsafe {
            start.copy_from_nonoverlapping(values.as_ptr(), values.len());
            Ok(slice::from_raw_parts_mut(start, values.len()))
        }
    }

    /// Copies a slice into the arena.
    #[inline(always)]
    #[track_caller]
    fn alloc_slice<T: Copy>(self, values: &[T]) -> &'a mut [T] {
        granted(self.try_alloc_slice(values))
    }

    /// Makes a slice from a function of each index.
    #[inline]
    fn try_alloc_slice_with<T>(
        self,
        len: usize,
        mut make: impl FnMut(usize) -> T,
    ) -> Result<&'a mut [T], ArenaError> {
        const { forbid_destructor::<T>() };
        let too_many = |_| ArenaError::too_many::<T>(len, self.room());
        let layout = Layout::array::<T>(len).map_err(too_many)?;
        let start = self.try_alloc_layout(layout)?.cast::<T>();
        for index in 0..len {
            let value = make(index);
            // SAFETY: the block fits `len` values.
            unsafe { start.add(index).write(value) };
        }
        // SAFETY: every value has been written, and the block is ours for `'a`.
        Ok(unsafe { slice::from_raw_parts_mut(start.as_ptr(), len) })
    }

    /// Makes a slice from a function of each index.
    #[inline]
    #[track_caller]
    fn alloc_slice_with<T>(self, len: usize, make: impl FnMut(usize) -> T) -> &'a mut [T] {
        granted(self.try_alloc_slice_with(len, make))
    }

    /// Collects an iterator, which may itself use the arena.
    #[inline]
    fn try_alloc_iter<T>(
        self,
        values: impl IntoIterator<Item = T>,
    ) -> Result<&'a mut [T], ArenaError> {
        const { forbid_destructor::<T>() };
        let mut values = values.into_iter();
        let mut gather = Gather::new(self);
        gather.reserve(values.size_hint().0)?;
        values.try_for_each(|value| gather.push(value))?;
        Ok(gather.finish())
    }

    /// Collects an iterator, which may itself use the arena.
    #[inline]
    #[track_caller]
    fn alloc_iter<T>(self, values: impl IntoIterator<Item = T>) -> &'a mut [T] {
        granted(self.try_alloc_iter(values))
    }

    /// Copies a string into the arena.
    #[inline(always)]
    fn try_alloc_str(self, text: &str) -> Result<&'a mut str, ArenaError> {
        let bytes = self.try_alloc_slice(text.as_bytes())?;
        // SAFETY: they are a string's bytes.
        Ok(unsafe { str::from_utf8_unchecked_mut(bytes) })
    }

    /// Copies a string into the arena.
    #[inline(always)]
    #[track_caller]
    fn alloc_str(self, text: &str) -> &'a mut str {
        granted(self.try_alloc_str(text))
    }

    /// Writes the result of `format_args!` into the arena.
    fn try_alloc_fmt(self, arguments: fmt::Arguments<'_>) -> Result<&'a mut str, ArenaError> {
        gather::format(self, arguments)
    }

    /// Writes the result of `format_args!` into the arena.
    #[track_caller]
    fn alloc_fmt(self, arguments: fmt::Arguments<'_>) -> &'a mut str {
        granted(self.try_alloc_fmt(arguments))
    }

    /// Moves a value of any type into the arena, in a box that runs its destructor. A refusal gives
    /// the value back in the error.
    #[inline(always)]
    fn try_boxed<T>(self, value: T) -> Result<ArenaBox<'a, T>, ArenaError<T>> {
        match self.try_alloc_layout(Layout::new::<T>()) {
            // SAFETY: the place fits a `T`, and is ours for `'a`.
            Ok(place) => Ok(unsafe { box_at(place, value) }),
            Err(error) => Err(error.holding(value)),
        }
    }

    /// Moves a value of any type into the arena, in a box that runs its destructor.
    #[inline(always)]
    #[track_caller]
    fn boxed<T>(self, value: T) -> ArenaBox<'a, T> {
        let place = self.alloc_layout(Layout::new::<T>());
        // SAFETY: the place fits a `T`, and is ours for `'a`.
        unsafe { box_at(place, value) }
    }

    /// An empty vector that grows in the arena.
    #[cfg(feature = "alloc")]
    #[inline(always)]
    fn vec<T>(self) -> Vec<T, Self> {
        Vec::new_in(self)
    }
}

/// # Safety
///
/// `place` fits a `T`, and is the caller's for `'a`.
#[inline(always)]
unsafe fn box_at<'a, T>(place: NonNull<u8>, value: T) -> ArenaBox<'a, T> {
    // SAFETY: passed on to the caller.
    unsafe {
        place.cast().write(value);
        Unique::from_raw_in(place.cast(), Borrowed::new())
    }
}

/// For Larder's own crates.
pub const fn forbid_destructor<T>() {
    assert!(
        !core::mem::needs_drop::<T>(),
        "an arena would never run this type's destructor: use `boxed` or a collection"
    );
}

/// For Larder's own crates: panics with a refusal.
#[inline(always)]
#[track_caller]
pub fn granted<T>(result: Result<T, ArenaError>) -> T {
    #[cold]
    #[inline(never)]
    #[track_caller]
    fn refuse(error: ArenaError) -> ! {
        panic!("{error}")
    }

    match result {
        Ok(value) => value,
        Err(error) => refuse(error),
    }
}
