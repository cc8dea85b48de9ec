//! Ways in which other arenas have broken.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::{fmt, thread};

use larder_core::arena::{BlockArena, LinearArena, Oversized};
use larder_core::{Allocator, Arena};
use larder_testkit::Counting;

use crate::*;

#[test]
fn growing_at_a_blocks_edge_or_to_a_stricter_alignment_copies_only_the_old_size() {
    for (size, align) in (1..=70).flat_map(|size| [(size, 1), (size, 128)]) {
        // The blocks lie in memory of known contents, so every byte that is written shows.
        let mut memory = [MaybeUninit::new(0x11); 2048];
        let backing = LinearArena::new(&mut memory);
        let arena = BlockArena::new_in(&backing).with_block_size(BLOCK);
        arena.alloc_slice_with(BLOCK - size, |_| 0x22u8);
        let (old, new) = (arena.alloc_layout(bytes(size)), layout(size + 80, align));
        // SAFETY: the block is live, and all of the memory is initialised.
        let grown = unsafe {
            old.write_bytes(0x33, size);
            arena.grow(old, bytes(size), new).unwrap().as_ref()
        };
        assert_eq!(grown.as_ptr().addr() % align, 0);
        assert_eq!(
            grown.split_at(size),
            (&vec![0x33; size][..], &[0x11; 80][..])
        );
    }
}

#[test]
fn zero_sized_allocations_on_fresh_arenas_in_two_threads_share_nothing() {
    let backing = Counting::new();
    let work = || {
        for align in (0..1000).map(|round| 1 << (round % 30)) {
            let mut arena = small_blocks(&backing);
            let block = arena.alloc_layout(layout(0, align));
            assert_eq!(block.addr().get() % align, 0);
            // SAFETY: the block is live.
            unsafe { arena.deallocate(block, layout(0, align)) };
            assert_eq!((arena.room(), arena.stats()), Default::default());
            arena.reset();
            arena.check().unwrap();
        }
    };
    thread::scope(|threads| _ = [threads.spawn(work), threads.spawn(work)]);
    assert_eq!(backing.requests(), 0);
}

#[test]
fn after_a_rewind_a_kept_block_that_is_too_small_is_passed_over() {
    let backing = Counting::new();
    let mut arena = small_blocks(&backing).with_oversized(Oversized::Keep);
    let [_, small, large] = [BLOCK, BLOCK, 4000].map(|size| arena.alloc_layout(bytes(size)));
    arena.reset();
    arena.alloc(0u8);
    assert_eq!(arena.alloc_layout(bytes(4000)), large);
    assert_eq!(arena.alloc_layout(bytes(BLOCK + 1)), small);
    assert_eq!(backing.requests(), 3);
}

fn panics<T>(work: impl FnOnce() -> T) -> bool {
    panic::catch_unwind(AssertUnwindSafe(work)).is_err()
}

#[test]
fn an_initialiser_panics() {
    let backing = Counting::new();
    let arena = small_blocks(&backing);
    let kept = arena.alloc_str("kept");
    let make = |index| if index < 100 { index } else { panic!("made") };
    let failing = fmt::from_fn(|f| (0..).try_for_each(|index| write!(f, "{}", make(index))));
    assert!(panics(|| arena.alloc_fmt(format_args!("{failing}"))));
    assert_eq!(arena.stats().used, 4);
    assert!(panics(|| arena.alloc_slice_with(200, make)));
    assert!(panics(
        || arena.alloc_iter((0..200).filter(|_| true).map(make))
    ));
    arena.check().unwrap();
    assert_eq!(
        (arena.alloc_slice_with(100, make)[99], &*kept),
        (99, "kept")
    );
}

#[test]
fn a_destructor_panics() {
    struct Bomb<'a>(&'a Cell<u32>);

    impl Drop for Bomb<'_> {
        fn drop(&mut self) {
            self.0.update(|drops| drops + 1);
            assert!(self.0.get() > 1, "the first one goes off");
        }
    }

    let mut arena = BlockArena::new();
    let (boxed, listed) = (Cell::new(0), Cell::new(0));
    assert!(panics(|| drop(arena.boxed([Bomb(&boxed), Bomb(&boxed)]))));
    assert!(panics(|| arena.vec().extend((0..3).map(|_| Bomb(&listed)))));
    arena.reset();
    drop(arena);
    assert_eq!((boxed.get(), listed.get()), (2, 3));
}
