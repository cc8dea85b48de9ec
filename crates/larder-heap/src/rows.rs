//! A thread's counts, in a row for each tag, and which tags have a bin table.
//!
//! The layer above counts whatever takes the slow path, and then says how far the fast paths may
//! count by themselves. A tag that allocates often gets a table. The others share the base table's
//! bins, at the price of writing each block's tag.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use larder_sys::Os;

use super::cache::TAG_TABLES;
use super::central::Central;
use super::class::Class;
use super::local::{Local, ThreadHeap};
use super::mode::Mode;
use super::table::{Counter, Table};
use super::tags::{self, FIRST_WIDE};
use super::tally::{Tally, Total};

/// One for each value of a block's byte.
pub(crate) const ROWS: usize = 256;

/// A tag earns a table with this many allocations, and keeps it with as many in each round of decay.
const BUSY_BLOCKS: u64 = 256;

/// Tables last, so each time that a thread has made this many for wide tags, the next must be twice as busy.
const WIDE_TABLES_PER_DOUBLING: u32 = 32;

/// A tag that gets a table has bins of its own at once for blocks of up to this size.
const OPENED_AT_ONCE: usize = 256;

/// Turns a tick's interval from blocks into bytes.
const TYPICAL_BLOCK: usize = 128;

/// Where a tag's blocks are counted and cached.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Route {
    pub(crate) counter: &'static Counter,
    pub(crate) table: &'static Table,
}

/// One thread's counts for one tag. They outlast the thread. All zeros is an unused row.
#[repr(C)]
pub struct Row {
    /// It is set once the fast paths may count under this tag. Zeros are `None`.
    pub(crate) route: Cell<Option<Route>>,
    /// It counts until the tag has a table, whose counter then goes on.
    own: Counter,
    table: AtomicPtr<Table>,
    /// The allocations at which the tag was last judged for a table.
    judged_at: Cell<u64>,
    /// Only the row of a wide tag has to be opened.
    pub(crate) is_open: Cell<bool>,
    /// For the layer above, which keeps its own counts here too.
    pub notes: [AtomicU64; 14],
}

// SAFETY: any bytes will do for the question.
const _: () =
    assert!(unsafe { std::mem::transmute::<[usize; 2], Option<Route>>([0; 2]) }.is_none());

// SAFETY: only the row's thread uses the cells.
unsafe impl Sync for Row {}

impl Row {
    #[inline]
    fn table(&self) -> Option<&'static Table> {
        // SAFETY: tables live for good.
        unsafe { self.table.load(Acquire).as_ref() }
    }

    #[inline]
    fn counter(&self) -> &Counter {
        self.table().map_or(&self.own, |table| &table.counter)
    }

    #[inline]
    fn total(&self, side: impl Fn(&Counter) -> &Tally) -> Total {
        // Once there is a table, the row's own counter stands still.
        let later = (self.table()).map_or(Total::default(), |table| side(&table.counter).total());
        let earlier = side(&self.own).total();
        Total {
            blocks: earlier.blocks.wrapping_add(later.blocks),
            bytes: earlier.bytes.wrapping_add(later.bytes),
        }
    }

    /// What the fast paths have allocated.
    #[inline]
    pub fn allocated(&self) -> Total {
        self.total(|counter| &counter.allocated)
    }

    /// What the fast paths have freed.
    #[inline]
    pub fn freed(&self) -> Total {
        self.total(|counter| &counter.freed)
    }

    pub(crate) fn is_in_flight(&self) -> bool {
        self.own.allocated.is_in_flight()
    }

    /// Sends the thread's next call under this tag down the slow path. Any thread may do so.
    pub fn close(&self) {
        self.counter().close();
    }
}

impl ThreadHeap {
    /// A wide tag that the thread has never used has a row of zeros, which nobody may write to.
    #[inline]
    pub(crate) fn row(&'static self, tag: u16) -> &'static Row {
        // SAFETY: zeros are an unused row.
        static UNUSED: Row = unsafe { std::mem::zeroed() };

        match tag {
            ..FIRST_WIDE => &self.rows[usize::from(tag)],
            _ => self.wide_row(tag).unwrap_or(&UNUSED),
        }
    }
}

impl Local {
    #[inline(always)]
    pub fn row(self, tag: u16) -> &'static Row {
        self.heap().row(tag)
    }

    /// Allocates from the base table's bin, unless `current`, the table of the thread's tag, has a
    /// bin of its own for the class.
    #[inline(always)]
    pub(crate) fn pop_shared(self, current: &Table, class: Class) -> Option<NonNull<u8>> {
        if current.tag != 0 && current.limit(class) > 0 {
            return None;
        }
        let (cache, bin) = (self.cache(), self.cache().base.bin(class));
        let first = bin.first()?;
        let tally = &cache.shared_counter.get()?.allocated;
        let admitted = tally.announce(class.step())?;
        if !cache.is_counting.load(Relaxed) {
            tally.settle();
            return None;
        }
        // SAFETY: a thread that reclaims the bins first closes that gate, and waits for this count.
        let block = unsafe { bin.remove(first) };
        admitted.count();
        // SAFETY: the heap counts only once tags are enabled, and the block is ours.
        unsafe { tags::in_band(block, bin.tag_shift) }.store(self.tag() as u8, Relaxed);
        Some(block)
    }

    /// Frees a block under its own tag, which need not be the thread's.
    ///
    /// # Safety
    ///
    /// Unless the heap is observed, `block` is a live block of `class`. It is given up on success.
    #[inline(always)]
    pub(crate) unsafe fn push_shared(
        self,
        current: &Table,
        class: Class,
        block: NonNull<u8>,
    ) -> bool {
        let cache = self.cache();
        if !cache.is_counting.load(Relaxed) {
            return false;
        }
        // SAFETY: the heap counts only once tags are enabled, and the block is live.
        unsafe {
            let tag = tags::of_classed(block, class).load(Relaxed);
            // With this branch the stores need not wait for the tag, which is seldom in the cache.
            if tag == self.tag() as u8
                && current.tag == 0
                && let Some(counter) = cache.shared_counter.get()
            {
                let admitted = counter.freed.admit(class.step());
                let pushed = admitted.filter(|_| cache.base.bin(class).push(block));
                return pushed.map(|admitted| admitted.count()).is_some();
            }
            let route = self.heap().rows[usize::from(tag)].route.get();
            route.is_some_and(|route| self.push_by(route, class, block))
        }
    }

    /// # Safety
    ///
    /// As for [`Self::push_shared`], and the route is that of the block's tag.
    #[inline(always)]
    pub(crate) unsafe fn push_by(self, route: Route, class: Class, block: NonNull<u8>) -> bool {
        let Route { counter, table } = route;
        // SAFETY: passed on to the caller.
        unsafe {
            let shares = || table.limit(class) == 0 && self.cache().base.bin(class).push(block);
            match counter.freed.admit(class.step()) {
                Some(admitted) if table.bin(class).push(block) || shares() => admitted.count(),
                _ => return false,
            }
        }
        true
    }

    /// Readies the shared path for the thread's tag, and returns the table for the fast paths.
    #[inline(always)]
    pub(crate) fn select(self) -> &'static Table {
        let cache = self.cache();
        let route = (self.row(self.tag()).route.get()).filter(|_| cache.is_counting.load(Relaxed));
        // The shared path writes only a byte.
        let shared = route.filter(|_| self.tag() < FIRST_WIDE);
        cache.shared_counter.set(shared.map(|route| route.counter));
        route.map_or(&cache.base, |route| route.table)
    }

    /// Lets the fast paths allocate and free up to this many bytes under a tag other than zero, if
    /// the heap is counting and this thread is not diverted.
    pub fn allow(self, central: &Central<impl Os>, tag: u16, allocated: usize, freed: usize) {
        let (cache, private, row) = (self.cache(), self.private(), self.row(tag));
        let _entered = cache.enter();
        let epoch = self.follow_mode(central);
        if epoch.mode() != Mode::Counted
            || private.is_diverted.get()
            || tag == 0
            || !self.is_open(tag)
        {
            return;
        }
        if tag < FIRST_WIDE {
            private.last_tag.set(private.last_tag.get().max(tag as u8));
        }
        let own_table = Some(self.table_for(tag)).filter(|table| table.tag == tag);
        let table = own_table.or_else(|| self.give_table_if_busy(central, tag));
        let counter = row.counter();
        let table = table.unwrap_or(&cache.base);
        row.route.set(Some(Route { counter, table }));
        let until_tick = self.tick_interval() * TYPICAL_BLOCK;
        counter.allocated.allow(allocated.min(until_tick));
        counter.freed.allow(freed);
        cache.is_counting.store(true, Relaxed);
        if !central.mode.confirm(epoch) {
            cache.close();
        }
    }

    fn give_table_if_busy(self, central: &Central<impl Os>, tag: u16) -> Option<&'static Table> {
        let (cache, row) = (self.cache(), self.row(tag));
        let is_new_and_wide = tag >= FIRST_WIDE && row.table().is_none();
        let doublings =
            u32::from(is_new_and_wide) * cache.wide_tables.get() / WIDE_TABLES_PER_DOUBLING;
        let is_busy =
            || row.allocated().blocks.wrapping_sub(row.judged_at.get()) >> doublings >= BUSY_BLOCKS;
        if cache.tag_tables.get() == TAG_TABLES || !is_busy() {
            return None;
        }
        let place = cache.in_use.iter().find(|place| place.get().is_none())?;
        let table = row.table().or_else(|| self.new_table(central, tag))?;
        place.set(Some(table));
        (cache.wide_tables).set(cache.wide_tables.get() + u32::from(is_new_and_wide));
        cache.tag_tables.set(cache.tag_tables.get() + 1);
        // Otherwise the shared bins would go on serving, each until a slow path met its class.
        for class in Class::all().take_while(|class| class.size() <= OPENED_AT_ONCE) {
            if cache.base.limit(class) > 0 {
                self.open(central, cache.table_of(table, class), class);
            }
        }
        Some(table)
    }

    /// The table lives for good.
    #[cold]
    fn new_table(self, central: &Central<impl Os>, tag: u16) -> Option<&'static Table> {
        let class = Class::of(Layout::new::<Table>())?;
        let block = self.take_block(central, &self.cache().base, class).ok()?;
        let table = block.zeroed().cast::<Table>();
        // SAFETY: the block is new, fits a table, and is never freed.
        let table = unsafe {
            Table::init(table, NonNull::from(self.heap()), tag);
            table.as_ref()
        };
        self.cache().base.link(table);
        (self.row(tag).table).store(ptr::from_ref(table).cast_mut(), Release);
        Some(table)
    }

    /// Takes the tables from the tags that have gone quiet. The cache has been entered.
    pub(crate) fn retire_quiet_tables(self) {
        let cache = self.cache();
        for place in &cache.in_use {
            let Some(table) = place.get() else { continue };
            let row = self.row(table.tag);
            let blocks = row.allocated().blocks;
            if blocks.wrapping_sub(row.judged_at.replace(blocks)) < BUSY_BLOCKS {
                self.unload(table);
                place.set(None);
                cache.tag_tables.set(cache.tag_tables.get() - 1);
                let (counter, table) = (&table.counter, &cache.base);
                row.route.set(Some(Route { counter, table }));
            }
        }
    }

    /// The table whose bins take blocks of this tag.
    #[inline(always)]
    pub(crate) fn table_for(self, tag: u16) -> &'static Table {
        (self.row(tag).route.get()).map_or(&self.cache().base, |route| route.table)
    }
}
