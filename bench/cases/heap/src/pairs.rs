//! Small blocks on one thread: the fast paths. Figures are per allocate-and-free pair.

use crate::block::{Block, empty_slots, fill};
use bench_kit::requests::{Rng, Sizes};
use bench_kit::{clock::time_rounds, memory::table, worker::Figures};

const HOT_PAIRS: usize = 4096;
const HOT_ROUNDS: usize = 1500;
const BATCH: usize = 10_000;

pub fn hot_constant(scale: usize) -> Figures {
    let round = time_rounds(HOT_ROUNDS * scale, || {
        for _ in 0..HOT_PAIRS / 4 {
            drop(Block::new(16));
            drop(Block::new(32));
            drop(Block::new(64));
            drop(Block::new(128));
        }
    });
    vec![("ns", round / HOT_PAIRS as f64)]
}

/// Sizes of 16 to 128 bytes, which the compiler does not know.
pub fn hot_runtime(scale: usize) -> Figures {
    let sizes = Sizes(&[(1.0, 16, 128)]).list(&mut Rng::with_seed(1), HOT_PAIRS);
    let round = time_rounds(HOT_ROUNDS * scale, || {
        for &size in sizes {
            drop(Block::new(size));
        }
    });
    vec![("ns", round / HOT_PAIRS as f64)]
}

pub fn batch_lifo(scale: usize) -> Figures {
    batch(scale, <[u32]>::reverse)
}

pub fn batch_fifo(scale: usize) -> Figures {
    batch(scale, |_| {})
}

pub fn batch_random(scale: usize) -> Figures {
    batch(scale, |order| Rng::with_seed(2).shuffle(order))
}

fn batch(scale: usize, arrange_frees: fn(&mut [u32])) -> Figures {
    let sizes = Sizes(&[(1.0, 16, 512)]).list(&mut Rng::with_seed(1), BATCH);
    let order = table(BATCH, |index| index as u32);
    arrange_frees(order);
    let slots = empty_slots(BATCH);
    let round = time_rounds(200 * scale, || {
        fill(slots, sizes);
        for &index in &*order {
            slots[index as usize] = None;
        }
    });
    vec![("ns", round / BATCH as f64)]
}
