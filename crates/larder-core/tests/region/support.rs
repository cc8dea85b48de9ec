//! Layouts and pools that the tests share.

use std::alloc::Layout;

use larder_core::region::PoolSpec;

pub const WORD: usize = size_of::<usize>();
pub const MIB: usize = 1 << 20;

/// Explicit pools, or `None` for automatic ones.
pub type Pools = Option<&'static [PoolSpec]>;

pub const EXPLICIT: &[PoolSpec] = &[
    PoolSpec::new(16, 100),
    PoolSpec::new(32, 200),
    PoolSpec::new(96, 400),
];
pub const HEAP_ALONE: Pools = Some(&[]);
pub const EVERY_KIND: [Pools; 3] = [None, Some(EXPLICIT), HEAP_ALONE];

pub fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

pub fn bytes(size: usize) -> Layout {
    layout(size, 1)
}
