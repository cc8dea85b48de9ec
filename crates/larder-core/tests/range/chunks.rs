//! When chunks are created and released.

use std::iter;

use larder_core::range::RangeError;

use crate::device::Device;
use crate::{KIB, MIB};

#[test]
fn a_limit_of_n_chunks_allows_exactly_n() {
    for limit in [0, 1, 2, 17] {
        let device = Device::new(KIB, 16);
        device.ledger.borrow_mut().max_chunks = Some(limit);
        let mut ranges = device.plain();
        assert_eq!(
            iter::from_fn(|| ranges.try_alloc(250, 1).ok()).count(),
            4 * limit
        );
        assert_eq!(device.chunks(), vec![KIB; limit]);
    }
}

#[test]
fn a_request_fits_a_chunk_exactly() {
    for sizes in [&[513][..], &[255, 67, 2]] {
        let device = Device::new(sizes.iter().sum(), 1);
        let mut ranges = device.plain();
        for &size in sizes {
            ranges.try_alloc(size, 1).unwrap();
        }
        assert_eq!(device.chunks(), [ranges.stats().used]);
    }
}

#[test]
fn the_set_number_of_empty_chunks_is_kept_reused_and_trimmed() {
    for kept in [0, 1, 3] {
        let device = Device::new(KIB, 16);
        let mut ranges = device.plain().with_kept_chunks(kept);
        assert_eq!(device.chunks(), []);
        for round in 1..=2 {
            for (handle, _) in [(); 5].map(|()| ranges.try_alloc(KIB, 1).unwrap()) {
                ranges.free(handle).unwrap();
            }
            assert_eq!(device.chunks().len(), kept);
            assert_eq!(device.ledger.borrow().requests, kept + round * (5 - kept));
        }
        assert_eq!(ranges.trim(), kept as u64 * KIB);
        device.assert_all_returned();
    }
}

#[test]
fn the_default_tiers_part_at_their_limits() {
    let device = Device::new(64 * MIB, 1);
    let mut ranges = device.tiered();
    let sizes = [
        1,
        1023,
        KIB,
        128 * KIB,
        128 * KIB + 1,
        MIB,
        MIB + 1,
        60 * MIB,
    ];
    let chunks = sizes.map(|size| ranges.try_alloc(size, 1).unwrap().1.chunk);
    assert_eq!(chunks, [0, 0, 1, 1, 2, 2, 3, 3]);
    assert_eq!(device.chunks(), [256 * KIB, 4 * MIB, 16 * MIB, 64 * MIB]);
}

#[test]
fn a_dedicated_chunk_has_its_requests_size_and_is_never_kept() {
    let device = Device::new(MIB, 256);
    let mut ranges = device.tiered().with_kept_chunks(8);
    let (_, address) = ranges.try_alloc(MIB + 1, 1 << 40).unwrap();
    assert_eq!((address.offset, device.chunks()), (0, vec![MIB + 256]));
    ranges.free_at(&address).unwrap();
    device.assert_all_returned();
}

#[test]
fn a_chunk_may_hold_far_more_than_16_bits_of_alignments() {
    let device = Device::new(1 << 50, 1);
    let mut ranges = device.plain();
    let sizes = iter::repeat_n(1, 70_000).chain([(1 << 50) - 70_001, 1]);
    let (handle, last) = sizes
        .map(|size| ranges.try_alloc(size, 1).unwrap())
        .last()
        .unwrap();
    assert_eq!((last.chunk, last.offset), (0, (1 << 50) - 1));
    assert_eq!(ranges.handle_at(&last), Ok(handle));
    ranges.check().unwrap();
}

#[test]
fn the_greatest_chunks_end_in_an_error_and_do_not_wrap() {
    for (size, count) in [
        (u64::MAX, 1),
        ((1 << 63) + 1, 1),
        (1 << 63, 1),
        (1 << 62, 3),
    ] {
        let device = Device::new(size, 1);
        for mut ranges in [device.plain(), device.tiered()] {
            for _ in 0..count {
                assert_eq!(ranges.try_alloc(size, 1 << 63).unwrap().1.offset, 0);
            }
            assert_eq!(ranges.try_alloc(size, 1), Err(RangeError::SpanTooLong));
            assert_eq!(ranges.plan_moves(u64::MAX), Ok(Vec::new()));
            ranges.check().unwrap();
        }
        device.assert_all_returned();
    }
}

#[test]
fn tight_runs_are_all_searched_before_a_refusal_but_not_before_growth() {
    for (max_chunks, chunk) in [(None, 1000), (Some(1000), 0)] {
        let device = Device::new(4096, 1);
        device.ledger.borrow_mut().max_chunks = max_chunks;
        let mut ranges = device.plain();
        // Only the oldest chunk's run is long enough, and all share a size class.
        for size in iter::once(3095).chain([3096; 999]) {
            ranges.try_alloc(size, 1).unwrap();
        }
        assert_eq!(ranges.try_alloc(1001, 1).unwrap().1.chunk, chunk);
        assert_eq!(ranges.stats().failures, 0);
    }
}

#[test]
fn a_deferred_free_keeps_its_chunk_until_its_own_fence() {
    let device = Device::new(KIB, 16);
    let mut ranges = device.plain().with_kept_chunks(0);
    for fence in [9, u64::MAX, 0, 4, 9] {
        let (handle, _) = ranges.try_alloc(KIB, 1).unwrap();
        ranges.free_after(handle, fence).unwrap();
    }
    for (completed, ended, left) in [(0, 1, 4), (8, 1, 3), (3, 0, 3), (9, 2, 1), (u64::MAX, 1, 0)] {
        assert_eq!(
            (ranges.retire(completed), device.chunks().len()),
            (ended, left)
        );
    }
}
