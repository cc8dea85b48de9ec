//! They run in this order, in one process.

use std::alloc::Layout;
use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use larder::track::{self, Category, Level};
use larder::{Arena, Heap, HeapErrorKind, Scratch};
use larder_testkit::{Rng, Shadow};

use crate::console::{self, BYTES, COMMITTED, NOW_MS, START};

#[global_allocator]
static HEAP: Heap = Heap::new();

const MIB: usize = 1 << 20;

pub const ALL: [(&str, fn()); 6] = [
    ("free memory ages by the provider's clock", ageing),
    ("a full block gives a refusal, and recovers", exhaustion),
    ("threads use only the provider's memory", random_use),
    ("categories count exactly, across threads", categories),
    ("threads are counted without a fault", random_use),
    ("threads that end leave nothing behind", thread_churn),
];

fn is_provided(start: usize, size: usize) -> bool {
    let first = START.load(Relaxed);
    first <= start && start + size <= first + BYTES
}

/// Unlike the end of a scope, joining waits for the threads' destructors.
fn on_threads<T: Send, const N: usize>(work: impl Fn(usize) -> T + Sync) -> [T; N] {
    let work = &work;
    thread::scope(|scope| {
        std::array::from_fn(|index| scope.spawn(move || work(index)))
            .map(|thread| thread.join().unwrap())
    })
}

fn ageing() {
    let play = |frames, frame_ms| {
        for _ in 0..frames {
            NOW_MS.fetch_add(frame_ms, Relaxed);
            (0..1000).for_each(|_| drop(black_box(Box::new(1))));
        }
    };
    drop(black_box(Vec::from_iter((0..40).map(|_| vec![1u8; MIB]))));
    play(500, 0);
    assert!(HEAP.stats().committed > 40 * MIB);
    play(500, 20);
    assert!(HEAP.stats().committed < 8 * MIB, "{:?}", HEAP.stats());
    assert_eq!(COMMITTED.load(Relaxed) < 8 * MIB, console::has_pages());
}

fn random_use() {
    let shadow = Shadow::new();
    let left: [Vec<_>; 3] = on_threads(|index| {
        let mut rng = Rng::new(10 * track::level() as u64 + index as u64);
        let mut slots = Vec::from_iter((0..100).map(|_| None));
        for step in 0..3000 {
            let (size, slot) = match step % 500 {
                0 => (15 * MIB, 0),
                _ => (rng.log_uniform(1..=200_000), rng.below(100)),
            };
            let align = 1 << rng.below(12);
            if let Some(old) = slots[slot].take() {
                let start = larder_testkit::Block::start(&old);
                shadow.retire(old).unwrap();
                // SAFETY: the block was live until now.
                unsafe { HEAP.free(start) };
            }
            let layout = Layout::from_size_align(size, align).unwrap();
            let start = HEAP.try_alloc_zeroed(layout).unwrap();
            assert!(is_provided(start.addr().get(), size));
            // SAFETY: the block is live until it is retired.
            slots[slot] = Some(unsafe { shadow.admit_zeroed(start, size, align) }.unwrap());
            if step % 500 == 250 {
                NOW_MS.fetch_add(1000, Relaxed);
                HEAP.trim();
            }
        }
        slots
    });
    for block in left.into_iter().flatten().flatten() {
        let start = block.start();
        shadow.retire(block).unwrap();
        // SAFETY: the block was live until now.
        unsafe { HEAP.free(start) };
    }
    HEAP.check().unwrap();
    assert_eq!(track::totals().faults, 0);
}

fn categories() {
    track::set_level(Level::Categories).unwrap();
    let all = ["Audio", "Physics"].map(Category::named);
    let blocks: [Vec<_>; 4] = on_threads(|index| {
        let mut blocks = Vec::with_capacity(1001);
        all[index % 2].run(|| {
            blocks.extend((0..1000).map(|_| black_box(vec![0u8; 64 << (index % 2)])));
            blocks.push(black_box(vec![0u8; MIB]));
        });
        blocks
    });
    let live = || all.map(|it| (it.stats().live_blocks, it.stats().live_bytes as usize));
    let expected = [64_000, 128_000].map(|small| (2002, 2 * (small + MIB)));
    assert_eq!(live(), expected);
    drop(blocks);
    assert_eq!(live(), [(0, 0); 2]);
}

fn thread_churn() {
    HEAP.trim();
    let before = HEAP.stats().committed;
    for _ in 0..200 {
        on_threads::<_, 1>(|_| {
            assert!(is_provided(
                Scratch::open().alloc_iter(0..9000u32).as_ptr().addr(),
                36_000
            ));
            assert_eq!(HEAP.stats().threads, 2);
        });
        assert_eq!(HEAP.stats().threads, 1);
    }
    HEAP.trim();
    assert!(HEAP.stats().committed < before + MIB);
}

/// It comes before the tests with threads, after which the free addresses would lie anywhere.
fn exhaustion() {
    track::set_level(Level::Categories).unwrap();
    larder::scope!("Level");
    let mut blocks = Vec::with_capacity(256);
    // Each size can have what the one before it gave back.
    for (size, least) in [(MIB, 180), (30 * MIB, 3), (MIB, 180)] {
        let error = loop {
            match HEAP.try_alloc(Layout::array::<u8>(size).unwrap()) {
                Ok(block) => blocks.push(block),
                Err(error) => break error,
            }
        };
        assert_eq!(error.kind(), HeapErrorKind::OutOfMemory);
        assert!(blocks.len() >= least, "{} of {size} bytes", blocks.len());
        for block in blocks.drain(..) {
            assert!(is_provided(block.addr().get(), size));
            // SAFETY: each is live.
            unsafe { HEAP.free(block) };
        }
    }
    HEAP.check().unwrap();
    track::set_level(Level::Off).unwrap();
}
