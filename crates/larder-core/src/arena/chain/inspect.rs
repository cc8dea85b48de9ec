//! A chain's statistics, map and invariants.

use super::BlockChain;
use super::header::{self, BlockRef};
use crate::watch::{BlockState, PoolStats};
use crate::{Allocator, CheckError};

impl<A: Allocator> BlockChain<A> {
    /// What the chain knows of its arena's statistics.
    pub(in crate::arena) fn stats(&self) -> PoolStats {
        PoolStats {
            capacity: self.capacity.get() as u64,
            largest_free: self.largest_spare() as u64,
            overflows: self.overflows.get(),
            ..PoolStats::default()
        }
    }

    /// How many advances have needed a new block.
    pub fn overflows(&self) -> u64 {
        self.overflows.get()
    }

    pub(in crate::arena) fn largest_spare(&self) -> usize {
        let capacity = |link: Option<BlockRef>| link.map_or(0, |block| block.capacity);
        capacity(self.standard_link().get()).max(capacity(self.spares.largest()))
    }

    pub(in crate::arena) fn check(&self, used: usize) -> Result<(), CheckError> {
        let (mut capacity, mut in_blocks) = (0, 0);
        for (len, state) in self.runs(used) {
            capacity += len;
            in_blocks += usize::from(state == BlockState::Used) * len;
        }
        CheckError::unless(
            capacity == self.capacity.get(),
            "the blocks add up to the capacity",
        )?;
        CheckError::unless(
            in_blocks == used,
            "the blocks' used parts add up to the bytes in use",
        )
    }

    /// Each block's used and free parts. The arena may allocate during the walk.
    pub(in crate::arena) fn runs(&self, used: usize) -> impl Iterator<Item = (usize, BlockState)> {
        let (current, in_current) = (self.position.get().block, self.filled(used));
        let filled = move |block: BlockRef| match Some(block) == current {
            true => (block, in_current),
            false => (block, block.filled.get()),
        };
        let mut last = self.last_standard.get();
        let standard = header::list(self.standard.get()).map(move |block| {
            let parts = last.map_or((block, 0), |_| filled(block));
            last = last.filter(|&last| last != block);
            parts
        });
        let others = header::list(self.others.get()).map(filled);
        let spares = self.spares.iter().map(|block| (block, 0));
        (standard.chain(others).chain(spares)).flat_map(|(block, used)| {
            [
                (used, BlockState::Used),
                (block.capacity - used, BlockState::Free),
            ]
        })
    }
}
