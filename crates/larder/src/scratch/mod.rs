//! Scratch memory: scopes that free everything when they end.

mod chain;
mod figures;
mod idle;
mod lent;

use std::alloc::Layout;
use std::fmt;
use std::ptr::NonNull;

use larder_core::arena::{ArenaError, BlockArena};
use larder_core::{Arena, CheckError, PoolStats};

use chain::Chain;
use figures::CountedBacking;

/// A scope of this thread's scratch memory. Dropping it frees all that was allocated from it, in
/// constant time. [`Arena`] has the ways to allocate.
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
pub struct Scratch {
    /// In no list, and this scope's alone.
    chain: NonNull<Chain>,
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
        fn new_chain() -> NonNull<Chain> {
            Chain::create().unwrap_or_else(|error| panic!("{error}"))
        }

        Self {
            chain: idle::pop().unwrap_or_else(new_chain),
        }
    }

    /// Opens a scope. That takes a little of the heap if the thread never had this many open.
    #[inline]
    pub fn try_open() -> Result<Self, ArenaError> {
        let chain = idle::pop().map_or_else(Chain::create, Ok)?;
        Ok(Self { chain })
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
            // SAFETY: the chain is this scope's.
            unsafe { scope.chain.as_mut() }.reserve(bytes)
        });
        // The innermost first, so that each chain goes on serving the same depth.
        scopes.into_iter().rev().for_each(drop);
        result
    }

    /// Has every thread give back capacity of which it has used less than half for this many calls
    /// of [`track::frame`](crate::track::frame). A thread does so as it closes a scope. With `None`,
    /// the default, capacity stays until the thread ends or calls [`Self::trim`].
    #[cfg(feature = "tracking")]
    pub fn give_back_after(frames: Option<u32>) {
        figures::set_patience(frames);
    }

    /// Gives back all of this thread's scratch memory that no open scope holds, reserves included.
    pub fn trim() {
        idle::clear();
    }

    /// The figures of all threads together. They are also the tracker's pool "Scratch".
    ///
    /// A frame's use is the sum of each thread's peak at each depth of nesting, over the scopes that
    /// ended in it. `used` is that of the last frame, and `peak` that of the worst, this one included.
    pub fn stats() -> PoolStats {
        figures::stats()
    }

    /// Verifies the invariants of this scope's arena.
    pub fn check(&self) -> Result<(), CheckError> {
        self.arena().check()
    }

    #[inline(always)]
    fn arena(&self) -> &BlockArena<CountedBacking> {
        // SAFETY: the chain is this scope's.
        unsafe { &self.chain.as_ref().arena }
    }
}

impl Drop for Scratch {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the chain is this scope's, and nothing in it is borrowed any more.
        unsafe {
            self.chain.as_mut().close();
            idle::push(self.chain);
        }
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
        (self.arena().try_alloc_layout(layout)).inspect_err(|_| figures::count_failure())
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
