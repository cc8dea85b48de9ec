//! How a block has been used, and how long it is likely to wait for its next use.

/// A block's usual gap between uses is a running mean, in these parts of a frame.
const FRAME: u32 = 64;
/// Each new gap is one part in this many of the mean.
const MEMORY: u32 = 8;
/// No gap counts as more frames than this, so that one long absence does not outweigh steady use.
const LONGEST_GAP: u32 = 128;
/// A new block's gap, in frames. With a longer one, newcomers are purged while they are in use.
const FIRST_GAP: u32 = 1;
/// What a frame of the usual gap adds to the expected wait. A frame of age adds one.
const GAP_WEIGHT: f32 = 0.6;

/// The zone's time.
#[derive(Clone, Copy, Default)]
pub(in crate::zone) struct Clock {
    pub(in crate::zone) frame: u32,
    /// Counts uses, and wraps.
    pub(super) tick: u32,
    pub(super) has_frames: bool,
}

#[derive(Clone, Copy)]
pub(super) struct History {
    pub(super) frame: u32,
    tick: u32,
    gap: u16,
}

impl History {
    pub(super) fn new(now: Clock) -> Self {
        Self {
            frame: now.frame,
            tick: now.tick,
            gap: (FIRST_GAP * FRAME) as u16,
        }
    }

    /// In frames.
    #[inline(always)]
    pub(super) fn age(&self, now: Clock) -> u32 {
        now.frame.wrapping_sub(self.frame)
    }

    #[inline(always)]
    pub(super) fn note_use(&mut self, now: Clock) {
        let latest = self.age(now).min(LONGEST_GAP) * FRAME;
        self.gap = ((u32::from(self.gap) * (MEMORY - 1) + latest) / MEMORY) as u16;
        (self.frame, self.tick) = (now.frame, now.tick);
    }

    /// Grows with how long it has lain unused, and with its usual gap. Without frames, it is the
    /// count of other uses since its own, which makes the policy plain LRU.
    pub(super) fn expected_wait(&self, now: Clock) -> f32 {
        if !now.has_frames {
            return now.tick.wrapping_sub(self.tick) as f32 + 1.0;
        }
        // What this frame has used is not needed before the next. What only the last frame used is
        // probably about to be: purging that is how LRU thrashes.
        let age = match self.age(now) {
            0 => 1.5,
            age => age as f32,
        };
        age + f32::from(self.gap) * (GAP_WEIGHT / FRAME as f32)
    }
}
