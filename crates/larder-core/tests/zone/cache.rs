//! The asset cache, on one thread.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};

use larder_core::zone::{AssetCache, Loader, Pinned, Request, Tag, Zone, ZoneError};

type Cache = AssetCache<'static, usize>;

fn cache_of<K>(capacity: usize) -> AssetCache<'static, K> {
    AssetCache::new(Zone::with_capacity(capacity).unwrap())
}

fn fill(loader: &mut Loader<'_, '_>, size: usize, byte: u8) -> Result<(), ZoneError> {
    loader
        .allocate(Request::bytes(size).tag(Tag::LEVEL))?
        .fill(byte);
    Ok(())
}

/// Asks for an asset of 100 bytes, which is filled with `byte` if it has to be loaded.
fn ask(cache: &Cache, key: usize, byte: u8) -> Result<Pinned<'_>, ZoneError> {
    cache.get_or_load(&key, |loader| fill(loader, 100, byte))
}

#[test]
fn an_asset_is_loaded_again_only_after_it_is_purged_removed_or_freed() {
    let cache = cache_of(100);
    assert!(cache.get(&1).is_none());
    let handle = ask(&cache, 1, 1).unwrap().handle();
    assert_eq!(*ask(&cache, 1, 2).unwrap(), [1; 100]);

    ask(&cache, 2, 0).unwrap();
    assert!(cache.get(&1).is_none());
    let pin = ask(&cache, 1, 3).unwrap();
    assert_eq!((pin.handle(), pin[0]), (handle, 3));
    assert_eq!(cache.remove(&1), Err(ZoneError::Pinned));
    assert!(matches!(ask(&cache, 2, 0), Err(ZoneError::NoRoom(_))));
    drop(pin);

    assert_eq!([1, 1].map(|key| cache.remove(&key)), [Ok(true), Ok(false)]);
    assert_eq!(ask(&cache, 1, 4).unwrap()[0], 4);
    cache.zone().free_tag(Tag::LEVEL);
    assert_eq!(ask(&cache, 1, 5).unwrap()[0], 5);
    let stats = cache.stats();
    assert_eq!((stats.hits, stats.loads, stats.loaded_bytes), (1, 5, 500));
    assert_eq!(cache.zone().usage().reloads, 1);
}

#[test]
fn an_asset_that_is_being_written_is_not_handed_out() {
    let cache = cache_of(100);
    let handle = ask(&cache, 1, 1).unwrap().handle();
    let _writer = cache.zone().pin_mut(handle).unwrap();
    assert!(cache.get(&1).is_none());
    assert_eq!(ask(&cache, 1, 2).err(), Some(ZoneError::Pinned));
}

#[test]
fn a_loader_gives_the_last_block_that_it_allocates_or_an_empty_one() {
    let cache = cache_of(100);
    let twice = cache.get_or_load(&1, |it| fill(it, 100, 1).and_then(|()| fill(it, 99, 2)));
    assert_eq!(*twice.unwrap(), [2; 99]);
    let empty = cache.get_or_load(&2, |_| Ok::<(), ZoneError>(()));
    assert_eq!(empty.unwrap().len(), 0);
    assert!(cache.get(&1).is_some() && cache.get(&2).is_some());
}

#[test]
fn a_loader_keeps_its_block_while_it_asks_for_others() {
    let cache = cache_of(200);
    let texture = cache.get_or_load(&0, |loader| {
        let texture = loader.allocate(Request::bytes(100))?;
        for (patch, part) in (1..).zip(texture.chunks_mut(20)) {
            part.copy_from_slice(&ask(&cache, patch, patch as u8)?[..20]);
            cache.zone().compact();
        }
        Ok::<(), ZoneError>(())
    });
    assert_eq!(
        *texture.unwrap(),
        *[1, 2, 3, 4, 5].map(|it| [it; 20]).as_flattened()
    );
}

#[test]
fn a_loader_that_fails_or_panics_leaves_no_half_filled_block() {
    for (is_reload, panics) in [(false, false), (false, true), (true, false), (true, true)] {
        let cache = cache_of(100);
        if is_reload {
            for key in [1, 2] {
                ask(&cache, key, 0).unwrap();
            }
        }
        let load = |loader: &mut Loader<'_, '_>| -> Result<(), Box<dyn std::error::Error>> {
            loader.allocate(Request::bytes(100))?[..50].fill(9);
            assert!(cache.get(&1).is_none());
            if panics {
                panic!("the decoder is broken");
            }
            Err("the file is cut short".into())
        };
        let failure = || cache.get_or_load(&1, load).unwrap_err().to_string();
        match catch_unwind(AssertUnwindSafe(failure)) {
            Ok(error) => assert_eq!((&*error, panics), ("the file is cut short", false)),
            Err(panic) => assert_eq!(panic.downcast_ref(), Some(&"the decoder is broken")),
        }
        assert!(cache.get(&1).is_none());
        assert_eq!(cache.zone().usage().free, 100);
        cache.zone().check().unwrap();
        assert_eq!(*ask(&cache, 1, 7).unwrap(), [7; 100]);
    }
}

#[test]
fn a_half_filled_block_cannot_be_locked_through_its_earlier_handle() {
    let cache = cache_of(100);
    let [earlier, _] = [1, 2].map(|key| ask(&cache, key, 0).unwrap().handle());
    let asset = cache.get_or_load(&1, |loader| {
        fill(loader, 100, 7)?;
        cache.zone().lock(earlier).map(drop)
    });
    assert_eq!(asset.err(), Some(ZoneError::Pinned));
    assert_eq!(cache.zone().size(earlier), Err(ZoneError::Purged));
}

/// Each asset needs the one that `next` names.
fn chain(
    cache: &Cache,
    key: usize,
    next: &dyn Fn(usize) -> Option<usize>,
) -> Result<(), ZoneError> {
    let asset = cache.get_or_load(&key, |loader| {
        fill(loader, 1, 0)?;
        next(key).map_or(Ok(()), |key| chain(cache, key, next))
    });
    asset.map(drop)
}

#[test]
fn an_asset_needs_itself() {
    let cache = cache_of(100);
    for len in [1, 2, 5] {
        let circle = chain(&cache, 0, &|key| Some((key + 1) % len));
        assert_eq!(
            (circle, cache.zone().usage().free),
            (Err(ZoneError::Cycle), 100)
        );
    }
    ask(&cache, 0, 0).unwrap();
}

#[test]
fn loaders_nest_as_deeply_as_the_limit_and_no_deeper() {
    let cache = cache_of(10_000);
    let down_from = |key| chain(&cache, key, &|key| key.checked_sub(1));
    assert_eq!(down_from(Cache::MAX_NESTING), Err(ZoneError::TooDeep));
    assert_eq!(cache.zone().usage().free, 10_000);
    assert_eq!(down_from(Cache::MAX_NESTING - 1), Ok(()));
}

#[test]
fn an_asset_is_removed_or_its_tag_freed_while_it_is_reloaded() {
    let removals: [fn(&Cache); 2] = [
        |cache| assert_eq!(cache.remove(&1), Err(ZoneError::Pinned)),
        |cache| _ = cache.zone().free_tag(Tag::LEVEL),
    ];
    for (remove, is_early) in removals
        .into_iter()
        .flat_map(|it| [(it, false), (it, true)])
    {
        let cache = cache_of(100);
        for key in [1, 2] {
            ask(&cache, key, 0).unwrap();
        }
        let asset = cache.get_or_load(&1, |loader| {
            if is_early {
                remove(&cache);
            }
            fill(loader, 100, 7).inspect(|()| remove(&cache))
        });
        assert_eq!(*asset.unwrap(), [7; 100]);
        assert_eq!(cache.get(&1).unwrap()[0], 7);
        cache.zone().check().unwrap();
    }
}

#[test]
fn keys_of_purged_assets_are_forgotten_even_during_a_reload() {
    const KEYS: usize = 200_000;
    let cache = cache_of(200);
    let kept = ask(&cache, 0, 1).unwrap();
    let forgotten = ask(&cache, 1, 0).unwrap().handle();
    ask(&cache, 2, 0).unwrap();
    let reloaded = cache.get_or_load(&1, |loader| {
        (3..KEYS).try_for_each(|key| ask(&cache, key, 0).map(drop))?;
        assert_eq!(cache.zone().size(forgotten), Err(ZoneError::StaleHandle));
        fill(loader, 100, 7)
    });
    assert_eq!(*reloaded.unwrap(), [7; 100]);
    assert_eq!(cache.get(&0).unwrap().handle(), kept.handle());
    assert!(cache.zone().free_tag(Tag::LEVEL).blocks < KEYS / 2);
    cache.zone().check().unwrap();
}

/// Its hashing, comparing and cloning panic when a shared count runs out.
struct Fragile<'a>(u8, &'a Cell<i32>);

impl Fragile<'_> {
    fn name(&self) -> u8 {
        assert_ne!(self.1.replace(self.1.get() - 1), 0);
        self.0
    }
}

impl Hash for Fragile<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.name().hash(hasher);
    }
}

impl PartialEq for Fragile<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.0
    }
}

impl Eq for Fragile<'_> {}

impl Clone for Fragile<'_> {
    fn clone(&self) -> Self {
        Self(self.name(), self.1)
    }
}

#[test]
fn a_key_that_panics_at_any_point_leaves_the_cache_usable() {
    for fatal in 0..30 {
        let count = Cell::new(fatal);
        let cache = cache_of(100);
        let ask_for_all = || {
            for name in [1, 2, 3, 4, 5, 1, 2, 2] {
                let asset = cache.get_or_load(&Fragile(name, &count), |it| fill(it, 100, name));
                assert_eq!(*asset.unwrap(), [name; 100]);
            }
        };
        assert!(catch_unwind(AssertUnwindSafe(ask_for_all)).is_err());
        assert_eq!(cache.zone().usage().pinned, 0);
        ask_for_all();
        cache.zone().check().unwrap();
    }
}
