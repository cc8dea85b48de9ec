//! Cost follows the job. A step is a read of a block's header.

extern crate std;

use core::alloc::Layout;
use core::cell::Cell;
use std::vec::Vec;

use larder_testkit::{Counting, Rng};

use super::BlockChain;
use crate::arena::{Arena, BlockArena, Oversized};
use crate::collections::Global;

const BLOCK: usize = 256;
const POLICIES: [Oversized; 3] = [Oversized::OwnBlock, Oversized::Keep, Oversized::Refuse];

std::thread_local!(static STEPS: Cell<usize> = const { Cell::new(0) });

pub(super) fn count_step() {
    STEPS.set(STEPS.get() + 1);
}

fn steps<T>(work: impl FnOnce() -> T) -> usize {
    let before = STEPS.get();
    work();
    STEPS.get() - before
}

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

/// Mostly small, but some are oversized by their size and some by their alignment.
fn request(rng: &mut Rng) -> Layout {
    match rng.below(20) {
        0 => layout(rng.log_uniform(BLOCK..=8 * BLOCK), 8),
        1 => layout(rng.log_uniform(1..=BLOCK), 64 << rng.below(5)),
        _ => layout(rng.log_uniform(1..=BLOCK), 1 << rng.below(5)),
    }
}

/// The mean and the most steps of a call, over three different fills with this many requests each.
fn cost_of_calls(policy: Oversized, has_reserves: bool, requests: usize) -> (usize, usize) {
    let mut arena = BlockArena::new()
        .with_block_size(BLOCK)
        .with_oversized(policy);
    let (mut rng, mut calls) = (Rng::for_test(1), Vec::new());
    for _ in 0..3 {
        for _ in 0..requests {
            let (layout, mark) = (request(&mut rng), arena.mark());
            if has_reserves {
                calls.push(steps(|| arena.reserve(layout.size() + layout.align())));
            }
            calls.push(steps(|| arena.try_alloc_layout(layout)));
            match rng.below(20) {
                0 => calls.push(steps(|| arena.restore(mark).unwrap())),
                1 => calls.push(steps(|| arena.stats())),
                2 => calls.push(steps(|| arena.shrink_to(usize::MAX))),
                _ => {}
            }
        }
        arena.check().unwrap();
        arena.reset();
    }
    let (sum, most) = (calls.iter().sum::<usize>(), calls.iter().max());
    (sum.div_ceil(calls.len()), *most.unwrap())
}

#[test]
fn ten_times_the_memory_does_not_make_a_call_dearer() {
    for (policy, has_reserves) in POLICIES.iter().flat_map(|&it| [(it, false), (it, true)]) {
        let [small, large] = [2000, 20_000].map(|size| cost_of_calls(policy, has_reserves, size));
        // A search of the tree may be a few levels deeper.
        assert!(
            large.0 <= 2 * small.0 && large.1 <= 400,
            "{policy:?}, {has_reserves}: {small:?} and {large:?}"
        );
    }
}

/// A chain that has advanced through blocks of these sizes, as the C arenas drive one.
fn filled_chain(sizes: impl Iterator<Item = usize>) -> (BlockChain<Global>, usize) {
    let (mut chain, mut used) = (BlockChain::doubling(Global), 0);
    (chain.block_size, chain.oversized) = (BLOCK, Oversized::Refuse);
    for size in sizes {
        chain.reserve(size, 0).unwrap();
        chain.advance(layout(size, 1), || (used, 0)).unwrap();
        used += size;
    }
    (chain, used)
}

#[test]
fn a_reset_and_a_refusal_pass_over_the_standard_blocks() {
    let [small, large] = [100, 1000].map(|blocks| {
        let (chain, used) = filled_chain((0..blocks).map(|_| BLOCK));
        // SAFETY: nothing in the blocks is used.
        let reset = steps(|| unsafe { chain.reset(used, 0) });
        let refused = || chain.advance(layout(2 * BLOCK, 1), || (0, 0)).unwrap_err();
        (reset, steps(refused))
    });
    assert_eq!(small, large);
}

#[test]
fn custom_blocks_cost_a_search_each_to_reset_map_and_free() {
    let [small, large] = [300, 3000].map(|blocks| {
        let (chain, used) = filled_chain((0..blocks).map(|index| 2 * BLOCK + index));
        // SAFETY: nothing in the blocks is used.
        let reset = steps(|| unsafe { chain.reset(used, 0) });
        [
            reset,
            steps(|| chain.check(0).unwrap()),
            steps(|| drop(chain)),
        ]
    });
    assert!(
        (0..3).all(|it| large[it] <= 30 * small[it]),
        "{small:?} and {large:?}"
    );
}

#[test]
fn reserves_that_creep_upward_take_memory_in_proportion() {
    let arena = BlockArena::new().with_block_size(BLOCK);
    (1..=100_000).for_each(|bytes| arena.reserve(bytes).unwrap());
    assert!(arena.stats().capacity <= 5 * 100_000);
}

#[test]
fn a_refused_doubling_still_gives_a_block_for_many_requests() {
    let backing = Counting::new();
    let arena = BlockArena::doubling_in(&backing);
    arena.reserve(1 << 20).unwrap();
    arena.alloc_layout(layout(1 << 20, 1));
    backing.refuse(1..2);
    (0..1000).for_each(|value| _ = arena.alloc(value));
    assert_eq!(backing.requests(), 3);
}

#[test]
fn work_that_fits_one_block_stays_in_it_after_a_reset() {
    let mut arena = BlockArena::doubling_in(Global);
    let mut work = || {
        let taken = [100, 100_000, 100].map(|size| steps(|| arena.alloc_layout(layout(size, 8))));
        arena.reset();
        taken.iter().sum::<usize>()
    };
    assert!(work() > 0);
    assert_eq!(work(), 0);
}

#[test]
fn blocks_grow_with_the_arena_unless_their_size_is_set() {
    let fill = |mut arena: BlockArena| {
        let [first, second] = [(); 2].map(|()| {
            (0..8 << 10).for_each(|_| _ = arena.alloc_layout(layout(1 << 10, 8)));
            arena.reset();
            arena.stats()
        });
        assert!(first.capacity <= 10 << 20 && first.overflows == second.overflows);
        first.overflows
    };
    assert!(fill(BlockArena::new()) <= 40);
    assert_eq!(fill(BlockArena::new().with_block_size(64 << 10)), 128);
}
