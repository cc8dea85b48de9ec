//! Bad input to a range allocator.

use larder_core::range::RangeError::*;
use larder_core::range::{HostMemory, RangeAllocator, Tier};

use crate::device::{Address, Device, Error, Ranges, stripe};
use crate::{KIB, MIB, picture};

/// The error of a call that must be reported once, and change nothing.
fn misuse<T>(ranges: &mut Ranges, call: impl FnOnce(&mut Ranges) -> Result<T, Error>) -> Error {
    let before = picture(ranges);
    let error = call(ranges).err().expect("the call is refused");
    let reports = std::mem::take(&mut ranges.backend().ledger.borrow_mut().reports);
    assert_eq!((reports, picture(ranges)), (vec![error], before));
    ranges.check().unwrap();
    error
}

#[test]
fn a_malformed_request_has_its_own_error() {
    let ranges = &mut Device::new(KIB, 16).plain();
    stripe(ranges, 1);
    assert_eq!(misuse(ranges, |it| it.try_alloc(0, 1)), ZeroSize);
    for align in [0, 48, u64::MAX] {
        assert_eq!(
            misuse(ranges, |it| it.try_alloc(1, align)),
            BadAlignment(align)
        );
    }
    for size in [KIB + 1, u64::MAX] {
        assert_eq!(
            misuse(ranges, |it| it.try_alloc(size, 1)).to_string(),
            format!("cannot allocate {size} bytes: a chunk holds 1024")
        );
    }
}

#[test]
fn a_size_that_cannot_be_padded_gets_no_dedicated_chunk() {
    let ranges = &mut Device::new(KIB, 16).tiered();
    let error = misuse(ranges, |it| it.try_alloc(u64::MAX - 14, 1));
    assert!(matches!(error, LargerThanChunk { .. }));
    ranges.try_alloc(u64::MAX - 15, 1).unwrap();
    assert_eq!(ranges.try_alloc(1, 1), Err(SpanTooLong));
    ranges.check().unwrap();
}

#[test]
fn every_call_refuses_a_stale_or_foreign_handle() {
    let ranges = &mut Device::new(KIB, 16).plain();
    let (foreign, _) = Device::new(KIB, 16).plain().try_alloc(1, 1).unwrap();
    let [stale, deferred] = [(); 2].map(|()| ranges.try_alloc(1, 1).unwrap().0);
    ranges.free(stale).unwrap();
    ranges.free_after(deferred, 1).unwrap();
    stripe(ranges, 1);
    for (bad, error) in [
        (stale, StaleHandle),
        (deferred, StaleHandle),
        (foreign, ForeignHandle),
    ] {
        let errors = [
            misuse(ranges, |it| it.free(bad)),
            misuse(ranges, |it| it.free_after(bad, 1)),
            misuse(ranges, |it| it.pointer(bad)),
            misuse(ranges, |it| it.size(bad)),
            misuse(ranges, |it| it.data(bad).copied()),
            misuse(ranges, |it| it.data_mut(bad).copied()),
            misuse(ranges, |it| it.set_movable(bad, false)),
            misuse(ranges, |it| it.skip_move(bad)),
        ];
        assert_eq!(errors, [error; 8]);
    }
}

#[test]
fn only_the_start_of_a_live_allocation_is_freed_by_address() {
    let ranges = &mut Device::new(KIB, 16).plain();
    let deferred = stripe(ranges, 1)[1];
    ranges.free_after(deferred, 1).unwrap();
    for (chunk, offset, error) in [
        (0, 16, UnknownAddress),
        (0, 64, UnknownAddress),
        (0, 128, UnknownAddress),
        (0, KIB, ForeignAddress),
        (1, 0, ForeignAddress),
    ] {
        let address = Address { chunk, offset };
        assert_eq!(misuse(ranges, |it| it.free_at(&address)), error);
        assert_eq!(ranges.contains(&address), error == UnknownAddress);
    }
}

#[test]
fn a_pending_plan_bars_another_and_the_pinning_of_what_moves() {
    let ranges = &mut Device::new(KIB, 16).plain();
    stripe(ranges, 2);
    let moving = ranges.plan_moves(MIB).unwrap()[0].handle;
    assert_eq!(misuse(ranges, |it| it.plan_moves(MIB)), MovesPending);
    assert_eq!(
        misuse(ranges, |it| it.set_movable(moving, false)),
        MovesPending
    );
}

#[test]
fn a_bad_configuration_is_refused_and_reported() {
    for create in [Ranges::new, Ranges::tiered] {
        for size in [0, 8, 1000, u64::MAX] {
            let device = Device::new(size, 16);
            let error = create(device.clone()).unwrap_err();
            assert!(matches!(error, BadChunkSize { chunk_size, .. } if chunk_size == size));
            assert_eq!(device.ledger.borrow().reports, [error]);
        }
        for align in [0, 24] {
            assert_eq!(
                create(Device::new(48, align)).unwrap_err(),
                BadAlignment(align)
            );
        }
    }
    let rising = Vec::from_iter((0..=Tier::MAX_COUNT as u64).map(|n| Tier::new(n + 1, KIB)));
    let create = |tiers: &[Tier]| Ranges::with_tiers(Device::new(KIB, 16), tiers).err();
    let (level, too_large) = ([Tier::new(8, KIB); 2], [Tier::new(KIB + 1, KIB)]);
    for tiers in [&[][..], &rising, &level, &too_large, &[Tier::new(0, KIB)]] {
        assert_eq!(create(tiers), Some(BadTiers));
    }
    assert_eq!(create(&rising[1..]), None);
}

#[test]
fn a_failing_back_end_is_quoted_and_is_no_misuse() {
    let device = Device::new(KIB, 16);
    device.ledger.borrow_mut().refused = 0..1;
    assert_eq!(
        device.plain().try_alloc(1, 1).unwrap_err().to_string(),
        "cannot create a chunk of 1024 bytes: the device is full"
    );
    assert_eq!(device.ledger.borrow().reports, []);
}

#[test]
fn host_memory_refuses_what_it_cannot_align_or_address() {
    let mut ranges = RangeAllocator::tiered(HostMemory::new(MIB)).unwrap();
    let before = picture(&ranges);
    assert!(matches!(
        ranges.try_alloc(1, 8192),
        Err(AlignmentTooLarge { max: 4096, .. })
    ));
    assert!(matches!(ranges.try_alloc(1 << 63, 1), Err(Backend { .. })));
    assert_eq!(ranges.free_at(&std::ptr::null_mut()), Err(ForeignAddress));
    assert_eq!(picture(&ranges), before);
}
