//! The game as it should be written. Each part takes its memory at start-up or while a level loads,
//! so a frame of play never calls the heap.

mod audio;
mod meshes;
mod minimap;
mod paths;
mod render;
mod shots;
mod textures;

use larder::arena::BlockArena;
use larder::frame::FrameArenas;
use larder::{Scratch, track};

use crate::Result;
use crate::rules::{self, Checksum, LEVELS, Level};
use audio::Audio;
use meshes::Meshes;
use render::Renderer;
use shots::Shots;
use textures::Textures;

/// For each thread, since work stealing may give one of them every job.
const FRAME_BYTES: usize = 64 << 10;
const SCRATCH_BYTES: usize = 12 << 10;

pub fn play(frames: u32) -> Result<Checksum> {
    let mut arenas = FrameArenas::new("Frame");
    arenas.reserve(rayon::current_num_threads(), FRAME_BYTES)?;
    // Scratch is each thread's own. This also waits until all of them have started.
    for reserved in rayon::broadcast(|_| Scratch::reserve(1, SCRATCH_BYTES)) {
        reserved?;
    }
    let mut audio_memory = audio::memory();
    let audio_region = audio::region(&mut audio_memory)?;
    let mut audio = Audio::new(&audio_region);
    let shot_pool = shots::pool()?;
    let mut shots = Shots::new(&shot_pool);
    let (mut meshes, mut textures) = (Meshes::new()?, Textures::new()?);
    let mut renderer = Renderer::new();
    let mut output = Checksum::default();

    for number in 1..=LEVELS {
        track::mark(&format!("load {number}"));
        let level_memory = BlockArena::new();
        let mut level = Level::generate(number, &level_memory);
        shots.clear();
        meshes.load(&level.map)?;
        textures.change_level(number);
        track::mark(&format!("play {number}"));
        track::frame();

        for tick in 0..frames {
            let frame = arenas.begin();
            rules::paths::walk(&mut level, tick, paths::plan);
            for &impact in shots.update(&mut level, frame)?.iter() {
                audio.start(impact)?;
                if impact.is_explosive
                    && let Some(sector) = level.map.demolish(impact.tile)
                {
                    meshes.rebuild(&level.map, sector)?;
                }
            }
            renderer.cull(&level, tick, frame);
            renderer.draw(&meshes, &textures, &mut output)?;
            minimap::show(&level, frame, &mut output);
            audio.mix(&mut output);
            textures.end_frame();
            track::frame();
        }

        // Drawing a map visits every block, so this is not done in each frame.
        audio.publish();
        meshes.publish();
        shots.publish();
        textures.publish();
    }
    Ok(output)
}
