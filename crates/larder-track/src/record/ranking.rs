//! The call sites that hold or allocate the most.

use std::cmp::Reverse;

use super::RECORDER;
use crate::category::Category;
use crate::counters::Counts;
use crate::internal;
use crate::stack::Stack;

/// What `top_sites` orders by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rank {
    /// The bytes that a site holds now.
    LiveBytes,
    /// The blocks that it holds now.
    LiveBlocks,
    /// All the bytes that it has ever allocated.
    AllocatedBytes,
    /// All the blocks that it has ever allocated.
    Allocations,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub category: Category,
    pub stack: Stack,
    pub live_blocks: u64,
    pub live_bytes: u64,
    pub peak_blocks: u64,
    pub allocations: u64,
    pub allocated_bytes: u64,
    pub reallocs: u64,
    pub freed_in_frame: u64,
    pub freed_on_thread: u64,
}

impl Rank {
    fn score(self, counts: &Counts) -> u64 {
        match self {
            Self::LiveBytes => counts.live_bytes(),
            Self::LiveBlocks => counts.live_blocks(),
            Self::AllocatedBytes => counts.allocated_bytes,
            Self::Allocations => counts.allocations,
        }
    }
}

/// The `count` sites that rank highest, highest first. Those that score zero are left out.
pub fn top_sites(rank: Rank, count: usize) -> Vec<Site> {
    // Until then there are no sites, and the tracker's allocations would go to the user's heap.
    if !larder_heap::thread::is_diverted() {
        return Vec::new();
    }
    let rank_sites = || {
        let recorder = RECORDER.lock();
        let sites = &recorder.sites;
        let scores = sites.list.iter().map(|site| rank.score(&site.stats.counts));
        let mut order: Vec<_> = scores
            .map(Reverse)
            .zip(0..)
            .filter(|(score, _)| score.0 > 0)
            .collect();
        if count < order.len() {
            order.select_nth_unstable(count);
            order.truncate(count);
        }
        order.sort_unstable();
        let describe = |(_, id): (_, usize)| {
            let (site, stats) = (&sites.list[id], &sites.list[id].stats);
            Site {
                category: site.category,
                stack: Stack {
                    addresses: sites.stack(site).to_vec(),
                },
                live_blocks: stats.counts.live_blocks(),
                live_bytes: stats.counts.live_bytes(),
                peak_blocks: stats.peak_blocks,
                allocations: stats.counts.allocations,
                allocated_bytes: stats.counts.allocated_bytes,
                reallocs: stats.reallocs,
                freed_in_frame: stats.freed_in_frame,
                freed_on_thread: stats.freed_on_thread,
            }
        };
        order.into_iter().map(describe).collect()
    };
    internal::run(rank_sites).unwrap_or_default()
}
