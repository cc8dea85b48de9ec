//! The arena that grows by chaining blocks.

mod grow;
mod header;
mod inspect;
mod rewind;
mod scope;

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

use super::cursor::{Cursor, Origin};
use super::{Arena, ArenaError};
use crate::Allocator;
#[cfg(feature = "alloc")]
use crate::collections::Global;
use crate::id::AllocatorId;
use header::{Header, Link, Position};
pub use scope::Scope;

/// With its header, a block then takes 64 KiB.
const DEFAULT_BLOCK_SIZE: usize = (64 << 10) - size_of::<Header>();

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
/// ```text
/// first → | used   | → | used | floor: used | free | → | spare | → | spare |
///                        current             ↑ cursor
/// ```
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
    /// Ends at the end of `current`.
    cursor: Cursor,
    /// The start of `current`, or where the cursor stood when a request last got its own block.
    /// The cursor goes below it only by a rewind that frees or leaves a block.
    floor: Cell<*mut u8>,
    /// The bytes in use when the cursor is at the floor. Zero only if no earlier block holds any.
    below: Cell<usize>,
    /// The cursor's offset from it is the bytes in use. It follows from `floor` and `below`.
    origin: Cell<Origin>,
    /// Brought up to date before anything is freed.
    peak: Cell<usize>,
    /// How often the floor has been set.
    turns: Cell<u64>,
    first: Cell<Link>,
    current: Cell<Link>,
    /// The blocks of oversized requests, newest first.
    own_blocks: Cell<Link>,
    capacity: Cell<usize>,
    failures: Cell<u64>,
    overflows: Cell<u64>,
    block_size: usize,
    limit: usize,
    oversized: Oversized,
    id: AllocatorId,
    allocator: A,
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
    /// An empty arena, with blocks of about 64 KiB and no limit.
    pub fn new_in(allocator: A) -> Self {
        Self {
            cursor: Cursor::new(),
            floor: Cell::new(Position::NOWHERE.floor),
            below: Cell::new(0),
            origin: Cell::new(Origin::before(Position::NOWHERE.floor, 0)),
            peak: Cell::new(0),
            turns: Cell::new(0),
            first: Cell::new(None),
            current: Cell::new(None),
            own_blocks: Cell::new(None),
            capacity: Cell::new(0),
            failures: Cell::new(0),
            overflows: Cell::new(0),
            block_size: DEFAULT_BLOCK_SIZE,
            limit: usize::MAX,
            oversized: Oversized::default(),
            id: AllocatorId::new(),
            allocator,
        }
    }

    /// Sets how many bytes each new block can hand out. Its header takes up to 48 more.
    #[must_use]
    pub fn with_block_size(mut self, bytes: usize) -> Self {
        self.block_size = bytes;
        self
    }

    /// Limits the capacity of all blocks together, spare ones included.
    #[must_use]
    pub fn with_limit(mut self, bytes: usize) -> Self {
        self.limit = bytes;
        self
    }

    /// Chooses what becomes of requests that are larger than the block size.
    #[must_use]
    pub fn with_oversized(mut self, policy: Oversized) -> Self {
        self.oversized = policy;
        self
    }

    #[inline(always)]
    fn position(&self) -> Position {
        Position {
            block: self.current.get(),
            free: self.cursor.start(),
            floor: self.floor.get(),
            below: self.below.get(),
        }
    }

    /// # Safety
    ///
    /// The position lies in a block of the chain, whose bytes from there on are free.
    unsafe fn move_to(&self, position: Position) {
        let end = position.block.map_or(position.free, |block| block.end());
        // SAFETY: passed on to the caller.
        unsafe {
            self.cursor.set_start(position.free);
            self.cursor.set_end(end);
        }
        self.current.set(position.block);
        self.set_floor(position.floor, position.below);
    }

    fn set_floor(&self, floor: *mut u8, below: usize) {
        self.floor.set(floor);
        self.below.set(below);
        self.turns.update(|turns| turns + 1);
        self.origin.set(Origin::before(floor, below));
    }

    #[inline(always)]
    fn used(&self) -> usize {
        self.cursor.offset(self.origin.get())
    }

    #[inline(always)]
    fn note_peak(&self) {
        // Steady work then stores nothing.
        if self.used() > self.peak.get() {
            core::hint::cold_path();
            self.peak.set(self.used());
        }
    }

    /// The link to the first spare block.
    fn spare_link(&self) -> &Cell<Link> {
        match self.current.get() {
            // SAFETY: blocks are freed only through `&mut self`.
            Some(block) => unsafe { &*core::ptr::from_ref(&block.next) },
            None => &self.first,
        }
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
