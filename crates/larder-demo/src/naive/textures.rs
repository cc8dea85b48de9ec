//! Each texture stays on the heap from its first use until the level ends.

use std::collections::HashMap;

use crate::rules::{Sector, render};

pub struct Textures {
    loaded: HashMap<Sector, Vec<u8>>,
    level: usize,
}

impl Textures {
    pub fn new(level: usize) -> Self {
        let loaded = HashMap::new();
        Self { loaded, level }
    }

    pub fn get(&mut self, sector: Sector) -> &[u8] {
        larder::scope!("Textures");
        self.loaded.entry(sector).or_insert_with(|| {
            let mut texels = vec![0; render::texture_bytes(sector)];
            render::load_texture(self.level, sector, &mut texels);
            texels
        })
    }
}
