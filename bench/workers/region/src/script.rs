//! Plays a list of calls, generated or recorded.

use crate::heaps::Heap;
use crate::mixes::{Block, Request, resident_block};
use bench_kit::clock::time_rounds;
use bench_kit::memory::table;
use bench_kit::worker::Figures;
use std::io::Read;

/// Frees the slot's block if `size` is zero, resizes it if `align` is, and otherwise allocates it.
#[derive(Clone, Copy)]
pub struct Step {
    pub slot: u32,
    pub size: u32,
    pub align: u32,
}

impl Step {
    pub fn free(slot: u32) -> Self {
        let (size, align) = (0, 0);
        Self { slot, size, align }
    }
}

/// The script that the driver has made of a recording: three native `u32` for each step.
pub fn from_standard_input() -> Vec<Step> {
    let mut bytes = Vec::new();
    (std::io::stdin().read_to_end(&mut bytes)).expect("reading the script");
    let step = |words: &[[u8; 4]; 3]| {
        let [slot, size, align] = words.map(u32::from_ne_bytes);
        assert!(align == 0 || align.is_power_of_two());
        Step { slot, size, align }
    };
    let words = bytes.as_chunks().0;
    words.as_chunks().0.iter().map(step).collect()
}

#[inline(never)]
fn play_once(heap: &mut impl Heap, blocks: &mut [Option<Block>], steps: &[Step]) {
    for &Step { slot, size, align } in steps {
        let slot = &mut blocks[slot as usize];
        *slot = match slot.take() {
            None => Some(Block::touched(Block::new(heap, Request::new(size, align)))),
            // SAFETY: a slot's block is live, and has been taken out.
            Some(block) if size == 0 => unsafe {
                block.free(heap);
                None
            },
            // SAFETY: likewise, and the size is not zero.
            Some(block) => Some(Block::touched(unsafe { block.resize(heap, size) })),
        };
    }
}

/// The time for each allocation or resize, with its share of the frees, after a pass to warm up.
pub fn play<H: Heap>(steps: Vec<Step>, scale: usize) -> Figures {
    let slots = steps.iter().map(|step| step.slot).max();
    let blocks = table(slots.expect("the script is empty") as usize + 1, |_| None);
    // SAFETY: the memory is new, and is never unmapped.
    let heap = &mut unsafe { H::over(resident_block()) };
    let pass = time_rounds(scale, || play_once(heap, blocks, &steps));
    let requests = steps.iter().filter(|step| step.size > 0).count();
    vec![("ns", pass / requests as f64)]
}
