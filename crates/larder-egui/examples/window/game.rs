//! A toy game with something to find: audio that passes its budget, a leak, and per-frame garbage.

use std::collections::VecDeque;
use std::hint::black_box;

use larder::range::{OffsetAllocator, OffsetHandle};
use larder::track::{self, Category, Pool};
use larder::zone::{AssetCache, Request, Zone, ZoneError};

pub struct Game {
    frame: u64,
    terrain: VecDeque<Vec<u8>>,
    sounds: Vec<Vec<f32>>,
    subtitles: Vec<String>,
    textures: (AssetCache<'static, String>, Pool),
    vertices: (OffsetAllocator, Pool),
    meshes: Vec<OffsetHandle>,
}

impl Game {
    pub fn new() -> Self {
        Category::named("Audio").set_budget(Some(4 << 20));
        Category::named("Terrain").set_budget(Some(24 << 20));
        larder::scope!("Assets");
        let zone = Zone::with_capacity(4 << 20).expect("memory for the zone");
        let vertices = OffsetAllocator::new(64 << 20).expect("a valid size");
        Self {
            frame: 0,
            terrain: VecDeque::new(),
            sounds: Vec::new(),
            subtitles: Vec::new(),
            textures: (AssetCache::new(zone), Pool::new("Textures")),
            vertices: (vertices, Pool::new("Vertex buffer")),
            meshes: Vec::new(),
        }
    }

    pub fn play_frame(&mut self) {
        self.frame += 1;
        self.stream_terrain();
        self.play_sounds();
        self.show_subtitle();
        self.find_paths();
        self.draw();
        track::frame();
    }

    /// A number below `bound` that seems random from frame to frame.
    fn roll(&self, bound: u64) -> u64 {
        (self.frame.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 33) % bound
    }

    fn stream_terrain(&mut self) {
        larder::scope!("Terrain");
        self.terrain.push_back(vec![1; 64 << 10]);
        if self.terrain.len() == 300 {
            self.terrain.drain(..150);
        }
    }

    fn play_sounds(&mut self) {
        larder::scope!("Audio");
        if self.sounds.len() < 80 {
            self.sounds.push(vec![0.5; 16 << 10]);
        }
    }

    fn show_subtitle(&mut self) {
        larder::scope!("Interface");
        self.subtitles.push("Nobody takes this down. ".repeat(20));
    }

    fn find_paths(&self) {
        larder::scope!("Pathfinding");
        for unit in 0..20 + self.frame / 8 % 30 {
            black_box(Vec::from_iter(0..unit + 50));
        }
    }

    fn draw(&mut self) {
        larder::scope!("Assets");
        let (name, size) = (
            format!("wall {}", self.roll(90)),
            8 + self.roll(120) as usize,
        );
        let (cache, pool) = &self.textures;
        let _pinned = cache.get_or_load(&name, |loader| {
            loader.allocate(Request::bytes(size << 10))?.fill(0x7f);
            Ok::<(), ZoneError>(())
        });
        cache.zone().end_frame();
        pool.watch(cache.zone());

        let (size, oldest) = ((1 + self.roll(700)) << 10, self.roll(120) as usize);
        let (buffer, pool) = &mut self.vertices;
        self.meshes.extend(buffer.try_alloc(size, 256));
        if self.meshes.len() > 120 {
            buffer
                .free(self.meshes.swap_remove(oldest))
                .expect("a live mesh");
        }
        pool.watch(buffer);
    }
}
