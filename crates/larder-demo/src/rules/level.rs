//! A level: its walls, its props and its units.

use fastrand::Rng;
use larder::collections::{AnyAllocator, Vec};

use super::Point;
use super::paths::Unit;

/// Each level's width and height, in sectors.
const SIZES: [i32; 6] = [8, 6, 7, 5, 7, 6];
const UNITS: usize = 96;

pub const LEVELS: usize = SIZES.len();
pub const MOST_SECTORS: usize = 8 * 8;
/// A sector's width and height, in tiles.
pub const SECTOR_SIDE: i32 = 16;

/// The number of a square of tiles that has one mesh and one texture.
pub type Sector = usize;

/// The walls.
pub struct Map<'a> {
    side: i32,
    walls: Vec<bool, AnyAllocator<'a>>,
}

impl Map<'_> {
    /// Its width and height, in tiles.
    pub fn side(&self) -> i32 {
        self.side
    }

    /// Everything outside the map is wall too.
    pub fn is_wall(&self, tile: Point) -> bool {
        (tile.index_in(self.side)).is_none_or(|index| self.walls[index])
    }

    /// Removes a wall, and says whose mesh is now out of date.
    pub fn demolish(&mut self, tile: Point) -> Option<Sector> {
        self.walls[tile.index_in(self.side)?] = false;
        Some(self.sector_of(tile))
    }

    pub fn sectors(&self) -> std::ops::Range<Sector> {
        0..(self.side / SECTOR_SIDE).pow(2) as usize
    }

    fn sector_of(&self, tile: Point) -> Sector {
        (tile.y / SECTOR_SIDE * (self.side / SECTOR_SIDE) + tile.x / SECTOR_SIDE) as usize
    }

    pub fn walls_in(&self, sector: Sector) -> impl Iterator<Item = Point> {
        let (number, across) = (sector as i32, self.side / SECTOR_SIDE);
        let corner = Point::new(number % across * SECTOR_SIDE, number / across * SECTOR_SIDE);
        let tiles = Point::all_in(SECTOR_SIDE).map(move |tile| corner + tile);
        tiles.filter(|&tile| self.is_wall(tile))
    }
}

/// Something to draw.
#[derive(Clone, Copy)]
pub struct Prop {
    pub at: Point,
    pub sector: Sector,
}

pub struct Level<'a> {
    pub map: Map<'a>,
    pub props: Vec<Prop, AnyAllocator<'a>>,
    pub units: Vec<Unit, AnyAllocator<'a>>,
    pub random: Rng,
}

impl<'a> Level<'a> {
    /// Makes a level, numbered from 1, in the caller's memory.
    pub fn generate(number: usize, memory: AnyAllocator<'a>) -> Self {
        larder::scope!("Level");
        let mut random = Rng::with_seed(number as u64);
        let side = SIZES[number - 1] * SECTOR_SIDE;

        let mut walls = Vec::new_in(memory);
        walls.resize_with((side * side) as usize, || random.u8(..5) == 0);
        let map = Map { side, walls };

        let mut anywhere = || Point::new(random.i32(0..side), random.i32(0..side));
        let mut props = Vec::new_in(memory);
        props.resize_with(map.walls.len() / 2, || {
            let at = anywhere();
            let sector = map.sector_of(at);
            Prop { at, sector }
        });
        let mut units = Vec::new_in(memory);
        units.resize_with(UNITS, || Unit::new(anywhere()));

        Self {
            map,
            props,
            units,
            random,
        }
    }
}
