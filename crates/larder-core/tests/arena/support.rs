//! Layouts and arenas that the tests share.

use std::alloc::Layout;

use larder_core::arena::{BlockArena, Oversized};
use larder_testkit::Counting;

pub const POLICIES: [Oversized; 3] = [Oversized::OwnBlock, Oversized::Keep, Oversized::Refuse];
pub const BLOCK: usize = 256;

pub fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

pub fn bytes(size: usize) -> Layout {
    layout(size, 1)
}

/// An arena that soon has several blocks.
pub fn small_blocks(backing: &Counting) -> BlockArena<&Counting> {
    BlockArena::new_in(backing).with_block_size(BLOCK)
}
