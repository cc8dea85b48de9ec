//! Large blocks that were mostly never written, which shows in pages that were never faulted in, or
//! else in [`canaries`].

use std::collections::BTreeMap;

use larder_capture::Waste;
use larder_sys::inspect::Inspector;

use super::work::{CALL, Work};
use super::{Findings, Moment, canaries, hooks, is_in_order, keep_largest};
use crate::record::live::Block;

pub(super) const LEAST_SIZE: usize = 128 << 10;
/// Until the recording ends, a younger block may be about to be written.
const LEAST_AGE_MS: u32 = 1000;
const BYTES_PER_QUERY: usize = 64 << 20;

/// A buffer that grows by doubling is at least half full.
pub(super) fn most_written(size: usize) -> usize {
    size / 5 * 2
}

#[derive(Default)]
pub(super) struct Untouched {
    /// Each site's latest freed blocks that were live together, and when the first of them went.
    together: Findings,
    first_freed_ms: BTreeMap<u32, u32>,
    /// The largest such group.
    freed: Findings,
    /// The live ones at the last scan, in order, with how much of each was unwritten.
    seen: Vec<(Block, usize)>,
    live: Findings,
}

impl Untouched {
    pub(super) fn take_freed(&mut self, moment: Moment) {
        hooks::take_freed(|freed| {
            let (site, born_ms) = (freed.block.site, freed.block.born_ms);
            let first = self.first_freed_ms.entry(site).or_insert(freed.freed_ms);
            if !is_in_order(born_ms, *first) {
                *first = freed.freed_ms;
                self.together.remove(&site);
            }
            let group = moment.charge(&mut self.together, &freed.block, freed.unwritten);
            keep_largest(&mut self.freed, [*group]);
        });
    }

    /// They may have been written since.
    pub(super) fn forget_live(&mut self) {
        self.live.clear();
    }

    pub(super) fn scan(
        &mut self,
        blocks: &[Block],
        inspector: &mut Inspector,
        moment: Moment,
        work: &mut Work,
    ) -> Option<()> {
        let mut seen = Vec::new();
        for block in blocks.iter().filter(|it| it.size >= LEAST_SIZE) {
            let (range, mut written) = (block.range(), 0);
            for start in range.clone().step_by(BYTES_PER_QUERY) {
                let runs = inspector.resident(start..range.end.min(start + BYTES_PER_QUERY))?;
                let found: usize = runs.iter().map(|it| it.len()).sum();
                work.spend(CALL + found as u64 / 256)?;
                written += found;
                if written > most_written(block.size) {
                    break;
                }
            }
            if written <= most_written(block.size) {
                seen.push((*block, block.size - written));
            } else if let Some(bytes) = canaries::unwritten_in_live(range, inspector, work)? {
                seen.push((*block, bytes));
            }
        }
        // The pages of a block that was freed meanwhile may have gone back to the system.
        let blocks = Vec::from_iter(seen.iter().map(|it| it.0));
        let freed = super::blocks::find_freed(&blocks, |_| false, work)?;
        self.live.clear();
        for (index, entry @ (block, unwritten)) in (0..).zip(&seen) {
            let is_settled = self.seen.binary_search(entry).is_ok()
                && is_in_order(block.born_ms.wrapping_add(LEAST_AGE_MS), moment.ms);
            if (moment.is_last || is_settled) && freed.binary_search(&index).is_err() {
                moment.charge(&mut self.live, block, *unwritten);
            }
        }
        self.seen = seen;
        Some(())
    }

    pub(super) fn findings(&self) -> Vec<Waste> {
        let mut all = self.freed.clone();
        keep_largest(&mut all, self.live.values().copied());
        all.into_values().collect()
    }
}
