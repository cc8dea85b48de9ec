//! Allocates, frees and resizes a block of any size, off the fast path.

use std::alloc::Layout;
use std::ptr::NonNull;

use super::Central;
use crate::heap::Block;
use crate::heap::chain::Chain;
use crate::heap::class::Class;
use crate::heap::error::HeapErrorKind;
use crate::heap::huge;
use crate::heap::local::Local;
use crate::heap::segment::{FIRST_TILE, Kind, MAX_SPAN_TILES, Span, TILE};
use crate::heap::spans::Want;
use crate::os::Os;

/// An empty request is served as one byte, so that its address is unique.
fn at_least_one_byte(layout: Layout) -> Layout {
    Layout::from_size_align(layout.size().max(1), layout.align()).unwrap_or(layout)
}

fn kind_for(layout: Layout) -> Kind {
    match Class::of(layout) {
        Some(class) => Kind::Classed(class),
        None if layout.size() <= MAX_SPAN_TILES * TILE && layout.align() <= FIRST_TILE * TILE => {
            Kind::Large
        }
        None => Kind::Huge,
    }
}

/// # Safety
///
/// `block` is a live block of the heap.
#[inline]
pub(crate) unsafe fn usable_size(block: NonNull<u8>) -> usize {
    // SAFETY: passed on to the caller; a large block is a whole span.
    unsafe {
        match Kind::of(block) {
            Kind::Classed(class) => class.size(),
            Kind::Large => Span::at(block).page().tiles() * TILE,
            Kind::Huge => huge::usable_size(block),
        }
    }
}

impl<O: Os> Central<O> {
    /// One attempt, with no reclaiming. A thread without a heap borrows one if it needs to.
    #[inline]
    pub(crate) fn allocate(
        &self,
        local: Option<Local>,
        layout: Layout,
    ) -> Result<Block, HeapErrorKind> {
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
                // Free tiles cannot serve a huge block, so as many of them go back instead.
                spans.purge_idle(&self.os, layout.size());
                Ok(Block { start, dirty: 0..0 })
            }
        }
    }

    #[cold]
    fn allocate_borrowing(&self, class: Class) -> Result<Block, HeapErrorKind> {
        let local = self.move_in()?;
        let block = local.allocate(self, class);
        // SAFETY: `local` is not used again.
        unsafe { self.move_out(local) };
        block
    }

    fn allocate_large(&self, local: Option<Local>, layout: Layout) -> Result<Block, HeapErrorKind> {
        let tiles = layout.size().div_ceil(TILE);
        let want = Want {
            tiles,
            align: layout.align().div_ceil(TILE),
            dense: false,
        };
        let mut spans = self.spans.lock();
        if let Some(local) = local
            && spans.is_fragmented_for(want)
        {
            // A few cached blocks can pin pages all over memory that is otherwise free.
            drop(spans);
            local.flush(self);
            self.tidy(&local.heap().store, 0);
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
    pub(crate) unsafe fn free(&self, local: Option<Local>, block: NonNull<u8>) {
        // SAFETY: passed on to the caller; a large block is a whole span.
        unsafe {
            match (Kind::of(block), local) {
                (Kind::Classed(class), Some(local)) => local.free(self, class, block),
                (Kind::Classed(class), None) => {
                    let mut blocks = Chain::default();
                    blocks.push(block);
                    let sent = self.send_home(None, class, blocks);
                    self.help_addressees(&sent, self.os.now_ms(), false);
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
    pub(crate) unsafe fn resize(&self, block: NonNull<u8>, new: Layout) -> Option<NonNull<u8>> {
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
                    let (span, tiles) = (Span::at(block), new.size().div_ceil(TILE));
                    let fits = tiles == span.page().tiles()
                        || self.spans.lock().resize(&self.os, span, tiles);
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
