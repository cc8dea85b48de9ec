//! Scratch scopes.

use std::cell::RefCell;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::{future, mem};

use larder::Scratch;
use larder_testkit::{Rng, Shadow};

use crate::*;

#[test]
fn collections_work_in_scratch() {
    uses::every_collection(&Scratch::open());
}

#[test]
fn a_scope_that_ends_frees_its_memory_for_the_next() {
    let first = std::ptr::from_mut(Scratch::open().alloc([1u8; 64]));
    assert_eq!(std::ptr::from_mut(Scratch::open().alloc([2u8; 64])), first);
}

#[test]
#[cfg(debug_assertions)]
fn a_debug_build_fills_what_a_scope_frees() {
    let freed = std::ptr::from_mut(Scratch::open().alloc([1u8; 64]));
    // SAFETY: the thread keeps the block.
    assert_eq!(unsafe { freed.read() }, [0xDD; 64]);
}

#[test]
fn growing_or_freeing_an_outer_scopes_allocation_inside_an_inner_scope() {
    let outer = Scratch::open();
    let mut path = outer.vec();
    for step in 0..200u32 {
        let mut doomed = outer.vec();
        doomed.push(step);
        let inner = Scratch::open();
        let before = inner.alloc([step; 50]);
        drop(doomed);
        path.extend([step; 100]);
        let after = inner.alloc([!step; 50]);
        assert_eq!((*before, *after), ([step; 50], [!step; 50]));
    }
    assert!(
        path.iter()
            .copied()
            .eq((0..200).flat_map(|step| [step; 100]))
    );
}

#[test]
fn scopes_may_end_in_any_order() {
    let (mut rng, shadow) = (Rng::for_test(1), Shadow::new());
    let mut open = Vec::new();
    for _ in 0..5000 {
        let index = rng.below(8);
        if index >= open.len() {
            open.push((Scratch::open(), Vec::new()));
        } else if rng.one_in(8) {
            let (_scope, blocks) = open.swap_remove(index);
            blocks
                .into_iter()
                .for_each(|block| _ = shadow.retire(block).unwrap());
        } else {
            let (size, align) = (rng.log_uniform(0..=40_000), 1 << rng.below(9));
            let (scope, blocks) = &mut open[index];
            let start =
                scope.alloc_layout(std::alloc::Layout::from_size_align(size, align).unwrap());
            // SAFETY: the block is retired before its scope ends.
            blocks.push(unsafe { shadow.admit(start, size, align) }.unwrap());
            scope.check().unwrap();
        }
    }
}

#[test]
fn a_scope_may_cross_an_await() {
    async fn task(id: u32, steps: usize) -> bool {
        let scratch = Scratch::open();
        let mut list = scratch.vec();
        for _ in 0..steps {
            list.push(id);
            let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
            future::poll_fn(|_| polls.next().unwrap()).await;
        }
        list[..] == vec![id; steps]
    }

    let context = &mut Context::from_waker(Waker::noop());
    let mut long = pin!(task(0, 200));
    for id in 1..=10 {
        let mut short = pin!(task(id, 20));
        for _ in 0..20 {
            assert!(short.as_mut().poll(context).is_pending());
            assert!(long.as_mut().poll(context).is_pending());
        }
        assert_eq!(short.poll(context), Poll::Ready(true));
    }
    assert_eq!(long.poll(context), Poll::Ready(true));
}

#[test]
fn forgetting_a_scope_only_leaks() {
    let scope = Scratch::open();
    let kept = std::ptr::from_mut(scope.alloc([1u8; 64]));
    mem::forget(scope);
    take(&Scratch::open(), 64 * KIB);
    Scratch::trim();
    // SAFETY: the scope never ended.
    assert_eq!(unsafe { kept.read() }, [1; 64]);
}

#[test]
fn threads_leave_nothing_even_if_their_destructors_use_scratch() {
    struct Late(RefCell<Option<Scratch>>);

    impl Drop for Late {
        fn drop(&mut self) {
            let held = self.0.take();
            assert_eq!(Scratch::open().alloc_iter(0..10_000)[9999], 9999);
            drop(held);
        }
    }

    thread_local! {
        static FIRST: Late = const { Late(RefCell::new(None)) };
        static LAST: Late = const { Late(RefCell::new(None)) };
    }

    tracked(|| {
        // One destructor runs before the thread's scratch is freed, and one after.
        on_a_thread(|| {
            FIRST.with(|late| late.0.replace(Some(Scratch::open())));
            LAST.with(|late| late.0.replace(Some(Scratch::open())));
            take(&Scratch::open(), MIB);
        });
        on_a_thread(|| FIRST.with(|_| ()));
        assert!(heap_calls() > 0);
        assert_eq!((heap_blocks(), Scratch::stats().capacity), (0, 0));
    });
}

#[test]
fn the_largest_free_run_is_what_a_frames_use_leaves() {
    tracked(|| {
        let mut arenas = larder::frame::FrameArenas::new("Frame");
        take(arenas.begin(), 2 * KIB);
        arenas.begin();
        take(&Scratch::open(), 2 * KIB);
        track::frame();
        for stats in [Scratch::stats(), arenas.stats()] {
            assert_eq!(stats.used, 2 * KIB as u64);
            assert_eq!(stats.largest_free, stats.capacity - stats.used);
        }
    });
}
