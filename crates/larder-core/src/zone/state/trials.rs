//! Trials: a block is chosen for some reason, called an *arm*, and the time until its next use is
//! put down to that arm. The block is not purged for it.

use alloc::collections::VecDeque;

use super::Block;
use super::block::ON_TRIAL;
use crate::zone::ZoneError;
use crate::zone::steps::step;

/// How many trials run at once. A new one ends the oldest, whose block has then not come back.
const TRIALS: usize = 2048;
/// A small zone has no more than this many for each block.
const PER_BLOCK: usize = 16;
/// The arm of a trial that has ended.
const ENDED: u8 = u8::MAX;

struct Trial {
    /// The number of the same block's trial before this one.
    earlier: u32,
    arm: u8,
}

/// What has become of the blocks that were chosen for one reason.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
    running: u16,
    /// The time that they have gone unused, and how many have come back. Both fade.
    waited: f32,
    returns: f32,
}

impl Outcome {
    /// The time waited for each return, as if `count` more blocks had come back after `wait`.
    #[inline]
    pub(super) fn mean_wait(&self, count: f32, wait: f32) -> f32 {
        (self.waited + count * wait) / (self.returns + count)
    }
}

pub(super) struct Trials<const ARMS: usize> {
    running: VecDeque<Trial>,
    /// The number of the oldest. The numbers wrap.
    first: u32,
    outcomes: [Outcome; ARMS],
    /// The time up to which the waits are counted.
    counted: u64,
}

impl<const ARMS: usize> Trials<ARMS> {
    pub(super) fn new() -> Self {
        Self {
            running: VecDeque::new(),
            first: 0,
            outcomes: [Outcome::default(); ARMS],
            counted: 0,
        }
    }

    #[inline]
    pub(super) fn reserve(&mut self, blocks: usize) -> Result<(), ZoneError> {
        let total = blocks.saturating_mul(PER_BLOCK).min(TRIALS);
        let more = total.saturating_sub(self.running.len());
        self.running.try_reserve(more).map_err(ZoneError::no_memory)
    }

    #[inline]
    pub(super) fn outcome(&self, arm: usize) -> &Outcome {
        &self.outcomes[arm]
    }

    pub(super) fn capacity(&self) -> usize {
        self.running.capacity().min(TRIALS)
    }

    /// Counts the waits up to now, and keeps a share of what each arm knew before.
    pub(super) fn advance(&mut self, now: u64, kept_share: impl Fn(usize) -> f32) {
        let time = (now - core::mem::replace(&mut self.counted, now)) as f32;
        for (arm, outcome) in self.outcomes.iter_mut().enumerate() {
            outcome.waited = outcome.waited * kept_share(arm) + f32::from(outcome.running) * time;
            outcome.returns *= kept_share(arm);
            // Fading would end in subnormal numbers, with which some processors are slow.
            for figure in [&mut outcome.waited, &mut outcome.returns] {
                *figure = figure.max(1e-6);
            }
        }
    }

    /// The waits have just been counted.
    pub(super) fn begin(&mut self, block: &mut Block, arm: usize) {
        if self.running.len() == self.capacity()
            && let Some(oldest) = self.running.pop_front()
        {
            self.first = self.first.wrapping_add(1);
            if let Some(outcome) = self.outcomes.get_mut(usize::from(oldest.arm)) {
                outcome.running -= 1;
            }
        }
        let number = self.first.wrapping_add(self.running.len() as u32);
        let latest = core::mem::replace(&mut block.history.trial, number);
        let earlier = if block.status & ON_TRIAL == 0 {
            number
        } else {
            latest
        };
        block.status |= ON_TRIAL;
        self.outcomes[arm].running += 1;
        let arm = arm as u8;
        self.running.push_back(Trial { earlier, arm });
    }

    /// Ends the trials of a block that is being used.
    pub(super) fn end(&mut self, block: &mut Block, now: u64) {
        block.status &= !ON_TRIAL;
        let mut number = block.history.trial;
        while let Some(trial) = self
            .running
            .get_mut(number.wrapping_sub(self.first) as usize)
            && let Some(outcome) = self.outcomes.get_mut(usize::from(trial.arm))
        {
            step();
            outcome.running -= 1;
            outcome.waited += (now - self.counted) as f32;
            outcome.returns += 1.0;
            (trial.arm, number) = (ENDED, trial.earlier);
        }
    }
}
