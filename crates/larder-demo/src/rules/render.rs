//! The camera, and the meshes and textures of what it sees.

use super::level::{Map, Prop};
use super::{Checksum, Point, Sector};

/// How far the camera sees, in tiles.
const SIGHT: i32 = 20;
const FRAMES_PER_TILE: u32 = 3;
const VERTICES_PER_WALL: i16 = 24;
const TEXTURE_ROW: usize = 256;

pub const PROPS_PER_JOB: usize = 128;

pub struct Camera(Point);

impl Camera {
    /// It moves on a diagonal, and bounces off the sides.
    pub fn at(map: &Map, tick: u32) -> Self {
        let (tiles, span) = ((tick / FRAMES_PER_TILE) as i32, map.side() - SIGHT);
        let bounce = |way: i32| SIGHT / 2 + (way % (2 * span) - span).abs();
        Self(Point::new(bounce(tiles + SIGHT), bounce(tiles / 2 + SIGHT)))
    }

    /// How to draw a prop, if it is in sight.
    pub fn see(&self, prop: &Prop) -> Option<Draw> {
        let Point { x, y } = prop.at - self.0;
        let (sector, depth) = (prop.sector, (x * x + y * y) as usize);
        (depth < (SIGHT * SIGHT) as usize).then_some(Draw { sector, depth })
    }
}

/// One prop to draw. Draws sort by sector, so that each texture is fetched once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Draw {
    sector: Sector,
    depth: usize,
}

/// Sorts the draws, and gives each sector's.
pub fn batches(draws: &mut [Draw]) -> impl Iterator<Item = (Sector, &[Draw])> {
    draws.sort_unstable();
    let batches = draws.chunk_by(|a, b| a.sector == b.sector);
    batches.map(|batch| (batch[0].sector, batch))
}

pub fn draw(batch: &[Draw], mesh: &[Vertex], texture: &[u8], screen: &mut Checksum) {
    for draw in batch {
        screen.add(texture[draw.depth * 151 % texture.len()]);
        let vertex = mesh[draw.depth * 7 % mesh.len()];
        vertex.into_iter().for_each(|part| screen.add(part));
    }
}

pub type Vertex = [i16; 4];

/// A sector's mesh has a box for its floor, and one for each wall.
pub fn mesh_length(map: &Map, sector: Sector) -> usize {
    (1 + map.walls_in(sector).count()) * VERTICES_PER_WALL as usize
}

pub fn build_mesh(map: &Map, sector: Sector, mesh: &mut [Vertex]) {
    let boxes = [Point::default()].into_iter().chain(map.walls_in(sector));
    for (tile, vertices) in boxes.zip(mesh.chunks_mut(VERTICES_PER_WALL as usize)) {
        for (corner, vertex) in (0..).zip(vertices) {
            *vertex = [tile.x as i16, tile.y as i16, corner % 4, corner / 4];
        }
    }
}

/// From 32 to 96 KiB.
pub fn texture_bytes(sector: Sector) -> usize {
    (2 + sector * 3 % 5) * (16 << 10)
}

/// Stands in for reading a level's texture from a file.
pub fn load_texture(level: usize, sector: Sector, texels: &mut [u8]) {
    for (number, row) in texels.chunks_mut(TEXTURE_ROW).enumerate() {
        row.fill((number * level + sector) as u8);
    }
}
