//! Jobs on any thread gather lists for later in the frame: a frame arena. The list that those are
//! merged into is reserved once, and used again.

use larder::Arena;
use larder::frame::Frame;
use rayon::prelude::*;

use super::{Meshes, Textures};
use crate::Result;
use crate::rules::render::{self, Camera, Draw, PROPS_PER_JOB};
use crate::rules::{Checksum, Level};

const MOST_DRAWS: usize = 1024;

pub struct Renderer {
    draws: Vec<Draw>,
}

impl Renderer {
    pub fn new() -> Self {
        larder::scope!("Rendering");
        let draws = Vec::with_capacity(MOST_DRAWS);
        Self { draws }
    }

    pub fn cull(&mut self, level: &Level, tick: u32, frame: Frame) {
        larder::scope!("Rendering");
        let camera = Camera::at(&level.map, tick);
        let jobs = level.props.par_chunks(PROPS_PER_JOB);
        let lists = frame.alloc_slice_with(jobs.len(), |_| -> &[Draw] { &[] });
        jobs.zip(&mut *lists).for_each(|(props, list)| {
            *list = frame.alloc_iter(props.iter().filter_map(|prop| camera.see(prop)));
        });
        self.draws.clear();
        self.draws.extend(lists.iter().copied().flatten());
    }

    pub fn draw(
        &mut self,
        meshes: &Meshes,
        textures: &Textures,
        screen: &mut Checksum,
    ) -> Result<()> {
        for (sector, batch) in render::batches(&mut self.draws) {
            render::draw(batch, meshes.get(sector), &textures.get(sector)?, screen);
        }
        Ok(())
    }
}
