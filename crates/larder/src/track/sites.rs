//! The call sites that hold or allocate the most.

use larder_abi::tracker;
use larder_abi::tracker::{RANKS, SiteForm};
use larder_abi::wire::{self, Sink};

use super::{Category, Rank, Stack};

/// One stack under one category. Bytes are requested bytes; under sampling, all figures are estimates.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// The category.
    pub category: Category,
    /// The stack. It is empty for allocations whose own site could not be recorded, which
    /// [`Totals::untracked`](super::Totals::untracked) counts.
    pub stack: Stack,
    /// Blocks that are live now.
    pub live_blocks: u64,
    /// Their bytes.
    pub live_bytes: u64,
    /// The most that `live_blocks` has been.
    pub peak_blocks: u64,
    /// Blocks ever allocated, by reallocation too.
    pub allocations: u64,
    /// Bytes ever allocated.
    pub allocated_bytes: u64,
    /// How many of the allocations were reallocations.
    pub reallocs: u64,
    /// Blocks that were freed in the frame that allocated them.
    pub freed_in_frame: u64,
    /// Blocks that were freed on the thread that allocated them.
    pub freed_on_thread: u64,
}

/// The `count` sites that rank highest, highest first. Those that score zero are left out.
pub fn top_sites(rank: Rank, count: usize) -> Vec<Site> {
    let mut sites = Vec::new();
    let mut keep = |site: &SiteForm<'_>| {
        sites.push(Site {
            category: Category::at(site.category),
            stack: Stack(site.stack.get()),
            live_blocks: site.live_blocks,
            live_bytes: site.live_bytes,
            peak_blocks: site.peak_blocks,
            allocations: site.allocations,
            allocated_bytes: site.allocated_bytes,
            reallocs: site.reallocs,
            freed_in_frame: site.freed_in_frame,
            freed_on_thread: site.freed_on_thread,
        });
    };
    (tracker().top_sites)(wire::number(&RANKS, rank), count, Sink::new(&mut keep));
    sites
}
