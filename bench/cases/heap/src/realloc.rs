//! Buffers that grow by doubling from 16 bytes, as a `Vec` does.

use crate::block::Block;
use bench_kit::{clock::time_rounds, worker::Figures};
use std::hint::black_box;

const START: u32 = 16;

/// Four buffers take turns to grow to 16 KiB. The figure is per step.
pub fn small(scale: usize) -> Figures {
    let steps = doublings_to(16 << 10);
    let round = time_rounds(20_000 * scale, || {
        let mut buffers: [Block; 4] = std::array::from_fn(|_| Block::new(black_box(START)));
        for _ in 0..steps {
            buffers.iter_mut().for_each(Block::double);
        }
    });
    vec![("ns", round / f64::from(4 * steps))]
}

/// One buffer grows to 16 MiB. The figure is for its whole life.
pub fn large(scale: usize) -> Figures {
    let steps = doublings_to(16 << 20);
    let round = time_rounds(12 * scale, || {
        let mut buffer = Block::new(black_box(START));
        for _ in 0..steps {
            buffer.double();
        }
    });
    vec![("ns", round)]
}

/// Opaque, so that the steps' sizes are known only at run time.
fn doublings_to(size: u32) -> u32 {
    black_box((size / START).ilog2())
}
