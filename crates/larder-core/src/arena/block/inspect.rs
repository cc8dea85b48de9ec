//! A block arena's figures, map and invariants.

use core::fmt;
use core::ops::Range;

use super::BlockArena;
use super::header::{self, BlockRef};
use crate::watch::{self, BlockState, PoolStats, Watch};
use crate::{Allocator, CheckError};

impl<A: Allocator> BlockArena<A> {
    /// The arena's figures. `used` includes alignment padding, but not the ends of blocks that were
    /// too short for the next request. An overflow is a request that needed a new block.
    pub fn stats(&self) -> PoolStats {
        self.note_peak();
        PoolStats {
            capacity: self.capacity.get() as u64,
            used: self.used() as u64,
            peak: self.peak.get() as u64,
            largest_free: self.largest_free() as u64,
            failures: self.failures.get(),
            overflows: self.overflows.get(),
            frame_overflows: 0,
            enough: 0,
        }
    }

    /// Verifies the arena's invariants.
    pub fn check(&self) -> Result<(), CheckError> {
        let chain = || header::list(self.first.get());
        let all = chain().chain(header::list(self.own_blocks.get()));
        CheckError::unless(
            all.map(BlockRef::capacity).sum::<usize>() == self.capacity.get(),
            "the blocks add up to the capacity",
        )?;
        if let Some(current) = self.current.get() {
            let is_linked = chain().any(|block| block == current);
            CheckError::unless(is_linked, "the current block is in the chain")?;
            let (start, end) = (self.cursor.start(), self.cursor.end());
            CheckError::unless(
                [current.start(), self.floor.get(), start, end].is_sorted() && end == current.end(),
                "the floor and the cursor lie in the current block",
            )?;
        }
        let used = self.runs().filter(|(_, state)| *state == BlockState::Used);
        CheckError::unless(
            used.map(|(len, _)| len).sum::<usize>() == self.used(),
            "the blocks' used parts add up to the bytes in use",
        )
    }

    pub(super) fn largest_free(&self) -> usize {
        (self.spares().map(BlockRef::capacity)).fold(self.cursor.room(), usize::max)
    }

    fn runs(&self) -> impl Iterator<Item = (usize, BlockState)> {
        let mut is_spare = self.current.get().is_none();
        let chain = header::list(self.first.get()).flat_map(move |block| {
            let free = if is_spare {
                block.start()
            } else if Some(block) == self.current.get() {
                is_spare = true;
                self.cursor.start()
            } else {
                (block.next.get()).map_or(block.end(), |next| next.before.get().free)
            };
            // The arena may be used during the walk.
            let used = (free.addr().saturating_sub(block.start().addr())).min(block.capacity());
            [
                (used, BlockState::Used),
                (block.capacity() - used, BlockState::Free),
            ]
        });
        let own = header::list(self.own_blocks.get());
        chain.chain(own.map(|block| (block.capacity(), BlockState::Used)))
    }
}

impl<A: Allocator> Watch for BlockArena<A> {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        watch::end_to_end(self.runs())
    }
}

impl<A: Allocator> fmt::Debug for BlockArena<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BlockArena").field(&self.stats()).finish()
    }
}
