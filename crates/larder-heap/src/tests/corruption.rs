//! `check` names damage that was planted, and does not follow a wild link.

use std::ptr::{self, NonNull};

use super::rig::*;
use crate::segment::Span;
use crate::slices::Pool;

/// Damages a heap through the address of a block on a page's free list.
fn complaint_after(damage: impl FnOnce(NonNull<u8>, Span)) -> String {
    let rig = Rig::new(4 * KIB);
    let thread = rig.thread();
    let mut blocks = thread.alloc_many(8, 64);
    let freed = blocks[5].start();
    thread.free_all(blocks.split_off(4));
    thread.trim();
    rig.check();
    // SAFETY: the block is live.
    damage(freed, unsafe { Span::of_block(blocks[0].start()) });
    rig.central.check().unwrap_err().to_string()
}

fn complaint_after_linking_to(target: fn(*mut u8) -> *mut u8) -> String {
    // SAFETY: the block is committed, and only `check` reads it afterwards.
    complaint_after(|freed, _| unsafe { freed.cast().write(target(freed.as_ptr())) })
}

#[test]
fn check_finds_a_wild_link_written_after_a_free() {
    let wild = complaint_after_linking_to(|_| ptr::without_provenance_mut(0xdead_bee0));
    assert!(wild.contains("only its own blocks"), "{wild}");
    let askew = complaint_after_linking_to(|block| block.wrapping_add(16));
    assert!(askew.contains("only its own blocks"), "{askew}");
}

#[test]
fn check_finds_a_free_list_that_is_cut_short_or_loops() {
    for target in [|_| ptr::null_mut(), |block| block] as [fn(_) -> _; 2] {
        let complaint = complaint_after_linking_to(target);
        assert!(complaint.contains("matches its count"), "{complaint}");
    }
}

#[test]
fn check_finds_a_broken_shelf() {
    // SAFETY: no other thread uses this heap.
    let complaint = complaint_after(|_, span| unsafe { span.page().free_list().previous = None });
    assert!(complaint.contains("linked both ways"), "{complaint}");
}

#[test]
fn check_finds_a_slice_that_is_both_used_and_free() {
    let complaint = complaint_after(|_, span| {
        // SAFETY: no other thread uses this heap.
        unsafe { span.segment().slices() }.pools[Pool::Free as usize].insert(span.slices());
    });
    assert!(complaint.contains("free slices add up"), "{complaint}");
}
