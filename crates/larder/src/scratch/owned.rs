//! Scratch memory that belongs to a system, and not to a thread.

use std::mem::ManuallyDrop;

use larder_core::arena::{ArenaError, granted};

use super::plugin::PluginBacking;
use super::{Scratch, thread};
use crate::backing;

/// Scratch memory for one system or job, to keep in its state. [`Scratch::open`] grows the memory of
/// each thread that a system runs on; this goes where the system goes, so it grows only once.
///
/// ```
/// use larder::{Arena, OwnedScratch};
///
/// let mut memory = OwnedScratch::new();
/// for frame in 0..3 {
///     let scratch = memory.open(); // Frees what the last run allocated.
///     assert_eq!(scratch.alloc_iter(0..frame).len(), frame);
/// }
/// ```
#[derive(Default)]
pub struct OwnedScratch {
    /// Its arena is open for good, and no thread ever has it at hand.
    scope: Option<ManuallyDrop<Scratch>>,
}

// SAFETY: it alone knows of its arena.
unsafe impl Send for OwnedScratch {}
// SAFETY: a shared reference gives nothing.
unsafe impl Sync for OwnedScratch {}

impl OwnedScratch {
    /// Makes one that has no memory yet.
    pub const fn new() -> Self {
        Self { scope: None }
    }

    /// Frees all that was allocated from it, and gives the empty scope.
    ///
    /// # Panics
    ///
    /// If [`Self::try_open`] would fail.
    #[inline]
    #[track_caller]
    pub fn open(&mut self) -> &Scratch {
        granted(self.try_open())
    }

    /// The same. The first call takes a little of the heap.
    #[inline]
    pub fn try_open(&mut self) -> Result<&Scratch, ArenaError> {
        let scope = match &mut self.scope {
            Some(scope) => scope,
            none => none.insert(ManuallyDrop::new(Scratch {
                arena: thread::new_arena()?,
            })),
        };
        // SAFETY: the arena is this scope's alone, and nothing in it is borrowed.
        unsafe {
            scope.arena.as_ref().reset();
            scope.arena.as_ref().close();
            scope.arena.as_ref().open();
        }
        Ok(scope)
    }
}

impl Drop for OwnedScratch {
    fn drop(&mut self) {
        if let Some(scope) = &self.scope {
            // SAFETY: as in `try_open`, and the scope is not used again.
            unsafe {
                scope.arena.as_ref().reset();
                backing::destroy(PluginBacking, scope.arena);
            }
        }
    }
}

impl std::fmt::Debug for OwnedScratch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OwnedScratch").finish_non_exhaustive()
    }
}
