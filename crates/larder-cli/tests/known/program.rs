//! Seeded programs: every call that a small game makes, written out before it runs.

use std::collections::VecDeque;

use larder_testkit::Rng;

pub const KIB: usize = 1 << 10;
pub const CATEGORIES: usize = 24;

// The lines that allocate, each a function of its own.
pub const WORLD: usize = 0;
pub const RESPAWN: usize = 1;
pub const LABEL: usize = 2;
pub const JOB: usize = 3;
pub const BULLET: usize = 4;
pub const SPIKE: usize = 5;
pub const LEVEL: usize = 6;
pub const CACHE: usize = 7;
pub const LOAD: usize = 8;
/// This line and all after it leak.
pub const LEAK: usize = 9;
pub const LINES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leak {
    Steady,
    /// Only in the last frames.
    Late,
    /// Each of many lines leaks once.
    Spread,
    /// Each of many categories leaks once.
    OverCategories,
    EachLevel,
    Bursts,
    /// One buffer that is replaced by a larger one.
    Buffer,
}

pub const LEAKS: [Leak; 7] = [
    Leak::Steady,
    Leak::Late,
    Leak::Spread,
    Leak::OverCategories,
    Leak::EachLevel,
    Leak::Bursts,
    Leak::Buffer,
];

/// Its size is one of the heap's classes, so that its usable bytes are known.
#[derive(Clone, Copy)]
pub struct Block {
    pub line: usize,
    pub category: usize,
    pub size: usize,
}

/// With the index of a block.
#[derive(Clone, Copy)]
pub enum Call {
    Allocate(usize),
    Free(usize),
}

pub enum Step {
    /// The calls of each thread, which run side by side. The first thread marks the frames.
    Calls(Vec<Vec<Call>>),
    Mark(String),
    EndFrame,
}

#[derive(Default)]
pub struct Program {
    pub threads: usize,
    pub blocks: Vec<Block>,
    pub steps: Vec<Step>,
    pub leak: Option<Leak>,
    /// What leaks in all.
    pub leaked: u64,
    /// What else is gained after start-up, and kept: a cache, a level, one load.
    pub gained: u64,
}

impl Program {
    fn call(&mut self, thread: usize, call: Call) {
        if !matches!(self.steps.last(), Some(Step::Calls(_))) {
            self.synchronise();
        }
        if let Some(Step::Calls(threads)) = self.steps.last_mut() {
            threads[thread].push(call);
        }
    }

    /// Later calls come after all earlier ones, on whatever thread.
    fn synchronise(&mut self) {
        self.steps.push(Step::Calls(vec![Vec::new(); self.threads]));
    }

    fn allocate(&mut self, thread: usize, line: usize, category: usize, size: usize) -> usize {
        let index = self.blocks.len();
        self.blocks.push(Block {
            line,
            category,
            size,
        });
        self.call(thread, Call::Allocate(index));
        match line {
            LEAK.. => self.leaked += size as u64,
            CACHE | LOAD => self.gained += size as u64,
            _ => {}
        }
        index
    }

    fn several(&mut self, count: usize, line: usize, category: usize, size: usize) -> Vec<usize> {
        Vec::from_iter((0..count).map(|_| self.allocate(0, line, category, size)))
    }

    fn free(&mut self, thread: usize, blocks: impl IntoIterator<Item = usize>) {
        (blocks.into_iter()).for_each(|block| self.call(thread, Call::Free(block)));
    }

    /// All threads hold a little in every category at one moment, and free each other's.
    fn spike(&mut self, size: usize) {
        self.synchronise();
        let held = Vec::from_iter((0..self.threads).map(|thread| {
            Vec::from_iter((0..CATEGORIES).map(|it| self.allocate(thread, SPIKE, it, size)))
        }));
        self.synchronise();
        for (thread, blocks) in held.into_iter().rev().enumerate() {
            self.free(thread, blocks);
        }
    }

    pub fn generate(rng: &mut Rng, leak: Option<Leak>) -> Self {
        let mut this = Self {
            threads: rng.pick(&[1, 2, 6]),
            leak,
            ..Self::default()
        };
        // With one category, as in a program that nobody recompiled, all falls on one counter.
        let categories = rng.pick(&[1, 4]);
        let category = [(); LINES].map(|()| rng.below(categories));
        let frames = rng.within(200..=320);
        let levels = match leak == Some(Leak::EachLevel) {
            // A leak shows in three steps that neither the cache nor the load has a part in.
            true => rng.within(9..=12),
            false if rng.one_in(2) => rng.within(5..=8),
            false => 0,
        };
        let has_marks = !rng.one_in(3);
        let (labels, jobs, bullets) = (rng.within(10..=60), rng.below(6), rng.within(2..=6));
        let respawns = rng.pick(&[0, 6]);
        let spike_at = rng.below(frames * 3 / 2);
        let cache_until = rng.pick(&[0, frames / 8, frames / 3]);
        let load_at = rng.within(frames / 8..=frames * 2);
        let leaks_from = frames - rng.within(frames / 16..=frames / 3);
        let leaker = rng.below(this.threads);

        let mut world = this.several(1500, WORLD, category[WORLD], 128);
        let mut shots = VecDeque::from(this.several(32, BULLET, category[BULLET], 80));
        let (mut level, mut leaked) = (Vec::new(), Vec::new());
        this.steps.push(Step::EndFrame);
        for frame in 0..frames {
            let number = frame * levels / frames;
            let starts_level = levels > 0 && (frame == 0 || (frame - 1) * levels / frames < number);
            if starts_level {
                this.free(0, std::mem::take(&mut level));
                this.steps.push(match has_marks {
                    true => Step::Mark(format!("loading {number}")),
                    false => Step::EndFrame,
                });
                level = this.several(rng.within(10..=60), LEVEL, category[LEVEL], 16 * KIB);
                let loaded = has_marks.then(|| Step::Mark(format!("level {number} loaded")));
                this.steps.extend(loaded);
            }
            for _ in 0..labels + rng.below(4) {
                let label = this.allocate(0, LABEL, category[LABEL], 48);
                this.free(0, [label]);
            }
            for thread in (1..this.threads).flat_map(|it| [it].repeat(jobs)) {
                let job = this.allocate(thread, JOB, category[JOB], 2 * KIB);
                this.free(thread, [job]);
            }
            this.free(0, shots.drain(..bullets));
            shots.extend(this.several(bullets, BULLET, category[BULLET], 80));
            for _ in 0..respawns {
                let place = rng.below(world.len());
                this.free(0, [world[place]]);
                world[place] = this.allocate(0, RESPAWN, category[WORLD], 128);
            }
            this.several(
                usize::from(frame < cache_until),
                CACHE,
                category[CACHE],
                4 * KIB,
            );
            this.several(
                40 * usize::from(frame == load_at),
                LOAD,
                category[LOAD],
                64 * KIB,
            );

            let each = |times: usize| (frame + 1) * times / frames > frame * times / frames;
            let (line, home) = (LEAK + leaked.len() % (LINES - LEAK), category[LEAK]);
            let (count, line, home, size) = match leak {
                Some(Leak::Steady) => (8, LEAK, home, 256),
                Some(Leak::Late) if frame >= leaks_from => (4, LEAK, home, 8 * KIB),
                Some(Leak::Spread) if each(LINES - LEAK) => (1, line, home, 128 * KIB),
                Some(Leak::OverCategories) if each(CATEGORIES) => {
                    (1, LEAK, leaked.len(), 128 * KIB)
                }
                Some(Leak::EachLevel) if starts_level && frame > 0 => (50, LEAK, home, KIB),
                Some(Leak::Bursts) if rng.one_in(8) => (rng.within(8..=24), LEAK, home, 2 * KIB),
                Some(Leak::Buffer) if each(12) => {
                    let size = std::mem::take(&mut this.leaked) as usize + 128 * KIB;
                    this.free(leaker, leaked.pop());
                    (1, LEAK, home, size)
                }
                _ => (0, 0, 0, 0),
            };
            leaked.extend((0..count).map(|_| this.allocate(leaker, line, home, size)));
            if frame == spike_at {
                this.spike(rng.pick(&[8 * KIB, 28 * KIB]));
            }
            this.steps.push(Step::EndFrame);
        }
        this.gained += (level.len() * 16 * KIB) as u64;
        if rng.one_in(2) {
            this.free(0, [world, level, leaked].concat());
        }
        this
    }
}
