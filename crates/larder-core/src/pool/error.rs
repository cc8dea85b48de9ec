//! The errors of pools, and those that they share with regions.

use core::error::Error;
use core::fmt;

/// Every block of a pool is in use. A typed pool hands the value back in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PoolFull<T = ()> {
    pub(super) block_size: usize,
    pub(super) blocks: usize,
    pub(super) value: T,
}

impl<T> PoolFull<T> {
    /// The value that found no room.
    pub fn into_value(self) -> T {
        self.value
    }
}

impl<T> fmt::Display for PoolFull<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "cannot allocate {} bytes: all {} blocks of the pool are in use",
            self.block_size, self.blocks
        )
    }
}

impl<T> fmt::Debug for PoolFull<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolFull")
            .field("block_size", &self.block_size)
            .field("blocks", &self.blocks)
            .finish_non_exhaustive()
    }
}

impl<T> Error for PoolFull<T> {}

/// Why an address was not freed. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FreeError {
    /// It lies outside the allocator's memory.
    Foreign,
    /// It lies inside a live block or the allocator's own data, and not at a block's start.
    Interior,
    /// It lies in free memory.
    AlreadyFree,
}

impl fmt::Display for FreeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Foreign => "the address lies outside this allocator's memory",
            Self::Interior => "the address is not the start of a block",
            Self::AlreadyFree => "the address has been freed already, or was never allocated",
        })
    }
}

impl Error for FreeError {}

/// Why a pool or a region could not be made, or could not take another block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetupError {
    /// The block cannot hold the bookkeeping, the pools and one smallest allocation.
    #[non_exhaustive]
    TooSmall {
        /// The bytes that would do, or `usize::MAX` if that is more.
        needed: usize,
        /// The bytes that the block has.
        given: usize,
    },
    /// The backing allocator refused the block.
    #[non_exhaustive]
    OutOfMemory {
        /// The bytes that were asked for, or `usize::MAX` if that is more.
        needed: usize,
    },
    /// A pool has no blocks, or blocks of no size.
    EmptyPool,
    /// Two pools have this block size.
    DuplicatePool(usize),
    /// There are more than [`Region::MAX_POOLS`](crate::region::Region::MAX_POOLS) pools.
    TooManyPools,
    /// The region has [`Region::MAX_BLOCKS`](crate::region::Region::MAX_BLOCKS) blocks already.
    TooManyBlocks,
    /// A pool with handles was to hold more than `u32::MAX` values.
    TooManyValues,
}

impl fmt::Display for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use crate::region::Region;
        match self {
            Self::TooSmall { needed, given } => {
                write!(f, "the block has {given} bytes, and {needed} are needed")
            }
            Self::OutOfMemory { needed } => {
                write!(f, "the backing allocator refused {needed} bytes")
            }
            Self::EmptyPool => write!(f, "a pool needs at least one block, of at least one byte"),
            Self::DuplicatePool(size) => write!(f, "two pools have blocks of {size} bytes"),
            Self::TooManyPools => write!(f, "a region has at most {} pools", Region::MAX_POOLS),
            Self::TooManyBlocks => write!(f, "a region has at most {} blocks", Region::MAX_BLOCKS),
            Self::TooManyValues => write!(f, "a pool has at most {} handles", u32::MAX),
        }
    }
}

impl Error for SetupError {}
