//! The heap as an allocator, and as the arenas' source.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use larder::arena::{ArenaErrorKind, BlockArena};
use larder::collections::{Box, Vec};
use larder::frame::FrameArenas;
use larder::{Heap, LevelArena, Scratch, TaskScratch};

use crate::*;

const HEAP: Heap = Heap::new();

#[test]
fn collections_work_in_the_heap_and_leave_nothing() {
    tracked(|| {
        // The first map makes its hasher's seed.
        uses::every_collection(&Scratch::open());
        let category = Category::named("Collections");
        category.run(|| {
            uses::every_collection(HEAP);
            uses::every_collection(&BlockArena::new_in(HEAP));
        });
        assert!(category.stats().allocations > 0);
        assert_eq!(category.stats().live_blocks, 0);
        HEAP.check().unwrap();
    });
}

#[test]
fn empty_boxes_and_vectors_neither_corrupt_the_heap_nor_leak() {
    tracked(|| {
        let category = Category::named("Empty");
        category.run(|| {
            drop(Vec::<u64, _>::new_in(HEAP).into_boxed_slice());
            drop(Box::new_in((), HEAP));
            Vec::<u64, _>::with_capacity_in(4, HEAP).shrink_to_fit();
        });
        assert_eq!(category.stats().live_blocks, 0);
        HEAP.check().unwrap();
    });
}

#[test]
fn at_the_heaps_limit_arenas_refuse_and_go_on_and_the_handler_may_use_scratch() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);

    tracked(|| {
        let (scratch, mut arenas) = (Scratch::open(), FrameArenas::new("Tight"));
        let kept = scratch.alloc_str("kept");
        HEAP.set_limit(Some(32 * MIB));
        HEAP.set_low_memory_handler(Some(|error| {
            assert!(
                Scratch::open()
                    .alloc_fmt(format_args!("{error}"))
                    .contains("limit")
            );
            Scratch::trim();
            CALLS.fetch_add(1, Relaxed);
            false
        }));
        let too_much = std::alloc::Layout::new::<[u8; 64 * MIB]>();
        let errors = [
            scratch.try_alloc_layout(too_much).unwrap_err(),
            Scratch::reserve(1, 64 * MIB).unwrap_err(),
            arenas.begin().try_alloc_layout(too_much).unwrap_err(),
            arenas.reserve(2, 64 * MIB).unwrap_err(),
        ];
        for error in errors {
            assert_eq!(
                (error.kind(), error.size()),
                (ArenaErrorKind::OutOfMemory, 64 * MIB)
            );
        }
        assert!(CALLS.load(Relaxed) >= 4);
        assert_eq!(
            (&*kept, *scratch.alloc(1), *arenas.begin().alloc(2)),
            ("kept", 1, 2)
        );
        assert_eq!((Scratch::stats().failures, pool("Tight").failures), (2, 2));
    });
}

#[test]
fn a_handler_may_use_the_locked_arena_whose_new_block_has_caused_its_call() {
    static LEVEL: LazyLock<LevelArena> = LazyLock::new(|| LevelArena::new("Level"));
    static TASK: LazyLock<TaskScratch> = LazyLock::new(TaskScratch::open);
    static CALLS: AtomicUsize = AtomicUsize::new(0);

    fn use_both() {
        let notes = [LEVEL.alloc_str("note"), TASK.alloc_str("note")];
        let is_whole = LEVEL.check().is_ok() && TASK.check().is_ok();
        if is_whole && notes == ["note"; 2] && LEVEL.stats().used > 0 {
            CALLS.fetch_add(1, Relaxed);
        }
    }

    tracked(|| {
        let kept = [LEVEL.alloc_str("kept"), TASK.alloc_str("kept")];
        let is_heard = |work: &dyn Fn()| {
            work();
            CALLS.swap(0, Relaxed) > 0
        };
        Category::named("Level").set_budget(Some(MIB));
        track::set_budget_handler(Some(|_| use_both()));
        let large = std::alloc::Layout::new::<[u8; 2 * MIB]>();
        assert!(is_heard(&|| _ = LEVEL.alloc_layout(large)));

        HEAP.set_limit(Some(32 * MIB));
        HEAP.set_low_memory_handler(Some(|_| {
            use_both();
            false
        }));
        let too_much = std::alloc::Layout::new::<[u8; 64 * MIB]>();
        assert!(is_heard(
            &|| _ = LEVEL.try_alloc_layout(too_much).unwrap_err()
        ));
        assert!(is_heard(
            &|| _ = TASK.try_alloc_layout(too_much).unwrap_err()
        ));
        assert_eq!(kept, ["kept"; 2]);
        LEVEL.check().and(TASK.check()).unwrap();
    });
}

#[test]
fn a_reserve_for_an_absurd_depth_or_thread_count_is_refused_at_once() {
    tracked(|| {
        HEAP.set_limit(Some(64 * MIB));
        let mut arenas = FrameArenas::new("Crowd");
        for count in [Scratch::MAX_RESERVED_DEPTH + 1, usize::MAX] {
            assert_eq!(
                Scratch::reserve(count, 0).unwrap_err().kind(),
                ArenaErrorKind::TooMany
            );
        }
        let error = arenas
            .reserve(FrameArenas::MAX_RESERVED_THREADS + 1, 1)
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            "cannot reserve 4097 arenas: the limit is 4096"
        );
        assert_eq!(heap_calls(), 0);
        arenas
            .reserve(FrameArenas::MAX_RESERVED_THREADS, 0)
            .unwrap();
        Scratch::reserve(Scratch::MAX_RESERVED_DEPTH, 0).unwrap();
    });
}
