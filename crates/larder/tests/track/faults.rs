//! Bad frees under full tracking, and the no-allocation scope.

use std::alloc::{GlobalAlloc, System};
use std::hint::black_box;
use std::ptr::NonNull;

use larder::HeapErrorKind;
use larder::track::{self, Category, FaultKind, Level, Pool, PoolStats};

use crate::measure::failure;
use crate::support::*;

/// Frees and resizes an address that is no live block, in every way, and checks each report.
#[track_caller]
fn assert_is_refused(address: NonNull<u8>, size: usize, kind: FaultKind) {
    // SAFETY: full tracking reports these calls, and does nothing else.
    unsafe {
        HEAP.free(address);
        HEAP.dealloc(address.as_ptr(), layout(size));
        assert!(HEAP.realloc(address.as_ptr(), layout(size), size).is_null());
        let error = HEAP.try_realloc(address, layout(2 * size)).unwrap_err();
        assert_eq!(error.kind(), HeapErrorKind::InvalidBlock);
    }
    let faults = take_faults();
    let seen = Vec::from_iter(faults.iter().map(|fault| (fault.kind(), fault.address())));
    assert_eq!(seen, [(kind, address.addr().get()); 4], "{size} bytes");
    HEAP.check().unwrap();
}

#[inline(never)]
fn make_and_free() -> NonNull<u8> {
    black_box(Block::new(100)).start
}

#[inline(never)]
fn free_again(block: NonNull<u8>) {
    // SAFETY: full tracking reports this call, and does nothing else.
    unsafe { HEAP.free(block) };
    black_box(block);
}

#[test]
fn a_double_free_is_reported_with_both_stacks() {
    at_each([Level::Full], |_| {
        collect_faults();
        free_again(make_and_free());
        let fault = take_fault();
        assert_eq!(
            (fault.kind(), fault.size()),
            (FaultKind::DoubleFree, Some(100))
        );
        assert!(fault.stack().to_string().contains("free_again"), "{fault}");
        let origin = fault.allocated_at().unwrap().to_string();
        assert!(origin.contains("make_and_free"), "{fault}");
        assert_eq!(track::totals().faults, 1);
    });
}

#[test]
fn a_double_free_of_any_size_is_survived_whichever_level_made_the_block() {
    at_each(LEVELS, |level| {
        collect_faults();
        let category = Category::named("Twice");
        let blocks = SIZES.map(|size| (Block::of(category, size), size));
        set_level(Level::Full);
        for (block, size) in blocks {
            let start = block.start;
            drop(block);
            // The memory of an uncached block is no longer a block's, so only a record can tell.
            let kind = match size >= 50_000 && level != Level::Full {
                true => FaultKind::ForeignFree,
                false => FaultKind::DoubleFree,
            };
            assert_is_refused(start, size, kind);
            let twins = [Block::new(size), Block::new(size)];
            assert_ne!(twins[0].start, twins[1].start);
        }
        assert_holds_nothing(category);
    });
}

#[test]
fn the_address_that_a_reallocation_left_is_no_longer_live() {
    at_each(LEVELS, |_| {
        collect_faults();
        let mut block = Block::new(100);
        set_level(Level::Full);
        let old = block.start;
        block.resize(5000);
        assert_is_refused(old, 100, FaultKind::DoubleFree);
    });
}

#[test]
fn a_foreign_address_is_reported_and_not_read() {
    at_each([Level::Full], |_| {
        static CONSTANT: u64 = 7;
        collect_faults();
        let local = 0u64;
        // SAFETY: it has no preconditions.
        let from_c = NonNull::new(unsafe { System.alloc(layout(64)) }).unwrap();
        let unmapped = [16, 1 << (usize::BITS * 5 / 8), usize::MAX - 15]
            .map(|address: usize| NonNull::without_provenance(address.try_into().unwrap()));
        let mapped = [
            NonNull::from(&CONSTANT),
            NonNull::from(&local),
            from_c.cast(),
        ];
        for address in mapped.into_iter().chain(unmapped) {
            assert_is_refused(address.cast(), 64, FaultKind::ForeignFree);
        }
    });
}

#[test]
fn an_address_inside_a_block_is_reported_and_the_block_stays() {
    at_each([Level::Full], |_| {
        collect_faults();
        let category = Category::named("Inside");
        let blocks = SIZES.map(|size| (Block::of(category, size), size));
        let before = category.stats();
        for (block, size) in &blocks {
            for offset in [1, 16, 4096, 64 * KIB, MIB]
                .into_iter()
                .filter(|at| at < size)
            {
                let inside = block.start.map_addr(|start| start.saturating_add(offset));
                assert_is_refused(inside, *size, FaultKind::ForeignFree);
            }
        }
        assert_eq!(category.stats(), before);
        drop(blocks);
        assert_eq!(take_faults(), []);
    });
}

#[inline(never)]
fn mix_audio(size: usize) -> Block {
    let _guard = track::forbid_allocation();
    Block::new(size)
}

#[test]
#[ignore = "needs several seconds"]
fn a_forbidden_allocation_succeeds_and_is_reported_with_its_stack() {
    at_each(LEVELS, |_| {
        collect_faults();
        let faults = SIZES.map(|size| {
            // A block in the thread's cache must not slip through.
            drop(Block::new(size));
            let (block, fault) = (mix_audio(size), take_fault());
            assert_eq!(fault.kind(), FaultKind::ForbiddenAllocation);
            assert_eq!(fault.address(), block.start.addr().get());
            assert_eq!(fault.size(), Some(size));
            fault
        });
        assert!(faults[0].to_string().contains("mix_audio"), "{}", faults[0]);
    });
}

#[test]
fn a_no_allocation_scope_nests_covers_one_thread_and_allows_frees_and_marks() {
    at_each(LEVELS, |_| {
        collect_faults();
        let (freed, mut resized, pool) = (Block::new(64), Block::new(64), Pool::new("Voices"));
        beside(
            1,
            |_| drop(Block::new(64)),
            || {
                let _outer = track::forbid_allocation();
                drop((freed, track::forbid_allocation()));
                larder::scope!("First Used Here");
                pool.publish(&PoolStats::default());
                track::frame();
                track::mark("beat");
                std::thread::sleep(std::time::Duration::from_millis(5));
                assert_eq!(track::totals().faults, 0);
                resized.resize(999);
            },
        );
        drop(Block::new(64));
        assert_eq!(take_fault().size(), Some(999));
    });
}

#[test]
fn a_panic_in_the_handler_fails_the_scope_at_its_end_and_tracking_goes_on() {
    at(Level::Full, || {
        track::set_fault_handler(Some(|_| std::panic::resume_unwind(Box::new(1))));
        let category = Category::named("Audio");
        let mut kept = None;
        let report = failure(|| {
            let _guard = track::forbid_allocation();
            kept = Some(Block::of(category, 64));
        });
        assert!(report.starts_with("the fault handler panicked"), "{report}");
        let _later = Block::of(category, 64);
        assert_eq!((live(category), track::totals().faults), ((2, 128), 1));
    });
}

#[test]
fn without_a_handler_the_first_faults_are_printed() {
    if is_rerun() {
        std::panic::set_hook(Box::new(|_| ()));
        return (0..40).for_each(|_| drop(failure(|| mix_audio(64))));
    }
    let errors = rerun(&[]);
    assert_eq!(
        errors.matches("larder: forbidden allocation of 0x").count(),
        32
    );
    assert!(errors.contains("mix_audio"), "{errors}");
    assert!(errors.ends_with("larder: further faults are counted but not printed\n"));
}
