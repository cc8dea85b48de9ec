//! One thread's heap, and its slow paths: refilling a bin, draining one, and opening the gates.

use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use larder_sys::Os;
use larder_sys::thread::LivenessMutex;

use super::cache::Cache;
use super::central::Central;
use super::class::Class;
use super::error::HeapErrorKind;
use super::large_cache::LargeCache;
use super::list::BlockList;
use super::mode::{Epoch, Mode};
use super::occupant::Occupant;
use super::owner::PageOwner;
use super::page::Refill;
use super::page_queues::PageQueues;
use super::rows::{ROWS, Row};
use super::segment::SLICE;
use super::stopwatch::{self, Stopwatch};
use super::table::Table;
use super::tick::Ticks;
use super::wide::WideRows;
use super::{Block, tags};

/// New blocks are cut this many bytes at a time, so that a page is touched only as it is needed.
const CUT_BYTES: usize = 4 << 10;

/// A thread's first refills take this much from pages that all share, so that one which allocates
/// little needs no page of its own for each class. That soon ends, or it would go on sharing cache
/// lines with other threads.
const SHARED_BYTES: usize = 1 << 10;
const SHARED_REFILLS: u8 = 64;
const SHARED_MS: u64 = 100;

/// Larger blocks are cached only by a thread that needs them often.
const ALWAYS_CACHED: usize = 4 << 10;

/// A refill writes the tags of at most this many blocks.
const MOST_RETAGGED: usize = 512;

/// A thread that has taken this much in pages of small blocks is expected to go on filling them.
const DENSE_BYTES: usize = 2 << 20;
const DENSE_BLOCK: usize = 4 << 10;

/// How many bytes the layer above has in each thread's heap. The first half is zeroed for each new
/// thread, and the second lasts.
pub const THREAD_STATE: usize = 64;

/// A thread's heap. It lives for good, and passes to another thread when its own ends.
///
/// It starts as zeros. The rows cost no memory until they count.
#[repr(C)]
pub(crate) struct ThreadHeap {
    pub(crate) cache: Cache,
    private: Private,
    pub(crate) owner: PageOwner,
    pub(crate) large: LargeCache,
    pub(crate) liveness: LivenessMutex,
    /// Guarded by the lock on the idle heaps.
    pub(crate) next_idle: Cell<Option<&'static ThreadHeap>>,
    pub(crate) wide_rows: AtomicPtr<WideRows>,
    pub(crate) occupant: Occupant,
    pub(crate) stopwatch: Stopwatch,
    pub(crate) rows: [Row; ROWS],
}

/// What only the heap's thread uses, through a [`Local`].
#[repr(C, align(64))]
pub(crate) struct Private {
    state: UnsafeCell<[u8; THREAD_STATE]>,
    pub(crate) tag: Cell<u16>,
    pub(crate) is_tag_watched: Cell<bool>,
    /// The highest tag that the fast paths have counted under, of those that are not wide.
    pub(crate) last_tag: Cell<u8>,
    /// Whether the layer above wants to see each of this thread's calls.
    pub(crate) is_diverted: Cell<bool>,
    /// Whether the base table's bins may hold blocks with other tags than zero.
    is_base_mixed: Cell<bool>,
    pub(crate) in_low_memory_handler: Cell<bool>,
    shared_refills: Cell<u8>,
    started_at: Cell<u64>,
    pub(crate) epoch: Cell<Epoch>,
    page_bytes: Cell<usize>,
    pub(crate) ticks: Ticks,
}

// SAFETY: the cells are reached only through the one `Local`, or under the lock that is named.
unsafe impl Sync for ThreadHeap {}

/// The calling thread's right to use a `ThreadHeap`. It cannot leave the thread.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Local(NonNull<ThreadHeap>);

impl Local {
    /// # Safety
    ///
    /// The calling thread is the heap's only user, for as long as it uses the result.
    #[inline(always)]
    pub(crate) unsafe fn new(heap: &'static ThreadHeap) -> Self {
        Self(NonNull::from(heap))
    }

    #[inline(always)]
    pub(crate) fn heap(self) -> &'static ThreadHeap {
        // SAFETY: it was made from such a reference.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn private(self) -> &'static Private {
        &self.heap().private
    }

    #[inline(always)]
    pub(crate) fn cache(self) -> &'static Cache {
        &self.heap().cache
    }

    /// [`THREAD_STATE`] bytes for the layer above, aligned to as many.
    #[inline(always)]
    pub fn state(self) -> *mut u8 {
        self.private().state.get().cast()
    }

    /// The tag that this thread's blocks are counted under.
    #[inline(always)]
    pub fn tag(self) -> u16 {
        self.private().tag.get()
    }

    /// Sets whether the layer above must hear of a change of that tag, and returns what it was.
    pub fn watch_tag(self, is_watched: bool) -> bool {
        self.private().is_tag_watched.replace(is_watched)
    }

    /// The fast path of allocation, in a heap that is never counted.
    #[inline(always)]
    pub fn pop(self, class: Class) -> Option<NonNull<u8>> {
        self.cache().base.pop(class)
    }

    /// The fast path of freeing, likewise.
    ///
    /// # Safety
    ///
    /// `block` is a live block of `class`, and on success the caller gives it up.
    #[inline(always)]
    pub unsafe fn push(self, class: Class, block: NonNull<u8>) -> bool {
        // SAFETY: passed on to the caller.
        unsafe { self.cache().base.push(class, block) }
    }

    /// Runs `work` on the base table, past its gates, if the heap is observed and no tick is due.
    #[inline(always)]
    fn when_observed<R>(self, work: impl FnOnce(&Table) -> Option<R>) -> Option<R> {
        let private = self.private();
        if private.epoch.get().mode() != Mode::Observed || private.ticks.count_down() {
            return None;
        }
        let _entered = self.cache().enter();
        work(&self.cache().base)
    }

    /// A cached block with any tag, for the layer above while it sees every call.
    #[inline(always)]
    pub fn pop_observed(self, class: Class) -> Option<NonNull<u8>> {
        // SAFETY: the cache has been entered.
        self.when_observed(|base| Some(unsafe { base.bin(class).remove(base.bin(class).first()?) }))
    }

    /// # Safety
    ///
    /// As for [`Self::push`].
    #[inline(always)]
    pub unsafe fn push_observed(self, class: Class, block: NonNull<u8>) -> bool {
        // SAFETY: passed on to the caller.
        let push = |base: &Table| unsafe { base.bin(class).push(block) }.then_some(());
        self.when_observed(push).is_some()
    }

    /// Once tags are enabled, the caller writes the block's.
    pub(crate) fn allocate(
        self,
        central: &Central<impl Os>,
        class: Class,
    ) -> Result<Block, HeapErrorKind> {
        self.housekeep(central);
        let (_entered, base) = (self.cache().enter(), &self.cache().base);
        let epoch = self.follow_mode(central);
        let table = match epoch.mode() {
            Mode::Counted => self.table_for(self.tag()),
            _ => base,
        };
        let table = self.cache().table_of(table, class);
        let block = match self.bypasses_cache(table, class) {
            true => self.take_uncached(central, class)?,
            false => self.take_block(central, table, class)?,
        };
        self.open_base(central, epoch, true);
        Ok(block)
    }

    /// # Safety
    ///
    /// The caller gives up `block`, a live block of `class`.
    pub(crate) unsafe fn free(self, central: &Central<impl Os>, class: Class, block: NonNull<u8>) {
        self.housekeep(central);
        let (cache, _entered) = (self.cache(), self.cache().enter());
        let epoch = self.follow_mode(central);
        // SAFETY: passed on to the caller, and tags are enabled in these modes.
        unsafe {
            let table = match epoch.mode() {
                Mode::Counted => {
                    let byte = tags::of_classed(block, class).load(Relaxed);
                    self.table_for(tags::widen(block, byte))
                }
                Mode::Uncounted => {
                    tags::set(tags::of_classed(block, class), 0);
                    &cache.base
                }
                Mode::Untagged | Mode::Observed => &cache.base,
            };
            let table = cache.table_of(table, class);
            if self.bypasses_cache(table, class) {
                let mut blocks = BlockList::default();
                blocks.push(block);
                self.return_blocks(central, class, blocks);
            } else {
                self.open(central, table, class);
                while !table.bin(class).push(block) {
                    self.return_blocks(central, class, cache.make_room(table, class));
                }
            }
        }
        if !cache.base.is_untagged() {
            self.open_base(central, epoch, false);
        }
    }

    /// Adapts to a change of mode. The cache has been entered.
    #[inline]
    pub(crate) fn follow_mode(self, central: &Central<impl Os>) -> Epoch {
        let epoch = central.mode.epoch();
        if self.private().epoch.replace(epoch) != epoch {
            self.start_epoch(epoch);
        }
        epoch
    }

    #[cold]
    fn start_epoch(self, epoch: Epoch) {
        let private = self.private();
        // The thread that changed the mode may not have got here yet.
        self.cache().close();
        (1..=private.last_tag.get()).for_each(|tag| self.row(tag.into()).close());
        self.heap().open_rows().for_each(|(_, row)| row.close());
        let mixes = matches!(epoch.mode(), Mode::Counted | Mode::Observed);
        if private.is_base_mixed.replace(mixes) && !mixes {
            self.unload(&self.cache().base);
        }
    }

    /// Opens the base table's gates if nothing is counted. That of allocation opens only after an
    /// allocation, which the layer above has seen.
    #[inline]
    fn open_base(self, central: &Central<impl Os>, epoch: Epoch, for_allocating: bool) {
        let base = &self.cache().base;
        match epoch.mode() {
            _ if self.private().is_diverted.get() => return,
            Mode::Untagged => base.open_untagged(),
            Mode::Uncounted => base.counter.freed.allow(1 << 12),
            Mode::Counted | Mode::Observed => return,
        }
        if for_allocating {
            base.counter.allocated.allow(self.tick_interval());
        }
        if !central.mode.confirm(epoch) {
            base.close();
        }
    }

    /// A thread that seldom needs the larger classes opens no bins for them. The blocks that it
    /// frees then serve any thread and any size.
    #[inline]
    fn bypasses_cache(self, table: &Table, class: Class) -> bool {
        class.size() > ALWAYS_CACHED
            && table.limit(class) == 0
            && self.private().ticks.allows_uncached_call()
    }

    fn take_uncached(
        self,
        central: &Central<impl Os>,
        class: Class,
    ) -> Result<Block, HeapErrorKind> {
        let refill = self.refill(central, class, 1)?;
        self.defer(class, refill.spare);
        Ok(Block {
            start: refill.block,
            dirty: 0..if refill.is_zeroed { 0 } else { class.size() },
        })
    }

    /// The cache has been entered.
    pub(crate) fn take_block(
        self,
        central: &Central<impl Os>,
        table: &Table,
        class: Class,
    ) -> Result<Block, HeapErrorKind> {
        let bin = table.bin(class);
        if let Some(first) = bin.first() {
            // SAFETY: nobody reclaims a cache that has been entered.
            let start = unsafe { bin.remove(first) };
            let dirty = 0..class.size();
            return Ok(Block { start, dirty });
        }
        self.open(central, table, class);
        table.sizing(class).ran_dry.set(true);
        table.sizing(class).spilled.set(0);
        let limit = table.limit(class);
        let mut refill = self.refill(central, class, limit)?;
        // The mode is read after the blocks were got, since they may bear tags from a newer one.
        let retags = table.tag != 0
            || !self.private().is_base_mixed.get() && central.mode.epoch().mode() != Mode::Untagged;
        let most = if retags { MOST_RETAGGED } else { usize::MAX };
        let mut blocks = refill.spare.split_front(limit.min(most));
        // SAFETY: the bin is open and empty, the blocks are of its class, and tags are enabled.
        unsafe {
            if table.tag >= tags::FIRST_WIDE {
                if !blocks.iter().all(|it| central.set_wide_tag(it, table.tag)) {
                    self.defer(class, std::mem::take(&mut blocks));
                }
            } else if retags {
                let retag = |block| tags::set(tags::in_band(block, bin.tag_shift), table.byte);
                blocks.iter().for_each(retag);
            }
            bin.fill(blocks, limit);
        }
        self.heap().owner.remote(class).post(refill.spare);
        Ok(Block {
            start: refill.block,
            dirty: 0..if refill.is_zeroed { 0 } else { class.size() },
        })
    }

    pub(crate) fn open(self, central: &Central<impl Os>, table: &Table, class: Class) {
        while table.limit(class) == 0
            && let Some((greediest, of)) = self.cache().open(table, class)
        {
            self.defer(of, self.cache().empty(greediest, of, 0));
            self.return_deferred(central, of);
        }
    }

    fn refill(
        self,
        central: &Central<impl Os>,
        class: Class,
        most: usize,
    ) -> Result<Refill, HeapErrorKind> {
        let _time = stopwatch::sample_heap();
        let owner = &self.heap().owner;
        if let Some(refill) = owner.remote(class).take_one().and_then(Refill::from_list) {
            return Ok(refill);
        }
        let from_pages = |queues: &mut _| self.refill_from_pages(central, class, most, queues);
        let refill = match owner.queues.try_with(from_pages) {
            Some(refill) => refill?,
            None => {
                // Rather than wait for the queues, take all of a new page, which then needs none.
                let span = central.new_page(class, owner, false)?;
                // SAFETY: nobody else knows of the page yet.
                unsafe { span.page().free_list().take(span, class, 0, usize::MAX) }
            }
        };
        refill.ok_or(HeapErrorKind::OutOfMemory)
    }

    fn refill_from_pages(
        self,
        central: &Central<impl Os>,
        class: Class,
        most: usize,
        queues: &mut PageQueues,
    ) -> Result<Option<Refill>, HeapErrorKind> {
        let most_cut = (CUT_BYTES / class.size()).min(most);
        if let Some(refill) = queues.take(class, most, most_cut) {
            return Ok(Some(refill));
        }
        let owner = &self.heap().owner;
        let shared_refills = &self.private().shared_refills;
        // SAFETY: the queues are this owner's, and a new page is ours and has free blocks.
        unsafe {
            if class.size() <= SHARED_BYTES
                && shared_refills.get() < SHARED_REFILLS
                && central.os.now_ms() < self.private().started_at.get() + SHARED_MS
            {
                shared_refills.set(shared_refills.get() + 1);
                let most = (SHARED_BYTES / class.size()).min(most);
                return central.refill_from_abandoned(class, most, owner, queues);
            }
            if !central.adopt_page(class, owner, queues) {
                let taken = &self.private().page_bytes;
                taken.set(taken.get().saturating_add(class.slices_per_page() * SLICE));
                let is_dense = class.size() <= DENSE_BLOCK && taken.get() > DENSE_BYTES;
                queues.add(class, central.new_page(class, owner, is_dense)?);
            }
        }
        Ok(queues.take(class, most, most_cut))
    }

    /// Puts blocks where any thread can return them to their pages, at no cost for each.
    pub(crate) fn defer(self, class: Class, blocks: BlockList) {
        self.heap().owner.remote(class).post(blocks);
    }

    /// Closes a table's bins. The cache has been entered.
    pub(crate) fn unload(self, table: &Table) {
        for class in Class::all().filter(|&class| table.limit(class) > 0) {
            self.defer(class, self.cache().empty(table, class, 0));
        }
    }

    /// Empties the cache.
    pub(crate) fn flush(self, central: &Central<impl Os>) {
        let (cache, _entered) = (self.cache(), self.cache().enter());
        for table in cache.tables() {
            for class in Class::all().filter(|&class| table.limit(class) > 0) {
                self.return_blocks(central, class, cache.empty(table, class, 0));
            }
        }
    }

    /// Readies the heap for a new thread, which starts under tag one.
    pub(crate) fn init(self, now: u64) {
        let private = self.private();
        // SAFETY: the state is this thread's alone.
        unsafe { self.state().write_bytes(0, THREAD_STATE / 2) };
        private.tag.set(1);
        private.is_tag_watched.set(false);
        private.page_bytes.set(0);
        private.shared_refills.set(0);
        private.started_at.set(now);
        private.is_diverted.set(false);
        private.in_low_memory_handler.set(false);
        private.ticks.start(now);
        self.heap().owner.mark_active(now);
    }
}
