//! Seeded random use of the whole interface, judged by the shadow model.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::NonNull;
use std::sync::Mutex;
use std::{mem, thread};

use larder::track::{self, Category, Level};
use larder::{HeapError, HeapErrorKind};
use larder_testkit::{Block, Rng, Shadow, isolated};

use crate::stats::consistent_stats;
use crate::support::*;

/// Aligned blocks are live by the dozen, and each needs a gap twice as wide among the addresses.
const MOST_ALIGN_SHIFT: usize = if usize::BITS >= 64 { 27 } else { 25 };

struct Live {
    block: Block,
    layout: Layout,
}

/// What all the threads of a test share.
#[derive(Default)]
struct World {
    shadow: Shadow,
    /// Blocks on their way to another thread.
    exchange: Mutex<Vec<Live>>,
    is_limited: bool,
}

struct Player<'a> {
    world: &'a World,
    rng: Rng,
    live: Vec<Live>,
    /// Changes from phase to phase, so that pages fill, empty and change class.
    favourite_size: usize,
    target_count: usize,
}

impl World {
    fn play(&self, rng: Rng, steps: usize) {
        self.play_as(rng, |player| (0..steps).for_each(|_| player.step()));
    }

    fn play_as(&self, rng: Rng, moves: impl FnOnce(&mut Player<'_>)) {
        let mut player = Player {
            world: self,
            rng,
            live: Vec::new(),
            favourite_size: 16,
            target_count: 500,
        };
        moves(&mut player);
        // What is left outlives its thread.
        self.exchange.lock().unwrap().append(&mut player.live);
    }

    fn play_on_threads(&self, rng: &mut Rng, threads: usize, steps: usize) {
        thread::scope(|scope| {
            let rngs = (0..threads).map(|_| rng.split());
            let players = rngs.map(|rng| scope.spawn(move || self.play(rng, steps)));
            for player in players.collect::<Vec<_>>() {
                player.join().unwrap();
            }
        });
        HEAP.check().unwrap();
        consistent_stats();
    }

    fn free(&self, Live { block, layout }: Live, by_address: bool) {
        let start = block.start();
        self.shadow.retire(block).unwrap();
        // SAFETY: the block is live with this layout, and the model has let go of it.
        unsafe {
            match by_address || layout.size() == 0 {
                true => HEAP.free(start),
                false => HEAP.dealloc(start.as_ptr(), layout),
            }
        }
    }

    /// Frees everything, after which nothing may be left in the heap.
    fn finish(self) {
        for live in mem::take(&mut *self.exchange.lock().unwrap()) {
            self.free(live, false);
        }
        assert_eq!(self.shadow.live(), []);
        HEAP.reserve(0).unwrap();
        HEAP.trim();
        HEAP.check().unwrap();
        let stats = consistent_stats();
        assert!(stats.committed < 2 * MIB && stats.huge == 0, "{stats:?}");
    }

    fn expect_limit(&self, error: HeapError) {
        let at_limit = self.is_limited && error.kind() == HeapErrorKind::LimitReached;
        assert!(at_limit, "{error}");
    }
}

impl Player<'_> {
    fn step(&mut self) {
        match self.rng.below(4000) {
            0 => drop(HEAP.trim()),
            1..=2 => HEAP.check().unwrap(),
            3..=4 => {
                self.favourite_size = self.rng.log_uniform(1..=100 * KIB);
                self.target_count = self.rng.log_uniform(1..=2000);
            }
            5..=100 => self.trade(),
            101..=600 if !self.live.is_empty() => self.reallocate(),
            _ if self.rng.below(2 * self.target_count) >= self.live.len() => self.allocate(),
            _ => {
                let live = self.pick();
                self.world.free(live, self.rng.one_in(2));
            }
        }
    }

    fn pick(&mut self) -> Live {
        let index = self.rng.below(self.live.len());
        self.live.swap_remove(index)
    }

    fn size(&mut self) -> usize {
        match self.rng.below(4000) {
            0 => self.rng.within(50 * MIB..=70 * MIB),
            1..=10 => self.rng.log_uniform(MIB..=16 * MIB),
            11..=100 => self.rng.log_uniform(64 * KIB..=MIB),
            101..=300 => (1 << self.rng.within(1..=17)) + self.rng.below(3) - 1,
            301..=1000 => self.rng.log_uniform(KIB..=64 * KIB),
            1001..=2400 => self.favourite_size,
            _ => self.rng.log_uniform(0..=KIB),
        }
    }

    fn align(&mut self) -> usize {
        match self.rng.below(1000) {
            0..=2 => 1 << self.rng.within(17..=MOST_ALIGN_SHIFT),
            3..=150 => 1 << self.rng.within(5..=16),
            _ => 1 << self.rng.within(0..=4),
        }
    }

    fn allocate(&mut self) {
        let layout = layout(self.size(), self.align());
        let zeroed = self.rng.one_in(4);
        let through_global_alloc =
            layout.size() > 0 && !self.world.is_limited && self.rng.one_in(2);
        // SAFETY: `GlobalAlloc` is not given a size of zero.
        let result = unsafe {
            match (through_global_alloc, zeroed) {
                (true, true) => Ok(NonNull::new(HEAP.alloc_zeroed(layout)).unwrap()),
                (true, false) => Ok(NonNull::new(HEAP.alloc(layout)).unwrap()),
                (false, true) => HEAP.try_alloc_zeroed(layout),
                (false, false) => HEAP.try_alloc(layout),
            }
        };
        let start = match result {
            Ok(start) => start,
            Err(error) => return self.world.expect_limit(error),
        };
        let (shadow, align) = (&self.world.shadow, layout.align().max(16));
        // SAFETY: the block is new, and is retired before it is freed.
        let block = unsafe {
            assert!(HEAP.contains(start.as_ptr()) && HEAP.usable_size(start) >= layout.size());
            match zeroed {
                true => shadow.admit_zeroed(start, layout.size(), align),
                false => shadow.admit(start, layout.size(), align),
            }
        };
        let block = block.unwrap_or_else(|fault| panic!("{layout:?}: {fault}"));
        self.live.push(Live { block, layout });
    }

    fn reallocate(&mut self) {
        let Live { block, layout: old } = self.pick();
        let size = match self.rng.one_in(2) {
            true => self.rng.within(old.size() / 2..=old.size() * 3 / 2 + 16),
            false => self.size(),
        };
        let by_address = size.min(old.size()) == 0 || self.world.is_limited || self.rng.one_in(2);
        let realign = by_address && self.rng.one_in(4);
        let new = layout(size, if realign { self.align() } else { old.align() });
        let (shadow, start) = (&self.world.shadow, block.start());
        let contents = shadow.retire(block).unwrap();
        // SAFETY: the block is live with layout `old`; `GlobalAlloc` is not given a size of zero.
        let result = unsafe {
            match by_address {
                true => HEAP.try_realloc(start, new),
                false => Ok(NonNull::new(HEAP.realloc(start.as_ptr(), old, size)).unwrap()),
            }
        };
        let (start, layout) = result.map(|moved| (moved, new)).unwrap_or_else(|error| {
            self.world.expect_limit(error);
            (start, old)
        });
        // SAFETY: the block is live with `layout`, and is retired before it is freed.
        let block = unsafe { shadow.admit_resized(contents, start, layout.size(), layout.align()) };
        let block = block.unwrap_or_else(|fault| panic!("{old:?} to {new:?}: {fault}"));
        self.live.push(Live { block, layout });
    }

    /// Takes some blocks that other threads left, and leaves some.
    fn trade(&mut self) {
        let mut exchange = self.world.exchange.lock().unwrap();
        let given = self.rng.below(self.live.len().min(40) + 1);
        let given = self.live.split_off(self.live.len() - given);
        let taken = self.rng.below(exchange.len().min(80) + 1);
        self.live.extend(exchange.drain(..taken));
        exchange.extend(given);
    }
}

#[test]
fn one_thread_agrees_with_the_model() {
    isolated(|| {
        let world = World::default();
        world.play(Rng::for_test(10), 150_000);
        world.finish();
    });
}

#[test]
fn many_threads_that_trade_blocks_agree_with_the_model() {
    isolated(|| {
        let world = World::default();
        world.play_on_threads(&mut Rng::for_test(11), 8, 25_000);
        world.finish();
    });
}

#[test]
fn short_lived_threads_that_inherit_blocks_agree_with_the_model() {
    isolated(|| {
        let (world, mut rng) = (World::default(), Rng::for_test(12));
        for _ in 0..30 {
            world.play_on_threads(&mut rng, 4, 600);
        }
        world.finish();
    });
}

#[test]
fn threads_at_the_limit_with_a_reserve_agree_with_the_model() {
    isolated(|| {
        const LIMIT: usize = 24 * MIB;
        let world = World {
            is_limited: true,
            ..World::default()
        };
        HEAP.set_limit(Some(LIMIT));
        HEAP.reserve(LIMIT / 2).unwrap();
        world.play_on_threads(&mut Rng::for_test(13), 4, 25_000);
        let stats = HEAP.stats();
        assert!(
            stats.failures > 0 && stats.peak_committed <= LIMIT,
            "{stats:?}"
        );
        world.finish();
    });
}

/// The model's lock orders the threads and so can hide a race. Here nothing orders them but the
/// hand-over of whole batches, and each block's contents show whether it was given out twice.
#[test]
fn threads_that_free_each_others_blocks_at_full_speed_never_share_one() {
    isolated(|| {
        let mailboxes: [Mutex<(u8, Vec<Buffer>)>; 4] = Default::default();
        let swap_batches = |mut rng: Rng| {
            for _ in 0..600 {
                let (size, byte) = (16 << rng.below(6), rng.next_u64() as u8);
                let batch = (0..rng.below(300)).map(|_| Buffer::filled(size, byte));
                let batch = (byte, batch.collect());
                let mailbox = &mailboxes[rng.below(mailboxes.len())];
                let (byte, theirs) = mem::replace(&mut *mailbox.lock().unwrap(), batch);
                assert!(theirs.iter().all(|buffer| buffer.holds(byte)));
                if rng.one_in(2) {
                    theirs.into_iter().for_each(Buffer::free_by_address);
                } else if rng.one_in(50) {
                    HEAP.trim();
                }
            }
        };
        let mut rng = Rng::for_test(14);
        thread::scope(|scope| {
            let rngs = [(); 6].map(|()| rng.split());
            let threads = rngs.map(|rng| scope.spawn(move || swap_batches(rng)));
            threads.into_iter().for_each(|t| t.join().unwrap());
        });
        drop(mailboxes);
        World::default().finish();
    });
}

/// Also changes all that can be set, and hands over to other threads, so the order stays repeatable.
fn steer(player: &mut Player<'_>, depth: usize) {
    let categories = ["First", "Second"].map(Category::named);
    let mut category = categories[0];
    while player.rng.bytes_left() > 0 {
        let (world, rng) = (player.world, &mut player.rng);
        match rng.below(256) {
            0..=3 => {
                let levels = [Level::Off, Level::Categories, Level::Sampled, Level::Full];
                track::set_level(rng.pick(&levels)).unwrap();
            }
            4..=7 => category = rng.pick(&categories),
            8 => track::frame(),
            9 => _ = HEAP.trim(),
            10 => HEAP.check().unwrap(),
            11 => {
                (HEAP.reserve(rng.below(64) * 64 * KIB)).unwrap_or_else(|it| world.expect_limit(it))
            }
            12 if world.is_limited => HEAP.set_limit(Some(rng.log_uniform(256 * KIB..=64 * MIB))),
            13 if depth < 3 => {
                let rng = rng.clone();
                on_a_thread(|| world.play_as(rng, |other| steer(other, depth + 1)));
            }
            14..=16 if depth > 0 => return,
            17..=20 => player.trade(),
            21 => {
                player.favourite_size = rng.log_uniform(1..=100 * KIB);
                player.target_count = rng.log_uniform(1..=500);
            }
            // Filling a page or a cache takes more steps than an input has bytes for.
            22 => {
                let seeded = Rng::new(rng.below(256) as u64);
                let steering = mem::replace(rng, seeded);
                category.run(|| (0..200).for_each(|_| player.step()));
                player.rng = steering;
            }
            _ => category.run(|| player.step()),
        }
    }
}

/// The fuzz target.
pub fn steered(rng: &mut Rng) {
    let world = World {
        is_limited: rng.one_in(3),
        ..World::default()
    };
    world.play_as(rng.clone(), |player| steer(player, 0));
    HEAP.check().unwrap();
    HEAP.set_limit(None);
    world.finish();
    track::set_level(Level::Off).unwrap();
    let totals = track::totals();
    assert_eq!((totals.usage.live_blocks, totals.usage.live_bytes), (0, 0));
    assert_eq!((totals.untracked, totals.faults), (0, 0));
}

#[test]
fn the_fuzz_target_passes_on_seeded_bytes() {
    isolated(|| Rng::rehearse(30, steered));
}
