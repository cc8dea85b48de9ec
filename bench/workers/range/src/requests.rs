//! Sizes and alignments like those of a renderer's buffers and images.

use bench_kit::requests::{Rng, Sizes};

/// Every size and alignment is a multiple of this.
pub const UNIT: u32 = 256;

#[derive(Clone, Copy)]
pub struct Request {
    pub size: u32,
    pub align: u32,
}

impl Request {
    /// The size is rounded up to the alignment.
    pub fn draw(sizes: Sizes, align: u32, rng: &mut Rng) -> Self {
        let size = sizes.draw(rng).next_multiple_of(align);
        Self { size, align }
    }

    pub fn mixed(rng: &mut Rng) -> Self {
        match rng.u32(..100) {
            ..70 => Self::draw(Sizes(&[(1.0, 256, 64 << 10)]), UNIT, rng),
            70..95 => Self::draw(Sizes(&[(1.0, 4 << 10, 256 << 10)]), 4 << 10, rng),
            _ => Self::draw(Sizes(&[(1.0, 64 << 10, 4 << 20)]), 64 << 10, rng),
        }
    }
}
