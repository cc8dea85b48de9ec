//! Each mesh is a vector on the heap.

use crate::rules::Sector;
use crate::rules::level::Map;
use crate::rules::render::{self, Vertex};

pub struct Meshes {
    by_sector: Vec<Vec<Vertex>>,
}

fn build(map: &Map, sector: Sector) -> Vec<Vertex> {
    let mut mesh = vec![Vertex::default(); render::mesh_length(map, sector)];
    render::build_mesh(map, sector, &mut mesh);
    mesh
}

impl Meshes {
    pub fn load(map: &Map) -> Self {
        larder::scope!("Meshes");
        let by_sector = map.sectors().map(|sector| build(map, sector)).collect();
        Self { by_sector }
    }

    pub fn rebuild(&mut self, map: &Map, sector: Sector) {
        larder::scope!("Meshes");
        self.by_sector[sector] = build(map, sector);
    }

    pub fn get(&self, sector: Sector) -> &[Vertex] {
        &self.by_sector[sector]
    }
}
