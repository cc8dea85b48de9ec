//! The loads: what is asked for, and the order in which it is freed.

use crate::requests::{Request, UNIT};
use bench_kit::requests::{Rng, Sizes};

const KIB: u32 = 1 << 10;
const MIB: u32 = 1 << 20;

/// Frees what a slot holds, if anything, and then makes the request for it, if there is one.
pub type Step = (u32, Option<Request>);
pub type Shape = fn(&mut Rng) -> Request;
/// Adds some steps, given the number of slots.
pub type Order = fn(&mut Vec<Step>, u32, Shape, &mut Rng);

/// Uniform buffers and pages of four sizes.
pub fn fixed(rng: &mut Rng) -> Request {
    let size = [256, 4 * KIB, 16 * KIB, 64 * KIB][rng.usize(..4)];
    Request { size, align: UNIT }
}

/// 256 B to 1 MiB, each aligned to its size but to at most 64 KiB.
pub fn powers(rng: &mut Rng) -> Request {
    let size = UNIT << rng.u32(..=12);
    let align = size.min(64 * KIB);
    Request { size, align }
}

/// Textures of 64 to 1,024 texels a side with their mip chains, at half a byte or one a texel. Their
/// sizes are no multiples of their alignment, which is 4 KiB for small ones and otherwise 64 KiB.
pub fn mips(rng: &mut Rng) -> Request {
    let top = (64 << rng.u32(..5)) * (64 << rng.u32(..5)) / rng.u32(1..=2);
    let size = (top + top / 3).next_multiple_of(UNIT);
    let align = if size <= 64 * KIB { 4 * KIB } else { 64 * KIB };
    Request { size, align }
}

/// 256 B to 16 MiB.
pub fn wide(rng: &mut Rng) -> Request {
    Request::draw(Sizes(&[(1.0, 256, 16 * MIB)]), UNIT, rng)
}

/// Images of 16 KiB to 4 MiB, in whole pages of 4 KiB. One in ten is aligned to 4 MiB, as
/// multisampled ones are, and the rest to 64 KiB.
pub fn aligned(rng: &mut Rng) -> Request {
    let size = Request::draw(Sizes(&[(1.0, 16 * KIB, 4 * MIB)]), 4 * KIB, rng).size;
    let align = if rng.u32(..10) == 0 {
        4 * MIB
    } else {
        64 * KIB
    };
    Request { size, align }
}

/// Each replaces a random one.
pub fn random(steps: &mut Vec<Step>, slots: u32, shape: Shape, rng: &mut Rng) {
    steps.push((rng.u32(..slots), Some(shape(rng))));
}

/// Each replaces the oldest.
pub fn queue(steps: &mut Vec<Step>, slots: u32, shape: Shape, rng: &mut Rng) {
    steps.extend((0..slots).map(|slot| (slot, Some(shape(rng)))));
}

/// A random number of the newest are freed, the last first, and as many are allocated.
pub fn stack(steps: &mut Vec<Step>, slots: u32, shape: Shape, rng: &mut Rng) {
    let top = slots - Sizes(&[(1.0, 1, 1000)]).draw(rng).min(slots)..slots;
    steps.extend(top.clone().rev().map(|slot| (slot, None)));
    steps.extend(top.map(|slot| (slot, Some(shape(rng)))));
}

/// One of four levels is unloaded, in no order, and another is loaded in its place.
pub fn level(steps: &mut Vec<Step>, slots: u32, shape: Shape, rng: &mut Rng) {
    let first = rng.u32(..4) * (slots / 4);
    let mut members = Vec::from_iter(first..first + slots / 4);
    rng.shuffle(&mut members);
    steps.extend(members.iter().map(|&slot| (slot, None)));
    steps.extend((first..first + slots / 4).map(|slot| (slot, Some(shape(rng)))));
}

pub struct Load {
    pub slots: u32,
    /// The steps that fill every slot, those that warm up, and those that are timed.
    pub parts: [Vec<Step>; 3],
}

impl Load {
    pub fn new(shape: Shape, order: Order, slots: u32) -> Self {
        let rng = &mut Rng::with_seed(1);
        let mut parts = [const { Vec::new() }; 3];
        queue(&mut parts[0], slots, shape, rng);
        let len = (3 * slots as usize).max(50_000);
        for (steps, len) in parts[1..].iter_mut().zip([len, len.max(150_000)]) {
            while steps.len() < len {
                order(steps, slots, shape, rng);
            }
        }
        Self { slots, parts }
    }

    /// The most bytes that are live at once, with all the padding that they could need.
    pub fn peak_bytes(&self) -> u64 {
        let (mut sizes, mut live, mut peak) = (vec![0; self.slots as usize], 0, 0);
        for &(slot, request) in self.parts.iter().flatten() {
            let size = request.map_or(0, |it| u64::from(it.size + it.align - UNIT));
            live = live + size - std::mem::replace(&mut sizes[slot as usize], size);
            peak = peak.max(live);
        }
        peak
    }
}
