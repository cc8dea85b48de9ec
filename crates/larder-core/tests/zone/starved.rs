//! Each allocation for the records of a zone and its cache fails in turn.

use larder_core::Watch;
use larder_core::zone::{AssetCache, Keep, Request, Tag, Zone, ZoneError};
use larder_testkit::{Rng, Starving};

use crate::{assert_holds, map};

#[global_allocator]
static GLOBAL: Starving = Starving;

/// Repeats a call while the global allocator is what refuses it.
fn insist<T>(
    mut call: impl FnMut() -> Result<T, ZoneError>,
    after_refusal: impl Fn(),
) -> Result<T, ZoneError> {
    loop {
        match Starving::armed(&mut call) {
            Err(ZoneError::OutOfMemory) => after_refusal(),
            result => return result,
        }
    }
}

/// The same, where a refusal must purge and move nothing.
fn insist_on<T>(zone: &Zone<'_>, call: impl FnMut() -> Result<T, ZoneError>) -> Option<T> {
    let before = map(zone);
    let result = insist(call, || {
        zone.check().unwrap();
        assert_eq!(map(zone), before);
    });
    result.ok()
}

#[test]
fn a_zone_refuses_and_goes_on() {
    let allocations = Starving::each_allocation(|| {
        let zone = insist(|| Zone::with_capacity(2000), || ()).unwrap();
        let (mut rng, mut kept) = (Rng::new(1), Vec::new());
        for byte in 0..150 {
            let size = rng.log_uniform(4..=200);
            let keep = rng.pick(&[Keep::Permanent, Keep::Low, Keep::Normal, Keep::High]);
            let request = Request::bytes(size).align(1 << rng.below(4)).keep(keep);
            if let Some(mut block) = insist_on(&zone, || zone.try_alloc_pinned(request)) {
                block.fill(byte);
                kept.extend((keep == Keep::Permanent).then(|| (block.handle(), size, byte)));
            }
            if let Some((handle, size, byte)) = kept.last_mut().filter(|_| rng.one_in(4)) {
                if insist_on(&zone, || zone.resize(*handle, *size + 20)).is_some() {
                    zone.pin_mut(*handle).unwrap()[*size..].fill(*byte);
                    *size += 20;
                }
            } else if kept.len() > 12 {
                let (handle, ..) = kept.swap_remove(rng.below(kept.len()));
                Starving::armed(|| zone.free(handle)).unwrap();
            }
            Starving::armed(|| (zone.end_frame(), zone.compact_step(size)));
        }
        zone.check().unwrap();
        assert!(zone.usage().moves > 0 && zone.usage().purges > 0);
        for (handle, size, byte) in kept {
            assert_holds(&zone, handle, size, byte);
        }
    });
    assert!(allocations > 15, "{allocations}");
}

#[test]
fn a_cache_refuses_and_goes_on() {
    /// Every third asset needs the one before it.
    fn load(cache: &AssetCache<'_, u8>, key: u8) -> Result<(), ZoneError> {
        let asset = cache.get_or_load(&key, |loader| {
            loader.allocate(Request::bytes(50))?.fill(key);
            if key % 3 == 1 {
                load(cache, key - 1)?;
            }
            Ok(())
        })?;
        assert_eq!(*asset, [key; 50]);
        Ok(())
    }

    let allocations = Starving::each_allocation(|| {
        let cache = AssetCache::new(Zone::with_capacity(1000).unwrap());
        for key in (0..40).rev().chain(0..40) {
            insist(|| load(&cache, key), || cache.zone().check().unwrap()).unwrap();
            assert_eq!(cache.zone().usage().pinned, 0);
        }
        (0..40).for_each(|key| assert_eq!(cache.remove(&key), Ok(true)));
        assert_eq!(cache.zone().usage().free, 1000);
    });
    assert!(allocations > 15, "{allocations}");
}

#[test]
fn pins_tags_and_maps_need_no_memory_or_do_without() {
    let allocations = Starving::each_allocation(|| {
        let zone = Zone::with_capacity(1000).unwrap();
        let request = Request::bytes(1).keep(Keep::Low);
        let handles = Vec::from_iter((0..1000).map(|_| zone.try_alloc(request).unwrap()));
        let (runs, freed) = Starving::armed(|| {
            for &handle in &handles[..600] {
                zone.lock(handle).unwrap();
            }
            assert_eq!(zone.retag(Tag::STATIC, Tag::LEVEL), 1000);
            (zone.blocks().count(), zone.free_tag(Tag::LEVEL))
        });
        assert!(matches!(runs, 0 | 1000));
        assert_eq!((freed.blocks, freed.skipped_blocks), (400, 600));
        zone.check().unwrap();
    });
    assert!(allocations > 1, "{allocations}");
}
