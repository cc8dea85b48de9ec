//! Scratch memory for a future that may move between threads.

use std::fmt;

use larder_core::CheckError;
use larder_core::arena::{ArenaError, granted};

use super::Scratch;
use crate::forward::forward_arena;
use crate::lock::ReentrantLock;

/// A [`Scratch`] scope that is `Send` and `Sync`, so that a task on a pool of threads can keep it, and
/// what it has allocated, across an `.await`. Each allocation takes a lock.
///
/// ```
/// use larder::{Arena, TaskScratch};
///
/// async fn plan() -> usize {
///     let scratch = TaskScratch::open();
///     let mut path = scratch.vec();
///     for step in 0..10 {
///         path.push(async { step }.await);
///     }
///     path.len()
/// }
///
/// fn spawn(_: impl Future + Send + 'static) {}
/// spawn(plan());
/// ```
pub struct TaskScratch(ReentrantLock<Movable>);

struct Movable(Scratch);

// SAFETY: a scope may go on and end on another thread, as it does on a fiber.
unsafe impl Send for Movable {}

impl TaskScratch {
    /// Opens a scope, in the scratch memory of this thread.
    ///
    /// # Panics
    ///
    /// If [`Self::try_open`] would fail.
    #[inline]
    #[track_caller]
    pub fn open() -> Self {
        granted(Self::try_open())
    }

    /// As [`Scratch::try_open`].
    #[inline]
    pub fn try_open() -> Result<Self, ArenaError> {
        Ok(Self(ReentrantLock::new(Movable(Scratch::try_open()?))))
    }

    /// Verifies the invariants of this scope's arena.
    pub fn check(&self) -> Result<(), CheckError> {
        self.0.lock().0.check()
    }
}

// SAFETY: the arena is reset only when the scope is dropped.
forward_arena!([] TaskScratch, |scratch| (&scratch.0.lock().0));

impl fmt::Debug for TaskScratch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stats = self.0.lock().0.arena().stats();
        f.debug_tuple("TaskScratch").field(&stats).finish()
    }
}
