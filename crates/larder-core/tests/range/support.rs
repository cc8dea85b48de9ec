//! Views of an allocator that the tests share.

use std::ops::Range;

use larder_core::{BlockState, PoolStats, Watch};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;

/// All that a refusal must leave as it was.
pub fn picture(allocator: &impl Watch) -> (PoolStats, Vec<(Range<u64>, BlockState)>) {
    let mut stats = allocator.stats();
    stats.failures = 0;
    (stats, allocator.blocks().collect())
}

pub fn runs(allocator: &impl Watch, state: BlockState) -> Vec<Range<u64>> {
    let blocks = allocator.blocks().filter(|block| block.1 == state);
    blocks.map(|block| block.0).collect()
}

pub fn holds(hole: &Range<u64>, size: u64, align: u64) -> bool {
    let start = u128::from(hole.start).next_multiple_of(align.into());
    start + u128::from(size) <= hole.end.into()
}
