//! How handles are made and read.

use std::fmt;

use larder_core::arena::{ArenaError, granted};
use larder_core::{Arena, HandleError};

use super::{ArenaHandle, HasEpoch};

/// An arena whose data can be named by an [`ArenaHandle`]: any kind of frame, or a
/// [`LevelArena`](crate::LevelArena).
///
/// Each `store` method is the [`Arena`]'s `alloc` method of the same name, with a handle in place
/// of the reference. So it does not compile for a type that has a destructor, and it panics with the
/// error that its `try_` form would return. A filled vector becomes a handle through `into`.
pub trait Handles<'a>: Arena<'a> + HasEpoch {
    /// A handle's data, unless it has been freed or is another arena's.
    #[inline(always)]
    fn get<'h, T: ?Sized, const IS_SHARED: bool>(
        self,
        handle: &'h ArenaHandle<T, IS_SHARED>,
    ) -> Result<&'h T, HandleError>
    where
        'a: 'h,
    {
        self.admit(handle.epoch)?;
        // SAFETY: the data lasts for `'a`. Changing it takes `&mut` access to its only handle.
        Ok(unsafe { handle.data.as_ref() })
    }

    /// The same, to change.
    #[inline(always)]
    fn get_mut<'h, T: ?Sized>(
        self,
        handle: &'h mut ArenaHandle<T>,
    ) -> Result<&'h mut T, HandleError>
    where
        'a: 'h,
    {
        self.admit(handle.epoch)?;
        // SAFETY: the data lasts for `'a`, and this is its only handle.
        Ok(unsafe { handle.data.as_mut() })
    }

    /// Moves a value into the arena.
    #[inline(always)]
    fn try_store<T: 'a>(self, value: T) -> Result<ArenaHandle<T>, ArenaError> {
        // SAFETY: the allocation is new.
        Ok(unsafe { ArenaHandle::new(self, self.try_alloc(value)?) })
    }

    /// Moves a value into the arena.
    #[inline(always)]
    #[track_caller]
    fn store<T: 'a>(self, value: T) -> ArenaHandle<T> {
        granted(self.try_store(value))
    }

    /// Copies a slice into the arena.
    #[inline(always)]
    fn try_store_slice<T: Copy + 'a>(self, values: &[T]) -> Result<ArenaHandle<[T]>, ArenaError> {
        // SAFETY: the allocation is new.
        Ok(unsafe { ArenaHandle::new(self, self.try_alloc_slice(values)?) })
    }

    /// Copies a slice into the arena.
    #[inline(always)]
    #[track_caller]
    fn store_slice<T: Copy + 'a>(self, values: &[T]) -> ArenaHandle<[T]> {
        granted(self.try_store_slice(values))
    }

    /// Makes a slice from a function of each index.
    #[inline(always)]
    fn try_store_slice_with<T: 'a>(
        self,
        len: usize,
        make: impl FnMut(usize) -> T,
    ) -> Result<ArenaHandle<[T]>, ArenaError> {
        // SAFETY: the allocation is new.
        Ok(unsafe { ArenaHandle::new(self, self.try_alloc_slice_with(len, make)?) })
    }

    /// Makes a slice from a function of each index.
    #[inline(always)]
    #[track_caller]
    fn store_slice_with<T: 'a>(self, len: usize, make: impl FnMut(usize) -> T) -> ArenaHandle<[T]> {
        granted(self.try_store_slice_with(len, make))
    }

    /// Collects an iterator, which may itself use the arena.
    #[inline(always)]
    fn try_store_iter<T: 'a>(
        self,
        values: impl IntoIterator<Item = T>,
    ) -> Result<ArenaHandle<[T]>, ArenaError> {
        // SAFETY: the allocation is new.
        Ok(unsafe { ArenaHandle::new(self, self.try_alloc_iter(values)?) })
    }

    /// Collects an iterator, which may itself use the arena.
    #[inline(always)]
    #[track_caller]
    fn store_iter<T: 'a>(self, values: impl IntoIterator<Item = T>) -> ArenaHandle<[T]> {
        granted(self.try_store_iter(values))
    }

    /// Copies a string into the arena.
    #[inline(always)]
    fn try_store_str(self, text: &str) -> Result<ArenaHandle<str>, ArenaError> {
        // SAFETY: the allocation is new.
        Ok(unsafe { ArenaHandle::new(self, self.try_alloc_str(text)?) })
    }

    /// Copies a string into the arena.
    #[inline(always)]
    #[track_caller]
    fn store_str(self, text: &str) -> ArenaHandle<str> {
        granted(self.try_store_str(text))
    }

    /// Writes the result of `format_args!` into the arena.
    #[inline(always)]
    fn try_store_fmt(self, arguments: fmt::Arguments<'_>) -> Result<ArenaHandle<str>, ArenaError> {
        // SAFETY: the allocation is new.
        Ok(unsafe { ArenaHandle::new(self, self.try_alloc_fmt(arguments)?) })
    }

    /// Writes the result of `format_args!` into the arena.
    #[inline(always)]
    #[track_caller]
    fn store_fmt(self, arguments: fmt::Arguments<'_>) -> ArenaHandle<str> {
        granted(self.try_store_fmt(arguments))
    }
}

impl<'a, A: Arena<'a> + HasEpoch> Handles<'a> for A {}
