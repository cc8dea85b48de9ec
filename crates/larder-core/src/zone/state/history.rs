//! How a block has been used, and how long it is likely to wait for its next use.

/// Gaps between uses are averaged as logarithms, in these parts of a bit, so that one long absence
/// does not outweigh steady use.
const BIT: i32 = 16;
/// The gap that a new block is taken to have: two frames.
const FIRST_GAP: u16 = BIT as u16;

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
    log_gap: u16,
}

impl History {
    pub(super) fn new(now: Clock) -> Self {
        Self {
            frame: now.frame,
            tick: now.tick,
            log_gap: FIRST_GAP,
        }
    }

    /// In frames.
    #[inline(always)]
    pub(super) fn age(&self, now: Clock) -> u32 {
        now.frame.wrapping_sub(self.frame)
    }

    #[inline(always)]
    pub(super) fn note_use(&mut self, now: Clock) {
        let age = self.age(now);
        let (log, old) = ((age | 1).ilog2() as i32 * BIT, i32::from(self.log_gap));
        let change = core::hint::select_unpredictable(age == 0, 0, (log - old) >> 2);
        self.log_gap = (old + change) as u16;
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
        let (bits, fraction) = (i32::from(self.log_gap) / BIT, i32::from(self.log_gap) % BIT);
        age + (1u64 << bits) as f32 * (1.0 + fraction as f32 / BIT as f32)
    }
}
