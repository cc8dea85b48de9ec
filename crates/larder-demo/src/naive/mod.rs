//! The game as it is often first written, with everything on the heap. Each file has its twin in
//! [`crate::tuned`].

mod audio;
mod meshes;
mod minimap;
mod paths;
mod render;
mod shots;
mod textures;

use larder::track;

use crate::rules::{self, Checksum, LEVELS, Level};
use audio::Audio;
use meshes::Meshes;
use shots::Shots;
use textures::Textures;

pub fn play(frames: u32) -> Checksum {
    let (mut audio, mut shots) = (Audio::default(), Shots::new());
    let mut output = Checksum::default();

    for number in 1..=LEVELS {
        track::mark(&format!("load {number}"));
        let mut level = Level::generate(number, &crate::HEAP);
        shots.clear();
        let mut meshes = Meshes::load(&level.map);
        let mut textures = Textures::new(number);
        track::mark(&format!("play {number}"));
        track::frame();

        for tick in 0..frames {
            rules::paths::walk(&mut level, tick, paths::plan);
            for impact in shots.update(&mut level) {
                audio.start(impact);
                if impact.is_explosive
                    && let Some(sector) = level.map.demolish(impact.tile)
                {
                    meshes.rebuild(&level.map, sector);
                }
            }
            let mut draws = render::cull(&level, tick);
            render::draw(&mut draws, &meshes, &mut textures, &mut output);
            drop(draws);
            minimap::show(&level, &mut output);
            audio.mix(&mut output);
            track::frame();
        }
    }
    output
}
