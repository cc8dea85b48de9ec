//! Culls a scene in parallel for 1,000 frames, with all temporary memory in arenas.
//!
//! Run it with `cargo run --release --example culling`.

use std::error::Error;
use std::f32::consts::{FRAC_1_SQRT_2, TAU};

use larder::arena::ArenaError;
use larder::frame::{Frame, FrameArenas};
use larder::track::{self, Level};
use larder::{Arena, Scratch};
use rayon::prelude::*;

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

/// How long the camera takes to turn round once.
pub const FRAMES: u32 = 1000;
/// For each thread, since work stealing may give one thread all of the jobs.
pub const FRAME_BYTES: usize = 128 << 10;
/// For each thread's one open scope.
pub const SCRATCH_BYTES: usize = 32 << 10;
const OBJECTS_PER_JOB: usize = 128;

/// Something to draw, with its bounding sphere.
pub struct Object {
    id: u32,
    centre: [f32; 3],
    radius: f32,
    is_transparent: bool,
}

/// A square field of objects around the origin.
pub fn scene(side: u32) -> Vec<Object> {
    let place = |cell: u32| (cell as f32 - side as f32 / 2.0) * 4.0;
    let object = |id| Object {
        id,
        centre: [place(id % side), (id % 7) as f32, place(id / side)],
        radius: 0.5 + (id % 3) as f32,
        is_transparent: id % 5 == 0,
    };
    (0..side * side).map(object).collect()
}

/// A camera at the origin that sees 90° each way.
pub struct Camera {
    forward: [f32; 3],
    /// The inward normal of each side of the frustum, and the origin's distance from it.
    planes: [([f32; 3], f32); 6],
}

fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

impl Camera {
    /// The camera in the frame of that number.
    pub fn at(number: u32) -> Self {
        let (x, z) = (number as f32 / FRAMES as f32 * TAU).sin_cos();
        let side = |normal: [f32; 3]| (normal.map(|it| it * FRAC_1_SQRT_2), 0.0);
        Self {
            forward: [x, 0.0, z],
            planes: [
                ([x, 0.0, z], -0.1),
                ([-x, 0.0, -z], 150.0),
                side([x + z, 0.0, z - x]),
                side([x - z, 0.0, z + x]),
                side([x, 1.0, z]),
                side([x, -1.0, z]),
            ],
        }
    }

    /// Whether any of an object may be in view.
    pub fn sees(&self, object: &Object) -> bool {
        (self.planes.iter()).all(|&(normal, d)| dot(normal, object.centre) + d > -object.radius)
    }
}

/// What one job found. The lists last until the frame ends, whichever thread made them.
#[derive(Clone, Copy, Default)]
struct Found<'f> {
    opaque: &'f [u32],
    /// Each with its depth.
    transparent: &'f [(f32, u32)],
}

fn cull<'f>(objects: &[Object], camera: &Camera, frame: Frame<'f>) -> Found<'f> {
    let scratch = Scratch::open();
    let visible = scratch.alloc_iter(objects.iter().filter(|object| camera.sees(object)));
    let opaque = visible.iter().filter(|object| !object.is_transparent);
    let transparent = visible.iter().filter(|object| object.is_transparent);
    Found {
        opaque: frame.alloc_iter(opaque.map(|it| it.id)),
        transparent: frame
            .alloc_iter(transparent.map(|it| (dot(camera.forward, it.centre), it.id))),
    }
}

/// The ids of the visible objects: the opaque ones, then the transparent ones from far to near.
pub fn draw_list<'f>(scene: &[Object], camera: &Camera, frame: Frame<'f>) -> &'f [u32] {
    let jobs = scene.par_chunks(OBJECTS_PER_JOB);
    let found = frame.alloc_slice_with(jobs.len(), |_| Found::default());
    (jobs.zip(&mut *found)).for_each(|(objects, found)| *found = cull(objects, camera, frame));

    let scratch = Scratch::open();
    let transparent = scratch.alloc_iter(found.iter().flat_map(|job| job.transparent));
    transparent.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let opaque = found.iter().flat_map(|job| job.opaque).copied();
    frame.alloc_iter(opaque.chain(transparent.iter().map(|&&(_, id)| id)))
}

/// Reserves all that the frames need, for this thread and for rayon's.
pub fn prepare() -> Result<FrameArenas, ArenaError> {
    let mut arenas = FrameArenas::new("Culling");
    arenas.reserve(rayon::current_num_threads() + 1, FRAME_BYTES)?;
    Scratch::reserve(1, SCRATCH_BYTES)?;
    let workers = rayon::broadcast(|_| Scratch::reserve(1, SCRATCH_BYTES));
    workers.into_iter().collect::<Result<(), _>>()?;
    Ok(arenas)
}

/// Runs every frame, and returns how many objects were drawn.
pub fn play(scene: &[Object], arenas: &mut FrameArenas) -> usize {
    let mut drawn = 0;
    for number in 0..FRAMES {
        drawn += draw_list(scene, &Camera::at(number), arenas.begin()).len();
        track::frame();
    }
    drawn
}

fn main() -> Result<(), Box<dyn Error>> {
    track::set_level(Level::Categories)?;
    let scene = scene(128);
    let mut arenas = prepare()?;

    let heap_calls = || track::Category::named("Arenas").stats().allocations;
    let before = heap_calls();
    let drawn = play(&scene, &mut arenas) / FRAMES as usize;

    println!(
        "{FRAMES} frames: {drawn} of {} objects in view",
        scene.len()
    );
    for pool in track::pools() {
        let (name, stats) = (pool.name(), pool.stats());
        let (peak, capacity, overflows) = (stats.peak >> 10, stats.capacity >> 10, stats.overflows);
        println!("{name}: peak {peak} of {capacity} KiB, {overflows} overflows");
    }
    println!("Heap calls by the arenas: {}", heap_calls() - before);
    Ok(())
}
