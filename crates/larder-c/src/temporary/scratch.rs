//! One thread's scratch arena.
//!
//! Open marks form a list: the cursors name the innermost, and each mark its outer one. A turn to
//! another block hides the list in that block's tag, so the one comparison that checks a
//! release's order also sends it here when it has to cross blocks.

use std::alloc::Layout;
use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use larder::arena::Span;

use super::blocks::{self, Blocks};
use super::cursors::{Cursors, NO_MARK, NOWHERE, larder_cursor, larder_scratch_mark_t};
use super::guard::OpenMarks;
use super::totals::SCRATCH;
use crate::status::{LARDER_STALE, Outcome, fail};

/// The cursor's limit is the high-water mark, which so costs the inline code nothing to keep.
const HIGH_WATER_STEP: usize = 1 << 10;

/// Threads count their marks from far apart, which tells whose a mark is.
const ID_BITS: u32 = 42;
const ID_RANGES: u32 = 1 << 21;

pub(super) struct State {
    blocks: Blocks,
    high_water: Cell<usize>,
    first_id: Cell<u64>,
    /// At the `guard` level.
    open: Option<OpenMarks>,
}

impl State {
    pub(super) fn new(is_guarded: bool) -> Self {
        Self {
            blocks: Blocks::new(&SCRATCH),
            high_water: Cell::new(0),
            first_id: Cell::new(0),
            open: is_guarded.then(OpenMarks::default),
        }
    }
}

pub(super) struct Scratch<'a> {
    pub(super) cursors: &'a Cursors,
    pub(super) state: &'a State,
}

impl Scratch<'_> {
    /// Frees everything, and leaves the arena ready for a new thread.
    pub(super) fn clear(&self) {
        static THREADS: AtomicU32 = AtomicU32::new(0);

        let first_id = u64::from(THREADS.fetch_add(1, Relaxed) % ID_RANGES + 1) << ID_BITS;
        self.state.first_id.set(first_id);
        self.cursors.last_id.take();
        self.state.open.as_ref().inspect(|open| open.clear());
        self.last_id().set(first_id);
        self.cursors.innermost.set(NO_MARK);
        // SAFETY: no thread has the arena.
        unsafe { self.state.blocks.leave_all() };
        self.move_to(NOWHERE);
        self.trim();
    }

    fn last_id(&self) -> &Cell<u64> {
        (self.state.open.as_ref()).map_or(&self.cursors.last_id, |open| &open.last_id)
    }

    fn top(&self) -> usize {
        self.cursors.scratch.get().top
    }

    fn move_to(&self, top: usize) {
        let limit = self.state.blocks.top_at(self.state.high_water.get()) - 1;
        self.cursors.scratch.set(larder_cursor { top, limit });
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

    pub(super) fn allocate(&self, layout: Layout) -> Outcome<usize> {
        let (blocks, hide_marks) = (&self.state.blocks, || {
            self.cursors.innermost.replace(NO_MARK)
        });
        let top = blocks.place(layout, || self.top(), hide_marks)?;
        self.set_high_water(self.state.high_water.get().max(blocks.used(top)));
        self.move_to(top);
        Ok(top)
    }

    pub(super) fn mark(&self) -> Outcome<larder_scratch_mark_t> {
        self.last_id().update(|id| id + 1);
        let id = self.last_id().get();
        let outer = match &self.state.open {
            // The cursors never name a guarded mark, so each release comes here.
            Some(open) => open.push(id, || self.top()).map(|()| NO_MARK)?,
            None => self.cursors.innermost.replace(id),
        };
        let top = self.top();
        Ok(larder_scratch_mark_t { id, outer, top })
    }

    /// With `unwinds`, later marks may still be open.
    pub(super) fn release(&self, mark: &larder_scratch_mark_t, unwinds: bool) -> Outcome {
        let blocks_to_leave = self.check(mark, unwinds).map_err(|cause| {
            (self.state.open.as_ref()).inspect(|open| open.report(mark));
            fail(
                LARDER_STALE,
                format_args!("cannot release the scratch mark: {cause}"),
            )
        })?;
        (self.state.open.as_ref()).inspect(|open| open.close(mark.id));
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
        marks.find(|&id| id != NO_MARK)
    }

    /// How many blocks were entered after the mark, or why it cannot be released.
    fn check(&self, mark: &larder_scratch_mark_t, unwinds: bool) -> Result<usize, &'static str> {
        const RELEASED: &str = "it has been released already";
        const EARLY: &str = "it is out of order, as a later one is open";
        if !(self.state.first_id.get() + 1..=self.last_id().get()).contains(&mark.id) {
            return Err("this thread did not open it");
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
        self.state.blocks.reserve(bytes, self.top())
    }

    pub(super) fn trim(&self) {
        self.leave_empty();
        self.set_high_water(self.state.blocks.used(self.top()));
        self.move_to(self.top());
        self.state.blocks.free_spares();
    }
}
