//! Allocates, frees and resizes a block of any size, off the fast path.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use larder_sys::Os;

use super::{Central, Purpose};
use crate::Block;
use crate::class::Class;
use crate::error::HeapErrorKind;
use crate::huge::Mapping;
use crate::large_cache::LARGE_CACHE_LIMIT;
use crate::list::BlockList;
use crate::local::Local;
use crate::segment::{FIRST_SLICE, Kind, MAX_SPAN_SLICES, SLICE, Span};
use crate::spans::Want;
use crate::stopwatch;

/// A growing block of this size is not copied to new memory: its pages move.
const RELOCATE_FROM: usize = 8 << 20;

/// How many small blocks a large allocation returns to their pages before it grows the heap.
const UNPINNING_BLOCKS: usize = 4096;

/// Beside this, a thread's cache of large blocks is small, and each new place costs a page fault.
const LARGE_HEAP: usize = 8 * LARGE_CACHE_LIMIT;

/// An empty request is served as one byte, so that its address is unique.
#[inline]
fn at_least_one_byte(layout: Layout) -> Layout {
    Layout::from_size_align(layout.size().max(1), layout.align()).unwrap_or(layout)
}

#[inline]
fn kind_for(layout: Layout) -> Kind {
    match Class::of(layout) {
        Some(class) => Kind::Classed(class),
        None if layout.size() <= MAX_SPAN_SLICES * SLICE
            && layout.align() <= FIRST_SLICE * SLICE =>
        {
            Kind::Large
        }
        None => Kind::Huge,
    }
}

#[inline]
fn want_for(layout: Layout) -> Want {
    Want {
        slices: layout.size().div_ceil(SLICE),
        align: layout.align().div_ceil(SLICE),
        dense: false,
    }
}

/// # Safety
///
/// `block` is a live block of the heap.
#[inline]
pub unsafe fn usable_size(block: NonNull<u8>) -> usize {
    // SAFETY: passed on to the caller; a large block is a whole span.
    unsafe {
        match Kind::of(block) {
            Kind::Classed(class) => class.size(),
            Kind::Large => Span::at(block).slices().len() * SLICE,
            Kind::Huge => Mapping::of(block).usable_size(),
        }
    }
}

impl<O: Os> Central<O> {
    /// One attempt, with no reclaiming. A thread without a heap borrows one if it needs to.
    #[inline]
    pub fn allocate(&self, local: Option<Local>, layout: Layout) -> Result<Block, HeapErrorKind> {
        let layout = at_least_one_byte(layout);
        match (kind_for(layout), local) {
            (Kind::Classed(class), Some(local)) => local.allocate(self, class),
            (Kind::Classed(class), None) => self.allocate_borrowing(class),
            (Kind::Large, _) => self.allocate_large(local, layout),
            (Kind::Huge, _) => {
                let _time = stopwatch::time_heap();
                self.housekeep_for(local);
                self.allocate_huge(layout)
            }
        }
    }

    #[cold]
    fn allocate_borrowing(&self, class: Class) -> Result<Block, HeapErrorKind> {
        let local = self.acquire_heap()?;
        let block = local.allocate(self, class);
        // SAFETY: `local` is not used again.
        unsafe { self.release_heap(local) };
        block
    }

    #[inline]
    fn allocate_large(&self, local: Option<Local>, layout: Layout) -> Result<Block, HeapErrorKind> {
        let want = want_for(layout);
        let lookup = local.map(|local| local.heap().large.take(want.slices, layout.align()));
        if lookup.as_ref().is_none_or(|lookup| lookup.keeps_house) {
            self.housekeep_for(local);
        }
        match lookup.and_then(|lookup| lookup.span) {
            Some(span) => Ok(Block {
                start: span.start(),
                dirty: 0..span.slices().len() * SLICE,
            }),
            None => self.take_large(local, want),
        }
    }

    #[inline(never)]
    fn take_large(&self, local: Option<Local>, mut want: Want) -> Result<Block, HeapErrorKind> {
        let _time = stopwatch::sample_heap();
        let (now, free_lock) = (self.os.now_ms(), self.spans.try_lock());
        let is_contended = free_lock.is_none();
        let mut spans = free_lock.unwrap_or_else(|| self.spans.lock());
        let is_eager = is_contended || spans.ledger.in_use() >= LARGE_HEAP;
        let rounded =
            local.and_then(|local| local.heap().large.note_miss(want.slices, is_eager, now));
        if let Some(slices) = rounded {
            want.slices = slices;
            if !self.has_large_caches.load(Relaxed) {
                self.has_large_caches.store(true, Relaxed);
            }
        }
        let taken = match spans.take_committed(want) {
            Some(taken) => {
                self.unlock(spans);
                taken
            }
            None => {
                let is_fragmented = rounded.is_none() && spans.has_much_free_for(want);
                drop(spans);
                if let Some(local) = local.filter(|_| is_fragmented) {
                    // A few cached blocks can pin pages all over memory that is otherwise free.
                    let entered = local.cache().enter();
                    local.cache().tables().for_each(|table| local.unload(table));
                    drop(entered);
                    self.collect_some(&local.heap().owner, 0, &mut { UNPINNING_BLOCKS });
                }
                self.take_span(want, Purpose::Blocks)?
            }
        };
        taken.span.mark_large();
        Ok(Block {
            start: taken.span.start(),
            dirty: taken.dirty,
        })
    }

    fn housekeep_for(&self, local: Option<Local>) {
        match local {
            Some(local) => local.housekeep(self),
            None => _ = self.housekeep(self.os.now_ms()),
        }
    }

    /// # Safety
    ///
    /// The caller gives up `block`, a live block of this heap.
    #[inline]
    pub unsafe fn free(&self, local: Option<Local>, block: NonNull<u8>) {
        // SAFETY: passed on to the caller; a large block is a whole span.
        unsafe {
            match (Kind::of(block), local) {
                (Kind::Classed(class), Some(local)) => local.free(self, class, block),
                (Kind::Classed(class), None) => {
                    let mut blocks = BlockList::default();
                    blocks.push(block);
                    let sent = self.return_blocks(None, class, blocks);
                    self.help_owners(&sent, self.os.now_ms(), false);
                }
                (Kind::Large, Some(local)) => {
                    let refused = local.heap().large.put(Span::at(block));
                    refused.into_iter().flatten().for_each(|span| {
                        let _time = stopwatch::sample_heap();
                        self.give_back(span);
                    });
                }
                (Kind::Large, None) => self.give_back(Span::at(block)),
                (Kind::Huge, _) => {
                    let _time = stopwatch::time_heap();
                    self.free_huge(block);
                }
            }
        }
    }

    /// Makes a block fit `new` without copying, if that can be done. A block of some MiB may move.
    ///
    /// # Safety
    ///
    /// `block` is a live block of this heap, which the caller owns.
    pub unsafe fn resize(&self, block: NonNull<u8>, new: Layout) -> Option<NonNull<u8>> {
        let new = at_least_one_byte(new);
        if block.addr().get() & (new.align() - 1) != 0 {
            return None;
        }
        // SAFETY: passed on to the caller; a large block is a whole span.
        unsafe {
            match (Kind::of(block), kind_for(new)) {
                // A free by layout relies on the class, so a block never stays outside its own.
                (Kind::Classed(old), Kind::Classed(new)) => (old == new).then_some(block),
                (Kind::Large, kind @ (Kind::Large | Kind::Huge)) => {
                    let (span, want) = (Span::at(block), want_for(new));
                    let (old, stays_large) = (span.slices().len(), kind == Kind::Large);
                    if want.slices == old || (stays_large && self.resize_span(span, want.slices)) {
                        return Some(block);
                    }
                    let moves = old * SLICE >= RELOCATE_FROM
                        && want.slices > old
                        && !(stays_large && self.spans.lock().find_committed(want).is_some());
                    moves.then(|| self.relocate(block, new))?
                }
                (Kind::Huge, Kind::Huge | Kind::Large) => self.resize_huge(block, new),
                _ => None,
            }
        }
    }
}
