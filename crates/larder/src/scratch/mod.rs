//! Scratch memory: scopes that free everything when they end.

mod arena;
mod owned;
mod plugin;
mod retention;
mod stats;
mod task;
mod thread;

use std::alloc::Layout;
use std::fmt;
use std::ptr::NonNull;

use larder_core::arena::{ArenaError, BlockArena};
use larder_core::{Arena, CheckError, PoolStats};

use arena::ScopeArena;
pub use owned::OwnedScratch;
use stats::CountedBacking;
pub use task::TaskScratch;

/// A scope of this thread's scratch memory. Dropping it frees all that was allocated from it, at
/// once. [`Arena`] has the ways to allocate.
///
/// ```
/// use larder::{Arena, Scratch};
///
/// let outer = Scratch::open();
/// let mut path = outer.vec();
/// for step in 0..10 {
///     let inner = Scratch::open();
///     let costs = inner.alloc_slice_with(8, |way| (step * 7 + way * 3) % 11);
///     path.push(costs.iter().copied().min());
/// }
/// assert_eq!(path.len(), 10);
/// ```
///
/// Each open scope has blocks of its own. So an outer scope can be used while an inner one is open,
/// scopes may end in any order and cross an `.await` on their thread, and forgetting one only leaks.
/// A fiber may keep one open while it moves to another thread. A task that may move needs a
/// [`TaskScratch`].
pub struct Scratch {
    /// Open, and this scope's alone.
    arena: NonNull<ScopeArena>,
}

impl Scratch {
    /// The most scopes that one [`Self::reserve`] prepares for.
    pub const MAX_RESERVED_DEPTH: usize = 4096;

    /// Opens a scope.
    ///
    /// # Panics
    ///
    /// If [`Self::try_open`] would fail.
    #[inline(always)]
    pub fn open() -> Self {
        #[cold]
        #[inline(never)]
        fn open_slowly() -> NonNull<ScopeArena> {
            thread::open().unwrap_or_else(|error| panic!("{error}"))
        }

        let arena = thread::open_latest().unwrap_or_else(open_slowly);
        Self { arena }
    }

    /// Opens a scope. That takes a little of the heap if the thread never had this many open.
    #[inline]
    pub fn try_open() -> Result<Self, ArenaError> {
        let arena = thread::open_latest().map_or_else(thread::open, Ok)?;
        Ok(Self { arena })
    }

    /// Prepares this thread for `depth` more nested scopes of up to `bytes` each, alignment padding
    /// included. Those then make no call to the heap, and only [`Self::trim`] gives this much back.
    ///
    /// A later, smaller reserve lowers nothing: each depth keeps the largest `bytes` asked for it.
    pub fn reserve(depth: usize, bytes: usize) -> Result<(), ArenaError> {
        ArenaError::check_count(depth, Self::MAX_RESERVED_DEPTH)?;
        let mut scopes = Vec::new();
        let refused = |_| ArenaError::out_of_memory(Layout::new::<Self>());
        scopes.try_reserve_exact(depth).map_err(refused)?;
        let result = (0..depth).try_for_each(|_| {
            let scope = scopes.push_mut(Self::try_open()?);
            // SAFETY: the state is this scope's, and nothing borrows it.
            unsafe { &mut *scope.arena.as_ref().state.get() }.reserve(bytes)
        });
        // The innermost first, so that each arena goes on serving the same depth.
        scopes.into_iter().rev().for_each(drop);
        result
    }

    /// Has every thread give back capacity of which it has used less than half for this many calls
    /// of [`track::frame`](crate::track::frame). A thread does so as it opens a scope. With `None`,
    /// the default, capacity stays until the thread ends or calls [`Self::trim`].
    #[cfg(feature = "tracking")]
    pub fn give_back_after(frames: Option<u32>) {
        stats::set_give_back_after(frames);
    }

    /// Gives back all of this thread's scratch memory that no open scope holds, reserves included.
    pub fn trim() {
        thread::free_idle();
    }

    /// The statistics of all threads together. They are also the tracker's pool "Scratch".
    ///
    /// A frame's use is the sum of each thread's peak at each depth of nesting. A scope that spans
    /// frames counts in its first or its last. `used` is the use of the last frame, and `peak` that
    /// of the worst, this one included.
    pub fn stats() -> PoolStats {
        stats::stats()
    }

    /// Verifies the invariants of this scope's arena.
    pub fn check(&self) -> Result<(), CheckError> {
        self.arena().check()
    }

    #[inline(always)]
    fn arena(&self) -> &BlockArena<CountedBacking> {
        // SAFETY: the state is this scope's.
        unsafe { &(*self.arena.as_ref().state.get()).arena }
    }
}

impl Drop for Scratch {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this is the open scope, and nothing in it is borrowed any more.
        unsafe { thread::close(self.arena) }
    }
}

impl fmt::Debug for Scratch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_tuple("Scratch").field(&self.arena().stats())).finish()
    }
}

// SAFETY: the arena is reset only when the scope is dropped.
unsafe impl<'a> Arena<'a> for &'a Scratch {
    #[inline(always)]
    fn try_alloc_layout(self, layout: Layout) -> Result<NonNull<u8>, ArenaError> {
        (self.arena().try_alloc_layout(layout)).inspect_err(|_| stats::count_failure())
    }

    #[inline(always)]
    unsafe fn resize_newest(
        self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller.
        unsafe { self.arena().resize_newest(block, old, new) }
    }

    #[inline]
    fn room(self) -> usize {
        self.arena().room()
    }
}

larder_core::__arena_allocator!([] Scratch, |scratch| scratch);
