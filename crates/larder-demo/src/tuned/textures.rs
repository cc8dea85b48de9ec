//! Textures can be loaded again, and a level has more than need be in memory at once: a zone.

use larder::track;
use larder::zone::{AssetCache, Pinned, Request, Tag, Zone, ZoneError};

use crate::Result;
use crate::rules::level::MOST_SECTORS;
use crate::rules::{Sector, render};

const ZONE_BYTES: usize = 1536 << 10;

pub struct Textures {
    cache: AssetCache<'static, Sector>,
    level: usize,
    shown: track::Pool,
}

impl Textures {
    pub fn new() -> Result<Self> {
        larder::scope!("Textures");
        let cache = AssetCache::new(Zone::with_capacity(ZONE_BYTES)?);
        // Keys and records are on the heap, outside the zone.
        cache.reserve(MOST_SECTORS)?;
        Ok(Self {
            cache,
            level: 0,
            shown: track::Pool::new("Textures"),
        })
    }

    pub fn change_level(&mut self, level: usize) {
        self.cache.zone().free_tag(Tag::LEVEL);
        self.level = level;
    }

    /// The texture stays where it is until the pin is dropped. After that it may be moved or purged.
    pub fn get(&self, sector: Sector) -> Result<Pinned<'_>> {
        larder::scope!("Textures");
        Ok(self.cache.get_or_load(&sector, |loader| {
            let request = Request::bytes(render::texture_bytes(sector)).tag(Tag::LEVEL);
            render::load_texture(self.level, sector, loader.allocate(request)?);
            Ok::<(), ZoneError>(())
        })?)
    }

    pub fn end_frame(&self) {
        self.cache.zone().end_frame();
    }

    pub fn publish(&self) {
        self.shown.watch(self.cache.zone());
    }
}
