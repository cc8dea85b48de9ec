//! The arena that grows by chaining blocks.

mod rewind;
mod scope;

use core::alloc::Layout;
use core::cell::Cell;
use core::ops::Range;
use core::ptr::{self, NonNull};
use core::{fmt, hint};

use super::chain::BlockChain;
use super::cursor::{Cursor, Origin};
use super::{Arena, ArenaError, ArenaErrorKind};
#[cfg(feature = "alloc")]
use crate::collections::Global;
use crate::id::AllocatorId;
use crate::watch::{self, BlockState, PoolStats, Watch};
use crate::{Allocator, CheckError};
pub use scope::Scope;

/// Where the cursor starts while the arena is in no block.
const NOWHERE: *mut u8 = ptr::without_provenance_mut(1);

/// What a [`BlockArena`] does with a request that is larger than its block size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Oversized {
    /// Gives it a block of its own, which is freed by the rewind that frees the request.
    #[default]
    OwnBlock,
    /// Gives it a larger block, which is kept like any other. Each new block at least doubles the
    /// capacity, so the arena soon settles at its high-water mark.
    Keep,
    /// Refuses it, unless it fits a block that [`BlockArena::reserve`] made.
    Refuse,
}

/// An arena that takes blocks from a backing allocator as it needs them, and keeps them when it is
/// rewound, so that steady work never calls that allocator.
///
/// ```
/// use larder_core::arena::{Arena, BlockArena};
///
/// let mut arena = BlockArena::new().with_limit(1 << 20);
/// arena.alloc_str("stays");
/// let mark = arena.mark();
/// arena.alloc([0u32; 100]);
/// arena.restore(mark)?;
/// assert_eq!(arena.stats().used, 5);
/// # Ok::<(), larder_core::arena::MarkError>(())
/// ```
#[repr(C)]
pub struct BlockArena<
    #[cfg(feature = "alloc")] A: Allocator = Global,
    #[cfg(not(feature = "alloc"))] A: Allocator,
> {
    /// Ends at the end of the chain's current block.
    cursor: Cursor,
    /// The cursor's offset from it is the bytes in use.
    origin: Cell<Origin>,
    /// While the cursor starts no later than this, the peak is up to date. It is zero under a
    /// checker, so the fast ways to free need not ask about one.
    peak_limit: Cell<usize>,
    /// The same, but zero if the peak or the block has changed since the last reset.
    reset_limit: Cell<usize>,
    /// The cursor goes below this only when the chain retreats.
    floor: Cell<*mut u8>,
    /// How often the chain has moved.
    turns: Cell<u64>,
    /// Brought up to date before anything is freed.
    peak: Cell<usize>,
    failures: Cell<u64>,
    id: AllocatorId,
    chain: BlockChain<A>,
}

// SAFETY: the arena alone uses its blocks, and cannot move while anything in them is borrowed.
unsafe impl<A: Allocator + Send> Send for BlockArena<A> {}

#[cfg(feature = "alloc")]
impl BlockArena<Global> {
    /// An empty arena over the global allocator.
    pub fn new() -> Self {
        Self::new_in(Global)
    }
}

impl<A: Allocator + Default> Default for BlockArena<A> {
    fn default() -> Self {
        Self::new_in(A::default())
    }
}

impl<A: Allocator> BlockArena<A> {
    /// An empty arena with no limit. Its blocks hold about 64 KiB or, once that is more, an eighth of
    /// its capacity, up to 4 MiB.
    pub fn new_in(allocator: A) -> Self {
        let mut arena = Self::doubling_in(allocator)
            .with_block_size((64 << 10) - BlockChain::<A>::HEADER)
            .with_oversized(Oversized::default());
        arena.chain.largest_block = 4 << 20;
        arena
    }

    /// For Larder's own crates: an arena for frame memory, which grows by an eighth at a time.
    #[doc(hidden)]
    pub fn gradual_in(allocator: A, first_block: usize) -> Self {
        let mut arena = Self::doubling_in(allocator).with_block_size(first_block);
        arena.chain.growth_shift = 3;
        arena
    }

    /// For Larder's own crates: the backing allocator.
    #[doc(hidden)]
    #[inline(always)]
    pub fn allocator(&self) -> &A {
        self.chain.allocator()
    }

    /// For Larder's own crates: an arena for scratch memory.
    #[doc(hidden)]
    pub fn doubling_in(allocator: A) -> Self {
        Self {
            cursor: Cursor::new(),
            origin: Cell::new(Origin::before(NOWHERE, 0)),
            peak_limit: Cell::new(0),
            reset_limit: Cell::new(0),
            floor: Cell::new(NOWHERE),
            turns: Cell::new(0),
            peak: Cell::new(0),
            failures: Cell::new(0),
            id: AllocatorId::new(),
            chain: BlockChain::doubling(allocator),
        }
    }

    /// Sets how many bytes each new block can hand out. Its header takes up to 80 more.
    #[must_use]
    pub fn with_block_size(mut self, bytes: usize) -> Self {
        (self.chain.block_size, self.chain.largest_block) = (bytes, bytes);
        self
    }

    /// Limits the capacity of all blocks together, spare ones included.
    #[must_use]
    pub fn with_limit(mut self, bytes: usize) -> Self {
        self.chain.limit = bytes;
        self
    }

    /// Chooses what becomes of requests that are larger than the block size.
    #[must_use]
    pub fn with_oversized(mut self, policy: Oversized) -> Self {
        self.chain.oversized = policy;
        self
    }

    /// Makes sure that `bytes` more, alignment padding included, can be allocated with no call to the
    /// backing allocator. The room is kept by rewinds.
    pub fn reserve(&self, bytes: usize) -> Result<(), ArenaError> {
        let layout = Layout::array::<u8>(bytes)
            .map_err(|_| ArenaError::too_many::<u8>(bytes, self.cursor.room()))?;
        (self.chain.reserve(bytes, self.cursor.room())).map_err(|kind| self.refusal(kind, layout))
    }

    /// The arena's statistics. `used` includes alignment padding, but not the ends of blocks that
    /// were too short for the next request. An overflow is a request that needed a new block.
    pub fn stats(&self) -> PoolStats {
        self.note_peak();
        let chain = self.chain.stats();
        PoolStats {
            used: self.used() as u64,
            peak: self.peak.get() as u64,
            largest_free: chain.largest_free.max(self.cursor.room() as u64),
            failures: self.failures.get(),
            ..chain
        }
    }

    /// Verifies the arena's invariants.
    pub fn check(&self) -> Result<(), CheckError> {
        let (start, end) = (self.cursor.start(), self.cursor.end());
        CheckError::unless(
            [self.floor.get(), start, end].is_sorted()
                && (start..end) == self.free_part(self.used()),
            "the floor and the cursor lie in the current block",
        )?;
        self.chain.check(self.used())
    }

    #[inline(always)]
    fn used(&self) -> usize {
        self.cursor.offset(self.origin.get())
    }

    #[inline(always)]
    fn note_peak(&self) {
        // Steady work then stores nothing.
        if !self.cursor.starts_by(self.peak_limit.get()) {
            hint::cold_path();
            self.peak.set(self.peak.get().max(self.used()));
            self.set_limits();
        }
    }

    #[inline(always)]
    fn set_limits(&self) {
        let headroom = (self.peak.get() - self.used()).min(self.cursor.room());
        self.peak_limit.set(match self.cursor.is_checked() {
            true => 0,
            false => self.cursor.start().addr() + headroom,
        });
        self.reset_limit.set(0);
    }

    fn free_part(&self, used: usize) -> Range<*mut u8> {
        self.chain.current(used).map_or(NOWHERE..NOWHERE, |span| {
            span.start.wrapping_add(span.filled)..span.start.wrapping_add(span.capacity)
        })
    }

    /// Puts the cursor in the chain's current block.
    ///
    /// # Safety
    ///
    /// No more than `used` bytes are in use, and no fewer than the chain has below the cursor.
    unsafe fn follow_chain(&self, used: usize) {
        let Range { start, end } = self.free_part(used);
        // SAFETY: passed on to the caller; the chain allows the bytes again as it frees them.
        unsafe { self.cursor.move_to(start, end) };
        self.origin.set(Origin::before(start, used));
        self.floor
            .set(start.wrapping_sub(used - self.chain.below()));
        self.turns.update(|turns| turns + 1);
        self.peak.set(self.peak.get().max(used));
        self.set_limits();
    }

    /// Makes the current block a spare one, if nothing is in it.
    ///
    /// # Safety
    ///
    /// The cursor follows the chain before its next use.
    unsafe fn leave_unused_block(&self) {
        if self.chain.is_current_unused(self.used()) {
            // SAFETY: the block holds nothing, and is not freed.
            unsafe { self.chain.retreat() };
        }
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn overflow_or_panic(&self, layout: Layout) -> NonNull<u8> {
        match self.overflow(layout) {
            Ok(block) => block,
            Err(kind) => panic!("{}", self.refusal(kind, layout)),
        }
    }

    /// Serves a request that does not fit the current block.
    #[cold]
    #[inline(never)]
    fn overflow(&self, layout: Layout) -> Result<NonNull<u8>, ArenaErrorKind> {
        if layout.size() == 0 {
            return Ok(layout.dangling_ptr());
        }
        if let Some(block) = self.cursor.bump_slowly(layout) {
            return Ok(block);
        }
        let dedicated = self.chain.advance(layout, || {
            // SAFETY: the cursor follows just below.
            unsafe { self.leave_unused_block() };
            (self.used(), 0)
        })?;
        // SAFETY: an advance leaves all that is in use below the cursor.
        unsafe { self.follow_chain(self.chain.below()) };
        let aligned = |start: *mut u8| start.map_addr(|at| at.next_multiple_of(layout.align()));
        let block = match dedicated {
            Some(start) => NonNull::new(aligned(start)),
            None => self.cursor.bump_slowly(layout),
        };
        block.ok_or(ArenaErrorKind::TooLarge)
    }

    /// Counts and describes a refusal.
    #[cold]
    #[inline(never)]
    fn refusal(&self, kind: ArenaErrorKind, layout: Layout) -> ArenaError {
        self.failures.update(|failures| failures + 1);
        let (chain, room) = (&self.chain, self.cursor.room());
        let available = match kind {
            ArenaErrorKind::LimitReached => chain.allowance().max(chain.largest_spare()).max(room),
            ArenaErrorKind::Oversized => chain.block_size,
            _ => room,
        };
        ArenaError::new(kind, layout, available)
    }
}

// SAFETY: each byte is handed out once, and freed only through `&mut` access to the arena.
unsafe impl<'a, A: Allocator> Arena<'a> for &'a BlockArena<A> {
    #[inline(always)]
    fn try_alloc_layout(self, layout: Layout) -> Result<NonNull<u8>, ArenaError> {
        match self.cursor.bump(layout) {
            Some(block) => Ok(block),
            None => self
                .overflow(layout)
                .map_err(|kind| self.refusal(kind, layout)),
        }
    }

    /// One call is all that each call site holds beside the bump, so that callers stay small enough to inline.
    #[inline(always)]
    #[track_caller]
    fn alloc_layout(self, layout: Layout) -> NonNull<u8> {
        match self.cursor.bump(layout) {
            Some(block) => block,
            None => self.overflow_or_panic(layout),
        }
    }

    #[inline(always)]
    unsafe fn resize_newest(
        self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        if !self.cursor.follows(block, old.size()) || block.as_ptr() < self.floor.get() {
            return None;
        }
        if new.size() < old.size() {
            self.note_peak();
        }
        // SAFETY: the caller owns the block, which lies between the floor and the cursor.
        unsafe { self.cursor.resize(block, old, new) }
    }

    #[inline]
    fn room(self) -> usize {
        self.cursor.room()
    }
}

crate::__arena_allocator!([A: Allocator] BlockArena<A>, |arena| arena);

impl<A: Allocator> Watch for BlockArena<A> {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        watch::end_to_end(self.chain.runs(self.used()))
    }
}

impl<A: Allocator> fmt::Debug for BlockArena<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BlockArena").field(&self.stats()).finish()
    }
}
