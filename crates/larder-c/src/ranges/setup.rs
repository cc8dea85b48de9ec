//! Making and ending a range allocator.

use std::ffi::c_char;

use larder::range::{RangeAllocator, Tier};

use super::backend::{Callbacks, larder_range_backend};
use super::{State, larder_ranges, refused};
use crate::arguments::{self, Versioned, invalid, required};
use crate::backing::past_limit;
use crate::exclusive::Exclusive;
use crate::status::*;
use crate::{buffers, object, pool_stats};

/// Separate chunks for each class of size, and a dedicated one for a request above them all.
pub const LARDER_RANGES_TIERED: u32 = 1;
/// Keep `kept_chunks` empty chunks in each tier, in place of one.
pub const LARDER_RANGES_SET_KEPT_CHUNKS: u32 = 2;

/// A class of requests, which has its own chunks.
#[repr(C)]
pub struct larder_range_tier {
    /// The largest request that it serves.
    pub limit: u64,
    /// The size of its chunks.
    pub chunk_size: u64,
}

/// How a range allocator is made.
#[repr(C)]
pub struct larder_ranges_options {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// The name under which the tracker shows it, or null for it not to be shown.
    pub name: *const c_char,
    /// Tiers of your own, by rising limit, or null.
    pub tiers: *const larder_range_tier,
    /// How many there are, up to 32.
    pub tier_count: usize,
    /// Any of the `LARDER_RANGES_` flags.
    pub flags: u32,
    /// See `LARDER_RANGES_SET_KEPT_CHUNKS`.
    pub kept_chunks: u32,
}

// SAFETY: it is `repr(C)`, starts with its size, and holds only integers and pointers.
unsafe impl Versioned for larder_ranges_options {}

/// # Safety
///
/// The options' tiers are null, or as many as they say.
unsafe fn allocator(
    backend: Callbacks,
    options: &larder_ranges_options,
) -> Outcome<RangeAllocator<Callbacks>> {
    let flags = options.flags;
    if flags & !(LARDER_RANGES_TIERED | LARDER_RANGES_SET_KEPT_CHUNKS) != 0 {
        return Err(invalid(format_args!("the flags {flags:#x} are unknown")));
    }
    let allocator = if !options.tiers.is_null() || options.tier_count > 0 {
        let first = required(options.tiers, "options->tiers")?;
        // Too many are refused as none would be, unread.
        let count = Some(options.tier_count).filter(|&count| count <= Tier::MAX_COUNT);
        // SAFETY: passed on to the caller.
        let tiers = unsafe { std::slice::from_raw_parts(first.as_ptr(), count.unwrap_or(0)) };
        let tiers = tiers.iter().map(|it| Tier::new(it.limit, it.chunk_size));
        RangeAllocator::with_tiers(backend, &Vec::from_iter(tiers))
    } else if flags & LARDER_RANGES_TIERED != 0 {
        RangeAllocator::tiered(backend)
    } else {
        RangeAllocator::new(backend)
    };
    let allocator = allocator.map_err(refused)?;
    Ok(match flags & LARDER_RANGES_SET_KEPT_CHUNKS {
        0 => allocator,
        _ => allocator.with_kept_chunks(options.kept_chunks as usize),
    })
}

/// Makes a range allocator, which has no chunk yet. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_create(
    backend: *const larder_range_backend,
    options: *const larder_ranges_options,
) -> *mut larder_ranges {
    // SAFETY: C's contract.
    or_null(|| unsafe {
        let backend = Callbacks::new(arguments::read(backend, "backend")?)?;
        let options = buffers::options(options)?;
        let allocator = past_limit(|| allocator(backend, &options))?;
        let shown = pool_stats::show(options.name)?;
        object::create(larder_ranges(Exclusive::new(State {
            allocator,
            moves: Vec::new(),
            shown,
        })))
    })
}

/// Detaches all data and releases all chunks, without waiting for any fence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_ranges_destroy(ranges: *mut larder_ranges) -> larder_status {
    // SAFETY: C's contract.
    object::unless_null(ranges, || unsafe {
        let lock = &object::open(ranges)?.as_ref().0;
        lock.close(|state| _ = state.publish())?;
        object::destroy(ranges).map(drop)
    })
}
