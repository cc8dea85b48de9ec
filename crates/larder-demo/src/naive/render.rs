//! Each job returns a new vector, and those are merged into another that starts empty.

use rayon::prelude::*;

use super::{Meshes, Textures};
use crate::rules::level::Prop;
use crate::rules::render::{self, Camera, Draw, PROPS_PER_JOB};
use crate::rules::{Checksum, Level};

fn visible(props: &[Prop], camera: &Camera) -> Vec<Draw> {
    // A scope covers one thread, so each job opens its own.
    larder::scope!("Rendering");
    props.iter().filter_map(|prop| camera.see(prop)).collect()
}

fn merge(lists: &[Vec<Draw>]) -> Vec<Draw> {
    let mut draws = Vec::new();
    for list in lists {
        draws.extend_from_slice(list);
    }
    draws
}

pub fn cull(level: &Level, tick: u32) -> Vec<Draw> {
    larder::scope!("Rendering");
    let camera = Camera::at(&level.map, tick);
    let jobs = level.props.par_chunks(PROPS_PER_JOB);
    let mut lists = vec![Vec::new(); jobs.len()];
    (jobs.zip(&mut lists)).for_each(|(props, list)| *list = visible(props, &camera));
    merge(&lists)
}

pub fn draw(draws: &mut [Draw], meshes: &Meshes, textures: &mut Textures, screen: &mut Checksum) {
    for (sector, batch) in render::batches(draws) {
        render::draw(batch, meshes.get(sector), textures.get(sector), screen);
    }
}
