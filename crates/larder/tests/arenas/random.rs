//! Scratch scopes and frames in any order, judged by the shadow model.

use std::alloc::Layout;
use std::thread;

use larder::frame::FrameArenas;
use larder::{Allocator, Scratch, track};
use larder_testkit::{Block, Rng, Shadow};

/// Blocks, with their alignments.
type Blocks = Vec<(Block, usize)>;

/// Allocates, resizes or frees. Any block of the scope or frame may be chosen, whoever made it.
fn request(arena: &dyn Allocator, blocks: &mut Blocks, shadow: &Shadow, rng: &mut Rng) {
    let (size, align) = (rng.log_uniform(0..=100_000), 1 << rng.log_uniform(0..=12));
    let new = Layout::from_size_align(size, align).unwrap();
    let admitted = if blocks.is_empty() || rng.one_in(2) {
        // SAFETY: the block is new, and is retired before its scope or frame ends.
        unsafe { shadow.admit(arena.allocate(new).unwrap().cast(), size, align) }
    } else {
        let from_newest = rng.log_uniform(0..=blocks.len() - 1);
        let (block, old_align) = blocks.remove(blocks.len() - 1 - from_newest);
        let old = Layout::from_size_align(block.size(), old_align).unwrap();
        let (start, contents) = (block.start(), shadow.retire(block).unwrap());
        // SAFETY: the block is live with the old layout, and the result takes its place.
        unsafe {
            let resized = match rng.one_in(3) {
                true => return arena.deallocate(start, old),
                false if size >= old.size() => arena.grow(start, old, new),
                false => arena.shrink(start, old, new),
            };
            shadow.admit_resized(contents, resized.unwrap().cast(), size, align)
        }
    };
    blocks.push((admitted.unwrap(), align));
}

fn retire(blocks: Blocks, shadow: &Shadow) {
    (blocks.into_iter()).for_each(|(block, _)| _ = shadow.retire(block).unwrap());
}

fn use_scratch(open: &mut Vec<(Scratch, Blocks)>, shadow: &Shadow, rng: &mut Rng) {
    let index = rng.below(6);
    match rng.below(32) {
        0 => Scratch::trim(),
        1 => Scratch::reserve(rng.below(4), rng.log_uniform(0..=200_000)).unwrap(),
        2 => Scratch::give_back_after(rng.pick(&[None, Some(0), Some(1), Some(3)])),
        _ if index >= open.len() => open.push((Scratch::open(), Vec::new())),
        3..8 => {
            let (_scope, blocks) = open.swap_remove(index);
            retire(blocks, shadow);
        }
        _ => {
            let (scope, blocks) = &mut open[index];
            request(&&*scope, blocks, shadow, rng);
        }
    }
}

/// The fuzz target.
pub fn steered(rng: &mut Rng) {
    let (shadow, mut open) = (Shadow::new(), Vec::new());
    let mut arenas = FrameArenas::new("Steered");
    while rng.bytes_left() > 0 {
        match rng.below(8) {
            0 => (arenas.reserve(rng.below(4), rng.log_uniform(0..=200_000))).unwrap(),
            1 => arenas.give_back_after(rng.pick(&[None, Some(0), Some(1), Some(3)])),
            _ => track::frame(),
        }
        let (frame, mut blocks) = (arenas.begin(), Vec::new());
        for _ in 0..rng.below(32) {
            match rng.below(64) {
                0 => thread::scope(|scope| {
                    let job = || (0..4).for_each(|_| request(&frame, &mut blocks, &shadow, rng));
                    scope.spawn(job).join().unwrap();
                }),
                1..16 => request(&frame, &mut blocks, &shadow, rng),
                16..24 => request(&frame.local(), &mut blocks, &shadow, rng),
                _ => use_scratch(&mut open, &shadow, rng),
            }
        }
        let live: usize = blocks.iter().map(|(block, _)| block.size()).sum();
        retire(blocks, &shadow);
        arenas.begin();
        let stats = arenas.stats();
        assert!(live as u64 <= stats.used && stats.used <= stats.peak && stats.failures == 0);
    }
    (open.into_iter()).for_each(|(_scope, blocks)| retire(blocks, &shadow));
    Scratch::trim();
    assert_eq!(Scratch::stats().capacity, 0);
}

#[test]
fn the_fuzz_target_passes_on_seeded_bytes() {
    larder_testkit::isolated(|| Rng::rehearse(30, steered));
}
