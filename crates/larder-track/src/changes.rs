//! Which categories may have changed, so that a frame's work does not grow with the idle ones.
//!
//! Those whose tags fit in a byte are few, and always count as changed. Any other can change only
//! through an open row or a charge, and a row is noted here as it closes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use larder_heap::tags::FIRST_WIDE;

use super::category::{CATEGORIES, Category};
use super::counters::{self, rows};

const BITS: usize = u64::BITS as usize;

/// A set of categories. Its cost follows how many have been registered.
pub(super) struct Set([AtomicU64; CATEGORIES.div_ceil(BITS)]);

impl Set {
    pub(super) const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; _])
    }

    pub(super) fn insert(&self, category: Category) {
        let index = category.index();
        self.0[index / BITS].fetch_or(1 << (index % BITS), AcqRel);
    }

    #[inline]
    pub(super) fn contains(&self, category: Category) -> bool {
        let index = category.index();
        self.0[index / BITS].load(Acquire) & 1 << (index % BITS) != 0
    }

    fn members(&self, read: fn(&AtomicU64) -> u64) -> impl Iterator<Item = Category> {
        let words = self.0[..Category::all().len().div_ceil(BITS)]
            .iter()
            .enumerate();
        let used = words.filter(|(_, word)| word.load(Relaxed) != 0);
        used.flat_map(move |(place, word)| {
            let without_lowest = |bits: &u64| Some(bits & bits.wrapping_sub(1));
            let rests = std::iter::successors(Some(read(word)), without_lowest);
            (rests.take_while(|&bits| bits != 0)).filter_map(move |bits| {
                Category::from_index((place * BITS) as u32 + bits.trailing_zeros())
            })
        })
    }

    /// Empties it, in order of index.
    pub(super) fn drain(&self) -> impl Iterator<Item = Category> {
        self.members(|word| word.swap(0, AcqRel))
    }
}

/// The changes that one reader has not seen yet.
pub(super) struct Unseen(Set);

pub(super) static SINCE_FRAME: Unseen = Unseen(Set::new());
#[cfg(feature = "capture")]
pub(super) static SINCE_WINDOW: Unseen = Unseen(Set::new());

/// The categories that have ever allocated or been noted. A category joins before its first count.
pub(super) static USED: Set = Set::new();

/// Has every reader look at a category once more.
pub(super) fn note(category: Category) {
    if !USED.contains(category) {
        USED.insert(category);
    }
    if category.tag() >= FIRST_WIDE {
        SINCE_FRAME.0.insert(category);
        #[cfg(feature = "capture")]
        SINCE_WINDOW.0.insert(category);
    }
}

impl Unseen {
    fn with(wide: impl Iterator<Item = Category>) -> impl Iterator<Item = Category> {
        for (category, row) in counters::open_rows() {
            let (seen, calls) = (&row.notes().seen, row.calls());
            if seen.load(Acquire) != calls {
                note(category);
                seen.store(calls, Release);
            }
        }
        Category::all()
            .take(usize::from(FIRST_WIDE) - 1)
            .chain(wide)
    }

    /// The categories that may have changed since the last call, in order. One thread at a time calls it.
    pub(super) fn take(&self) -> impl Iterator<Item = Category> {
        Self::with(self.0.drain())
    }

    /// The bytes that have been freed since the reader last saw each category to have `freed` so many.
    pub(super) fn freed_since(&self, freed: impl Fn(Category) -> u64) -> u64 {
        let since = |category: Category| {
            let each = rows(category.tag()).map(|row| row.freed().bytes);
            each.fold(0, u64::wrapping_add)
                .wrapping_sub(freed(category))
        };
        let changed = Self::with(self.0.members(|word| word.load(Acquire)));
        changed.map(since).fold(0, u64::wrapping_add)
    }
}
