//! The pool of values.

use core::alloc::Layout;
use core::fmt;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::NonNull;

use super::{Pool, PoolFull, SetupError};
#[cfg(feature = "alloc")]
use crate::collections::Global;
use crate::ptr::Unique;
use crate::{Allocator, BlockState, Borrowed, CheckError, PoolStats, Watch};

/// A value in a [`TypedPool`]. Dropping it runs the destructor and frees the block.
#[cfg(feature = "alloc")]
pub type Pooled<'p, T, A = Global> = Unique<T, &'p Pool<A>>;

/// A value in a [`TypedPool`]. Dropping it runs the destructor and frees the block.
#[cfg(not(feature = "alloc"))]
pub type Pooled<'p, T, A> = Unique<T, &'p Pool<A>>;

/// A [`Pool`] of values of one type, which needs no unsafe code.
pub struct TypedPool<
    T,
    #[cfg(feature = "alloc")] A: Allocator = Global,
    #[cfg(not(feature = "alloc"))] A: Allocator,
> {
    pool: Pool<A>,
    values: PhantomData<fn(T) -> T>,
}

impl<'m, T> TypedPool<T, Borrowed<'m>> {
    /// A pool of as many values as fit the caller's memory. [`Pool::bytes_for`] says how much to give.
    pub fn new(memory: &'m mut [MaybeUninit<u8>]) -> Result<Self, SetupError> {
        Pool::new(memory, Layout::new::<T>()).map(Self::over)
    }
}

#[cfg(feature = "alloc")]
impl<T> TypedPool<T, Global> {
    /// A pool of `count` values, in memory from the global allocator.
    pub fn with_capacity(count: usize) -> Result<Self, SetupError> {
        Self::with_capacity_in(count, Global)
    }
}

impl<T, A: Allocator> TypedPool<T, A> {
    /// A pool of `count` values, in memory from `allocator`.
    pub fn with_capacity_in(count: usize, allocator: A) -> Result<Self, SetupError> {
        Pool::with_capacity_in(Layout::new::<T>(), count, allocator).map(Self::over)
    }

    fn over(pool: Pool<A>) -> Self {
        let values = PhantomData;
        Self { pool, values }
    }

    /// Moves a value into the pool, or hands it back.
    #[inline(always)]
    pub fn try_alloc(&self, value: T) -> Result<Pooled<'_, T, A>, PoolFull<T>> {
        // The pool as an allocator neither hands out nor takes back empty blocks.
        let block = if size_of::<T>() == 0 {
            Ok(NonNull::<T>::dangling().cast())
        } else {
            self.pool.try_alloc()
        };
        match block {
            // SAFETY: the block is new, fits a `T`, and is the pool's to free.
            Ok(block) => unsafe {
                block.cast().write(value);
                Ok(Unique::from_raw_in(block.cast(), &self.pool))
            },
            Err(full) => Err(PoolFull {
                block_size: full.block_size,
                blocks: full.blocks,
                value,
            }),
        }
    }

    /// As [`Pool::stats`].
    pub fn stats(&self) -> PoolStats {
        self.pool.stats()
    }

    /// As [`Pool::check`].
    pub fn check(&self) -> Result<(), CheckError> {
        self.pool.check()
    }

    /// The pool of blocks underneath.
    pub fn untyped(&self) -> &Pool<A> {
        &self.pool
    }
}

impl<T, A: Allocator> Watch for TypedPool<T, A> {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        self.pool.blocks()
    }
}

impl<T, A: Allocator> fmt::Debug for TypedPool<T, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedPool")
            .field(&self.pool.stats())
            .finish()
    }
}
