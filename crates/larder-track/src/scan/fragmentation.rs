//! A few small blocks that keep a page in use after their neighbours have been freed.

use std::collections::BTreeMap;

use larder_capture::Waste;

use super::blocks::{self, SLICE, room, try_push};
use super::work::Work;
use super::{Findings, History, Moment, TEARDOWN_SCANS, is_in_order, keep_largest};
use crate::record::live::Slice;

/// A slice is sparse if this much of it has been freed, and three times what is left.
const LEAST_FREED: usize = SLICE / 2;
/// A slice with larger blocks cannot be.
const LEAST_CAPACITY: usize = 4;
const NOTABLE_BYTES: usize = 512 << 10;

/// A slice with live blocks.
#[derive(Clone, Copy)]
struct Usage {
    number: usize,
    /// That of its first live block.
    site: u32,
    blocks: usize,
    live: usize,
    freed: usize,
    /// When a block was last allocated in it.
    newest_ms: u32,
}

impl Usage {
    fn of(slice: &Slice) -> Option<Self> {
        let first = slice.live().next()?;
        let mut usage = Self {
            number: first.range().start / SLICE,
            site: first.site,
            blocks: 0,
            live: 0,
            freed: 0,
            newest_ms: first.born_ms,
        };
        let mut note_birth = |born_ms| {
            if is_in_order(usage.newest_ms, born_ms) {
                usage.newest_ms = born_ms;
            }
        };
        for block in slice.live() {
            usage.blocks += 1;
            usage.live += room(block.size);
            note_birth(block.born_ms);
        }
        // Blocks from before tracking have no record, so only what was seen to be freed counts.
        for (range, born_ms) in slice.freed() {
            usage.freed += room(range.len());
            note_birth(born_ms);
        }
        usage.freed = usage.freed.min(SLICE.saturating_sub(usage.live));
        Some(usage)
    }

    fn is_sparse(&self) -> bool {
        self.freed >= LEAST_FREED.max(3 * self.live)
    }
}

#[derive(Default)]
pub(super) struct Fragmentation {
    history: History,
    /// At the last scan, in order.
    sparse: Vec<Usage>,
    best: Findings,
    /// By site, how much of the room between its survivors has been used again since its finding.
    reused: BTreeMap<u32, u64>,
    /// What is free in the sparse slices that only the last scan has seen.
    unconfirmed: usize,
}

impl Fragmentation {
    pub(super) fn is_undecided(&self) -> bool {
        self.unconfirmed >= NOTABLE_BYTES
    }

    pub(super) fn scan(&mut self, moment: Moment, work: &mut Work) -> Option<()> {
        if moment.is_last && !moment.stands_alone && self.sparse.is_empty() {
            return Some(());
        }
        let (mut sparse, mut found) = (Vec::new(), Findings::new());
        let is_playing = !(1..=TEARDOWN_SCANS).contains(&self.history.in_teardown(moment));
        self.unconfirmed = 0;
        let mut earlier = self.sparse.iter().peekable();
        blocks::walk(0, work, |slice| {
            let usage = (slice.capacity() >= LEAST_CAPACITY).then(|| Usage::of(slice));
            let Some(usage) = usage.flatten() else {
                return;
            };
            while earlier.next_if(|it| it.number < usage.number).is_some() {}
            let before = earlier.next_if(|it| it.number == usage.number);
            let is_idle = before.is_some_and(|it| it.newest_ms == usage.newest_ms);
            if let Some(before) = before.filter(|_| !is_idle) {
                *self.reused.entry(before.site).or_default() += before.freed as u64;
            }
            if usage.is_sparse() {
                try_push(&mut sparse, usage, usize::MAX);
                self.unconfirmed += usage.freed * usize::from(!is_idle);
                let is_new = before.is_none() && self.history.is_recent(usage.newest_ms);
                if is_idle && is_playing || moment.stands_alone && is_new {
                    for block in slice.live() {
                        moment.charge(&mut found, &block, usage.freed / usage.blocks);
                    }
                }
            }
        })?;
        // Room that the program fills again is not wasted.
        let reused = |site: &u32| self.reused.get(site).copied().unwrap_or(0);
        self.best
            .retain(|site, waste| reused(site) < waste.bytes / 2);
        self.reused.retain(|site, _| self.best.contains_key(site));
        keep_largest(&mut self.best, found.into_values());
        self.sparse = sparse;
        self.history.add(moment);
        Some(())
    }

    pub(super) fn findings(&self) -> Vec<Waste> {
        self.best.values().copied().collect()
    }
}
