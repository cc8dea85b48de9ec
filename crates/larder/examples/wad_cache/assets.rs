//! The game's assets, each of which is loaded into the zone whenever it is needed and not there.

use std::cell::Cell;
use std::time::{Duration, Instant};

use larder::zone::{AssetCache, Keep, Pinned, Request, Tag, Zone};

use crate::error::Result;
use crate::fields::Name;
use crate::texture::Texture;
use crate::wad::{Lump, Wad};

/// How much each frame may move to close holes.
const COMPACTION_BYTES: usize = 64 << 10;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    MapLump(Lump),
    Flat(Lump),
    Patch(Lump),
    Texture(Name),
}

pub struct Assets<'w> {
    wad: &'w Wad,
    cache: AssetCache<'static, Key>,
    longest_pause: Cell<Duration>,
}

impl<'w> Assets<'w> {
    pub fn new(wad: &'w Wad, budget: usize) -> Result<Self> {
        Ok(Self {
            wad,
            cache: AssetCache::new(Zone::with_capacity(budget)?),
            longest_pause: Cell::default(),
        })
    }

    /// It stays until the level ends, though it may be moved whenever it is not pinned.
    pub fn map_lump(&self, lump: Lump) -> Result<Pinned<'_>> {
        let request = Request::bytes(lump.size).keep(Keep::Permanent);
        self.lump(Key::MapLump(lump), lump, request.tag(Tag::LEVEL))
    }

    pub fn flat(&self, lump: Lump) -> Result<Pinned<'_>> {
        self.lump(Key::Flat(lump), lump, Request::bytes(lump.size))
    }

    /// It is needed only to compose textures, so it is the first to go.
    fn patch(&self, lump: Lump) -> Result<Pinned<'_>> {
        let request = Request::bytes(lump.size).keep(Keep::Low);
        self.lump(Key::Patch(lump), lump, request)
    }

    fn lump(&self, key: Key, lump: Lump, request: Request) -> Result<Pinned<'_>> {
        self.cache.get_or_load(&key, |loader| {
            let bytes = self.timed(|| loader.allocate(request))?;
            self.wad.read_into(lump, bytes)
        })
    }

    /// Its loader asks the cache for the patches. Loading those cannot purge the unfinished texture.
    pub fn texture(&self, texture: &Texture) -> Result<Pinned<'_>> {
        let key = Key::Texture(texture.name);
        self.cache.get_or_load(&key, |loader| {
            let pixels = self.timed(|| loader.allocate(Request::bytes(texture.size())))?;
            texture.compose(pixels, |patch| self.patch(patch))
        })
    }

    pub fn end_frame(&self) {
        let zone = self.cache.zone();
        self.timed(|| zone.compact_step(COMPACTION_BYTES));
        zone.end_frame();
    }

    /// Frees the map's lumps. Textures and flats stay, since the next map may use them too.
    pub fn end_level(&self) {
        let freed = self.timed(|| self.cache.zone().free_tag(Tag::LEVEL));
        assert!(freed.skipped.is_empty(), "a pin has outlived its level");
    }

    pub fn cache(&self) -> &AssetCache<'static, Key> {
        &self.cache
    }

    /// The longest that the zone has taken to make room, to compact or to free a level.
    pub fn longest_pause(&self) -> Duration {
        self.longest_pause.get()
    }

    fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        let pause = started.elapsed();
        self.longest_pause.update(|longest| longest.max(pause));
        result
    }
}
