//! Frame data in components: one system gives each entity a new list, and a later one reads them all.

use bench_kit::requests::{Rng, Sizes};
use bench_kit::worker::{Case, Figures};
use larder::collections::CollectIn;
use larder::frame::FrameArenas;
use larder::{ArenaHandle, Handles};
use std::hint::black_box;

use crate::placement::{self, Round};

/// Source values read at each position.
const STEPS: usize = 1 << 22;

/// Where a frame's lists live, and what a component keeps of one.
trait Memory {
    type List: Default;

    fn new() -> Self;
    fn begin(&mut self);
    fn copy(&self, ids: &[u32]) -> Self::List;
    fn collect(&self, ids: impl Iterator<Item = u32>) -> Self::List;
    fn read<'a>(&'a self, list: &'a Self::List) -> &'a [u32];
}

impl Memory for FrameArenas {
    type List = ArenaHandle<[u32]>;

    fn new() -> Self {
        Self::new("Frame")
    }

    fn begin(&mut self) {
        self.begin();
    }

    #[inline(always)]
    fn copy(&self, ids: &[u32]) -> Self::List {
        self.store_slice(ids)
    }

    #[inline(always)]
    fn collect(&self, ids: impl Iterator<Item = u32>) -> Self::List {
        ids.collect_in(self).into()
    }

    #[inline(always)]
    fn read<'a>(&'a self, list: &'a Self::List) -> &'a [u32] {
        self.get(list).expect("this frame's")
    }
}

/// The global allocator. A list is freed when the next frame's replaces it.
struct Heap;

impl Memory for Heap {
    type List = Vec<u32>;

    fn new() -> Self {
        Self
    }

    fn begin(&mut self) {}

    #[inline(always)]
    fn copy(&self, ids: &[u32]) -> Self::List {
        ids.to_vec()
    }

    #[inline(always)]
    fn collect(&self, ids: impl Iterator<Item = u32>) -> Self::List {
        ids.collect()
    }

    #[inline(always)]
    fn read<'a>(&'a self, list: &'a Self::List) -> &'a [u32] {
        list
    }
}

struct World<M: Memory, const IS_FILTERED: bool> {
    memory: M,
    /// What each entity's list is made from.
    sources: Vec<Vec<u32>>,
    lists: Vec<M::List>,
}

impl<M: Memory, const IS_FILTERED: bool> Round for World<M, IS_FILTERED> {
    #[inline(always)]
    fn run(&mut self) {
        self.memory.begin();
        let memory = black_box(&self.memory);
        for (list, ids) in self.lists.iter_mut().zip(&self.sources) {
            *list = match IS_FILTERED {
                true => memory.collect(ids.iter().copied().filter(|id| !id.is_multiple_of(8))),
                false => memory.copy(ids),
            };
        }
        let (memory, lists) = black_box((&self.memory, &self.lists));
        let all = lists.iter().map(|list| memory.read(list));
        black_box(all.flatten().fold(0u32, |sum, &id| sum.wrapping_add(id)));
    }
}

fn time<M: Memory, const IS_FILTERED: bool>(entities: usize, lens: Sizes, scale: usize) -> Figures {
    let mut rng = Rng::with_seed(1);
    let source = |_| {
        let first = rng.u32(..1 << 20);
        Vec::from_iter(first..first + lens.draw(&mut rng))
    };
    let world = World::<M, IS_FILTERED> {
        memory: M::new(),
        sources: (0..entities).map(source).collect(),
        lists: (0..entities).map(|_| M::List::default()).collect(),
    };
    let steps: usize = world.sources.iter().map(Vec::len).sum();
    placement::time(world, scale * STEPS / steps, entities)
}

fn cases<M: Memory>() -> Vec<Case> {
    const SHORT: Sizes = Sizes(&[(1.0, 1, 64)]);
    const LONG: Sizes = Sizes(&[(1.0, 1 << 10, 16 << 10)]);
    let case = |name, run| Case { name, run };
    vec![
        case("handle-collect", |scale| {
            time::<M, true>(2000, SHORT, scale)
        }),
        case("handle-copy", |scale| time::<M, false>(2000, SHORT, scale)),
        case("handle-long", |scale| time::<M, true>(16, LONG, scale)),
    ]
}

pub fn larder() -> Vec<Case> {
    cases::<FrameArenas>()
}

pub fn heap() -> Vec<Case> {
    cases::<Heap>()
}
