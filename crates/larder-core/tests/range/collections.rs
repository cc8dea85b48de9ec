//! Host ranges as an `Allocator`.

use std::alloc::Layout;

use larder_core::Allocator;
use larder_core::collections::{Box, HashMap};
use larder_core::lock::NoLock;
use larder_core::range::{HostMemory, HostRanges, RangeAllocator};
use larder_testkit::{Counting, Rng, Shadow};

use crate::KIB;

fn over(backing: &Counting) -> HostRanges<NoLock, &Counting> {
    HostRanges::new(RangeAllocator::tiered(HostMemory::new_in(4 * KIB, backing)).unwrap())
}

#[test]
fn resized_blocks_keep_their_contents() {
    let (backing, shadow, mut rng) = (Counting::new(), Shadow::new(), Rng::for_test(10));
    let ranges = over(&backing);
    let empty = Layout::new::<()>();
    let mut blocks = Vec::from_iter((0..30).map(|_| {
        // SAFETY: it has no bytes.
        let block = unsafe { shadow.admit(ranges.allocate(empty).unwrap().cast(), 0, 1) };
        (block.unwrap(), empty)
    }));
    for _ in 0..2000 {
        let (block, old) = blocks.swap_remove(rng.below(blocks.len()));
        let new = Layout::from_size_align(rng.log_uniform(0..=9000), 1 << rng.below(13)).unwrap();
        let (start, retired) = (block.start(), shadow.retire(block).unwrap());
        // SAFETY: the block is live with the old layout, and its successor is used in its place.
        let block = unsafe {
            let resized = match new.size() >= old.size() {
                true => ranges.grow(start, old, new),
                false => ranges.shrink(start, old, new),
            };
            shadow.admit_resized(retired, resized.unwrap().cast(), new.size(), new.align())
        };
        blocks.push((block.unwrap(), new));
        ranges.check().unwrap();
    }
    for (block, layout) in blocks {
        block.verify().unwrap();
        // SAFETY: the block is live with this layout.
        unsafe { ranges.deallocate(block.start(), layout) };
    }
    ranges.trim();
    assert_eq!(backing.live_blocks(), 0);
}

#[test]
fn collections_give_everything_back() {
    let backing = Counting::new();
    let ranges = over(&backing);
    let mut squares = HashMap::new_in(&ranges);
    squares.extend((0..500u32).map(|n| (n, Box::new_in(n * n, &ranges))));
    assert!((0..500).all(|n| *squares[&n] == n * n));
    drop(squares);
    assert_eq!(ranges.stats().used, 0);
}

#[test]
fn without_new_chunks_growing_fails_and_shrinking_stays_in_place() {
    let backing = Counting::new();
    let ranges = over(&backing);
    let mut bytes = larder_core::collections::Vec::new_in(&ranges);
    bytes.resize(5000, 7u8);
    let start = bytes.as_ptr();
    backing.refuse(0..usize::MAX);
    assert!(bytes.try_reserve(10_000).is_err());
    bytes.truncate(3);
    bytes.shrink_to_fit();
    assert_eq!((bytes.as_ptr(), &bytes[..]), (start, &[7; 3][..]));
}
