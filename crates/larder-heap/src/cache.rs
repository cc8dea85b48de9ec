//! A thread's bin tables, and how many blocks each bin may hold.
//!
//! A bin that both runs dry and overflows has its limit doubled, within a budget in bytes for the
//! whole cache. One that stops overflowing has it halved.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::cache_lock::{CacheLock, Entered};
use super::class::Class;
use super::list::BlockList;
use super::table::{Counter, Table};

/// The most that one thread's cache holds.
pub const CACHE_LIMIT: usize = 8 << 20;
/// Bins grow only up to here, which leaves room for classes that come into use.
const GROWTH_LIMIT: usize = CACHE_LIMIT / 8 * 7;
const BIN_LIMIT: usize = 512 << 10;

/// A bin that spills this much in one go could not hold the burst at any size.
const DRAIN_AFTER: usize = BIN_LIMIT;

const STARTING_BYTES: usize = 32 << 10;
const STARTING_BLOCKS: usize = 256;
const SHARED_FROM: usize = 64 << 10;

/// How many tags have bins of their own at once. The others share the base table's.
pub(crate) const TAG_TABLES: usize = 32;

/// All zeros is an empty cache, once its base table has been initialised.
#[repr(C)]
pub(crate) struct Cache {
    /// The table of tag zero. While the heap counts, it is closed, and shared by other tags.
    pub(crate) base: Table,
    /// The gate of the paths that count a block in another table than the thread's current one.
    pub(crate) is_counting: AtomicBool,
    /// The counter of the thread's tag, for when that shares the base table's bins.
    pub(crate) shared_counter: Cell<Option<&'static Counter>>,
    pub(crate) lock: CacheLock,
    pub(crate) in_use: [Cell<Option<&'static Table>>; TAG_TABLES],
    /// How many of those there are.
    pub(crate) tag_tables: Cell<usize>,
    /// How many tables have been made for wide tags.
    pub(crate) wide_tables: Cell<u32>,
    /// The sum of the limits, in bytes.
    allotted: Cell<usize>,
}

impl Cache {
    /// Only the cache's thread calls this. It holds the result while it changes bins or opens gates.
    #[inline(always)]
    pub(crate) fn enter(&self) -> Entered<'_> {
        let entered = self.lock.enter();
        if entered.was_reclaimed {
            self.recount();
        }
        entered
    }

    #[cold]
    fn recount(&self) {
        let was_reclaimed = |table: &&Table| table.is_reclaimed.swap(false, Relaxed);
        for table in self.base.and_later().filter(was_reclaimed) {
            for class in Class::all() {
                let (bin, mut blocks) = (table.bin(class), BlockList::default());
                // SAFETY: what a reclaimed bin holds is the one block of a push that was under way.
                unsafe {
                    bin.first().inspect(|block| blocks.push(block.cast()));
                    bin.fill(blocks, table.limit(class));
                }
            }
        }
    }

    /// The tables that may hold blocks.
    pub(crate) fn tables(&self) -> impl Iterator<Item = &Table> {
        let in_use = self.in_use.iter().filter_map(Cell::get);
        std::iter::once(&self.base).chain(in_use.map(|table| -> &Table { table }))
    }

    /// Any thread may close every gate.
    pub(crate) fn close(&self) {
        self.is_counting.store(false, Relaxed);
        self.base.and_later().for_each(Table::close);
    }

    /// How many tables the table's limits are divided by, so that together the tags' tables hold
    /// about as much as one would.
    fn sharers(&self, table: &Table) -> usize {
        match table.tag {
            0 => 1,
            _ => self.tag_tables.get().max(1),
        }
    }

    fn starting_limit(&self, table: &Table, class: Class) -> usize {
        (STARTING_BYTES / (self.sharers(table) * class.size())).clamp(2, STARTING_BLOCKS)
    }

    /// The table that caches a class for `table`'s tag. The more tags there are, the more of the
    /// large classes they leave to the base table.
    #[inline]
    pub(crate) fn table_of<'a>(&'a self, table: &'a Table, class: Class) -> &'a Table {
        let may_open = || {
            class.size() * self.sharers(table) <= SHARED_FROM && self.allotted.get() <= GROWTH_LIMIT
        };
        match table.limit(class) > 0 || may_open() {
            true => table,
            false => &self.base,
        }
    }

    /// Takes a bin's blocks, and gives it a new limit.
    pub(crate) fn empty(&self, table: &Table, class: Class, limit: usize) -> BlockList {
        let (bin, old) = (table.bin(class), table.limit(class));
        (self.allotted).set(self.allotted.get() + limit * class.size() - old * class.size());
        table.sizing(class).limit.store(limit as u16, Relaxed);
        // SAFETY: the recorded limit is always the one that the bin was last filled with.
        unsafe {
            let blocks = bin.take(old);
            bin.fill(BlockList::default(), limit);
            blocks
        }
    }

    /// Brings a bin into use. If the budget is spent, names a bin to close first.
    pub(crate) fn open(&self, table: &Table, class: Class) -> Option<(&Table, Class)> {
        let limit = self.starting_limit(table, class);
        if self.allotted.get() + limit * class.size() > CACHE_LIMIT {
            let bins = |table| Class::all().map(move |class| (table, class));
            let allotted = |&(table, class): &(&Table, Class)| table.limit(class) * class.size();
            return self.tables().flat_map(bins).max_by_key(allotted);
        }
        self.empty(table, class, limit);
        None
    }

    /// Makes room in a full bin, by raising its limit or else by taking a few hundred blocks out.
    pub(crate) fn make_room(&self, table: &Table, class: Class) -> BlockList {
        let (sizing, limit) = (table.sizing(class), table.limit(class));
        sizing.overflowed.set(true);
        let bytes = limit * class.size();
        let grows = sizing.ran_dry.replace(false)
            && 2 * bytes <= BIN_LIMIT.min(4 * BIN_LIMIT / self.sharers(table).pow(2))
            && self.allotted.get() + bytes <= GROWTH_LIMIT;
        let spill = (limit / 2).min(STARTING_BLOCKS);
        let (new_limit, surplus) = if grows {
            (2 * limit, 0)
        } else if usize::from(sizing.spilled.get()) * class.size() < DRAIN_AFTER {
            (limit, spill)
        } else if limit - spill > self.starting_limit(table, class) {
            // The thread is only freeing, and the old blocks at the bottom would each pin a page.
            (limit - spill, spill + 1)
        } else {
            (limit, limit)
        };
        let mut blocks = self.empty(table, class, new_limit);
        let surplus = match surplus {
            0 => BlockList::default(),
            count => blocks.split_front(count),
        };
        (sizing.spilled).set(sizing.spilled.get().saturating_add(surplus.len() as u16));
        // SAFETY: the blocks came from this bin, and no more are left than its new limit.
        unsafe { table.bin(class).fill(blocks, new_limit) };
        surplus
    }

    /// Takes a bin's blocks, and lowers its limit unless it has overflowed since the last time.
    pub(crate) fn decay(&self, table: &Table, class: Class) -> BlockList {
        let limit = match table.limit(class) {
            limit if table.sizing(class).overflowed.replace(false) => limit,
            limit if limit / 2 >= self.starting_limit(table, class) => limit / 2,
            _ => 0,
        };
        self.empty(table, class, limit)
    }

    /// Drops every block without reading it, for a thread that vanished in a `fork`.
    pub(crate) fn forget(&self) {
        self.lock.reset();
        for table in self.base.and_later() {
            table.is_reclaimed.store(false, Relaxed);
            for class in Class::all() {
                table.sizing(class).limit.store(0, Relaxed);
                // SAFETY: no blocks, and no room for any.
                unsafe { table.bin(class).fill(BlockList::default(), 0) };
            }
        }
        self.allotted.set(0);
    }

    /// Any thread may ask this.
    pub(crate) fn bytes(&self) -> usize {
        self.base.and_later().map(Table::cached_bytes).sum()
    }
}
