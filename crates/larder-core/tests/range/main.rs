//! The promises of the offset and range allocators.

mod chunks;
mod collections;
mod defragment;
mod device;
mod offsets;
mod random;
mod refused;
mod scene;
mod threads;
mod wayward;

use std::ops::Range;

use larder_core::{BlockState, PoolStats, Watch};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// All that a refusal must leave as it was.
fn picture(allocator: &impl Watch) -> (PoolStats, Vec<(Range<u64>, BlockState)>) {
    let mut stats = allocator.stats();
    stats.failures = 0;
    (stats, allocator.blocks().collect())
}

fn runs(allocator: &impl Watch, state: BlockState) -> Vec<Range<u64>> {
    let blocks = allocator.blocks().filter(|block| block.1 == state);
    blocks.map(|block| block.0).collect()
}

fn holds(hole: &Range<u64>, size: u64, align: u64) -> bool {
    let start = u128::from(hole.start).next_multiple_of(align.into());
    start + u128::from(size) <= hole.end.into()
}
