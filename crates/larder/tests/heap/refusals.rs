//! Impossible requests: a refusal, and a heap that still works.

use std::alloc::{GlobalAlloc, Layout};

use larder::{Heap, HeapErrorKind};
use larder_testkit::isolated;

use crate::support::*;

/// The largest sizes that `Layout` allows, where adding padding or a header would overflow.
fn overflowing_layouts() -> impl Iterator<Item = Layout> {
    let aligns = [1, 16, 4096, 2 * MIB, Heap::MAX_ALIGN];
    aligns.into_iter().flat_map(|align| {
        let largest = isize::MAX as usize - (align - 1);
        [0, 1, 15, 4096, 16 * KIB].map(|less| layout(largest - less, align))
    })
}

#[test]
fn a_size_that_overflows_with_padding_is_refused() {
    for request in overflowing_layouts() {
        let error = Buffer::try_new(request).unwrap_err();
        assert_eq!(error.kind(), HeapErrorKind::TooLarge, "{request:?}");
        assert_eq!(layout(error.size(), error.align()), request);
        assert!(error.to_string().contains(&request.size().to_string()));
        assert!(Buffer::try_zeroed(request).is_err());
        // SAFETY: the size is not zero.
        unsafe { assert!(HEAP.alloc(request).is_null() && HEAP.alloc_zeroed(request).is_null()) };
    }
    assert_heap_works();
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_size_beyond_the_address_space_is_refused() {
    for power in 57..63 {
        assert!(Buffer::try_new(layout(1 << power, 8)).is_err());
    }
    assert_heap_works();
}

#[test]
fn an_alignment_past_the_limit_is_refused() {
    for power in Heap::MAX_ALIGN.ilog2() + 1..usize::BITS - 1 {
        for size in [0, 1, MIB] {
            let error = Buffer::try_new(layout(size, 1 << power)).unwrap_err();
            assert_eq!(error.kind(), HeapErrorKind::BadAlignment);
            assert!(error.to_string().contains("align"), "{error}");
        }
    }
    assert_heap_works();
}

#[test]
fn a_refused_reallocation_keeps_the_old_block() {
    for size in SIZES {
        let mut buffer = Buffer::untouched(size);
        let written = size.min(MIB);
        // SAFETY: the block is at least this long.
        unsafe { buffer.start().write_bytes(4, written) };
        let usable = buffer.usable_size();
        for request in overflowing_layouts().chain([layout(8, 2 * Heap::MAX_ALIGN)]) {
            assert!(buffer.try_realloc(request).is_err(), "{request:?}");
        }
        assert!(!buffer.resize(isize::MAX as usize - 7));
        assert!(buffer.starts_with(written, 4) && buffer.usable_size() == usable);
    }
    assert_heap_works();
}

#[test]
fn an_impossible_reserve_is_refused() {
    isolated(|| {
        for bytes in [usize::MAX, usize::MAX - 16 * KIB, isize::MAX as usize + 1] {
            assert!(HEAP.reserve(bytes).is_err());
            let stats = HEAP.stats();
            assert!(
                stats.reserved == 0 && stats.peak_committed < SLACK,
                "{stats:?}"
            );
        }
        assert_heap_works();
    });
}
