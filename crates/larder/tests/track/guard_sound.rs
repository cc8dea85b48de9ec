//! Sound programs at the `guard` level: they work, their figures are right, and nothing is reported.

use std::alloc::Layout;
use std::sync::Mutex;
use std::{slice, thread};

use larder::track::{self, Category, Level};
use larder::{Heap, HeapErrorKind};
use larder_testkit::Rng;

use crate::guard::guarded;
use crate::support::*;

/// A block that is full of one byte, to its usable end.
struct Filled(Block, u8);

impl Filled {
    fn new(block: Block, byte: u8) -> Self {
        // SAFETY: the block is live, and this long.
        unsafe { block.start.write_bytes(byte, block.usable() as usize) };
        Self(block, byte)
    }

    #[track_caller]
    fn assert_intact(&self, len: usize) {
        // SAFETY: the block is live, and this much of it has been written.
        let bytes = unsafe { slice::from_raw_parts(self.0.start.as_ptr(), len) };
        assert!(bytes[0] == self.1 && bytes[1..] == bytes[..len - 1]);
    }
}

fn step(rng: &mut Rng, shared: &Mutex<Vec<Filled>>) {
    let most = if rng.one_in(200) { 3 * MIB } else { 70 * KIB };
    let (size, byte) = (rng.log_uniform(1..=most), rng.next_u64() as u8);
    let taken = {
        let mut blocks = shared.lock().unwrap();
        let index = rng.below(600);
        (index < blocks.len()).then(|| blocks.swap_remove(index))
    };
    let block = match taken {
        Some(mut old) => {
            let len = old.0.usable() as usize;
            old.assert_intact(len);
            let size = match rng.below(4) {
                0 => return old.0.free_by_address(),
                1 => return,
                2 => len + rng.below(40),
                _ => size,
            };
            old.0.resize(size);
            old.assert_intact(len.min(size));
            assert_eq!(old.0.usable(), size as u64);
            old.0
        }
        None => {
            let align = 1 << rng.log_uniform(1..=18);
            let zeros = Filled(
                Block::zeroed(Layout::from_size_align(size, align).unwrap()),
                0,
            );
            assert!(zeros.0.start.addr().get().is_multiple_of(align));
            zeros.assert_intact(size);
            zeros.0
        }
    };
    let block = Filled::new(block, byte);
    shared.lock().unwrap().push(block);
}

#[test]
fn random_work_on_several_threads_is_never_reported() {
    guarded(|| {
        let (mut rng, category) = (Rng::for_test(8), Category::named("Random"));
        let shared = &Mutex::new(Vec::with_capacity(1000));
        thread::scope(|scope| {
            for mut rng in [(); 3].map(|()| rng.split()) {
                scope.spawn(move || {
                    for round in 0..8000 {
                        category.run(|| step(&mut rng, shared));
                        match round % 2000 {
                            500 => HEAP.check().unwrap(),
                            1999 => _ = HEAP.trim(),
                            _ => {}
                        }
                    }
                });
            }
        });
        let mut blocks = shared.lock().unwrap();
        let bytes = blocks.iter().map(|block| block.0.usable()).sum();
        assert_eq!(live(category), (blocks.len() as u64, bytes));
        assert_eq!(category.stats().requested_bytes, bytes);
        assert_eq!(site_sum(category, |site| site.live_bytes), bytes);
        blocks.clear();
        assert_holds_nothing(category);
    });
}

#[test]
fn blocks_from_before_keep_counting_and_are_guarded_once_resized() {
    at_each(LEVELS, |_| {
        collect_faults();
        let category = Category::named("Early");
        let blocks = SIZES.map(|size| [(); 2].map(|()| Block::of(category, size)));
        set_level(Level::Guard);
        for ([_freed, mut resized], size) in blocks.into_iter().zip(SIZES) {
            assert!(resized.usable() >= size as u64);
            resized.resize(size + 1);
            assert_eq!(resized.usable(), size as u64 + 1);
        }
        assert_holds_nothing(category);
        assert_eq!(take_faults(), []);
    });
}

#[test]
fn extreme_requests_are_served_or_refused_in_their_own_terms() {
    guarded(|| {
        for align in [1 << 21, 1 << 26, Heap::MAX_ALIGN] {
            let block = Block::try_new(Layout::from_size_align(100, align).unwrap()).unwrap();
            assert!(block.start.addr().get().is_multiple_of(align));
            Filled::new(block, 1).0.resize(50);
        }
        let mut block = Filled::new(Block::new(100), 1);
        for size in [isize::MAX as usize - 8, isize::MAX as usize - MIB] {
            let error = block.0.try_resize(size).unwrap_err();
            assert_eq!(
                (error.kind(), error.size()),
                (HeapErrorKind::TooLarge, size)
            );
        }
        block.assert_intact(100);
    });
}

#[test]
fn a_block_that_grows_by_small_steps_seldom_moves() {
    guarded(|| {
        let (mut block, mut moves) = (Block::new(MIB), 0);
        for size in (MIB..4 * MIB).step_by(KIB) {
            let before = block.start;
            block.resize(size);
            moves += usize::from(block.start != before);
        }
        assert!(moves < 16, "{moves}");
    });
}

#[test]
fn the_quarantine_is_bounded_and_yields_to_the_limit() {
    static SPARE: Mutex<Option<Block>> = Mutex::new(None);

    guarded(|| {
        let before = HEAP.stats().committed;
        (0..4000).for_each(|_| drop(Block::new(50_000)));
        assert!(HEAP.stats().committed < before + 32 * MIB);

        HEAP.set_limit(Some(before + 12 * MIB));
        (0..20).for_each(|_| drop(Block::new(8 * MIB)));
        *SPARE.lock().unwrap() = Some(Block::new(8 * MIB));
        HEAP.set_low_memory_handler(Some(|_| SPARE.lock().unwrap().take().is_some()));
        let _block = Block::new(8 * MIB);
        assert_eq!(HEAP.stats().failures, 0);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_fork_beside_busy_threads_is_still_guarded() {
    guarded(|| {
        let churn = |number| drop(Block::new(100 + number * 5000));
        beside(2, churn, || {
            for _ in 0..10 {
                let status = status_of_fork(|| {
                    let block = Block::new(10);
                    // SAFETY: the byte is in the red zone.
                    unsafe { block.start.add(10).write_volatile(0) };
                    drop(block);
                    HEAP.trim();
                    assert_eq!(take_fault().kind(), track::FaultKind::Overflow);
                });
                assert_eq!(status, 0);
            }
        });
    });
}

#[test]
fn a_fault_handler_may_resize_and_free_the_programs_blocks() {
    static LOG: Mutex<Vec<u64>> = Mutex::new(Vec::new());

    guarded(|| {
        let category = Category::named("Log");
        category.run(|| LOG.lock().unwrap().push(0));
        track::set_fault_handler(Some(|_| LOG.lock().unwrap().extend([1; 100])));
        // SAFETY: this level checks the address.
        (0..3).for_each(|_| unsafe { HEAP.free(std::ptr::NonNull::dangling()) });
        collect_faults();
        assert_eq!(std::mem::take(&mut *LOG.lock().unwrap()).len(), 301);
        assert_holds_nothing(category);
    });
}
