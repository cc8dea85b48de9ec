//! A system that refuses.

use std::alloc::Layout;

use super::rig::*;
use crate::HeapErrorKind::OutOfMemory;
use crate::segment::SEGMENT;
use larder_sys::mock::{Call, Faults};

/// Work that makes every kind of call. Each refusal is retried once, and they are counted.
fn varied_work(rig: Rig) -> usize {
    let mut refusals = 0;
    let mut note_refusal = |kind| {
        assert_eq!(kind, OutOfMemory);
        rig.check();
        refusals += 1;
    };
    let thread = rig.visitor();
    let small = [(24, 8), (5000, 16), (60 * KIB, 16), (70 * KIB, MIB)];
    let large = [
        (SEGMENT / 2, 16),
        (SEGMENT / 2, 16),
        (SEGMENT, 16),
        (1, SEGMENT),
    ];
    let mut blocks = Vec::new();
    for (size, align) in small.into_iter().chain(large) {
        let request = || thread.try_alloc(Layout::from_size_align(size, align).unwrap(), true);
        let first = request().map_err(&mut note_refusal);
        blocks.push(first.unwrap_or_else(|()| request().unwrap()));
    }
    let grown = thread.resize(blocks.swap_remove(3), layout(300 * KIB));
    if let Err(kind) = rig.central.reserve(5 * MIB) {
        note_refusal(kind);
        assert_eq!(rig.central.stats().reserved, 0);
    }
    thread.free_all(blocks.into_iter().chain([grown]));
    rig.central.reserve(0).unwrap();
    thread.trim();
    refusals
}

#[test]
fn each_os_call_failing_in_turn_loses_nothing() {
    for page_size in [4 * KIB, 64 * KIB] {
        let sound = Rig::new(page_size);
        assert_eq!(varied_work(sound), 0);
        let mut refusals = 0;
        for nth in 0..sound.os.fallible_calls() {
            let rig = Rig::new(page_size);
            rig.os.set_faults(Faults {
                nth_call: Some(nth),
                ..Faults::default()
            });
            refusals += varied_work(rig);
            rig.visitor().trim();
            rig.check();
            assert_eq!(rig.os.committed(), sound.os.committed(), "call {nth}");
            assert!(rig.os.mapped() <= sound.os.mapped(), "call {nth}");
        }
        assert!(refusals >= 10, "only {refusals} failures were felt");
    }
}

#[test]
fn a_heap_that_could_not_start_works_afterwards() {
    for call in [Call::Reserve, Call::Commit] {
        let rig = Rig::new(4 * KIB);
        rig.os.set_faults(Faults {
            every: Some(call),
            ..Faults::default()
        });
        for size in [1, MIB, SEGMENT] {
            let refused = rig.visitor().try_alloc(layout(size), false);
            assert_eq!(refused.err(), Some(OutOfMemory));
        }
        assert_eq!((rig.os.mapped(), rig.central.stats().threads), (0, 0));
        rig.os.set_faults(Faults::default());
        assert_eq!(varied_work(rig), 0);
    }
}

/// Fills the heap with one size after another, and returns the fewest bytes that it held.
fn least_held_under(faults: Faults, page_size: usize) -> usize {
    let rig = Rig::new(page_size);
    rig.os.set_faults(faults);
    let thread = rig.thread();
    let held = [2 * KIB, 32 * KIB, 256 * KIB].map(|size| {
        let next = || thread.try_alloc(layout(size), false).ok();
        let blocks: Vec<_> = std::iter::from_fn(next).collect();
        let bytes = blocks.len() * size;
        rig.check();
        thread.free_all(blocks);
        thread.trim();
        rig.assert_only_records_are_left();
        bytes
    });
    held.into_iter().min().unwrap()
}

#[test]
fn limited_address_space_is_served_by_a_short_segment() {
    for page_size in PAGE_SIZES {
        let faults = Faults {
            address_space: Some(SEGMENT / 4),
            ..Faults::default()
        };
        assert!(least_held_under(faults, page_size) >= SEGMENT / 16);
    }
}

#[test]
fn limited_commit_is_nearly_all_usable() {
    for page_size in PAGE_SIZES {
        let faults = Faults {
            commit_limit: Some(4 * MIB),
            ..Faults::default()
        };
        assert!(least_held_under(faults, page_size) >= 3 * MIB);
    }
}

#[test]
fn a_block_does_not_grow_past_a_short_segment() {
    let rig = Rig::new(64 * KIB);
    rig.os.set_faults(Faults {
        address_space: Some(SEGMENT / 4),
        ..Faults::default()
    });
    let thread = rig.thread();
    let block = thread.resize(thread.alloc(MIB), layout(SEGMENT / 2));
    assert_eq!(block.size(), MIB);
    rig.check();
}
