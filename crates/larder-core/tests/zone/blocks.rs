//! Handles, pins, locks and tags, and the error for each misuse of them.

use std::mem;

use larder_core::zone::{Keep, Request, Tag, Zone, ZoneError, ZoneHandle};

use crate::{assert_holds, filled, picture};

const CACHED: Request = Request::bytes(100).keep(Keep::Normal);

/// What each call that needs a block's bytes answers, for a handle that has none.
fn answers(zone: &Zone<'_>, handle: ZoneHandle) -> [Option<ZoneError>; 7] {
    [
        zone.pin(handle).err(),
        zone.pin_mut(handle).err(),
        zone.lock(handle).err(),
        zone.unlock(handle).err(),
        zone.size(handle).err(),
        zone.resize(handle, 1).err(),
        zone.set_keep(handle, Keep::Low).err(),
    ]
}

#[test]
fn a_handle_is_stale_or_from_another_zone() {
    let [zone, other] = [(); 2].map(|()| Zone::with_capacity(100).unwrap());
    let (stale, foreign) = (filled(&zone, CACHED, 1), filled(&other, CACHED, 1));
    zone.free(stale).unwrap();
    let successor = filled(&zone, CACHED, 2);
    let before = picture(&zone);
    for (handle, error) in [
        (stale, ZoneError::StaleHandle),
        (foreign, ZoneError::ForeignHandle),
    ] {
        assert_eq!(answers(&zone, handle), [Some(error); 7]);
        assert_eq!(zone.free(handle), Err(error));
        assert_eq!(zone.set_tag(handle, Tag::LEVEL), Err(error));
        assert_eq!(zone.refill(handle, CACHED).err(), Some(error));
    }
    assert_eq!(picture(&zone), before);
    assert_holds(&zone, successor, 100, 2);
}

#[test]
fn a_purged_handle_says_so_and_can_be_refilled_or_freed() {
    let zone = Zone::with_capacity(100).unwrap();
    let [first, second] = [1, 2].map(|byte| filled(&zone, CACHED, byte));
    assert_eq!(answers(&zone, first), [Some(ZoneError::Purged); 7]);
    assert_eq!(
        zone.refill(second, CACHED).err(),
        Some(ZoneError::NotPurged)
    );
    zone.refill(first, Request::bytes(60)).unwrap().fill(3);
    assert_holds(&zone, first, 60, 3);
    assert_eq!((zone.usage().reloads, zone.usage().reloaded_bytes), (1, 60));
    zone.free(second).unwrap();
    assert_eq!(zone.size(second), Err(ZoneError::StaleHandle));
}

#[test]
fn a_block_has_many_readers_or_one_writer() {
    let zone = Zone::with_capacity(100).unwrap();
    let writer = zone.try_alloc_pinned(CACHED).unwrap();
    let handle = writer.handle();
    assert_eq!(zone.pin(handle).err(), Some(ZoneError::Pinned));
    assert_eq!(zone.pin_mut(handle).err(), Some(ZoneError::Pinned));
    for _reader in [writer.into_shared(), zone.pin(handle).unwrap()] {
        assert_eq!(zone.pin_mut(handle).err(), Some(ZoneError::Pinned));
        assert_eq!(zone.resize(handle, 1), Err(ZoneError::Pinned));
        assert_eq!(zone.free(handle), Err(ZoneError::Pinned));
    }
    zone.free(handle).unwrap();
}

#[test]
fn a_locked_block_never_moves_or_goes() {
    let zone = Zone::with_capacity(200).unwrap();
    let [hole, audio] = [1, 2].map(|byte| filled(&zone, CACHED, byte));
    let address = zone.lock(audio).unwrap().addr();
    zone.free(hole).unwrap();
    assert_eq!(zone.lock(audio), Err(ZoneError::Locked));
    assert_eq!(zone.free(audio), Err(ZoneError::Locked));
    assert_eq!(zone.resize(audio, 1), Err(ZoneError::Locked));
    assert_eq!(zone.compact().moved_blocks, 0);
    assert!(zone.try_alloc(Request::bytes(101)).is_err());
    assert_eq!(zone.pin(audio).unwrap().as_ptr().addr(), address);
    zone.unlock(audio).unwrap();
    assert_eq!(zone.compact().moved_blocks, 1);
    assert_holds(&zone, audio, 100, 2);
}

#[test]
fn a_forgotten_pin_keeps_its_block_for_good() {
    let zone = Zone::with_capacity(100).unwrap();
    let handle = filled(&zone, CACHED, 1);
    mem::forget(zone.pin(handle).unwrap());
    assert!(zone.try_alloc(Request::bytes(1)).is_err());
    assert_eq!(zone.free_tag(Tag::STATIC).skipped, [handle]);
    assert_holds(&zone, handle, 100, 1);
}

#[test]
fn freeing_a_tag_skips_and_reports_what_is_pinned_or_locked() {
    let zone = Zone::with_capacity(500).unwrap();
    let level = CACHED.tag(Tag::LEVEL);
    let purged = filled(&zone, level, 0);
    let own = filled(&zone, Request::bytes(500).tag(Tag::user(1)), 5);
    zone.resize(own, 100).unwrap();
    let [loose, pinned, locked, kept] = [1, 2, 3, 4].map(|byte| filled(&zone, level, byte));
    zone.set_tag(kept, Tag::STATIC).unwrap();
    let pin = zone.pin(pinned).unwrap();
    zone.lock(locked).unwrap();

    let report = zone.free_tag(Tag::LEVEL);
    assert_eq!((report.blocks, report.bytes), (2, 100));
    assert_eq!(report.skipped, [pinned, locked]);
    assert_eq!(
        [purged, loose].map(|it| zone.size(it)),
        [Err(ZoneError::StaleHandle); 2]
    );
    assert_holds(&zone, kept, 100, 4);
    assert_holds(&zone, own, 100, 5);

    drop(pin);
    assert_eq!(zone.retag(Tag::LEVEL, Tag::SOUND), 2);
    assert_eq!(zone.free_tag(Tag::LEVEL).blocks, 0);
    assert_eq!(zone.free_tag(Tag::SOUND).skipped, [locked]);
}

#[test]
fn plain_data_needs_the_size_and_the_alignment_that_were_asked_for() {
    let zone = Zone::with_capacity(100).unwrap();
    // It happens to be aligned, but would not stay so.
    let mut bytes = zone.try_alloc_pinned(Request::bytes(8)).unwrap();
    assert_eq!(bytes.as_mut_slice::<u32>(), Err(ZoneError::BadCast));
    let mut words = zone.try_alloc_pinned(Request::array::<u32>(3)).unwrap();
    words
        .as_mut_slice::<u32>()
        .unwrap()
        .copy_from_slice(&[1, 2, 3]);
    let words = words.into_shared();
    assert_eq!(words.as_slice::<u32>().unwrap(), [1, 2, 3]);
    assert_eq!(words.as_slice::<[u32; 2]>(), Err(ZoneError::BadCast));
}

#[test]
fn absurd_sizes_and_alignments_are_refused() {
    let zone = Zone::with_capacity(1000).unwrap();
    let handle = filled(&zone, CACHED.align(8), 1);
    let before = picture(&zone);
    for align in [0, 3, usize::MAX] {
        let refused = zone.try_alloc(CACHED.align(align));
        assert_eq!(refused, Err(ZoneError::BadAlignment(align)));
    }
    let top = 1 << (usize::BITS - 1);
    for size in [1001, top - 1, top, usize::MAX - 1, usize::MAX] {
        for align in [1, 64, top] {
            let refused = zone.try_alloc(Request::bytes(size).align(align));
            assert!(matches!(refused, Err(ZoneError::NoRoom(it)) if it.size == size));
        }
        assert!(matches!(
            zone.resize(handle, size),
            Err(ZoneError::NoRoom(_))
        ));
    }
    for request in [Request::bytes(1).align(top), Request::array::<u64>(top)] {
        assert!(matches!(zone.try_alloc(request), Err(ZoneError::NoRoom(_))));
    }
    assert_eq!(picture(&zone), before);
    assert_eq!(
        Zone::with_capacity(usize::MAX).err(),
        Some(ZoneError::OutOfMemory)
    );
}

#[test]
fn a_zone_of_no_size_refuses_everything() {
    for zone in [Zone::with_capacity(0).unwrap(), Zone::new(&mut []).unwrap()] {
        assert!(matches!(
            zone.try_alloc(Request::bytes(0)),
            Err(ZoneError::NoRoom(_))
        ));
        assert!(zone.compact().is_done && zone.compact_step(0).is_done);
        zone.end_frame();
        assert_eq!(picture(&zone).1, []);
        zone.check().unwrap();
    }
}
