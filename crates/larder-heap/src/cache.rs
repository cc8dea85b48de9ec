//! A thread's bins, and how many blocks each may hold.
//!
//! A bin that both runs dry and overflows has its limit doubled, within a budget in bytes for the
//! whole cache. One that stops overflowing has it halved.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::bin::Bin;
use super::class::{CLASSES, Class};
use super::list::BlockList;

/// The most that one thread's cache holds.
pub const CACHE_LIMIT: usize = 8 << 20;
/// Bins grow only up to here, which leaves room for classes that come into use.
const GROWTH_LIMIT: usize = CACHE_LIMIT / 8 * 7;
const BIN_LIMIT: usize = 512 << 10;

/// A bin that spills this much in one go could not hold the burst at any size.
const DRAIN_AFTER: usize = BIN_LIMIT;

const STARTING_BYTES: usize = 32 << 10;
const STARTING_BLOCKS: usize = 256;

struct Tuning {
    /// Zero while the class is not in use. It is atomic only so that statistics may read it.
    limit: AtomicU32,
    ran_dry: Cell<bool>,
    overflowed: Cell<bool>,
    /// How many blocks have overflowed since the bin last ran dry.
    spilled: Cell<u16>,
}

#[repr(C)]
pub(crate) struct Cache {
    bins: [Bin; CLASSES],
    tuning: [Tuning; CLASSES],
    /// The sum of the limits, in bytes.
    allotted: Cell<usize>,
}

fn starting_limit(class: Class) -> usize {
    (STARTING_BYTES / class.size()).clamp(2, STARTING_BLOCKS)
}

impl Cache {
    pub(crate) const fn new() -> Self {
        Self {
            bins: [const { Bin::new() }; CLASSES],
            tuning: [const {
                Tuning {
                    limit: AtomicU32::new(0),
                    ran_dry: Cell::new(false),
                    overflowed: Cell::new(false),
                    spilled: Cell::new(0),
                }
            }; CLASSES],
            allotted: Cell::new(0),
        }
    }

    #[inline(always)]
    pub(crate) fn bin(&self, class: Class) -> &Bin {
        &self.bins[class.index()]
    }

    #[inline]
    pub(crate) fn limit(&self, class: Class) -> usize {
        self.tuning[class.index()].limit.load(Relaxed) as usize
    }

    /// Takes a bin's blocks, and gives it a new limit.
    pub(crate) fn empty(&self, class: Class, limit: usize) -> BlockList {
        let (bin, old) = (self.bin(class), self.limit(class));
        self.allotted
            .set(self.allotted.get() + limit * class.size() - old * class.size());
        self.tuning[class.index()]
            .limit
            .store(limit as u32, Relaxed);
        // SAFETY: the recorded limit is always the one that the bin was last filled with.
        unsafe {
            let blocks = bin.take(old);
            bin.fill(BlockList::default(), limit);
            blocks
        }
    }

    /// Fills an empty bin, and returns the blocks that do not fit.
    ///
    /// # Safety
    ///
    /// `blocks` are of `class`, whose limit is not zero.
    pub(crate) unsafe fn fill(&self, class: Class, mut blocks: BlockList) -> BlockList {
        let limit = self.limit(class);
        // SAFETY: passed on to the caller.
        unsafe { self.bin(class).fill(blocks.split_front(limit), limit) };
        blocks
    }

    /// Brings a class into use. If the budget is spent, names a class to close first.
    pub(crate) fn open(&self, class: Class) -> Result<(), Class> {
        let limit = starting_limit(class);
        if self.allotted.get() + limit * class.size() > CACHE_LIMIT {
            let greediest = Class::all().max_by_key(|&class| self.limit(class) * class.size());
            return Err(greediest.unwrap_or(class));
        }
        self.empty(class, limit);
        Ok(())
    }

    pub(crate) fn note_ran_dry(&self, class: Class) {
        self.tuning[class.index()].ran_dry.set(true);
        self.tuning[class.index()].spilled.set(0);
    }

    /// Makes room in a full bin, by raising its limit or else by taking blocks out.
    pub(crate) fn make_room(&self, class: Class) -> BlockList {
        let tuning = &self.tuning[class.index()];
        tuning.overflowed.set(true);
        let limit = self.limit(class);
        let bytes = limit * class.size();
        let grows = tuning.ran_dry.replace(false)
            && 2 * bytes <= BIN_LIMIT
            && self.allotted.get() + bytes <= GROWTH_LIMIT;
        if limit > starting_limit(class)
            && usize::from(tuning.spilled.get()) * class.size() >= DRAIN_AFTER
        {
            // The thread is only freeing, and the old blocks at the bottom would each pin a page.
            return self.empty(class, limit / 2);
        }
        let mut blocks = self.empty(class, if grows { 2 * limit } else { limit });
        let surplus = if grows {
            BlockList::default()
        } else {
            blocks.split_front((limit / 2).min(STARTING_BLOCKS))
        };
        tuning
            .spilled
            .set(tuning.spilled.get().saturating_add(surplus.len() as u16));
        // SAFETY: the blocks came from this bin, and its limit is no lower.
        unsafe { self.bin(class).fill(blocks, self.limit(class)) };
        surplus
    }

    /// Takes a bin's blocks, and lowers its limit unless it has overflowed since the last time.
    pub(crate) fn decay(&self, class: Class) -> BlockList {
        let limit = self.limit(class);
        if self.tuning[class.index()].overflowed.replace(false) {
            self.empty(class, limit)
        } else {
            self.empty(
                class,
                if limit > starting_limit(class) {
                    limit / 2
                } else {
                    0
                },
            )
        }
    }

    /// Drops every block without reading it, for a thread that vanished in a `fork`.
    pub(crate) fn forget(&self) {
        for class in Class::all() {
            self.tuning[class.index()].limit.store(0, Relaxed);
            // SAFETY: no blocks, and no room for any.
            unsafe { self.bin(class).fill(BlockList::default(), 0) };
        }
        self.allotted.set(0);
    }

    /// Any thread may ask this. It is exact while the cache's thread is not in its slow path.
    pub(crate) fn bytes(&self) -> usize {
        let blocks = |class| self.limit(class).saturating_sub(self.bin(class).room());
        Class::all().map(|class| blocks(class) * class.size()).sum()
    }
}
