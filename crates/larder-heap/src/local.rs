//! One thread's heap, and its slow paths: refilling a bin, draining one, and housekeeping.

use std::cell::Cell;
use std::ptr::NonNull;

use super::Block;
use super::bin::TICK;
use super::cache::Cache;
use super::central::Central;
use super::class::{CLASSES, Class};
use super::error::HeapErrorKind;
use super::list::BlockList;
use super::owner::PageOwner;
use super::page::Refill;
use super::page_queues::PageQueues;
use super::segment::SLICE;
use larder_sys::Os;
use larder_sys::thread::LivenessMutex;

/// One bin is emptied this often, in turn. That sends other threads' blocks home, and lets pages
/// that only the cache holds on to go free.
const VISIT_MS: u64 = 5;

const QUIET_TICK: usize = 8;

/// New blocks are cut this many bytes at a time, so that a page is touched only as it is needed.
const CUT_BYTES: usize = 4 << 10;

/// After sending this much to other threads, a thread puts it away for them, in case they sleep.
const HELP_BYTES: usize = 1 << 20;

/// A thread that has taken this much in pages is expected to go on filling them.
const DENSE_BYTES: usize = 4 << 20;

/// A thread's heap. It lives for good, and passes to another thread when its own ends.
#[repr(C)]
pub(crate) struct ThreadHeap {
    private: Private,
    pub(crate) owner: PageOwner,
    pub(crate) liveness: LivenessMutex,
    /// Guarded by the lock on the idle heaps.
    pub(crate) next_idle: Cell<Option<&'static ThreadHeap>>,
}

/// What only the heap's thread uses, through a [`Local`].
#[repr(C)]
struct Private {
    cache: Cache,
    /// The clock at the last housekeeping, and at the last visit to a bin.
    now: Cell<u64>,
    visited_at: Cell<u64>,
    next_visit: Cell<Class>,
    sent_bytes: Cell<usize>,
    page_bytes: Cell<usize>,
    in_low_memory_handler: Cell<bool>,
}

// SAFETY: the cells are reached only through the one `Local`, or under the lock that is named.
unsafe impl Sync for ThreadHeap {}

impl ThreadHeap {
    pub(crate) const fn new() -> Self {
        Self {
            private: Private {
                cache: Cache::new(),
                now: Cell::new(0),
                visited_at: Cell::new(0),
                next_visit: Cell::new(Class::SMALLEST),
                sent_bytes: Cell::new(0),
                page_bytes: Cell::new(0),
                in_low_memory_handler: Cell::new(false),
            },
            owner: PageOwner::new(),
            liveness: LivenessMutex::new(),
            next_idle: Cell::new(None),
        }
    }

    pub(crate) fn cached_bytes(&self) -> usize {
        self.private.cache.bytes()
    }
}

/// The calling thread's right to use a [`ThreadHeap`]. It cannot leave the thread.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Local(NonNull<ThreadHeap>);

impl Local {
    /// # Safety
    ///
    /// The calling thread is the heap's only thread, for as long as it uses the result.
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
    fn private(self) -> &'static Private {
        &self.heap().private
    }

    #[inline(always)]
    fn cache(self) -> &'static Cache {
        &self.private().cache
    }

    pub(crate) fn in_low_memory_handler(self) -> &'static Cell<bool> {
        &self.private().in_low_memory_handler
    }

    /// The fast path of allocation.
    #[inline(always)]
    pub fn pop(self, class: Class) -> Option<NonNull<u8>> {
        self.cache().bin(class).pop()
    }

    /// The fast path of freeing.
    ///
    /// # Safety
    ///
    /// `block` is a live block of `class`, and on success the caller gives it up.
    #[inline(always)]
    pub unsafe fn push(self, class: Class, block: NonNull<u8>) -> bool {
        // SAFETY: passed on to the caller.
        unsafe { self.cache().bin(class).push(block) }
    }

    pub(crate) fn allocate(
        self,
        central: &Central<impl Os>,
        class: Class,
    ) -> Result<Block, HeapErrorKind> {
        // A class that is seldom used ticks sooner, so that a quiet program still keeps house.
        let is_quiet = self.housekeep(central) || self.cache().limit(class) == 0;
        self.cache()
            .bin(class)
            .tick_after(if is_quiet { QUIET_TICK } else { TICK });
        if let Some(block) = self.pop(class) {
            return Ok(Block {
                start: block,
                dirty: 0..class.size(),
            });
        }
        self.open(central, class);
        self.cache().note_ran_dry(class);
        let Refill {
            block,
            is_zeroed,
            spare,
        } = self.refill(central, class)?;
        // SAFETY: the class is open, and the blocks are of it.
        let excess = unsafe { self.cache().fill(class, spare) };
        self.heap().owner.remote(class).post(excess);
        Ok(Block {
            start: block,
            dirty: 0..if is_zeroed { 0 } else { class.size() },
        })
    }

    /// # Safety
    ///
    /// The caller gives up `block`, a live block of `class`.
    pub(crate) unsafe fn free(self, central: &Central<impl Os>, class: Class, block: NonNull<u8>) {
        self.housekeep(central);
        self.open(central, class);
        // SAFETY: passed on to the caller.
        while !unsafe { self.push(class, block) } {
            self.return_blocks(central, class, self.cache().make_room(class));
        }
    }

    fn open(self, central: &Central<impl Os>, class: Class) {
        while self.cache().limit(class) == 0
            && let Err(greediest) = self.cache().open(class)
        {
            self.return_blocks(central, greediest, self.cache().empty(greediest, 0));
        }
    }

    fn refill(self, central: &Central<impl Os>, class: Class) -> Result<Refill, HeapErrorKind> {
        let owner = &self.heap().owner;
        if let Some(refill) = owner.remote(class).take_one().and_then(Refill::from_list) {
            return Ok(refill);
        }
        let locked =
            (owner.queues).try_with(|queues| self.refill_from_pages(central, class, queues));
        let refill = match locked {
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
        queues: &mut PageQueues,
    ) -> Result<Option<Refill>, HeapErrorKind> {
        let (most, most_cut) = (self.cache().limit(class), CUT_BYTES / class.size());
        if let Some(refill) = queues.take(class, most, most_cut) {
            return Ok(Some(refill));
        }
        let owner = &self.heap().owner;
        // SAFETY: the queues are this owner's, and a new page is ours and has free blocks.
        unsafe {
            if !central.adopt_page(class, owner, queues) {
                let taken = &self.private().page_bytes;
                taken.set(taken.get().saturating_add(class.slices_per_page() * SLICE));
                queues.add(
                    class,
                    central.new_page(class, owner, taken.get() > DENSE_BYTES)?,
                );
            }
        }
        Ok(queues.take(class, most, most_cut))
    }

    /// Returns blocks that came out of the bin of `class` to their pages, or to their owners.
    fn return_blocks(self, central: &Central<impl Os>, class: Class, blocks: BlockList) {
        if blocks.len() == 0 {
            return;
        }
        // SAFETY: a bin holds free blocks of its class.
        let sent = unsafe { central.return_blocks(Some(&self.heap().owner), class, blocks) };
        if sent.blocks > 0 {
            let private = self.private();
            let bytes = private.sent_bytes.get() + sent.blocks * class.size();
            let insist = bytes >= HELP_BYTES;
            private.sent_bytes.set(if insist { 0 } else { bytes });
            central.help_owners(&sent, private.now.get(), insist);
        }
    }

    /// Does whatever is due, and says whether the clock has moved since the last call.
    #[inline]
    pub(crate) fn housekeep(self, central: &Central<impl Os>) -> bool {
        let now = central.os.now_ms();
        let moved = self.private().now.replace(now) != now;
        if moved {
            self.housekeep_at(central, now);
        }
        moved
    }

    #[cold]
    fn housekeep_at(self, central: &Central<impl Os>, now: u64) {
        let (private, owner) = (self.private(), &self.heap().owner);
        owner.mark_active(now);
        let due = now.saturating_sub(private.visited_at.get()) / VISIT_MS;
        private
            .visited_at
            .set(private.visited_at.get() + due * VISIT_MS);
        for _ in 0..due.min(CLASSES as u64) {
            let class = private.next_visit.replace(private.next_visit.get().next());
            self.return_blocks(central, class, self.cache().decay(class));
            if !owner.remote(class).is_empty() {
                // SAFETY: the queues are this owner's.
                (owner.queues)
                    .try_with(|queues| unsafe { central.collect_remote(owner, queues, class) });
            }
        }
        central.housekeep(now);
    }

    /// Empties the cache.
    pub(crate) fn flush(self, central: &Central<impl Os>) {
        for class in Class::all().filter(|&class| self.cache().limit(class) > 0) {
            self.return_blocks(central, class, self.cache().empty(class, 0));
        }
    }

    /// Readies the heap for a new thread.
    pub(crate) fn init(self, now: u64) {
        let private = self.private();
        private.visited_at.set(now);
        private.page_bytes.set(0);
        private.in_low_memory_handler.set(false);
        self.heap().owner.mark_active(now);
    }

    /// Drops the cache of a thread that vanished in a `fork`, perhaps halfway through changing it.
    pub(crate) fn forget_cache(self) {
        self.cache().forget();
    }
}
