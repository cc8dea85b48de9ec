//! The call sites that hold or allocate the most.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::sites;
use crate::category::Category;
use crate::counts::Counts;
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

    fn score_of(self, site: &Site) -> u64 {
        match self {
            Self::LiveBytes => site.live_bytes,
            Self::LiveBlocks => site.live_blocks,
            Self::AllocatedBytes => site.allocated_bytes,
            Self::Allocations => site.allocations,
        }
    }
}

/// The `count` sites that rank highest, highest first. Those that score zero are left out.
pub fn top_sites(rank: Rank, count: usize) -> Vec<Site> {
    // Until then there are no sites, and the tracker's allocations would go to the user's heap.
    if !crate::settings::is_tagging() {
        return Vec::new();
    }
    let rank_sites = || {
        let mut best = BinaryHeap::new();
        for id in 1..=sites::last() {
            let entry = (Reverse(rank.score(&sites::counts(id))), id);
            if entry.0.0 > 0 && (best.len() < count || best.peek() > Some(&entry)) {
                best.push(entry);
            }
            if best.len() > count {
                best.pop();
            }
        }
        let describe = |(_, id)| {
            let stats = sites::stats(id);
            Site {
                category: sites::category(id),
                stack: sites::stack(id),
                live_blocks: stats.counts.live_blocks(),
                live_bytes: stats.counts.live_bytes(),
                peak_blocks: stats.peak_blocks,
                allocations: stats.counts.allocations,
                allocated_bytes: stats.counts.allocated_bytes,
                reallocs: stats.reallocs,
                freed_in_frame: stats.lifetimes[0],
                freed_on_thread: stats.freed_on_thread,
            }
        };
        let mut sites = Vec::from_iter(best.into_sorted_vec().into_iter().map(describe));
        // Other threads may have changed the order since the scores were read.
        sites.sort_by_key(|site| Reverse(rank.score_of(site)));
        sites
    };
    internal::run(rank_sites).unwrap_or_default()
}
