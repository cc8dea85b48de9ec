//! The top call sites.

use std::ffi::c_void;

use larder::track::{self, Rank};

use super::as_tracker;
use super::categories::larder_category;
use super::stacks::larder_stack;
use crate::arguments::{callback, invalid};
use crate::status::{larder_status, status_of};

/// What call sites are ranked by: a `LARDER_RANK_` value.
pub type larder_rank = u32;

/// The bytes that a site holds now.
pub const LARDER_RANK_LIVE_BYTES: larder_rank = 0;
/// The blocks that it holds now.
pub const LARDER_RANK_LIVE_BLOCKS: larder_rank = 1;
/// All the bytes that it has ever allocated.
pub const LARDER_RANK_ALLOCATED_BYTES: larder_rank = 2;
/// All the blocks that it has ever allocated.
pub const LARDER_RANK_ALLOCATIONS: larder_rank = 3;

/// One stack under one category. Bytes are requested bytes; under sampling, all figures are estimates.
#[repr(C)]
pub struct larder_site {
    /// How much of this struct the library knows.
    pub struct_size: usize,
    /// The category.
    pub category: larder_category,
    /// The stack. It is empty for allocations whose own site could not be recorded.
    pub stack: *const larder_stack,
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

/// Is lent a site, and returns whether to go on. It may call Larder.
pub type larder_site_visitor =
    Option<unsafe extern "C" fn(context: *mut c_void, site: *const larder_site) -> bool>;

/// Visits the `count` sites that rank highest, highest first, but none that scores 0. Sites are
/// recorded from `LARDER_LEVEL_SAMPLED` up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_top_sites(
    rank: larder_rank,
    count: usize,
    visitor: larder_site_visitor,
    context: *mut c_void,
) -> larder_status {
    status_of(|| {
        let visitor = callback(visitor, "visitor")?;
        let rank = match rank {
            LARDER_RANK_LIVE_BYTES => Rank::LiveBytes,
            LARDER_RANK_LIVE_BLOCKS => Rank::LiveBlocks,
            LARDER_RANK_ALLOCATED_BYTES => Rank::AllocatedBytes,
            LARDER_RANK_ALLOCATIONS => Rank::Allocations,
            _ => return Err(invalid(format_args!("{rank} is no rank"))),
        };
        for site in as_tracker(|| track::top_sites(rank, count))? {
            let stack = larder_stack::lend(&site.stack);
            let lent = larder_site {
                struct_size: size_of::<larder_site>(),
                category: site.category.number(),
                stack: stack.as_ptr(),
                live_blocks: site.live_blocks,
                live_bytes: site.live_bytes,
                peak_blocks: site.peak_blocks,
                allocations: site.allocations,
                allocated_bytes: site.allocated_bytes,
                reallocs: site.reallocs,
                freed_in_frame: site.freed_in_frame,
                freed_on_thread: site.freed_on_thread,
            };
            // SAFETY: the caller vouches for the visitor and its context.
            if !unsafe { visitor(context, &lent) } {
                break;
            }
        }
        Ok(())
    })
}
