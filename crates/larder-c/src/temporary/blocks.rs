//! The core's block chain under a cursor that moves downward, as `larder/inline.h` moves it.

use std::alloc::Layout;
use std::cell::Cell;
use std::ops::Range;
use std::ptr::NonNull;

use larder::arena::{ArenaErrorKind, BlockChain, Span};
use larder::{AllocError, Allocator, HeapError};

use super::checked;
use super::cursors::{NOWHERE, place};
use super::totals::Totals;
use crate::status::{Failed, Outcome};
use crate::{HEAP, backing};

/// The blocks of one thread's scratch or frame arena. Nothing walks them during a call that frees.
pub(super) struct Blocks {
    pub(super) chain: BlockChain<CountedBacking>,
    counted_overflows: Cell<u64>,
}

pub(super) fn addresses(span: Span) -> Range<usize> {
    let start = span.start.expose_provenance();
    start..start + span.capacity
}

impl Blocks {
    pub(super) fn new(totals: &'static Totals) -> Self {
        let refusal = Cell::new(None);
        Self {
            chain: BlockChain::doubling(CountedBacking { totals, refusal }),
            counted_overflows: Cell::new(0),
        }
    }

    /// It is empty if the arena is in no block.
    pub(super) fn current(&self) -> Range<usize> {
        (self.chain.current(self.chain.below())).map_or(NOWHERE..NOWHERE, addresses)
    }

    /// The bytes in use, with padding but without the rests of blocks that were left.
    pub(super) fn used(&self, top: usize) -> usize {
        self.chain.below() + (self.current().end - top)
    }

    /// The lowest top in the current block at which the arena uses no more than `bytes`.
    pub(super) fn top_at(&self, bytes: usize) -> usize {
        let block = self.current();
        block.end - bytes.saturating_sub(self.chain.below()).min(block.len())
    }

    /// Where a request would lie in the current block.
    pub(super) fn fit(&self, layout: Layout, top: usize) -> Option<usize> {
        place(layout, self.current().start, top)
    }

    /// Turns to a block that has room for a request, and says where that would lie. The heap may call
    /// a handler that uses this arena, so `top` is read afresh, and `leave` gives the tag last.
    pub(super) fn advance(
        &self,
        layout: Layout,
        top: impl Fn() -> usize,
        leave: impl FnOnce() -> u64,
    ) -> Outcome<usize> {
        let advanced = self.chain.advance(layout, || (self.used(top()), leave()));
        let overflows = self.chain.overflows();
        (self.totals()).count_overflows(overflows - self.counted_overflows.replace(overflows));
        advanced
            .and_then(|_| (self.fit(layout, self.current().end)).ok_or(ArenaErrorKind::TooLarge))
            .map_err(|kind| self.refuse(kind, layout.size()))
    }

    /// The bytes in use in each block, from the current one back.
    pub(super) fn in_use(&self, top: usize) -> impl Iterator<Item = (Span, Range<usize>)> {
        self.chain.spans(self.used(top)).map(|span| {
            let end = addresses(span).end;
            (span, end - span.filled..end)
        })
    }

    pub(super) fn reserve(&self, bytes: usize, top: usize) -> Outcome {
        let room = top - self.current().start;
        (self.chain.reserve(checked::with_gaps(bytes), room))
            .map_err(|kind| self.refuse(kind, bytes))
    }

    /// Leaves the arena in no block.
    ///
    /// # Safety
    ///
    /// Nothing in it is used again.
    pub(super) unsafe fn leave_all(&self) {
        // SAFETY: passed on to the caller.
        while unsafe { self.chain.retreat() }.is_some() {}
    }

    pub(super) fn free_spares(&self) {
        // SAFETY: no walk is under way.
        unsafe { self.chain.shrink_to(0) }
    }

    fn totals(&self) -> &'static Totals {
        self.chain.allocator().totals
    }

    fn refuse(&self, kind: ArenaErrorKind, bytes: usize) -> Failed {
        match (kind, self.chain.allocator().refusal.take()) {
            (ArenaErrorKind::OutOfMemory, Some(cause)) => self.totals().refuse(bytes, cause),
            _ => (self.totals()).refuse(bytes, "the size is too large for this machine"),
        }
    }
}

/// Keeps the total capacity up to date, and remembers why the heap last refused.
pub(super) struct CountedBacking {
    totals: &'static Totals,
    refusal: Cell<Option<HeapError>>,
}

// SAFETY: as for the heap.
unsafe impl Allocator for CountedBacking {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = backing::allocate(layout).map_err(|error| {
            self.refusal.set(Some(error));
            AllocError
        })?;
        (self.totals).add_block(layout.size() - BlockChain::<Self>::HEADER);
        let start = block.as_ptr().expose_provenance();
        // SAFETY: the chain writes only the header.
        unsafe { checked::forbid(start + BlockChain::<Self>::HEADER..start + layout.size()) };
        Ok(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        (self.totals).remove_block(layout.size() - BlockChain::<Self>::HEADER);
        // SAFETY: passed on to the caller.
        unsafe { HEAP.free(block) }
    }
}
