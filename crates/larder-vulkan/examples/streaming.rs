//! Streams thousands of buffers and images in and out, defragments what is left with copies on the
//! GPU, and reads it all back. It needs a Vulkan 1.2 driver and the validation layer.

#[path = "support/gpu.rs"]
pub(crate) mod gpu;
#[path = "support/resource.rs"]
pub(crate) mod resource;

use std::collections::HashMap;

use ash::vk;
use fastrand::Rng;
use gpu::{Gpu, Result};
use larder_vulkan::{Allocation, Usage};
use resource::{Resource, Shape};

const FRAMES: usize = 40;
const LOADS_A_FRAME: usize = 100;
const MOVED_BYTES_A_FRAME: u64 = 4 << 20;
const MIB: f64 = (1 << 20) as f64;

struct Asset {
    resource: Resource,
    allocation: Allocation,
    shape: Shape,
    seed: u64,
}

impl Asset {
    fn contents(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.shape.bytes() as usize];
        Rng::with_seed(self.seed).fill(&mut bytes);
        bytes
    }
}

struct World<'a> {
    gpu: &'a Gpu,
    rng: Rng,
    frame: u64,
    assets: Vec<Asset>,
    /// To be destroyed when the GPU has finished this frame.
    discarded: Vec<Resource>,
}

impl World<'_> {
    fn random_shape(&mut self) -> Shape {
        let side = self.rng.u32(4..=160);
        match self.rng.u32(..100) {
            0 => Shape::Buffer {
                bytes: self.rng.u64(1 << 18..1 << 20),
            },
            1..50 => Shape::Buffer {
                bytes: self.rng.u64(1..1 << 16),
            },
            50..60 => Shape::Image {
                side,
                tiling: vk::ImageTiling::LINEAR,
            },
            _ => Shape::Image {
                side,
                tiling: vk::ImageTiling::OPTIMAL,
            },
        }
    }

    /// Lets go of a resource that this frame's commands may use.
    fn discard(&mut self, resource: Resource, allocation: Allocation) -> Result<()> {
        self.discarded.push(resource);
        Ok(self.gpu.memory.free_after(allocation, self.frame)?)
    }

    /// Queues copies, each from one resource to another.
    fn copy(&self, copies: &[(Resource, Resource, Shape)]) -> Result<()> {
        // SAFETY: there is one thread, and resources and their memory last until the frame's end.
        unsafe {
            self.gpu.submit(|commands| {
                for &(from, to, shape) in copies {
                    from.copy_to(to, shape, self.gpu, commands);
                }
            })
        }
    }

    fn end_frame(&mut self) -> Result<()> {
        // SAFETY: there is one thread, and the GPU is idle when the resources go.
        unsafe {
            self.gpu.wait()?;
            (self.discarded.drain(..)).for_each(|resource| resource.destroy(self.gpu));
        }
        self.gpu.memory.retire(self.frame);
        self.frame += 1;
        Ok(())
    }

    fn load(&mut self, count: usize) -> Result<()> {
        let mut copies = Vec::new();
        for _ in 0..count {
            let (shape, seed) = (self.random_shape(), self.rng.u64(..));
            let (resource, allocation) = Resource::bound(self.gpu, shape, Usage::Device)?;
            let asset = Asset {
                resource,
                allocation,
                shape,
                seed,
            };
            let flat = Shape::Buffer {
                bytes: shape.bytes(),
            };
            let (staging, upload) = Resource::bound(self.gpu, flat, Usage::Upload)?;
            self.gpu.memory.write(upload, 0, &asset.contents())?;
            copies.push((staging, resource, shape));
            self.discard(staging, upload)?;
            self.assets.push(asset);
        }
        self.copy(&copies)
    }

    fn evict(&mut self, count: usize) -> Result<()> {
        for _ in 0..count {
            let asset = self.assets.swap_remove(self.rng.usize(..self.assets.len()));
            self.discard(asset.resource, asset.allocation)?;
        }
        Ok(())
    }

    /// Does one frame's share, and returns how many assets it moved.
    fn defragment(&mut self) -> Result<usize> {
        let moves = self.gpu.memory.plan_moves(MOVED_BYTES_A_FRAME)?;
        let assets = self.assets.iter_mut();
        let mut assets: HashMap<_, _> = assets.map(|asset| (asset.allocation, asset)).collect();
        let mut copies = Vec::new();
        for step in &moves {
            let asset = (assets.get_mut(&step.allocation)).ok_or("a move of no asset")?;
            let new = Resource::new(self.gpu, asset.shape)?;
            // SAFETY: it is new, and has the same requirements as the old one.
            unsafe { new.bind_at(self.gpu, step.to)? };
            copies.push((asset.resource, new, asset.shape));
            self.discarded
                .push(std::mem::replace(&mut asset.resource, new));
        }
        self.copy(&copies)?;
        self.gpu.memory.commit_moves_after(self.frame);
        Ok(moves.len())
    }

    fn verify(&mut self) -> Result<()> {
        let (mut copies, mut readbacks) = (Vec::new(), Vec::new());
        for asset in &self.assets {
            let flat = Shape::Buffer {
                bytes: asset.shape.bytes(),
            };
            let (buffer, readback) = Resource::bound(self.gpu, flat, Usage::Readback)?;
            copies.push((asset.resource, buffer, asset.shape));
            readbacks.push(readback);
            self.discarded.push(buffer);
        }
        self.copy(&copies)?;
        self.end_frame()?;
        for (asset, readback) in self.assets.iter().zip(readbacks) {
            let mut bytes = vec![0; asset.shape.bytes() as usize];
            self.gpu.memory.read(readback, 0, &mut bytes)?;
            self.gpu.memory.free(readback)?;
            if bytes != asset.contents() {
                return Err("an asset's contents have changed".into());
            }
        }
        Ok(())
    }

    /// Prints the figures, without the empty chunks, and returns the bytes that are held.
    fn report(&self, when: &str) -> u64 {
        self.gpu.memory.trim();
        let stats = self.gpu.memory.stats();
        let (used, held) = (stats.used as f64 / MIB, stats.capacity as f64 / MIB);
        println!(
            "{when}: {} assets use {used:.1} of {held:.0} MiB",
            self.assets.len()
        );
        stats.capacity
    }
}

fn play(gpu: &Gpu) -> Result<()> {
    let mut world = World {
        gpu,
        rng: Rng::with_seed(1),
        frame: 0,
        assets: Vec::new(),
        discarded: Vec::new(),
    };
    for _ in 0..FRAMES {
        world.load(LOADS_A_FRAME)?;
        world.evict(LOADS_A_FRAME / 2)?;
        world.end_frame()?;
    }
    world.report(&format!("After {} loads", FRAMES * LOADS_A_FRAME));
    world.evict(world.assets.len() * 3 / 4)?;
    world.end_frame()?;
    let scattered = world.report("After leaving the level");

    let mut moved = 0;
    while let count @ 1.. = world.defragment()? {
        moved += count;
        world.end_frame()?;
    }
    if world.report(&format!("After {moved} moves")) > scattered / 2 {
        return Err("defragmenting released less than half of the memory".into());
    }
    world.verify()?;
    world.evict(world.assets.len())?;
    world.end_frame()?;
    Ok(gpu.memory.check()?)
}

/// Fails on changed contents, on too little memory released, and on any validation message.
pub fn main() -> Result<()> {
    gpu::validated(play)?;
    println!("All contents are intact, and the validation layer said nothing");
    Ok(())
}
