//! Whether new memory is worth faulting in before the program touches it, and how much.
//!
//! One call for many pages costs about half of their page faults, and a huge page less still. But
//! memory that is handed out may never be written. Pages of small blocks always are. For the rest,
//! the heap leaves a sample alone, and asks the system later whether the program has touched it.

use larder_sys::MAX_RESIDENCY_QUERY;

/// The tallies are halved this often, so each holds the last two to four frames' worth.
const HALF_LIFE_MS: u64 = 32;

/// From this tally on, a huge page is no more than a frame or two would fault in anyway.
const QUICK: usize = 3 << 20;

/// Huge pages are for a load, which goes on for this much, and not for a burst within a frame. One
/// can take milliseconds where the kernel must compact memory, or a hypervisor must supply it.
const SUSTAINED: usize = 16 << 20;

/// A slower heap faults in this fraction of its tally ahead, which keeps its frames even.
const AHEAD: usize = 8;

/// A sample is judged once this much more has been handed out.
const SAMPLE_AGE: usize = 256 << 10;

/// A touched sample vouches for this fraction of the heap: the most that a wrong guess wastes.
const CREDIT: usize = 8;
const LEAST_CREDIT: usize = 2 << 20;
const MOST_CREDIT: usize = 64 << 20;

/// What to fault in with a span that needs new memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Advance {
    Nothing,
    /// The span, and up to so many bytes after it.
    Pages(usize),
    /// The same up to the end of a huge page.
    Quickly,
}

pub(crate) struct Density {
    /// Recent first uses of memory: those that are expected to be written, and the others.
    dense: usize,
    sparse: usize,
    halved_at: u64,
    /// The dense first uses since their tally was last low.
    streak: usize,
    /// How many more bytes are taken to be dense on the word of the last sample.
    credit: usize,
    /// An address and a length.
    sample: Option<(usize, usize)>,
    since_sample: usize,
    /// A tally of dense first uses that is halved every second, for those who work ahead of need.
    lasting: usize,
}

impl Density {
    pub(super) const fn new() -> Self {
        Self {
            dense: 0,
            sparse: 0,
            halved_at: 0,
            streak: 0,
            credit: 0,
            sample: None,
            since_sample: 0,
            lasting: 0,
        }
    }

    /// Notes memory that is handed out for the first time, and says whether it counts as dense.
    pub(crate) fn note_first_use(&mut self, bytes: usize, is_sure: bool) -> bool {
        let is_dense = is_sure || bytes <= self.credit;
        if is_dense {
            self.credit -= if is_sure { 0 } else { bytes };
            self.add_dense(bytes);
        } else {
            self.sparse = self.sparse.saturating_add(bytes);
            self.since_sample = self.since_sample.saturating_add(bytes);
        }
        is_dense
    }

    fn add_dense(&mut self, bytes: usize) {
        for tally in [&mut self.dense, &mut self.streak, &mut self.lasting] {
            *tally = tally.saturating_add(bytes);
        }
    }

    pub(crate) fn is_sustained(&self) -> bool {
        self.streak >= SUSTAINED
    }

    fn decay(&mut self, now: u64) {
        let halvings = |period: u64| {
            (now / period)
                .saturating_sub(self.halved_at / period)
                .min(63)
        };
        let halve = |tally: usize, period| (tally as u64 >> halvings(period)) as usize;
        (self.dense, self.sparse, self.lasting) = (
            halve(self.dense, HALF_LIFE_MS),
            halve(self.sparse, HALF_LIFE_MS),
            halve(self.lasting, 1000),
        );
        if self.dense < QUICK / AHEAD && halvings(HALF_LIFE_MS) > 0 {
            self.streak = 0;
        }
        self.halved_at = self.halved_at.max(now);
    }

    fn is_mostly_dense(&self) -> bool {
        self.sparse <= self.dense / 2
    }

    /// Notes a first use of `bytes` that must be committed, and says what to fault in.
    pub(crate) fn advance_for(&mut self, bytes: usize, is_sure: bool, now: u64) -> Advance {
        self.decay(now);
        if !self.note_first_use(bytes, is_sure) {
            Advance::Nothing
        } else if !self.is_mostly_dense() {
            Advance::Pages(0)
        } else if self.dense >= QUICK {
            Advance::Quickly
        } else {
            Advance::Pages(self.dense / AHEAD)
        }
    }

    /// About how much the heap has densely grown in the last second.
    pub(crate) fn expected_growth(&mut self, now: u64) -> usize {
        self.decay(now);
        if self.is_mostly_dense() {
            self.lasting / 2
        } else {
            0
        }
    }

    /// Offers new memory that is handed out untouched as the next sample. Its end is what counts,
    /// since a header or a first line says little.
    pub(crate) fn offer_sample(&mut self, start: usize, len: usize) {
        if self.sample.is_none() {
            let part = len.min(MAX_RESIDENCY_QUERY);
            (self.sample, self.since_sample) = (Some((start + len - part, part)), len);
        }
    }

    pub(crate) fn take_ripe_sample(&mut self) -> Option<(usize, usize)> {
        self.sample.take_if(|_| self.since_sample >= SAMPLE_AGE)
    }

    /// Notes that the program has touched a sample, in a heap with `in_use` bytes.
    pub(crate) fn vouch(&mut self, in_use: usize) {
        self.credit = (in_use / CREDIT).clamp(LEAST_CREDIT, MOST_CREDIT);
        let sampled = std::mem::take(&mut self.sparse);
        self.add_dense(sampled);
    }
}
