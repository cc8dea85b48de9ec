//! Allocates, frees and resizes a block of any size, off the fast path.

use std::alloc::Layout;
use std::ptr::NonNull;

use super::Central;
use crate::Block;
use crate::class::Class;
use crate::error::HeapErrorKind;
use crate::huge;
use crate::list::BlockList;
use crate::local::Local;
use crate::segment::{FIRST_SLICE, Kind, MAX_SPAN_SLICES, SLICE, Span};
use crate::spans::Want;
use larder_sys::Os;

/// An empty request is served as one byte, so that its address is unique.
fn at_least_one_byte(layout: Layout) -> Layout {
    Layout::from_size_align(layout.size().max(1), layout.align()).unwrap_or(layout)
}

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

/// # Safety
///
/// `block` is a live block of the heap.
#[inline]
pub unsafe fn usable_size(block: NonNull<u8>) -> usize {
    // SAFETY: passed on to the caller; a large block is a whole span.
    unsafe {
        match Kind::of(block) {
            Kind::Classed(class) => class.size(),
            Kind::Large => Span::at(block).page().slices() * SLICE,
            Kind::Huge => huge::usable_size(block),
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
            (Kind::Large, _) => {
                self.housekeep_for(local);
                self.allocate_large(local, layout)
            }
            (Kind::Huge, _) => {
                self.housekeep_for(local);
                let mut spans = self.spans.lock();
                let start = spans.map_huge(&self.os, layout)?;
                // Free slices cannot serve a huge block, so as many of them go back instead.
                spans.purge_idle(&self.os, layout.size());
                Ok(Block { start, dirty: 0..0 })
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

    fn allocate_large(&self, local: Option<Local>, layout: Layout) -> Result<Block, HeapErrorKind> {
        let slices = layout.size().div_ceil(SLICE);
        let want = Want {
            slices,
            align: layout.align().div_ceil(SLICE),
            dense: false,
        };
        let mut spans = self.spans.lock();
        if let Some(local) = local
            && spans.is_fragmented_for(want)
        {
            // A few cached blocks can pin pages all over memory that is otherwise free.
            drop(spans);
            local.flush(self);
            self.collect(&local.heap().owner, 0);
            spans = self.spans.lock();
        }
        let taken = spans.take(&self.os, want)?;
        drop(spans);
        taken.span.mark_large();
        Ok(Block {
            start: taken.span.start(),
            dirty: taken.dirty,
        })
    }

    fn housekeep_for(&self, local: Option<Local>) {
        match local {
            Some(local) => _ = local.housekeep(self),
            None => self.housekeep(self.os.now_ms()),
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
                (Kind::Large, _) => self.spans.lock().give_back(&self.os, Span::at(block)),
                (Kind::Huge, _) => {
                    let mapping = self.spans.lock().unmap_huge(block);
                    mapping.release(&self.os);
                }
            }
        }
    }

    /// Makes a block fit `new` without copying, if that can be done. Only a huge block may move.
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
                (Kind::Large, Kind::Large) => {
                    let (span, slices) = (Span::at(block), new.size().div_ceil(SLICE));
                    let fits = slices == span.page().slices()
                        || self.spans.lock().resize(&self.os, span, slices);
                    fits.then_some(block)
                }
                (Kind::Huge, Kind::Huge | Kind::Large) => {
                    self.spans.lock().resize_huge(&self.os, block, new)
                }
                _ => None,
            }
        }
    }
}
