//! What a region says of itself.

use std::ffi::c_void;

use super::{larder_region, open};
use crate::arguments::{self, required};
use crate::buffers::Listing;
use crate::pool_stats::{larder_pool_figures, not_shown};
use crate::status::*;
use crate::track::categories::larder_category;
use crate::track::charges::charge_to;

/// A live block of a region.
#[repr(C)]
pub struct larder_region_block {
    /// Its address.
    pub start: *mut c_void,
    /// Its usable size, which is at least what was asked for.
    pub size: usize,
    /// The block size of its pool, or 0 if it is in the region's heap.
    pub pool: usize,
}

/// Whether an address lies in the region's memory, in a live block or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_contains(
    region: *const larder_region,
    address: *const c_void,
) -> bool {
    // SAFETY: C's contract.
    let region = || unsafe { open(region) };
    boundary(|| Ok(region()?.shared.inspect(|it| it.contains(address.cast())))).unwrap_or(false)
}

/// How many bytes of a live block may be used, or 0 on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_usable_size(
    region: *const larder_region,
    block: *const c_void,
) -> usize {
    // SAFETY: C's contract.
    let size = boundary(|| unsafe {
        let (region, block) = (open(region)?, required(block, "block")?.cast());
        region.vet(block)?;
        Ok(region.shared.inspect(|region| region.usable_size(block)))
    });
    size.unwrap_or(0)
}

/// The region's figures. `used` counts headers too, and an overflow is a spill from a full pool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_stats(
    region: *const larder_region,
    figures: *mut larder_pool_figures,
) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| unsafe {
        arguments::write(figures, "figures", open(region)?.shared.stats().into())
    })
}

/// The figures of the region's pool with this block size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_pool_stats(
    region: *const larder_region,
    block_size: usize,
    figures: *mut larder_pool_figures,
) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| unsafe {
        let shared = &open(region)?.shared;
        let pool = shared.inspect(|region| region.pools().find(|pool| pool.0 == block_size));
        let (_, stats) = pool.ok_or_else(|| {
            arguments::invalid(format_args!("the region has no {block_size}-byte pool"))
        })?;
        arguments::write(figures, "figures", stats.into())
    })
}

/// Sets `*count` to the number of live blocks, and lists the first `capacity` of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_outstanding(
    region: *const larder_region,
    blocks: *mut larder_region_block,
    capacity: usize,
    count: *mut usize,
) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| unsafe {
        let listing = Listing::new(blocks, capacity, count)?;
        open(region)?.shared.inspect(|region| {
            listing.fill(region.used_blocks().map(|block| larder_region_block {
                start: block.start().as_ptr().cast(),
                size: block.size(),
                pool: block.pool().unwrap_or(0),
            }));
        });
        Ok(())
    })
}

/// Verifies the region's records. It finds most writes past a block's end or into a freed one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_check(region: *const larder_region) -> larder_status {
    status_of(|| {
        // SAFETY: C's contract.
        let checked = unsafe { open(region) }?.shared.inspect(|it| it.check());
        checked.map_err(|error| fail(LARDER_CORRUPT, error))
    })
}

/// Renews the figures and the map that the tracker shows under the region's name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_publish(region: *const larder_region) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| (unsafe { open(region) }?.publish().then_some(())).ok_or_else(not_shown))
}

/// Keeps the bytes that were last published as used charged to a category. See `larder_charge`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_charge_to(
    region: *const larder_region,
    category: larder_category,
    backing: larder_category,
) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| charge_to(unsafe { open(region) }?.shown.get(), category, backing))
}
