//! The linear and block arenas' promises. Those that the compiler keeps are tested in `larder`.

mod blocks;
mod collections;
mod hazards;
mod model;
mod random;
mod refusals;
mod released;
mod values;

use std::alloc::Layout;

use larder_core::arena::{BlockArena, Oversized};
use larder_testkit::Counting;

const POLICIES: [Oversized; 3] = [Oversized::OwnBlock, Oversized::Keep, Oversized::Refuse];
const BLOCK: usize = 256;

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

fn bytes(size: usize) -> Layout {
    layout(size, 1)
}

/// An arena that soon has several blocks.
fn small_blocks(backing: &Counting) -> BlockArena<&Counting> {
    BlockArena::new_in(backing).with_block_size(BLOCK)
}
