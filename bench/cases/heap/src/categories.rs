//! Work that changes its category every few allocations.

use crate::block::{Block, empty_slots, fill, replace};
use crate::churn::MIXED;
use bench_kit::clock::{time, time_rounds};
use bench_kit::memory::{peak_resident_mib, table};
use bench_kit::requests::{Replacement, Rng, Sizes};
use bench_kit::worker::{Case, Figures};

const SMALL: Sizes = Sizes(&[(1.0, 16, 512)]);
const SMALL_BLOCKS: usize = 20_000;
/// Requests between two changes of category.
const STINT: usize = 4;

/// A category of the worker's tracker.
pub trait Category: Copy + 'static {
    /// A different one for each number.
    fn numbered(number: usize) -> Self;
    /// Counts the work's allocations under it.
    fn run(self, work: impl FnOnce());
}

/// For an allocator that tracks nothing.
#[derive(Clone, Copy)]
pub struct Untracked;

impl Category for Untracked {
    fn numbered(_: usize) -> Self {
        Self
    }

    #[inline(always)]
    fn run(self, work: impl FnOnce()) {
        work();
    }
}

/// The cases, on a worker's kind of category.
#[rustfmt::skip]
pub fn category_cases<C: Category>() -> [Case; 5] {
    [
        Case { name: "switch-16-categories", run: |scale| switch::<C>(16, scale) },
        Case { name: "switch-200-categories", run: |scale| switch::<C>(200, scale) },
        Case { name: "cross-2-categories", run: cross::<C> },
        Case { name: "churn-16-categories", run: |scale| churn::<C>(16, scale) },
        Case { name: "churn-200-categories", run: |scale| churn::<C>(200, scale) },
    ]
}

/// Each category in turn replaces a few of its own blocks.
fn switch<C: Category>(count: usize, scale: usize) -> Figures {
    let (rng, each) = (&mut Rng::with_seed(1), SMALL_BLOCKS / count);
    let categories = &*table(count, C::numbered);
    let requests = &*table(160_000, |turn| Replacement {
        slot: (turn / STINT % count * each + rng.usize(..each)) as u32,
        size: SMALL.draw(rng),
    });
    let slots = empty_slots(SMALL_BLOCKS);
    for (category, own) in categories.iter().zip(slots.chunks_mut(each)) {
        category.run(|| own.fill_with(|| Some(Block::new(SMALL.draw(rng)))));
    }
    let round = time_rounds(12 * scale, || {
        by_turns(categories, requests, |request| replace(slots, request));
    });
    figures(round / requests.len() as f64)
}

/// One category allocates a batch, and another frees it.
fn cross<C: Category>(scale: usize) -> Figures {
    let sizes = SMALL.list(&mut Rng::with_seed(1), SMALL_BLOCKS);
    let (producer, consumer) = (C::numbered(0), C::numbered(1));
    let slots = empty_slots(SMALL_BLOCKS);
    let round = time_rounds(100 * scale, || {
        producer.run(|| fill(slots, sizes));
        consumer.run(|| slots.fill_with(|| None));
    });
    figures(round / SMALL_BLOCKS as f64)
}

/// `churn`'s requests. They fall anywhere, so nearly every free is of another category's block.
fn churn<C: Category>(count: usize, scale: usize) -> Figures {
    let rng = &mut Rng::with_seed(1);
    let categories = &*table(count, C::numbered);
    let first = MIXED.totalling(rng, 100 << 20);
    let [warm_up, timed] = [250_000, 500_000].map(|n| MIXED.replacements(rng, first.len(), n));
    let slots = empty_slots(first.len());

    let mut places = slots.iter_mut();
    by_turns(categories, first, |size| {
        *places.next().expect("a slot for each size") = Some(Block::new(size));
    });
    let mut play = |requests| by_turns(categories, requests, |request| replace(slots, request));
    play(warm_up);
    let ns = time(|| (0..scale).for_each(|_| play(timed)));
    figures(ns / (scale * timed.len()) as f64)
}

#[inline(always)]
fn by_turns<C: Category, T: Copy>(categories: &[C], requests: &[T], mut serve: impl FnMut(T)) {
    for (stint, category) in requests.chunks(STINT).zip(categories.iter().cycle()) {
        category.run(|| stint.iter().for_each(|&request| serve(request)));
    }
}

fn figures(ns: f64) -> Figures {
    vec![("ns", ns), ("rss_mib", peak_resident_mib())]
}
