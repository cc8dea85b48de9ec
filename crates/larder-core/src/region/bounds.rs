//! The work of one call does not grow with the region. Steps are reads of headers, links and map entries.

use core::alloc::Layout;
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use std::{iter, vec::Vec};

use larder_testkit::Rng;

use super::{FreeError, Region, SharedRegion};
use crate::Watch;
use crate::pool::{Pool, steps};

const MIB: usize = 1 << 20;
/// A call's share of upkeep may take this many steps, though a small region has less to do.
const FEW: usize = 800;

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

/// The most steps that one call has taken.
#[derive(Default)]
struct Worst(usize);

impl Worst {
    fn of<R>(&mut self, call: impl FnOnce() -> R) -> R {
        let (result, steps) = steps::of(call);
        self.0 = self.0.max(steps);
        result
    }
}

/// Runs a scene in one and ten times the memory, which starts on a boundary of 64 KiB.
#[track_caller]
fn assert_flat(len: usize, scene: impl Fn(&mut [MaybeUninit<u8>], &mut Worst)) {
    let [small, large] = [len, 10 * len].map(|len| {
        let (mut memory, mut worst) =
            (Vec::<u8>::with_capacity(len + (64 << 10)), Worst::default());
        let start = memory.as_ptr().align_offset(64 << 10);
        scene(&mut memory.spare_capacity_mut()[start..][..len], &mut worst);
        worst.0
    });
    assert!(large <= FEW.max(2 * small), "{small} steps, then {large}");
}

fn heap_alone(memory: &mut [MaybeUninit<u8>]) -> Region<'_> {
    Region::with_pools(memory, &[]).unwrap()
}

fn fill(region: &mut Region<'_>, size: usize) -> Vec<NonNull<u8>> {
    iter::from_fn(|| region.try_alloc(layout(size, 8)).ok()).collect()
}

/// Frees every other block, unless its hole would hold the request.
fn perforate(region: &mut Region<'_>, size: usize, request: Layout, worst: &mut Worst) {
    let blocks = fill(region, size);
    for &block in blocks[..blocks.len() - 1].iter().step_by(2) {
        if block.align_offset(request.align()) + request.size() > size + 16 {
            // SAFETY: it is live, and not used again.
            worst.of(|| unsafe { region.free(block) });
        }
    }
}

#[test]
fn churn_in_a_nearly_full_region_with_over_aligned_requests() {
    for (align, percent) in [(64, 97), (4096, 90), (16 << 10, 90)] {
        assert_flat(MIB, |memory, worst| {
            let (most, mut rng) = (memory.len() / 100 * percent, Rng::for_test(1));
            let (mut region, mut live, mut used) = (heap_alone(memory), Vec::new(), 0);
            for _ in 0..most / 200 {
                let size = rng.log_uniform(8..=4096);
                let request = layout(size, if rng.one_in(10) { align } else { 8 });
                let block = worst.of(|| region.try_alloc(request));
                live.extend(block.map(|block| (block, size)));
                used += block.map_or(0, |_| size);
                while used > most {
                    let (block, size) = live.swap_remove(rng.below(live.len()));
                    // SAFETY: it is live, and not used again.
                    worst.of(|| unsafe { region.free(block) });
                    used -= size;
                }
            }
            region.check().unwrap();
        });
    }
}

/// Holes of one size, and a request that none of them quite holds.
const NEAR_MISSES: [(usize, usize, usize); 4] = [
    (200, 190, 256),
    (1000, 600, 4096),
    (2100, 1500, 1024),
    (2050, 2070, 8),
];

#[test]
fn a_refusal_and_the_one_fit_among_holes_that_nearly_fit() {
    for (hole, size, align) in NEAR_MISSES {
        assert_flat(MIB / 2, |memory, worst| {
            let (mut region, request) = (heap_alone(memory), layout(size, align));
            let fit = region.try_alloc(request).unwrap();
            perforate(&mut region, hole, request, worst);
            while worst.of(|| region.try_alloc(request)).is_ok() {}
            worst.of(|| region.stats());
            // SAFETY: it is live, and not used again.
            unsafe { region.free(fit) };
            assert_eq!(worst.of(|| region.try_alloc(request)), Ok(fit));
        });
    }
}

#[test]
fn holes_made_before_the_last_large_one_went_are_searched_once() {
    for (hole, size, align) in NEAR_MISSES {
        assert_flat(MIB / 2, |memory, worst| {
            let (mut region, request) = (heap_alone(memory), layout(size, align));
            let half = layout(region.largest_free() / 2, 8);
            let large = region.try_alloc(half).unwrap();
            let blocks = fill(&mut region, hole);
            // SAFETY: they are live, and not used again.
            unsafe {
                region.free(large);
                blocks
                    .iter()
                    .skip(1)
                    .step_by(2)
                    .for_each(|&it| region.free(it));
            }
            region.try_alloc(half).unwrap();
            while region.try_alloc(request).is_ok() {}
            worst.of(|| region.try_alloc(request)).unwrap_err();
        });
    }
}

#[test]
fn checked_frees_and_questions_about_an_address() {
    assert_flat(MIB, |memory, worst| {
        let mut region = Region::new(memory).unwrap();
        for block in fill(&mut region, 300).into_iter().rev().step_by(7) {
            assert!(worst.of(|| region.is_allocated(block.as_ptr())));
            // SAFETY: the block is live, and is given up once.
            let mut free = |at| worst.of(|| unsafe { region.try_free(block.add(at)) });
            let expected = [
                Err(FreeError::Interior),
                Ok(()),
                Err(FreeError::AlreadyFree),
            ];
            assert_eq!([16, 0, 0].map(&mut free), expected);
        }
    });
}

#[test]
fn resizing_among_many_holes() {
    assert_flat(MIB, |memory, worst| {
        let mut region = heap_alone(memory);
        let blocks = fill(&mut region, 2050);
        // SAFETY: each block is live, and is not used again.
        unsafe {
            blocks.iter().step_by(2).for_each(|&it| region.free(it));
            for (step, &block) in blocks.iter().skip(1).step_by(6).enumerate() {
                let new = layout([100, 4000, 6000, 9000][step % 4], [8, 8, 1024][step % 3]);
                _ = worst.of(|| region.try_realloc(block, new));
            }
        }
        region.check().unwrap();
    });
}

#[test]
fn adding_a_larger_block_to_a_region_with_many_holes() {
    assert_flat(4 * MIB, |memory, worst| {
        let (first, larger) = memory.split_at_mut(memory.len() / 4);
        let mut region = heap_alone(first);
        for block in fill(&mut region, 300).into_iter().rev().enumerate() {
            if block.0 < 2000 || block.0 % 2 == 0 {
                // SAFETY: it is live, and not used again.
                unsafe { region.free(block.1) };
            }
        }
        worst.of(|| region.add_block(larger)).unwrap();
        region.check().unwrap();
    });
}

#[test]
fn collecting_after_everything_was_freed() {
    assert_flat(MIB, |memory, worst| {
        let (mut region, mut rng) = (Region::new(memory).unwrap(), Rng::for_test(2));
        let whole = region.largest_free();
        let next = || region.try_alloc(layout(rng.log_uniform(8..=8000), 8)).ok();
        let mut blocks = Vec::from_iter(iter::from_fn(next));
        rng.shuffle(&mut blocks);
        // SAFETY: each is live, and not used again.
        (blocks.iter()).for_each(|&block| worst.of(|| unsafe { region.free(block) }));
        assert!(steps::of(|| region.collect()).1 < 500_000);
        assert_eq!(region.largest_free(), whole);
    });
}

#[test]
fn drawing_a_shared_regions_map() {
    assert_flat(2 * MIB, |memory, worst| {
        let mut region = heap_alone(memory);
        fill(&mut region, 100);
        let shared: SharedRegion<'_> = SharedRegion::new(region);
        worst.of(|| shared.blocks().count());
    });
}

#[test]
fn a_pool_with_one_free_block_at_its_far_end() {
    assert_flat(MIB / 8, |memory, worst| {
        let pool = Pool::new(memory, layout(8, 8)).unwrap();
        let blocks = Vec::from_iter(iter::from_fn(|| worst.of(|| pool.try_alloc()).ok()));
        for block in [blocks[blocks.len() - 1], blocks[0]] {
            // SAFETY: it is live, and not used again.
            worst.of(|| unsafe { pool.try_free(block) }).unwrap();
        }
        assert_eq!(
            [(); 3].map(|()| worst.of(|| pool.try_alloc()).is_ok()),
            [true, true, false]
        );
        worst.of(|| pool.stats());
    });
}
