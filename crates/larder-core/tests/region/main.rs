//! The promises of regions and pools.

mod checked_free;
mod collections;
mod corruption;
mod model;
mod pools;
mod random;
mod refused;
mod serving;
mod setup;

use std::alloc::Layout;

use larder_core::region::PoolSpec;

const WORD: usize = size_of::<usize>();
const MIB: usize = 1 << 20;

/// Explicit pools, or `None` for automatic ones.
type Pools = Option<&'static [PoolSpec]>;

const EXPLICIT: &[PoolSpec] = &[
    PoolSpec::new(16, 100),
    PoolSpec::new(32, 200),
    PoolSpec::new(96, 400),
];
const HEAP_ALONE: Pools = Some(&[]);
const EVERY_KIND: [Pools; 3] = [None, Some(EXPLICIT), HEAP_ALONE];

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

fn bytes(size: usize) -> Layout {
    layout(size, 1)
}
