//! One thread's or one fiber's scratch arena.
//!
//! Open marks form a list: the cursors name the innermost, and each mark its outer one. A turn to
//! another block hides the list in that block's tag, so the one comparison that checks a
//! release's order also sends it here when it has to cross blocks.

use std::alloc::Layout;
use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use larder::arena::Span;
use larder_core::checker;
use larder_track::FaultKind;

use super::blocks::{self, Blocks};
use super::checked;
use super::cursors::{
    CLOSED, Cursors, NO_MARK, NOT_INLINE, NOWHERE, larder_cursor, larder_scratch_mark_t,
};
use super::guard::OpenMarks;
use super::leases::{Extent, Lease, Leases};
use super::totals::SCRATCH;
use crate::status::{Failed, LARDER_STALE, Outcome, fail};
use crate::track::report_misuse;

/// The cursor's limit is the high-water mark, which so costs the inline code nothing to keep.
const HIGH_WATER_STEP: usize = 1 << 10;

/// What a reserve adds for the leases of containers.
const ROOM_FOR_LEASES: usize = 1 << 10;

/// Arenas count their marks from far apart, which tells whose a mark is.
const ID_BITS: u32 = 42;
const ID_RANGES: u32 = 1 << 20;

pub(super) struct State {
    blocks: Blocks,
    high_water: Cell<usize>,
    first_id: Cell<u64>,
    /// Stands in for the cursors' if only the library may open marks.
    last_id: Option<Cell<u64>>,
    leases: Leases,
    /// At the `guard` level.
    open: Option<OpenMarks>,
}

impl State {
    pub(super) fn new(is_guarded: bool) -> Self {
        Self {
            blocks: Blocks::new(&SCRATCH),
            high_water: Cell::new(0),
            first_id: Cell::new(0),
            last_id: (is_guarded || checked::closes_inline_paths()).then(Cell::default),
            leases: Leases::default(),
            open: is_guarded.then(OpenMarks::default),
        }
    }
}

pub(super) struct Scratch<'a> {
    pub(super) cursors: &'a Cursors,
    pub(super) state: &'a State,
}

impl<'a> Scratch<'a> {
    /// Frees everything, and leaves the arena ready for a new thread.
    pub(super) fn clear(&self) {
        static THREADS: AtomicU32 = AtomicU32::new(0);

        let first_id = u64::from(THREADS.fetch_add(1, Relaxed) % ID_RANGES + 1) << ID_BITS;
        self.state.first_id.set(first_id);
        self.cursors.last_id.take();
        self.state.open.as_ref().inspect(|open| open.clear());
        self.last_id().set(first_id);
        self.cursors.innermost.set(NO_MARK);
        self.end_use(0, NOWHERE);
        // SAFETY: no thread has the arena.
        unsafe { self.state.blocks.leave_all() };
        self.move_to(NOWHERE);
        self.trim();
    }

    fn last_id(&self) -> &Cell<u64> {
        (self.state.last_id.as_ref()).unwrap_or(&self.cursors.last_id)
    }

    fn top(&self) -> usize {
        self.cursors.scratch.get().top
    }

    fn move_to(&self, top: usize) {
        let limit = match checked::closes_inline_paths() || self.is_in_pinned_block() {
            true => CLOSED,
            false => self.state.blocks.top_at(self.state.high_water.get()) - 1,
        };
        self.cursors.scratch.set(larder_cursor { top, limit });
    }

    fn is_in_pinned_block(&self) -> bool {
        self.state.leases.pins(self.state.blocks.current().start)
    }

    /// Whether a container that has left its mark still needs some of the blocks.
    pub(super) fn is_pinned(&self) -> bool {
        self.state.leases.refresh_pins()
    }

    /// Comes before the arena is rewound to `top`, for the release of the marks from `id` on.
    fn end_use(&self, id: u64, top: usize) {
        self.state.leases.end_from(id);
        if !checker::is_poisoning() {
            return;
        }
        for (span, bytes) in self.state.blocks.in_use(self.top()) {
            let is_last = (bytes.start..=bytes.end).contains(&top);
            if !self.state.leases.pins(span.start.addr()) {
                // SAFETY: they are being freed.
                unsafe { checked::forbid(bytes.start..if is_last { top } else { bytes.end }) };
            }
            if is_last {
                break;
            }
        }
    }

    fn set_high_water(&self, used: usize) {
        let new = used.next_multiple_of(HIGH_WATER_STEP);
        let old = self.state.high_water.replace(new);
        if old != new {
            SCRATCH.change_use(old, new);
        }
    }

    /// Goes back to the previous block, if there is a current one. Nothing in it is used again.
    fn leave(&self) -> bool {
        // SAFETY: callers leave only blocks that are empty or released.
        let left = unsafe { self.state.blocks.chain.retreat() }.inspect(|&(used, mark)| {
            self.cursors.innermost.set(mark);
            self.move_to(self.state.blocks.top_at(used));
        });
        left.is_some()
    }

    /// Leaves the blocks that hold neither data nor a mark.
    fn leave_empty(&self) {
        while self.state.blocks.current().end == self.top()
            && self.cursors.innermost.get() == NO_MARK
            && !(self.state.open.as_ref()).is_some_and(|open| open.is_any_at(self.top()))
            && self.leave()
        {}
    }

    /// Where a request would lie in the current block. A pinned one counts as full.
    fn fit(&self, layout: Layout) -> Option<usize> {
        let is_pinned = self.is_pinned() && self.is_in_pinned_block();
        (self.state.blocks.fit(checked::with_gap(layout), self.top())).filter(|_| !is_pinned)
    }

    pub(super) fn allocate(&self, layout: Layout) -> Outcome<usize> {
        let blocks = &self.state.blocks;
        loop {
            if let Some(top) = self.fit(layout) {
                return Ok(self.take(top, layout));
            }
            let hide_marks = || self.cursors.innermost.replace(NO_MARK);
            blocks.advance(checked::with_gap(layout), || self.top(), hide_marks)?;
            self.move_to(blocks.current().end);
        }
    }

    /// `top` is where the request [fits](Self::fit).
    fn take(&self, top: usize, layout: Layout) -> usize {
        self.set_high_water(self.state.high_water.get().max(self.state.blocks.used(top)));
        self.move_to(top);
        // SAFETY: they have just been taken.
        unsafe { checked::allow(top, layout.size()) };
        top
    }

    /// The lease of a mark, or with 0 of the innermost. Only that one can get a new lease, and only
    /// while nothing is pinned, which bounds the memory that pins can hold.
    pub(super) fn lease(&self, id: u64) -> Option<&'a Lease> {
        let (innermost, leases) = (self.innermost()?, &self.state.leases);
        let id = if id == 0 { innermost } else { id };
        leases.of(id).or_else(|| {
            let place = (id == innermost && !self.is_pinned())
                .then(|| self.allocate(Layout::new::<Lease>()).ok())??;
            // A mark that a turn has hidden comes to the library anyway.
            (self.cursors.innermost).update(|it| if it == id { it | NOT_INLINE } else { it });
            // SAFETY: it is new, and the release will come here.
            Some(unsafe { leases.add(id, self.state.blocks.current(), place) })
        })
    }

    /// Allocates for a holder of the lease, if its mark is this arena's innermost.
    pub(super) fn allocate_leased(&self, lease: &Lease, layout: Layout) -> Option<usize> {
        let is_innermost =
            (self.state.leases.innermost()).is_some_and(|it| std::ptr::eq(it, lease));
        if !is_innermost || self.innermost() != Some(lease.mark()) {
            return None;
        }
        if let Some(top) = self.fit(layout).filter(|&top| lease.covers(top)) {
            return Some(self.take(top, layout));
        }
        // One request for both keeps the extent in the block that it names.
        let (whole, offset) = (checked::with_gap(layout).extend(Layout::new::<Extent>())).ok()?;
        let top = self.allocate(whole).ok()?;
        // SAFETY: that part of the request is new, and the part before it is no one's.
        unsafe {
            checked::forbid(top + layout.size()..top + offset);
            lease.cover(self.state.blocks.current(), top + offset);
        }
        Some(top)
    }

    pub(super) fn mark(&self) -> Outcome<larder_scratch_mark_t> {
        self.last_id().update(|id| id + 1);
        let id = self.last_id().get();
        let outer = match &self.state.open {
            // The cursors never name a guarded mark, so each release comes here.
            Some(open) => open.push(id, || self.top()).map(|()| NO_MARK)?,
            None if self.state.last_id.is_some() => self.cursors.innermost.replace(id | NOT_INLINE),
            None => self.cursors.innermost.replace(id),
        };
        let top = self.top();
        Ok(larder_scratch_mark_t { id, outer, top })
    }

    /// With `unwinds`, later marks may still be open.
    pub(super) fn release(&self, mark: &larder_scratch_mark_t, unwinds: bool) -> Outcome {
        let checked = self.check(mark, unwinds);
        let blocks_to_leave = checked.map_err(|cause| self.refuse_release(mark, cause))?;
        (self.state.open.as_ref()).inspect(|open| open.close(mark.id));
        self.end_use(mark.id, mark.top);
        let blocks = &self.state.blocks;
        let used = blocks.used(self.top());
        (0..blocks_to_leave).for_each(|_| _ = self.leave());
        self.cursors.innermost.set(mark.outer);
        self.move_to(mark.top);
        if blocks_to_leave > 0 {
            self.leave_empty();
            // An empty arena starts where the same work stays inline, if it has such a block.
            if self.top() == NOWHERE {
                // SAFETY: the arena is in no block.
                unsafe { blocks.chain.reset(used, self.cursors.innermost.get()) };
                if !blocks.current().is_empty() {
                    self.cursors.innermost.set(NO_MARK);
                    self.move_to(blocks.current().end);
                }
            }
        }
        Ok(())
    }

    pub(super) fn innermost(&self) -> Option<u64> {
        if let Some(open) = &self.state.open {
            return open.innermost();
        }
        let hidden = self.spans().map(|span| span.tag);
        let mut marks = [self.cursors.innermost.get()].into_iter().chain(hidden);
        marks.find(|&id| id != NO_MARK).map(|id| id & !NOT_INLINE)
    }

    /// A mark that could not be opened has been reported already. Any other is a fault at every level,
    /// since it is also how a missed switch of fiber contexts shows.
    #[cold]
    fn refuse_release(&self, mark: &larder_scratch_mark_t, cause: &str) -> Failed {
        let cause = format_args!("cannot release the scratch mark: {cause}");
        if mark.id != 0 {
            let stacks = (self.state.open.as_ref()).map(|open| open.stacks_of(mark.id));
            let hint = "A fiber that yields with an open mark needs larder_fiber_switch";
            let detail = format_args!("{cause}. {hint}");
            report_misuse(
                FaultKind::ScratchOrder,
                mark.top,
                detail,
                stacks.unwrap_or_default(),
            );
        }
        fail(LARDER_STALE, cause)
    }

    /// How many blocks were entered after the mark, or why it cannot be released.
    fn check(&self, mark: &larder_scratch_mark_t, unwinds: bool) -> Result<usize, &'static str> {
        const RELEASED: &str = "it has been released already";
        const EARLY: &str = "it is out of order, as a later one is open";
        if !(self.state.first_id.get() + 1..=self.last_id().get()).contains(&mark.id) {
            return Err("this thread or fiber did not open it");
        }
        if let Some(open) = &self.state.open {
            match open.depth_of(mark.id) {
                None => return Err(RELEASED),
                Some(1..) if !unwinds => return Err(EARLY),
                Some(_) => {}
            }
        } else {
            let innermost = self.innermost().unwrap_or(NO_MARK);
            if mark.id > innermost {
                return Err(RELEASED);
            } else if mark.id < innermost && !unwinds {
                return Err(EARLY);
            }
        }
        let holds_mark = |span: Span| {
            let end = blocks::addresses(span).end;
            (end - span.filled..=end).contains(&mark.top)
        };
        (self.spans().position(holds_mark))
            .or_else(|| (mark.top == NOWHERE).then(|| self.spans().count()))
            .ok_or(RELEASED)
    }

    fn spans(&self) -> impl Iterator<Item = Span> {
        let blocks = &self.state.blocks;
        blocks.chain.spans(blocks.used(self.top()))
    }

    pub(super) fn reserve(&self, bytes: usize) -> Outcome {
        let bytes = bytes.saturating_add(if bytes > 0 { ROOM_FOR_LEASES } else { 0 });
        self.state.blocks.reserve(bytes, self.top())
    }

    pub(super) fn trim(&self) {
        let is_pinned = self.is_pinned();
        self.leave_empty();
        self.set_high_water(self.state.blocks.used(self.top()));
        self.move_to(self.top());
        if !is_pinned {
            self.state.blocks.free_spares();
        }
    }
}
