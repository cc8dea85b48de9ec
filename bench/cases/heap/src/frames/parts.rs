//! What the games are made of.

use crate::block::{Block, Slot, empty_slots};
use bench_kit::clock::time;
use bench_kit::requests::{Rng, Sizes};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::{hint::black_box, iter::Cycle, slice, thread};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
pub const OBJECTS: Sizes = Sizes(&[(99.0, 16, 1 << 10), (1.0, 1 << 10, 32 << 10)]);

/// Blocks whose sizes follow one distribution.
pub struct Set {
    slots: &'static mut [Slot],
    count: usize,
    bytes: usize,
    sizes: Cycle<slice::Iter<'static, u32>>,
    rng: Rng,
}

impl Set {
    /// An empty set that can grow to `most` bytes.
    pub fn new(sizes: Sizes, most: usize, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let sizes = sizes.totalling(&mut rng, (4 * most).max(16 * MIB) as u64);
        Self {
            slots: empty_slots(sizes.len()),
            count: 0,
            bytes: 0,
            sizes: sizes.iter().cycle(),
            rng,
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn grow_to(&mut self, bytes: usize) {
        while self.bytes < bytes {
            let size = *self.sizes.next().expect("a cycle never ends");
            self.slots[self.count] = Some(Block::new(size));
            self.count += 1;
            self.bytes += size as usize;
        }
    }

    /// Frees the newest blocks.
    pub fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes {
            self.free_newest();
        }
    }

    /// Frees blocks at random.
    pub fn thin_to(&mut self, bytes: usize) {
        while self.bytes > bytes {
            let chosen = self.rng.usize(..self.count);
            self.slots.swap(chosen, self.count - 1);
            self.free_newest();
        }
    }

    fn free_newest(&mut self) {
        self.count -= 1;
        let block = self.slots[self.count].take().expect("a live block");
        self.bytes -= block.size();
    }
}

/// What every frame does: it makes temporaries, fills lists, and replaces a few lasting entities.
pub struct Routine {
    temporaries: Set,
    entities: Set,
}

impl Routine {
    const TEMPORARIES: usize = 512 * KIB;
    const ENTITIES: usize = 8 * MIB;

    pub fn new() -> Self {
        let mut entities = Set::new(OBJECTS, Self::ENTITIES, 1);
        entities.grow_to(Self::ENTITIES);
        Self {
            temporaries: Set::new(OBJECTS, Self::TEMPORARIES, 2),
            entities,
        }
    }

    pub fn frame(&mut self) {
        self.temporaries.grow_to(Self::TEMPORARIES);
        let lists = [4, 16, 64, 128].map(|kib| list_of(kib * KIB));
        self.entities.thin_to(Self::ENTITIES - 32 * KIB);
        self.entities.grow_to(Self::ENTITIES);
        drop(lists);
        self.temporaries.shrink_to(0);
    }
}

/// A buffer that was doubled until it held `bytes`, as a vector is.
pub fn list_of(bytes: usize) -> Block {
    let mut list = Block::new(black_box(64));
    extend(&mut list, bytes);
    list
}

pub fn extend(list: &mut Block, bytes: usize) {
    while list.size() < bytes {
        list.double();
    }
}

/// A thread that sleeps until it is handed a job.
pub struct Worker<Job> {
    jobs: SyncSender<Job>,
    done: Receiver<(Job, f64)>,
}

impl<Job: Send + 'static> Worker<Job> {
    pub fn spawn(mut work: impl FnMut(&mut Job) + Send + 'static) -> Self {
        let ((jobs, queue), (finish, done)) = (sync_channel(1), sync_channel(1));
        thread::spawn(move || {
            for mut job in queue {
                let ns = time(|| work(&mut job));
                finish.send((job, ns)).expect("the game is running");
            }
        });
        Self { jobs, done }
    }

    pub fn start(&self, job: Job) {
        self.jobs.send(job).expect("the worker is running");
    }

    /// The job, and the nanoseconds that it took. Waking the threads is not counted.
    pub fn finish(&self) -> (Job, f64) {
        self.done.recv().expect("the worker is running")
    }
}
