//! An arena for a level, which any thread may fill.

use std::alloc::Layout;
use std::fmt;
use std::ops::Range;
use std::ptr::NonNull;

use larder_core::arena::{ArenaError, BlockArena};
use larder_core::{AllocError, Allocator, BlockState, CheckError, PoolStats, Watch};

use crate::Heap;
use crate::forward::forward_arena;
use crate::handle::{Epoch, HasEpoch};
use crate::lock::ReentrantLock;

/// A [`BlockArena`] that can be a resource. A shared reference is an [`Arena`](crate::Arena) with
/// [`Handles`](crate::Handles). Each allocation takes a lock, and reading a handle takes none.
///
/// ```
/// use larder::{HandleError, Handles, LevelArena};
///
/// let mut level = LevelArena::new("Level");
/// let name = level.store_str("E1M1");
/// std::thread::scope(|threads| {
///     threads.spawn(|| assert_eq!(level.get(&name), Ok("E1M1")));
/// });
/// level.reset();
/// assert_eq!(level.get(&name), Err(HandleError::Stale));
/// ```
pub struct LevelArena {
    arena: ReentrantLock<BlockArena<NamedBacking>>,
    epoch: Epoch,
}

impl LevelArena {
    /// An empty arena with no limit. Its blocks come from the heap, and count under the category of
    /// this name, whichever system happens to need one.
    pub fn new(name: &str) -> Self {
        #[cfg(not(feature = "tracking"))]
        let _ = name;
        let backing = NamedBacking {
            #[cfg(feature = "tracking")]
            category: crate::track::Category::named(name),
        };
        Self {
            arena: ReentrantLock::new(BlockArena::new_in(backing)),
            epoch: Epoch::first(),
        }
    }

    /// Limits the capacity of all blocks together, spare ones included.
    #[must_use]
    pub fn with_limit(self, bytes: usize) -> Self {
        let arena = ReentrantLock::new(self.arena.into_inner().with_limit(bytes));
        Self { arena, ..self }
    }

    /// As [`BlockArena::reserve`].
    pub fn reserve(&self, bytes: usize) -> Result<(), ArenaError> {
        self.arena.lock().reserve(bytes)
    }

    /// Frees everything, and keeps the blocks. All handles are then stale.
    pub fn reset(&mut self) {
        self.epoch.advance();
        self.arena.get_mut().reset();
    }

    /// Gives all unused blocks back to the heap, and returns how many bytes they held.
    pub fn trim(&mut self) -> usize {
        self.arena.get_mut().trim()
    }

    /// As [`BlockArena::stats`].
    pub fn stats(&self) -> PoolStats {
        self.arena.lock().stats()
    }

    /// Verifies the arena's invariants.
    pub fn check(&self) -> Result<(), CheckError> {
        self.arena.lock().check()
    }
}

// SAFETY: the arena is reset only through `&mut` access.
forward_arena!([] LevelArena, |level| (&*level.arena.lock()));

// SAFETY: the epoch advances before the arena is reset.
unsafe impl HasEpoch for &LevelArena {
    #[inline(always)]
    fn epoch(self) -> Epoch {
        self.epoch
    }
}

impl Watch for LevelArena {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        // A copy, so that no lock is held between items. It is made on first use, which for the
        // tracker is inside its own heap.
        std::iter::once(self).flat_map(|level| Vec::from_iter(level.arena.lock().blocks()))
    }
}

impl fmt::Debug for LevelArena {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LevelArena").field(&self.stats()).finish()
    }
}

/// The heap, under the arena's category.
struct NamedBacking {
    #[cfg(feature = "tracking")]
    category: crate::track::Category,
}

// SAFETY: as for the heap.
unsafe impl Allocator for NamedBacking {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        #[cfg(feature = "tracking")]
        let _scope = self.category.enter();
        Heap::new().allocate(layout)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { Heap::new().deallocate(block, layout) }
    }
}
