//! How long a block is likely to wait for its next use. The longer that is, the colder the block.
//!
//! No one rule suits every load, so there are four. As room is made, each rule names the block that
//! it would purge, and a trial finds how long that block really goes unused. The rule whose blocks
//! have lately waited longest is followed. Time is counted in uses of any block.

use super::Block;
use super::block::ON_TRIAL;
use super::trials::Trials;
use crate::zone::ZoneError;
use crate::zone::records::Paged;

/// An epoch ends whenever the capacity over this has been loaded. A *visit* is an epoch with a use.
const EPOCHS_PER_FILL: usize = 8;
/// Visits are halved after this many epochs.
const EPOCHS_PER_ERA: u32 = 128;

/// Blocks fall into classes by the logarithms of their age and of their visits.
const AGES: usize = 32;
const VISIT_COUNTS: usize = 4;
/// What a class's own trials say is mixed with this many that waited as long as the block's age.
const PRIOR_TRIALS: f32 = 3.0;
/// Each use of age adds this to a class's wait, which orders the blocks within the class.
const AGE_WEIGHT: f32 = 0.3;

/// In a round of trials, each rule chooses among so many blocks, and so many stand for their classes.
const CANDIDATES: usize = 12;
const CLASS_TRIALS: usize = 9;
/// A trial runs until room has been made this many times for each block in memory.
const HORIZON: f32 = 1.5;
/// How many horizons it takes for the outcomes of rules, and of classes, to fade.
const RULE_MEMORY: f32 = 2.0;
const CLASS_MEMORY: f32 = 8.0;
/// Trials see one choice at a time, and so flatter a bold rule. Another must beat recency by this,
const RECENCY_LEAD: f32 = 1.3;
/// and the rule that is being followed by this.
const INCUMBENT_LEAD: f32 = 1.04;

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// The least recently used is coldest.
    Recency,
    /// The same, but each visit makes a block warmer.
    Frequency,
    /// A block comes back after as long as it did before, so the one just used is coldest.
    Loop,
    /// A block waits as long as others of its class have.
    Class,
}

/// They are the first arms of the trials, and the classes are the rest.
const RULES: [Rule; 4] = [Rule::Recency, Rule::Frequency, Rule::Loop, Rule::Class];

/// How a block has been used. It outlasts a purge.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct History {
    pub(super) used_at: u64,
    visits: u32,
    /// The era up to which the visits have been halved.
    era: u32,
    /// How long it had gone unused when it was last reloaded.
    gap: f32,
    /// The number of its latest trial.
    pub(super) trial: u32,
}

impl History {
    pub(super) const UNUSED: Self = Self {
        used_at: 0,
        visits: 1,
        era: 0,
        gap: 0.0,
        trial: 0,
    };
}

pub(super) struct Policy {
    pub(super) now: u64,
    epoch_began: u64,
    epoch: u32,
    epoch_bytes: usize,
    loaded_in_epoch: usize,
    /// How much of the next round of trials has been earned.
    credit: f32,
    rule: Rule,
    trials: Trials<{ RULES.len() + AGES * VISIT_COUNTS }>,
}

impl Policy {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            now: 0,
            epoch_began: 0,
            epoch: 0,
            epoch_bytes: capacity / EPOCHS_PER_FILL,
            loaded_in_epoch: 0,
            credit: 0.0,
            rule: Rule::Recency,
            trials: Trials::new(),
        }
    }

    #[inline]
    pub(super) fn reserve(&mut self, blocks: usize) -> Result<(), ZoneError> {
        self.trials.reserve(blocks)
    }

    pub(super) fn new_history(&self) -> History {
        History {
            used_at: self.now,
            era: self.epoch / EPOCHS_PER_ERA,
            ..History::UNUSED
        }
    }

    /// The block's trials have been ended.
    #[inline(always)]
    pub(super) fn note_use(&mut self, history: &mut History) {
        let (now, is_new_visit) = (self.now + 1, history.used_at < self.epoch_began);
        history.visits = history.visits.wrapping_add(is_new_visit.into());
        (history.used_at, self.now) = (now, now);
    }

    /// A load is a use too.
    #[inline]
    pub(super) fn note_load(&mut self, block: &mut Block) {
        self.end_trials(block);
        self.halve_visits(&mut block.history);
        block.history.gap = self.age(&block.history) as f32;
        self.note_use(&mut block.history);
        self.loaded_in_epoch += block.size();
        if self.loaded_in_epoch >= self.epoch_bytes {
            (self.loaded_in_epoch, self.epoch_began) = (0, self.now);
            self.epoch = self.epoch.wrapping_add(1);
        }
    }

    #[inline]
    pub(super) fn end_trials(&mut self, block: &mut Block) {
        if block.status & ON_TRIAL != 0 {
            self.trials.end(block, self.now);
        }
    }

    /// Catches up with the eras. That waits for a load or a sample, so that a hit need not do it.
    #[inline]
    fn halve_visits(&self, history: &mut History) {
        let era = self.epoch / EPOCHS_PER_ERA;
        if era != history.era {
            let halvings = era.wrapping_sub(history.era).min(31);
            (history.visits, history.era) = (history.visits.div_ceil(1 << halvings), era);
        }
    }

    /// At least one. It is signed because that converts faster.
    #[inline(always)]
    fn age(&self, history: &History) -> i64 {
        (self.now - history.used_at + 1) as i64
    }

    #[inline]
    fn class(&self, history: &History) -> usize {
        let log = |value: u64, classes: usize| ((value | 1).ilog2() as usize).min(classes - 1);
        let age = log(self.age(history) as u64, AGES);
        RULES.len() + age * VISIT_COUNTS + log(history.visits.into(), VISIT_COUNTS)
    }

    /// A positive number, which means something only beside another block's.
    #[inline]
    pub(super) fn expected_wait(&self, history: &History) -> f32 {
        self.wait_by(self.rule, history)
    }

    #[inline]
    fn wait_by(&self, rule: Rule, history: &History) -> f32 {
        let (age, gap) = (self.age(history) as f32, history.gap);
        match rule {
            Rule::Recency => age,
            Rule::Frequency => age / (history.visits as f32 + 1.0),
            // Gaps vary, so a block that is due may still wait a little, or be late by half.
            Rule::Loop if age <= 1.5 * gap => (gap - age).max(0.0) + 0.1 * gap + 1.0,
            Rule::Loop => age,
            Rule::Class => {
                let outcome = self.trials.outcome(self.class(history));
                outcome.mean_wait(PRIOR_TRIALS, age) + AGE_WEIGHT * age
            }
        }
    }

    /// Learns from a random sample of a level's `count` blocks, and may change the rule.
    pub(super) fn learn(
        &mut self,
        blocks: &mut Paged<Block>,
        sample: impl Iterator<Item = u32> + Clone,
        count: usize,
    ) {
        for slot in sample.clone() {
            self.halve_visits(&mut blocks[slot].history);
        }
        let rounds = (self.trials.capacity() / (RULES.len() + CLASS_TRIALS)) as f32;
        self.credit += rounds / (HORIZON * count as f32);
        if self.credit < 1.0 {
            return;
        }
        self.credit = self.credit.min(2.0) - 1.0;
        let [rules, classes] = [RULE_MEMORY, CLASS_MEMORY].map(|it| 1.0 - 1.0 / (rounds * it));
        let kept_share = |arm| if arm < RULES.len() { rules } else { classes };
        self.trials.advance(self.now, kept_share);

        for rule in RULES {
            // Positive numbers are in the order of their bits.
            let wait = |&slot: &u32| self.wait_by(rule, &blocks[slot].history).to_bits();
            if let Some(coldest) = sample.clone().take(CANDIDATES).max_by_key(wait) {
                self.trials.begin(&mut blocks[coldest], rule as usize);
            }
        }
        for slot in sample.take(CLASS_TRIALS) {
            let class = self.class(&blocks[slot].history);
            self.trials.begin(&mut blocks[slot], class);
        }
        let best = RULES.into_iter().max_by_key(|&it| self.score(it).to_bits());
        self.rule = best.unwrap_or(self.rule);
    }

    fn score(&self, rule: Rule) -> f32 {
        let lead_if = |has_lead, lead| if has_lead { lead } else { 1.0 };
        self.trials.outcome(rule as usize).mean_wait(1.0, 1.0)
            * lead_if(rule == Rule::Recency, RECENCY_LEAD)
            * lead_if(rule == self.rule, INCUMBENT_LEAD)
    }
}
