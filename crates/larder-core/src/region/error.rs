//! A region's refusals, and its list of what was never freed.

use core::alloc::Layout;
use core::error::Error;
use core::fmt;

use super::{Block, Region};

/// The cause of a [`RegionError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RegionErrorKind {
    /// The size is more than the whole region holds.
    TooLarge,
    /// Fewer bytes are free than the request takes with its header.
    Full,
    /// Enough bytes are free, but no run of them holds the request at its alignment.
    Fragmented,
}

/// A refused request. No block was changed, and the region goes on working.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegionError {
    pub(super) kind: RegionErrorKind,
    pub(super) layout: Layout,
    pub(super) available: usize,
    pub(super) largest_free: usize,
}

impl RegionError {
    /// The cause.
    pub fn kind(&self) -> RegionErrorKind {
        self.kind
    }

    /// The bytes that were asked for.
    pub fn size(&self) -> usize {
        self.layout.size()
    }

    /// The alignment that was asked for.
    pub fn align(&self) -> usize {
        self.layout.align()
    }

    /// The bytes that were free, in the heap and the pools together.
    pub fn available(&self) -> usize {
        self.available
    }

    /// The largest block that was free.
    pub fn largest_free(&self) -> usize {
        self.largest_free
    }
}

impl fmt::Display for RegionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.kind {
            RegionErrorKind::TooLarge => "the whole region is smaller",
            RegionErrorKind::Full => "the region is full",
            RegionErrorKind::Fragmented => "the region is fragmented",
        };
        write!(
            f,
            "cannot allocate {} bytes aligned to {}: {cause}, with {} bytes free and at most {} in one run",
            self.size(),
            self.align(),
            self.available,
            self.largest_free
        )
    }
}

impl Error for RegionError {}

/// The blocks that were still allocated when a region was shut down. Displaying it lists them.
pub struct Outstanding<'m>(pub(super) Region<'m>);

impl Outstanding<'_> {
    /// Each of them, with its size and pool.
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        self.0.used_blocks()
    }
}

impl fmt::Display for Outstanding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes: usize = self.blocks().map(|block| block.size()).sum();
        match self.blocks().count() {
            1 => write!(f, "1 block of {bytes} bytes is outstanding:")?,
            count => write!(f, "{count} blocks of {bytes} bytes in all are outstanding:")?,
        }
        self.blocks().try_for_each(|block| {
            write!(f, "\n  {} bytes at {:p}, in ", block.size(), block.start())?;
            match block.pool() {
                Some(size) => write!(f, "the {size}-byte pool"),
                None => write!(f, "the heap"),
            }
        })
    }
}

impl fmt::Debug for Outstanding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.blocks()).finish()
    }
}

impl Error for Outstanding<'_> {}
