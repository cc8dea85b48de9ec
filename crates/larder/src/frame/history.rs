//! Frame memory that lasts for several frames.

use larder_core::{CheckError, HandleError, PoolStats};

use super::{Frame, FrameArenas};
use crate::forward::forward_arena;
use crate::handle::{Epoch, HasEpoch};

/// The memory of the last few frames. Like [`FrameArenas`], it is filled through a shared reference,
/// but a handle stays good until `FRAMES` more frames have begun.
///
/// ```
/// use larder::frame::{FrameArenas, FrameHistory};
/// use larder::{HandleError, Handles};
///
/// let mut frames = FrameHistory::new(["Contacts"; 2].map(FrameArenas::new));
/// let contacts = frames.store_slice(&[4, 9]);
/// frames.begin();
/// assert_eq!(frames.get(&contacts), Ok(&[4, 9][..]));
/// frames.begin();
/// assert_eq!(frames.get(&contacts), Err(HandleError::Stale));
/// ```
#[derive(Debug)]
pub struct FrameHistory<const FRAMES: usize> {
    /// The newest first.
    frames: [FrameArenas; FRAMES],
}

impl<const FRAMES: usize> FrameHistory<FRAMES> {
    /// A history with one frame for each set of arenas, which keep their reserves and settings.
    pub fn new(frames: [FrameArenas; FRAMES]) -> Self {
        const { assert!(FRAMES > 0, "a history needs at least one frame") };
        Self { frames }
    }

    /// Frees the oldest frame, and begins the next in its memory.
    pub fn begin(&mut self) -> Frame<'_> {
        self.frames.rotate_right(1);
        self.frames[0].begin()
    }

    /// The frame that was last begun. It knows only its own handles.
    #[inline(always)]
    pub fn current(&self) -> Frame<'_> {
        self.frames[0].current()
    }

    /// The sum of each frame's [statistics](FrameArenas::stats). `largest_free` and
    /// `frame_overflows` are those of the frame that was last freed.
    pub fn stats(&self) -> PoolStats {
        let mut sum = self.frames[0].stats();
        for stats in self.frames[1..].iter().map(FrameArenas::stats) {
            sum.capacity += stats.capacity;
            sum.used += stats.used;
            sum.peak += stats.peak;
            sum.failures += stats.failures;
            sum.overflows += stats.overflows;
        }
        sum
    }

    /// Verifies each frame's invariants.
    pub fn check(&mut self) -> Result<(), CheckError> {
        self.frames.iter_mut().try_for_each(FrameArenas::check)
    }
}

// SAFETY: as for `Frame`. The current one changes only through `&mut` access.
forward_arena!([const FRAMES: usize] FrameHistory<FRAMES>, |history| history.current());

// SAFETY: each frame answers for its own handles, and all are borrowed together.
unsafe impl<const FRAMES: usize> HasEpoch for &FrameHistory<FRAMES> {
    #[inline(always)]
    fn epoch(self) -> Epoch {
        self.current().epoch()
    }

    #[inline]
    fn admit(self, epoch: Epoch) -> Result<(), HandleError> {
        let mut answers = self.frames.iter().map(|frame| frame.admit(epoch));
        let foreign = Err(HandleError::Foreign);
        answers.find(|answer| *answer != foreign).unwrap_or(foreign)
    }
}
