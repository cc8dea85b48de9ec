//! The arena over one fixed block.

mod end;

use core::alloc::Layout;
use core::cell::Cell;
use core::fmt;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::NonNull;

use super::cursor::Cursor;
use super::{Arena, ArenaError, ArenaErrorKind, Mark, MarkError};
use crate::id::AllocatorId;
use crate::watch::{self, BlockState, PoolStats, Watch};
use crate::{Allocator, Borrowed, CheckError, checker};

pub use end::End;

/// An arena over one fixed block, which it borrows or owns. Every byte of the block can be handed out.
///
/// ```text
/// | front: used → |      free      | ← back: used |
/// ```
///
/// ```
/// use core::mem::MaybeUninit;
/// use larder_core::arena::{Arena, LinearArena};
///
/// let mut block = [MaybeUninit::uninit(); 256];
/// let mut arena = LinearArena::new(&mut block);
///
/// let (mut front, back) = arena.ends();
/// let title = back.alloc_str("E1M1");
/// for _ in 0..1000 {
///     front.alloc([0u8; 200]);
///     front.reset();
/// }
/// assert_eq!(title, "E1M1");
/// ```
pub struct LinearArena<A: Allocator> {
    block: Block,
    allocator: A,
}

// SAFETY: the arena alone uses its block, and cannot move while anything in it is borrowed.
unsafe impl<A: Allocator + Send> Send for LinearArena<A> {}

struct Block {
    /// Lies within the `layout.size()` bytes at `start`.
    cursor: Cursor,
    start: NonNull<u8>,
    layout: Layout,
    /// Brought up to date before anything is freed.
    peak: Cell<usize>,
    failures: Cell<u64>,
    id: AllocatorId,
}

impl<'a> LinearArena<Borrowed<'a>> {
    /// An arena over the caller's memory.
    pub fn new(block: &'a mut [MaybeUninit<u8>]) -> Self {
        let layout = Layout::for_value(block);
        // SAFETY: the block is borrowed for as long as the arena lives.
        unsafe { Self::over(NonNull::from(block).cast(), layout, Borrowed::new()) }
    }
}

#[cfg(feature = "alloc")]
impl LinearArena<crate::collections::Global> {
    /// An arena that owns a block from the global allocator, aligned to 16.
    pub fn with_capacity(bytes: usize) -> Result<Self, ArenaError> {
        Self::with_capacity_in(bytes, crate::collections::Global)
    }
}

impl<A: Allocator> LinearArena<A> {
    /// An arena that owns a block from `allocator`, aligned to 16.
    pub fn with_capacity_in(bytes: usize, allocator: A) -> Result<Self, ArenaError> {
        let layout =
            Layout::from_size_align(bytes, 16).map_err(|_| ArenaError::too_many::<u8>(bytes, 0))?;
        let refused = |_| ArenaError::out_of_memory(layout);
        let block = allocator.allocate(layout).map_err(refused)?;
        // SAFETY: the block is the allocator's, and has this layout.
        Ok(unsafe { Self::over(block.cast(), layout, allocator) })
    }

    /// # Safety
    ///
    /// The arena may use the block for as long as it lives, and then pass it to `allocator`.
    unsafe fn over(start: NonNull<u8>, layout: Layout, allocator: A) -> Self {
        let block = Block {
            cursor: Cursor::new(),
            start,
            layout,
            peak: Cell::new(0),
            failures: Cell::new(0),
            id: AllocatorId::new(),
        };
        // SAFETY: the whole block is free, and `drop` allows it again.
        unsafe {
            checker::scan_for_pointers(start.as_ptr(), layout.size());
            block.cursor.move_to(start.as_ptr(), block.end());
        }
        Self { block, allocator }
    }

    /// Frees everything, at both ends.
    #[inline]
    pub fn reset(&mut self) {
        let (mut front, mut back) = self.ends();
        front.reset();
        back.reset();
    }

    /// The front's position now.
    #[inline]
    pub fn mark(&self) -> Mark {
        self.end(false).mark()
    }

    /// Frees what was allocated at the front after the mark.
    #[inline]
    pub fn restore(&mut self, mark: Mark) -> Result<(), MarkError> {
        self.ends().0.restore(mark)
    }

    /// The front and the back, which share the free space. Each can be rewound while the other's
    /// allocations live on.
    #[inline]
    pub fn ends(&mut self) -> (End<'_>, End<'_>) {
        (self.end(false), self.end(true))
    }

    #[inline(always)]
    fn end(&self, is_back: bool) -> End<'_> {
        let block = &self.block;
        End { block, is_back }
    }

    /// The arena's figures.
    pub fn stats(&self) -> PoolStats {
        let block = &self.block;
        block.note_peak();
        PoolStats {
            capacity: block.layout.size() as u64,
            used: block.used() as u64,
            peak: block.peak.get() as u64,
            largest_free: block.cursor.room() as u64,
            failures: block.failures.get(),
            ..PoolStats::default()
        }
    }

    /// Verifies the arena's invariants.
    pub fn check(&self) -> Result<(), CheckError> {
        let Block { cursor, start, .. } = &self.block;
        let order = [
            start.as_ptr(),
            cursor.start(),
            cursor.end(),
            self.block.end(),
        ];
        CheckError::unless(order.is_sorted(), "the free part lies in the block")
    }
}

impl<A: Allocator> Watch for LinearArena<A> {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        watch::end_to_end([
            (self.end(false).used(), BlockState::Used),
            (self.block.cursor.room(), BlockState::Free),
            (self.end(true).used(), BlockState::Used),
        ])
    }
}

impl<A: Allocator> Drop for LinearArena<A> {
    fn drop(&mut self) {
        self.reset();
        let Block { start, layout, .. } = self.block;
        // SAFETY: the block is the allocator's, and nothing in it is borrowed.
        unsafe {
            checker::give_back(start.as_ptr(), layout.size());
            self.allocator.deallocate(start, layout);
        }
    }
}

impl<A: Allocator> fmt::Debug for LinearArena<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LinearArena").field(&self.stats()).finish()
    }
}

impl Block {
    #[inline(always)]
    fn end(&self) -> *mut u8 {
        self.start.as_ptr().wrapping_add(self.layout.size())
    }

    #[inline(always)]
    fn used(&self) -> usize {
        self.layout.size() - self.cursor.room()
    }

    #[inline(always)]
    fn note_peak(&self) {
        self.peak.set(self.peak.get().max(self.used()));
    }

    #[cold]
    fn bump_or_refuse(&self, layout: Layout) -> Result<NonNull<u8>, ArenaError> {
        (self.cursor.bump_slowly(layout)).map_or_else(|| self.refuse(layout), Ok)
    }

    #[cold]
    fn refuse(&self, layout: Layout) -> Result<NonNull<u8>, ArenaError> {
        if layout.size() == 0 {
            return Ok(layout.dangling_ptr());
        }
        self.failures.set(self.failures.get() + 1);
        let room = self.cursor.room();
        Err(ArenaError::new(ArenaErrorKind::Full, layout, room))
    }
}

// SAFETY: as for its front.
unsafe impl<'a, A: Allocator> Arena<'a> for &'a LinearArena<A> {
    #[inline(always)]
    fn try_alloc_layout(self, layout: Layout) -> Result<NonNull<u8>, ArenaError> {
        self.end(false).try_alloc_layout(layout)
    }

    #[inline(always)]
    unsafe fn resize_newest(
        self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller.
        unsafe { self.end(false).resize_newest(block, old, new) }
    }

    #[inline]
    fn room(self) -> usize {
        self.block.cursor.room()
    }
}

crate::__arena_allocator!([A: Allocator] LinearArena<A>, |arena| arena);
