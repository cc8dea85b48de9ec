//! When an arena calls its backing allocator.

use std::alloc::Layout;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::NonNull;

use larder_core::arena::{BlockArena, LinearArena, Oversized};
use larder_core::{AllocError, Allocator, Arena};
use larder_testkit::{Counting, Rng};

use crate::*;

#[test]
fn steady_work_never_calls_the_backing_allocator() {
    let rng = Rng::for_test(5);
    for policy in POLICIES {
        let backing = Counting::new();
        let mut arena = small_blocks(&backing).with_oversized(policy);
        let largest = if policy == Oversized::Keep {
            5000
        } else {
            BLOCK
        };
        let mut frame = || {
            let mut rng = rng.clone();
            for _ in 0..200 {
                arena.alloc_layout(layout(rng.log_uniform(1..=largest), 1 << rng.below(5)));
            }
            arena.reset();
            (backing.requests(), backing.frees())
        };
        let (requests, _) = frame();
        assert!(requests > 1);
        (0..10).for_each(|_| assert_eq!(frame(), (requests, 0)));
    }
}

#[test]
fn an_oversized_request_has_a_block_that_goes_with_its_rewind() {
    let backing = Counting::new();
    let mut arena = small_blocks(&backing);
    arena.alloc([0u8; 1000]);
    let mark = arena.mark();
    let before = arena.alloc_layout(bytes(1));
    arena.alloc([0u8; 2000]);
    assert_eq!(
        arena.alloc_layout(bytes(1)).addr().get(),
        before.addr().get() + 1
    );
    assert_eq!(backing.live_blocks(), 3);
    arena.restore(mark).unwrap();
    assert_eq!(arena.stats().capacity, 1000 + BLOCK as u64);
    arena.reset();
    assert_eq!((backing.live_blocks(), arena.stats().peak), (1, 3002));
}

#[test]
fn a_reserve_serves_every_policy_and_outlasts_rewinds() {
    for policy in POLICIES {
        let backing = Counting::new();
        let mut arena = small_blocks(&backing).with_oversized(policy);
        for _ in 0..3 {
            arena.reserve(10_000).unwrap();
            (0..10).for_each(|_| _ = arena.alloc([0u8; 1000]));
            arena.reset();
        }
        assert_eq!((backing.requests(), arena.stats().overflows), (1, 0));
    }
}

#[test]
fn shrinking_gives_back_only_unused_blocks() {
    let backing = Counting::new();
    let mut arena = small_blocks(&backing);
    arena.alloc(1u8);
    arena.scope(|arena| (0..4).for_each(|_| _ = arena.alloc([0u8; BLOCK])));
    for (target, blocks) in [(usize::MAX, 5), (3 * BLOCK + 1, 3), (0, 1)] {
        arena.shrink_to(target);
        assert_eq!(backing.live_blocks(), blocks);
    }
    assert_eq!(arena.trim(), 0);
    arena.reset();
    assert_eq!(arena.trim(), BLOCK);
    assert_eq!((backing.live_blocks(), arena.stats().capacity), (0, 0));
}

#[test]
fn scopes_nest_and_end_on_a_panic() {
    let mut arena = BlockArena::new();
    arena.alloc(1u8);
    arena.scope(|outer| {
        let (kept, room) = (outer.alloc(2u8), outer.room());
        let failing = || outer.scope(|inner| panic!("{}", inner.alloc_str("failed")));
        assert!(panic::catch_unwind(AssertUnwindSafe(failing)).is_err());
        assert_eq!((*kept, outer.room()), (2, room));
        outer.scope(|inner| _ = inner.alloc_slice(&[0u8; 100_000]));
        assert_eq!((*kept, outer.room()), (2, room));
    });
    assert_eq!(
        (arena.stats().used, arena.reset_and_take_peak()),
        (1, 100_002)
    );
    assert_eq!(arena.stats().peak, 0);
}

#[test]
fn a_linear_arena_takes_one_block_and_can_back_a_block_arena() {
    let backing = Counting::new();
    let linear = LinearArena::with_capacity_in(4096, &backing).unwrap();
    let inner = BlockArena::new_in(&linear).with_block_size(BLOCK);
    let rows = Vec::from_iter((0..10).map(|row| inner.alloc([row; 50])));
    assert!(
        rows.iter()
            .zip(0..)
            .all(|(row, number)| **row == [number; 50])
    );
    assert_eq!(backing.requests(), 1);
}

/// Uses the arena that it backs in the middle of a call, as a low-memory handler may.
struct Meddler<'a>(Counting, Cell<Option<&'a dyn Fn()>>);

// SAFETY: as for `Counting`.
unsafe impl Allocator for Meddler<'_> {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        if let Some(meddle) = self.1.take() {
            meddle();
            self.1.set(Some(meddle));
        }
        self.0.allocate(layout)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { self.0.deallocate(block, layout) }
    }
}

#[test]
fn the_backing_allocator_may_use_the_arena() {
    for policy in [Oversized::OwnBlock, Oversized::Keep] {
        let backing = &*Box::leak(Box::new(Meddler(Counting::new(), Cell::new(None))));
        let arena = BlockArena::new_in(backing)
            .with_block_size(BLOCK)
            .with_oversized(policy);
        let arena = &*Box::leak(Box::new(arena));
        let notes = &*Box::leak(Box::new(std::cell::RefCell::new(Vec::new())));
        let meddle = move || notes.borrow_mut().push(arena.alloc([7u8; 200]));
        backing.1.set(Some(Box::leak(Box::new(meddle))));
        let numbers = arena.alloc_iter((0..2000).filter(|_| true));
        arena.check().unwrap();
        assert!(numbers.iter().copied().eq(0..2000));
        assert!(notes.borrow().len() > 1 && notes.borrow().iter().all(|note| **note == [7; 200]));
    }
}
