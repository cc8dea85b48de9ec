//! What the fast paths of all threads may do.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicUsize, fence};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// No block has a tag, and a free reads none. The heap starts so, and never returns to it.
    Untagged,
    /// New blocks get tag zero and are not counted. A block with another tag takes the slow path.
    Uncounted,
    /// Each block is counted under its tag.
    Counted,
    /// Every call takes the slow path, where the layer above sees it.
    Observed,
}

/// A mode, and how many changes have led to it. Zero is the first.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Epoch(usize);

impl Epoch {
    #[inline(always)]
    pub(crate) fn mode(self) -> Mode {
        match self.0 % 4 {
            0 => Mode::Untagged,
            1 => Mode::Uncounted,
            2 => Mode::Counted,
            _ => Mode::Observed,
        }
    }
}

/// A thread opens its own gates, and a change of mode closes everybody's. Each side writes first
/// and reads second, so a gate that was opened for an old mode is closed by one of the two.
pub(crate) struct ModeSwitch(AtomicUsize);

impl ModeSwitch {
    pub(crate) const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    #[inline(always)]
    pub(crate) fn epoch(&self) -> Epoch {
        Epoch(self.0.load(Acquire))
    }

    /// One thread at a time calls this.
    pub(crate) fn change(&self, mode: Mode, close_all_gates: impl FnOnce()) {
        let next = (self.0.load(Relaxed) | 3).wrapping_add(1 + mode as usize);
        self.0.store(next, Release);
        fence(SeqCst);
        close_all_gates();
    }

    /// Whether gates that this thread has just opened for `epoch` may stay open.
    #[inline]
    pub(crate) fn confirm(&self, epoch: Epoch) -> bool {
        fence(SeqCst);
        self.epoch() == epoch
    }
}
