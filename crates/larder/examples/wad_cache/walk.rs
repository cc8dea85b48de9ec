//! The game loop. A view slides over a map's sectors, and each frame uses all that is in view.

use std::ops::Range;

use crate::assets::Assets;
use crate::check::Checker;
use crate::error::{Context, Result};
use crate::map::Map;
use crate::report::Report;
use crate::texture::Textures;
use crate::wad::{Lump, Wad};

const SECTORS_IN_VIEW: usize = 32;
const SECTORS_PER_FRAME: usize = 4;

struct Walk<'w> {
    wad: &'w Wad,
    textures: &'w Textures,
    assets: Assets<'w>,
    checker: Checker<'w>,
    frames: usize,
    thrashing_frames: usize,
}

pub fn every_map(wad: &Wad, budget: usize) -> Result<Report> {
    let (maps, textures) = (Map::all(wad)?, Textures::read(wad)?);
    let mut walk = Walk {
        wad,
        textures: &textures,
        assets: Assets::new(wad, budget)?,
        checker: Checker::new(wad),
        frames: 0,
        thrashing_frames: 0,
    };
    for map in &maps {
        walk.play(map).within(map.name)?;
    }
    let cache = walk.assets.cache();
    Ok(Report {
        budget,
        maps: maps.len(),
        frames: walk.frames,
        thrashing_frames: walk.thrashing_frames,
        checked_bytes: walk.checker.checked_bytes(),
        longest_pause: walk.assets.longest_pause(),
        cache: cache.stats(),
        zone: cache.zone().usage(),
    })
}

impl Walk<'_> {
    fn play(&mut self, map: &Map<'_>) -> Result<()> {
        self.use_map_lumps(map)?;
        for first in (0..map.sector_count).step_by(SECTORS_PER_FRAME) {
            self.draw(map, first..first + SECTORS_IN_VIEW)?;
            self.assets.end_frame();
            self.frames += 1;
            self.thrashing_frames += usize::from(self.assets.cache().zone().usage().is_thrashing);
        }
        // They may have been moved since they were loaded.
        self.use_map_lumps(map)?;
        self.assets.end_level();
        Ok(())
    }

    fn use_map_lumps(&mut self, map: &Map<'_>) -> Result<()> {
        for &lump in map.lumps {
            self.read_map_lump(lump, |_| Ok(()))?;
        }
        Ok(())
    }

    /// The pin ends here. One that was held while others load would split the zone in two.
    fn read_map_lump<T>(&mut self, lump: Lump, read: impl Fn(&[u8]) -> Result<T>) -> Result<T> {
        let bytes = self.assets.map_lump(lump).within(lump.name)?;
        (self.checker.lump(lump, &bytes))
            .and_then(|()| read(&bytes))
            .within(lump.name)
    }

    fn draw(&mut self, map: &Map<'_>, view: Range<usize>) -> Result<()> {
        for name in self.read_map_lump(map.sides, |sides| map.textures_in(&view, sides))? {
            let texture = self.textures.get(name)?;
            (self.assets.texture(texture))
                .and_then(|pixels| self.checker.texture(texture, &pixels))
                .within(format_args!("texture {name}"))?;
        }
        for name in self.read_map_lump(map.sectors, |sectors| Map::flats_in(&view, sectors))? {
            let flat = self.wad.flat(name.as_str())?;
            (self.assets.flat(flat))
                .and_then(|pixels| self.checker.lump(flat, &pixels))
                .within(format_args!("flat {name}"))?;
        }
        Ok(())
    }
}
