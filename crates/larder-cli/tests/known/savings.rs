//! Seeded programs that record themselves, and waste memory in each of four ways.

use std::alloc::{GlobalAlloc, Layout};
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, slice, thread};

use larder::Arena;
use larder::arena::BlockArena;
use larder::track::{self, Category, Level, Recording};
use larder_capture::{Analysis, Capture, Change};
use larder_testkit::{Rng, this_test};

static HEAP: larder::Heap = larder::Heap::new();

const PROGRAMS: usize = 3;
/// Tells a child which program to record, and where.
const ORDER: &str = "LARDER_TEST_WASTE";

/// A number of blocks of one size.
#[derive(Clone, Copy, Debug)]
struct Blocks {
    count: usize,
    size: usize,
}

#[derive(Debug)]
struct Program {
    /// A tenth of each is written.
    reserved: Blocks,
    copies: Blocks,
    lost: Blocks,
    /// One in `stride` of them survives.
    thinned: Blocks,
    stride: usize,
}

struct Block(*mut u8, usize);

impl Block {
    /// Each way of wasting has a category, so the test needs no names of functions.
    fn new(category: &str, size: usize) -> Self {
        let layout = Layout::from_size_align(size, 16).unwrap();
        // SAFETY: no block is empty.
        let start = Category::named(category).run(|| unsafe { HEAP.alloc_zeroed(layout) });
        Self(black_box(start), size)
    }

    fn filled(self, len: usize, seed: u64) -> Self {
        // SAFETY: the block is zeroed, and its own.
        let bytes = unsafe { slice::from_raw_parts_mut(self.0, self.1) };
        for (number, row) in (seed..).zip(bytes[..len].chunks_mut(100)) {
            row.fill(number as u8 % 100);
        }
        self
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it came from `new`, with this layout.
        unsafe { HEAP.dealloc(self.0, Layout::from_size_align(self.1, 16).unwrap()) };
    }
}

impl Blocks {
    fn bytes(self) -> usize {
        self.count * self.size
    }

    fn make(self, category: &str) -> impl Iterator<Item = Block> {
        (0..self.count).map(move |_| Block::new(category, self.size))
    }
}

impl Program {
    fn generate(rng: &mut Rng) -> Self {
        let mut blocks = |counts, size: usize| Blocks {
            count: rng.within(counts),
            size: size + rng.below(size),
        };
        Self {
            reserved: blocks(1..=2, 6 << 20),
            copies: blocks(2..=5, 100_000),
            lost: blocks(300..=900, 600),
            thinned: Blocks {
                size: 64 << rng.below(3),
                count: 20_000,
            },
            stride: 8 + rng.below(32),
        }
    }

    /// By category, the bytes that can be saved.
    fn truth(&self) -> [(&'static str, usize); 4] {
        let freed = self.thinned.count - self.thinned.count.div_ceil(self.stride);
        [
            ("copies", self.copies.bytes() - self.copies.size),
            ("lost", self.lost.bytes()),
            (
                "reserved",
                self.reserved.count * (self.reserved.size - self.reserved.size / 10),
            ),
            ("thinned", freed * self.thinned.size),
        ]
    }

    fn record(&self, path: &Path) {
        track::set_level(Level::Full).unwrap();
        let recording = Recording::start(path).unwrap();
        let sparsely = |block: Block| block.filled(self.reserved.size / 10, 1);
        let reserved = Vec::from_iter(self.reserved.make("reserved").map(sparsely));
        let alike = |block: Block| block.filled(self.copies.size, 2);
        let copies = Vec::from_iter(self.copies.make("copies").map(alike));
        let unlike = |(seed, block): (_, Block)| block.filled(self.copies.size, seed);
        let different = Vec::from_iter((3..).zip(self.copies.make("different")).map(unlike));
        self.lost.make("lost").for_each(std::mem::forget);
        let mut thinned = Vec::from_iter(self.thinned.make("thinned").map(Some));
        let is_freed = |(index, _): &(usize, _)| index % self.stride != 0;
        (thinned.iter_mut().enumerate().filter(is_freed)).for_each(|(_, it)| *it = None);
        // Only an arena points to these, and they are never freed.
        let arena = BlockArena::new();
        for block in self.lost.make("kept") {
            arena.alloc(std::mem::ManuallyDrop::new(block).0);
        }

        let deadline = Instant::now() + Duration::from_secs(120);
        let is_found = |found: &[(String, u64)], (name, truth): (&str, usize)| {
            // What was never written is known when it is freed.
            name == "reserved" || found.iter().any(|it| it.0 == name && is_near(it.1, truth))
        };
        while Instant::now() < deadline {
            let found = savings(path);
            if self.truth().into_iter().all(|it| is_found(&found, it)) {
                break;
            }
            track::frame();
            thread::sleep(Duration::from_millis(50));
        }
        track::frame();
        drop((reserved, copies, different, thinned));
        recording.finish().unwrap();
    }
}

fn is_near(bytes: u64, truth: usize) -> bool {
    (truth / 4 * 3..=truth).contains(&(bytes as usize))
}

/// By category. Each is of the kind that its category plants.
fn savings(path: &Path) -> Vec<(String, u64)> {
    let capture = Capture::open(path).unwrap();
    let advice = Analysis::new(&capture).advise(100).advice.into_iter();
    let mut found = Vec::from_iter(advice.filter(|it| it.saves_bytes > 0).map(|advice| {
        let category = advice.origins[0].category.clone();
        let planted_in = match advice.change {
            Change::Untouched { .. } => "reserved",
            Change::Duplicate { .. } => "copies",
            Change::Unreachable { .. } => "lost",
            _ => "thinned",
        };
        assert_eq!(category, planted_in, "{advice:#?}");
        (category, advice.saves_bytes)
    }));
    found.sort_unstable();
    found
}

#[test]
#[ignore = "needs several seconds"]
fn each_way_of_wasting_memory_is_found_and_nothing_else() {
    let mut rng = Rng::for_test(3);
    let programs = Vec::from_iter((0..PROGRAMS).map(|_| Program::generate(&mut rng)));
    if let Ok(order) = env::var(ORDER) {
        let (index, path) = order.split_once(' ').unwrap();
        return programs[index.parse::<usize>().unwrap()].record(path.as_ref());
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("game.larder");
    for (index, program) in programs.iter().enumerate() {
        let order = format!("{index} {}", path.display());
        let output = this_test()
            .env(ORDER, order)
            .env_remove("LARDER_TRACK")
            .output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
        let found = savings(&path);
        assert_eq!(found.len(), 4, "{found:?} in {program:?}");
        for (found, (name, truth)) in found.iter().zip(program.truth()) {
            assert!(
                found.0 == name && is_near(found.1, truth),
                "{found:?} in {program:?}"
            );
        }
    }
}
