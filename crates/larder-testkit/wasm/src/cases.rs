//! They run in this order, in one instance.

use std::alloc::Layout;
use std::arch::wasm32::{memory_grow, memory_size};
use std::hint::black_box;
use std::{ptr, slice};

use larder::frame::FrameArenas;
use larder::track::{self, Category, Level};
use larder::{Arena, Heap, HeapErrorKind, Scratch};
use larder_testkit::{Rng, Shadow};

#[global_allocator]
static HEAP: Heap = Heap::new();

const MIB: usize = 1 << 20;
const PAGE: usize = 64 << 10;

pub const ALL: [(&str, fn()); 7] = [
    ("random use agrees with the shadow model", random_use),
    ("freed memory is reused, and zeroed", reuse),
    ("another allocator's pages are left alone", foreign_pages),
    ("arenas keep their blocks from frame to frame", arenas),
    ("categories count exactly", categories),
    ("random use is counted without a fault", random_use),
    ("a full memory gives a refusal", exhaustion),
];

fn bytes(size: usize) -> Layout {
    Layout::array::<u8>(size).unwrap()
}

fn random_use() {
    let (shadow, mut rng) = (Shadow::new(), Rng::new(track::level() as u64));
    let mut slots = Vec::from_iter((0..200).map(|_| None));
    for step in 0..10_000 {
        let most = if rng.one_in(200) { 20 * MIB } else { 100_000 };
        let align = 1 << if rng.one_in(500) { 25 } else { rng.below(8) };
        let size = rng.log_uniform(1..=most);
        let layout = Layout::from_size_align(size, align).unwrap();
        let slot: &mut Option<larder_testkit::Block> = &mut slots[rng.below(200)];
        // SAFETY: each block is live from its admission until it is retired.
        let admitted = unsafe {
            match slot
                .take()
                .map(|old| (old.start(), shadow.retire(old).unwrap()))
            {
                Some((start, old)) if rng.one_in(2) => {
                    shadow.admit_resized(old, HEAP.try_realloc(start, layout).unwrap(), size, align)
                }
                Some((start, _)) => {
                    HEAP.free(start);
                    continue;
                }
                None => shadow.admit_zeroed(HEAP.try_alloc_zeroed(layout).unwrap(), size, align),
            }
        };
        *slot = Some(admitted.unwrap());
        if step % 500 == 0 {
            HEAP.trim();
            HEAP.check().unwrap();
        }
    }
    for block in slots.into_iter().flatten() {
        let start = block.start();
        shadow.retire(block).unwrap();
        // SAFETY: the block was live until now.
        unsafe { HEAP.free(start) };
    }
    assert_eq!(track::totals().faults, 0);
}

fn reuse() {
    let round = |size| {
        let mut block = black_box(vec![0u8; size]);
        assert!(block.iter().step_by(999).all(|&byte| byte == 0));
        block.fill(7);
        drop(black_box(block));
        HEAP.trim();
    };
    round(40 * MIB);
    let pages = memory_size(0);
    [MIB, 40 * MIB, 10 * MIB, 30 * MIB, MIB]
        .repeat(3)
        .into_iter()
        .for_each(round);
    assert_eq!(memory_size(0), pages);
}

fn foreign_pages() {
    let start = ptr::with_exposed_provenance_mut::<u8>(memory_grow(0, 3) * PAGE);
    // SAFETY: the memory has just grown by these pages.
    let theirs = unsafe { slice::from_raw_parts_mut(start, 3 * PAGE) };
    theirs.fill(9);
    let mut blocks = Vec::new();
    while memory_size(0) * PAGE <= start.addr() + 3 * PAGE {
        blocks.push(black_box(vec![1u8; 15 * MIB]));
    }
    assert!(!HEAP.contains(start) && black_box(theirs).iter().all(|&byte| byte == 9));
}

fn arenas() {
    let mut arenas = FrameArenas::new("Frame");
    let mut play = |number: u32| {
        let (frame, scratch) = (arenas.begin(), Scratch::open());
        let costs = scratch.alloc_iter((0..50_000).map(|tile| tile ^ number));
        let kept = frame.alloc_iter(costs.iter().copied().filter(|cost| cost % 2 == 0));
        assert!(kept.len() == 25_000 && kept.iter().all(|cost| cost % 2 == 0));
    };
    (0..3).for_each(&mut play);
    let committed = HEAP.stats().committed;
    (3..50).for_each(&mut play);
    assert_eq!(HEAP.stats().committed, committed);
    assert!(arenas.stats().peak >= 100_000);
}

fn categories() {
    track::set_level(Level::Categories).unwrap();
    let audio = Category::named("Audio");
    let clips = audio.run(|| [100, 100_000, 20 * MIB].map(|size| black_box(vec![0u8; size])));
    track::frame();
    let usage = audio.stats();
    assert_eq!(usage.live_blocks, 3);
    assert!((20 * MIB as u64..21 * MIB as u64).contains(&usage.live_bytes));
    assert!(track::last_frame().unwrap().allocations >= 3);
    drop(clips);
    assert_eq!((audio.stats().live_bytes, audio.stats().frees), (0, 3));
}

/// The blocks are never touched, so the engine needs no memory for them.
fn exhaustion() {
    let mut blocks = Vec::with_capacity(16);
    let error = loop {
        match HEAP.try_alloc(bytes(500 * MIB)) {
            Ok(block) => blocks.push(block),
            Err(error) => break error,
        }
    };
    assert_eq!(error.kind(), HeapErrorKind::OutOfMemory);
    assert!(blocks.iter().any(|block| block.addr().get() > 2048 * MIB));
    // SAFETY: each is live.
    blocks
        .into_iter()
        .for_each(|block| unsafe { HEAP.free(block) });
    assert!(black_box(vec![3u8; 30 * MIB]).ends_with(&[3]));
    HEAP.check().unwrap();
}
