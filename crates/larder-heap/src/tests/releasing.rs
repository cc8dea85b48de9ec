//! Handing pages back on systems with large pages, or that keep their contents.

use super::rig::*;
use larder_sys::mock::{Call, Faults};

#[test]
fn large_os_pages_discard_no_neighbour() {
    for page_size in PAGE_SIZES {
        let rig = Rig::new(page_size);
        let (thread, mut rng) = (rig.thread(), Rng::for_test(1));
        let sizes = [KIB, 4 * KIB, 12 * KIB, 65 * KIB, 100 * KIB];
        let mut blocks: Vec<_> = (0..300).map(|at| thread.alloc(sizes[at % 5])).collect();
        rng.shuffle(&mut blocks);
        while !blocks.is_empty() {
            thread.free_all(blocks.split_off(blocks.len() - 50));
            assert!(thread.trim() > 0);
            blocks.iter().for_each(|block| block.verify().unwrap());
            rig.check();
        }
        rig.assert_only_records_are_left();
    }
}

/// Dirties memory, trims under `faults`, and has the model judge zeroed blocks of each kind.
fn zeroed_blocks_after_a_trim(faults: Faults) -> usize {
    let mut trimmed = 0;
    for page_size in PAGE_SIZES {
        let rig = Rig::new(page_size);
        let thread = rig.thread();
        rig.os.set_faults(faults);
        for size in [48, 3000, 40 * KIB, 100 * KIB] {
            thread.free_all(thread.alloc_many(20, 128 * KIB));
            trimmed += thread.trim();
            let zeroed = (0..20).map(|_| thread.try_alloc(layout(size), true).unwrap());
            thread.free_all(zeroed.collect::<Vec<_>>());
            rig.check();
        }
        rig.os.set_faults(Faults::default());
        thread.trim();
        rig.assert_only_records_are_left();
    }
    trimmed
}

#[test]
fn zeroed_blocks_are_zeros_when_releasing_fails() {
    let faults = Faults {
        every: Some(Call::Decommit),
        ..Faults::default()
    };
    assert_eq!(zeroed_blocks_after_a_trim(faults), 0);
}

#[test]
fn zeroed_blocks_are_zeros_when_releasing_does_not_zero() {
    let faults = Faults {
        stale_pages: true,
        ..Faults::default()
    };
    assert!(zeroed_blocks_after_a_trim(faults) > 0);
}

#[test]
fn zeroing_skips_fresh_pages_only() {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    let bytes_to_zero = || {
        let block = rig.central.allocate(thread.local, layout(MIB)).unwrap();
        // SAFETY: the block is live, and not used again.
        unsafe { rig.central.free(thread.local, block.start) };
        block.dirty.len()
    };
    assert_eq!(bytes_to_zero(), 0);
    assert_eq!(bytes_to_zero(), MIB);
    thread.trim();
    // A large page may be shared with the heap's own records.
    assert!(bytes_to_zero() < larder_testkit::process::page_size());
}

#[test]
fn a_sleeping_thread_keeps_a_bounded_amount_from_a_trim() {
    let rig = Rig::new(4 * KIB);
    let sleeper = rig.thread();
    // Frames of short-lived blocks let the cache grow.
    (0..10).for_each(|_| sleeper.free_all(sleeper.alloc_many(3000, 256)));
    let mut level = sleeper.alloc_many(64 * MIB / 256, 256);
    Rng::for_test(1).shuffle(&mut level);
    sleeper.free_all(level);
    rig.os.advance(10_000);
    rig.visitor().trim();
    let kept = rig.os.committed();
    assert!(
        kept <= 4 * crate::CACHE_LIMIT,
        "{kept} bytes stay committed with no block live"
    );
}
