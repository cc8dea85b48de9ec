//! All meshes share one vertex buffer, as they would on a GPU: ranges.

use std::ops::Range;

use larder::range::{OffsetAllocator, OffsetHandle};
use larder::track;

use crate::Result;
use crate::rules::Sector;
use crate::rules::level::{MOST_SECTORS, Map};
use crate::rules::render::{self, Vertex};

const BUFFER_BYTES: usize = 768 << 10;
const VERTEX_BYTES: usize = size_of::<Vertex>();

struct Mesh {
    handle: OffsetHandle,
    vertices: Range<usize>,
}

pub struct Meshes {
    buffer: Vec<Vertex>,
    ranges: OffsetAllocator,
    by_sector: Vec<Mesh>,
    shown: track::Pool,
}

impl Meshes {
    pub fn new() -> Result<Self> {
        larder::scope!("Meshes");
        let mut ranges = OffsetAllocator::new(BUFFER_BYTES as u64)?;
        // The allocator's records are on the heap. A rebuilt mesh exists twice for a moment.
        ranges.reserve(MOST_SECTORS + 1)?;
        Ok(Self {
            buffer: vec![Vertex::default(); BUFFER_BYTES / VERTEX_BYTES],
            ranges,
            by_sector: Vec::with_capacity(MOST_SECTORS),
            shown: track::Pool::new("Meshes"),
        })
    }

    fn build(&mut self, map: &Map, sector: Sector) -> Result<Mesh> {
        let length = render::mesh_length(map, sector);
        let bytes = (length * VERTEX_BYTES) as u64;
        let handle = self.ranges.try_alloc(bytes, VERTEX_BYTES as u64)?;
        let first = handle.offset() as usize / VERTEX_BYTES;
        let vertices = first..first + length;
        render::build_mesh(map, sector, &mut self.buffer[vertices.clone()]);
        Ok(Mesh { handle, vertices })
    }

    pub fn load(&mut self, map: &Map) -> Result<()> {
        larder::scope!("Meshes");
        for old in self.by_sector.drain(..) {
            self.ranges.free(old.handle)?;
        }
        for sector in map.sectors() {
            let mesh = self.build(map, sector)?;
            self.by_sector.push(mesh);
        }
        Ok(())
    }

    pub fn rebuild(&mut self, map: &Map, sector: Sector) -> Result<()> {
        larder::scope!("Meshes");
        let mesh = self.build(map, sector)?;
        let old = std::mem::replace(&mut self.by_sector[sector], mesh);
        Ok(self.ranges.free(old.handle)?)
    }

    pub fn get(&self, sector: Sector) -> &[Vertex] {
        &self.buffer[self.by_sector[sector].vertices.clone()]
    }

    pub fn publish(&self) {
        self.shown.watch(&self.ranges);
    }
}
