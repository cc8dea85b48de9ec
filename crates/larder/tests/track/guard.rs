//! Each misuse that the `guard` level names.

use std::alloc::GlobalAlloc;
use std::alloc::System;
use std::hint::black_box;
use std::ptr::NonNull;

use larder::HeapErrorKind;
use larder::track::{self, Fault, FaultKind, Level};

use crate::support::*;

pub fn guarded(test: impl Fn()) {
    at_each([Level::Guard], |_| {
        collect_faults();
        test();
        HEAP.check().unwrap();
        assert_eq!(take_faults(), []);
    });
}

#[inline(never)]
fn load_texture(size: usize) -> NonNull<u8> {
    black_box(HEAP.try_alloc(layout(size)).unwrap())
}

#[inline(never)]
fn unload_texture(block: NonNull<u8>) {
    // SAFETY: this level checks the address.
    unsafe { HEAP.free(block) };
    black_box(block);
}

#[inline(never)]
fn free_again(block: NonNull<u8>) {
    // SAFETY: this level checks the address.
    unsafe { HEAP.free(block) };
    black_box(block);
}

fn scribble(block: NonNull<u8>, offset: isize) {
    // SAFETY: the tests aim only at memory that this level watches.
    unsafe { block.as_ptr().wrapping_offset(offset).write_volatile(7) };
}

#[track_caller]
fn assert_fault(kind: FaultKind, words: &str, was_freed: bool) -> Fault {
    let fault = take_fault();
    let text = fault.to_string();
    assert_eq!(fault.kind(), kind, "{text}");
    assert!(text.contains(words), "no {words:?} in {text}");
    let (_, history) = text.split_once("was allocated at").expect(&text);
    let (allocation, free) = history.split_once("and freed at").unwrap_or((history, ""));
    assert!(allocation.contains("load_texture"), "{text}");
    assert_eq!(free.contains("unload_texture"), was_freed, "{text}");
    fault
}

fn flush_quarantine() {
    (0..40).for_each(|_| drop(Block::new(500 * KIB)));
}

#[test]
fn a_double_free_has_three_stacks_even_when_the_size_is_in_demand() {
    guarded(|| {
        for size in [0, 24, 3000, 300_000, 5 * MIB, 200 * MIB] {
            let block = load_texture(size);
            unload_texture(block);
            let _successor = Block::new(size.clamp(1, 5 * MIB));
            free_again(block);
            let fault = assert_fault(FaultKind::DoubleFree, "double free", true);
            assert_eq!(
                (fault.address(), fault.size()),
                (block.addr().get(), Some(size))
            );
            assert!(fault.stack().to_string().contains("free_again"), "{fault}");

            // SAFETY: this level checks the address.
            let error = unsafe { HEAP.try_realloc(block, layout(8)) }.unwrap_err();
            assert_eq!(error.kind(), HeapErrorKind::InvalidBlock);
            assert_fault(FaultKind::DoubleFree, "double free", true);
        }
    });
}

#[test]
fn a_double_free_is_explained_after_the_quarantine() {
    guarded(|| {
        let block = load_texture(7000);
        unload_texture(block);
        flush_quarantine();
        free_again(block);
        assert_fault(FaultKind::DoubleFree, "(7000 bytes)", true);
    });
}

#[test]
fn a_pointer_from_another_heap_points_to_the_operators() {
    guarded(|| {
        // SAFETY: it has no preconditions.
        let theirs = NonNull::new(unsafe { System.alloc(layout(40)) }.cast()).unwrap();
        for address in [theirs, NonNull::from(&0u8), NonNull::dangling()] {
            free_again(address);
            let fault = take_fault();
            assert_eq!(fault.kind(), FaultKind::ForeignFree);
            let text = fault.to_string();
            assert!(
                text.contains("module built without Larder's operators"),
                "{text}"
            );
            assert!(text.contains("free_again"), "{text}");
        }
    });
}

#[test]
fn a_pointer_into_a_block_names_the_block() {
    guarded(|| {
        for (size, offset) in [(100, 8), (100, -16), (300_000, 16368), (60 * MIB, 1 << 25)] {
            let block = load_texture(size);
            free_again(NonNull::new(block.as_ptr().wrapping_offset(offset)).unwrap());
            let words = format!("at offset {offset} of the block at {block:p}");
            assert_fault(FaultKind::ForeignFree, &words, false);
            unload_texture(block);
        }
    });
}

#[test]
fn a_write_beside_a_block_is_found_by_free_realloc_and_check() {
    guarded(|| {
        for size in [0, 1, 16, 31, 4096, 65_536, 300_000, 60 * MIB] {
            let (end, block) = (size as isize, load_texture(size));
            // SAFETY: the block is live.
            assert_eq!(unsafe { HEAP.usable_size(block) }, size);
            scribble(block, end);
            assert!(HEAP.check().is_err());
            let words = format!("the byte at offset {end} was written");
            assert_fault(FaultKind::Overflow, &words, false);

            scribble(block, -1);
            scribble(block, -16);
            unload_texture(block);
            assert_fault(FaultKind::Underflow, "from offset -16 to -1", false);
        }
        for new_size in [10, 5001, 90_000] {
            let block = load_texture(5000);
            scribble(block, 5015);
            // SAFETY: the block is live.
            let resized = unsafe { HEAP.try_realloc(block, layout(new_size)) }.unwrap();
            assert_fault(FaultKind::Overflow, "offset 5015", false);
            scribble(resized, new_size as isize);
            unload_texture(resized);
            assert_eq!(take_fault().kind(), FaultKind::Overflow);
        }
    });
}

#[test]
fn a_write_after_free_is_found_by_check_eviction_and_trim() {
    guarded(|| {
        let check = || assert!(HEAP.check().is_err());
        for (size, find, words) in [
            (24, check as fn(), "by a check"),
            (5 * MIB, check, "by a check"),
            (24, flush_quarantine, "left the quarantine"),
            (5 * MIB, || _ = HEAP.trim(), "left the quarantine"),
        ] {
            let block = load_texture(size);
            unload_texture(block);
            scribble(block, size as isize / 2);
            find();
            let fault = assert_fault(FaultKind::WriteAfterFree, words, true);
            let offset = format!("offset {} ", size / 2);
            assert!(fault.detail().unwrap().contains(&offset), "{fault}");
        }
    });
}

#[test]
fn a_write_through_a_pointer_from_before_a_realloc_is_found() {
    guarded(|| {
        let mut block = Block::new(24);
        let stale = block.start;
        block.resize(25);
        scribble(stale, 0);
        assert!(HEAP.check().is_err());
        assert_eq!(take_fault().kind(), FaultKind::WriteAfterFree);
    });
}

#[test]
fn a_wrong_layout_does_no_harm() {
    guarded(|| {
        let before = track::totals().usage.live_bytes;
        for wrong in SIZES {
            // SAFETY: this level goes by the address alone.
            unsafe {
                let block = load_texture(100).as_ptr();
                block.write_bytes(9, 100);
                let block = HEAP.realloc(block, layout(wrong), 200);
                assert_eq!(std::slice::from_raw_parts(block, 100), [9; 100]);
                HEAP.dealloc(block, layout(wrong));
            }
        }
        assert_eq!(track::totals().usage.live_bytes, before);
    });
}

#[test]
fn the_variable_outranks_the_program_and_exit_checks_everything() {
    if is_rerun() {
        for level in LEVELS {
            set_level(level);
            assert_eq!(track::level(), Level::Guard);
        }
        let (kept, freed) = (load_texture(10), load_texture(20));
        unload_texture(freed);
        scribble(kept, 10);
        return scribble(freed, 3);
    }
    let errors = rerun(&[("LARDER_TRACK", "guard")]);
    for words in [
        "write past the end of 0x",
        "(10 bytes): the byte at offset 10 was written, as was found at exit",
        "write after free of 0x",
        "(20 bytes): the byte at offset 3 was written, as was found at exit",
        "load_texture",
        "unload_texture",
    ] {
        assert!(errors.contains(words), "no {words:?} in {errors}");
    }
}
