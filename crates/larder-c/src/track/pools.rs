//! Pools: how the owner of any other allocator shows it to the tracker.

use std::ffi::{c_char, c_void};
use std::ops::Range;
use std::slice;

use larder::track::{self, BlockState, Pool, PoolStats};

use super::as_tracker;
use super::categories::larder_category;
use super::charges::charge_to;
use crate::arguments::{c_text, callback, invalid, read, required, text};
use crate::object::{self, Object};
use crate::pool_stats::larder_pool_figures;
use crate::status::{Outcome, larder_status, or_null, status_of};

/// Shows an allocator in the tracker and its captures. Any thread may publish to it.
pub struct larder_pool(Pool);

impl Object for larder_pool {
    const NAME: &str = "larder_pool";
}

/// What a stretch of a pool's memory is doing: a `LARDER_RUN_` value.
pub type larder_run_state = u32;

/// It can be handed out.
pub const LARDER_RUN_FREE: larder_run_state = 0;
/// It has been handed out.
pub const LARDER_RUN_USED: larder_run_state = 1;
/// It is in use, but may be taken back.
pub const LARDER_RUN_PURGEABLE: larder_run_state = 2;
/// It is in use, and may not move.
pub const LARDER_RUN_PINNED: larder_run_state = 3;

/// A stretch of a pool's memory. This struct will not grow.
#[repr(C)]
pub struct larder_run {
    /// Where it starts.
    pub offset: u64,
    /// Its bytes.
    pub size: u64,
    /// What it is doing.
    pub state: larder_run_state,
}

impl larder_run {
    fn new((range, state): &(Range<u64>, BlockState)) -> Self {
        Self {
            offset: range.start,
            size: range.end - range.start,
            state: match state {
                BlockState::Free => LARDER_RUN_FREE,
                BlockState::Purgeable => LARDER_RUN_PURGEABLE,
                BlockState::Pinned => LARDER_RUN_PINNED,
                _ => LARDER_RUN_USED,
            },
        }
    }

    fn block(&self) -> Result<(Range<u64>, BlockState), &'static str> {
        let state = match self.state {
            LARDER_RUN_FREE => BlockState::Free,
            LARDER_RUN_USED => BlockState::Used,
            LARDER_RUN_PURGEABLE => BlockState::Purgeable,
            LARDER_RUN_PINNED => BlockState::Pinned,
            _ => return Err("has no valid state"),
        };
        let end = self.offset.checked_add(self.size);
        Ok((self.offset..end.ok_or("ends past UINT64_MAX")?, state))
    }
}

fn check_map(runs: &[larder_run]) -> Outcome {
    let mut end = 0;
    for (index, run) in runs.iter().enumerate() {
        let refuse = |cause| invalid(format_args!("`runs[{index}]` {cause}"));
        let (range, _) = run.block().map_err(refuse)?;
        if range.start < end {
            return Err(refuse("starts before the run before it ends"));
        }
        end = range.end;
    }
    Ok(())
}

/// Adds a pool. Names need not be unique, and are cut to 256 bytes. Past 1,024 at once, a pool shows
/// nothing and counts as `untracked`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_pool_create(name: *const c_char) -> *mut larder_pool {
    or_null(|| {
        as_tracker(|| {
            // SAFETY: the caller's promise.
            let pool = Pool::new(&unsafe { text(name, "name") }?);
            object::create(larder_pool(pool))
        })?
    })
}

/// Removes a pool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_pool_destroy(pool: *mut larder_pool) -> larder_status {
    // SAFETY: the caller gives the object up.
    object::unless_null(pool, || unsafe { object::destroy(pool) }.map(drop))
}

/// Replaces a pool's figures. It does not allocate, and is cheap enough for every frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_pool_publish(
    pool: *mut larder_pool,
    figures: *const larder_pool_figures,
) -> larder_status {
    status_of(|| {
        // SAFETY: the caller's promise.
        let (pool, figures) = unsafe { (object::open(pool)?.as_ref(), read(figures, "figures")?) };
        let mut stats = PoolStats::default();
        stats.capacity = figures.capacity;
        stats.used = figures.used;
        stats.peak = figures.peak;
        stats.largest_free = figures.largest_free;
        stats.failures = figures.failures;
        stats.overflows = figures.overflows;
        stats.frame_overflows = figures.frame_overflows;
        pool.0.publish(&stats);
        Ok(())
    })
}

/// Replaces a pool's map with runs in rising order, which may be null if there are none. Like
/// neighbours are merged, and others too until at most 4,096 are left.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_pool_publish_map(
    pool: *mut larder_pool,
    runs: *const larder_run,
    count: usize,
) -> larder_status {
    status_of(|| {
        // SAFETY: the caller's promise.
        let pool = unsafe { object::open(pool)?.as_ref() };
        if count > isize::MAX as usize / size_of::<larder_run>() {
            return Err(invalid(format_args!("no array holds {count} runs")));
        }
        let runs = match count {
            0 => &[],
            // SAFETY: the caller has this many.
            _ => unsafe { slice::from_raw_parts(required(runs, "runs")?.as_ptr(), count) },
        };
        check_map(runs)?;
        as_tracker(|| pool.0.publish_map(runs.iter().flat_map(larder_run::block)))
    })
}

/// Keeps the bytes that were last published as used charged to a category. See `larder_charge`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_pool_charge_to(
    pool: *mut larder_pool,
    category: larder_category,
    backing: larder_category,
) -> larder_status {
    status_of(|| {
        // SAFETY: the caller's promise.
        let pool = unsafe { object::open(pool)?.as_ref() };
        charge_to(Some(&pool.0), category, backing)
    })
}

/// What a pool's owner last published.
#[repr(C)]
pub struct larder_pool_snapshot {
    /// How much of this struct the library knows.
    pub struct_size: usize,
    /// The pool's name.
    pub name: *const c_char,
    /// Its figures.
    pub figures: *const larder_pool_figures,
    /// Its map.
    pub runs: *const larder_run,
    /// How many runs that has.
    pub run_count: usize,
}

/// Is lent a pool's snapshot, and returns whether to go on. It may call Larder.
pub type larder_pool_visitor =
    Option<unsafe extern "C" fn(context: *mut c_void, pool: *const larder_pool_snapshot) -> bool>;

/// Visits every pool in the process, oldest first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_list_pools(
    visitor: larder_pool_visitor,
    context: *mut c_void,
) -> larder_status {
    status_of(|| {
        let visitor = callback(visitor, "visitor")?;
        for pool in as_tracker(track::pools)? {
            let (name, runs): (_, Vec<_>) = as_tracker(|| {
                let runs = pool.map().iter().map(larder_run::new);
                (c_text(pool.name()), runs.collect())
            })?;
            let figures = pool.stats().into();
            let lent = larder_pool_snapshot {
                struct_size: size_of::<larder_pool_snapshot>(),
                name: name.as_ptr(),
                figures: &figures,
                runs: runs.as_ptr(),
                run_count: runs.len(),
            };
            // SAFETY: the caller vouches for the visitor and its context.
            if !unsafe { visitor(context, &lent) } {
                break;
            }
        }
        Ok(())
    })
}
