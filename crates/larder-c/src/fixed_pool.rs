//! The fixed-size pool: blocks that all have one size.

use std::ffi::{c_char, c_void};
use std::ptr::NonNull;

use larder::lock::SystemLock;
use larder::pool::{Pool, SetupError};
use larder::{Borrowed, track};
use lock_api::Mutex;

use crate::arguments::{self, Versioned, invalid, layout};
use crate::backing::Backing;
use crate::buffers::{self, Listing};
use crate::object::{self, Object};
use crate::pool_stats::{self, larder_pool_figures, not_shown};
use crate::status::*;
use crate::track::categories::larder_category;
use crate::track::charges::charge_to;

/// A fixed number of blocks of one size. Any thread may use it.
pub struct larder_fixed_pool {
    kind: Mutex<SystemLock, Kind>,
    shown: Option<track::Pool>,
}

impl Object for larder_fixed_pool {
    const NAME: &str = "larder_fixed_pool";
}

enum Kind {
    Borrowed(Pool<Borrowed<'static>>),
    Owned(Pool<Backing>),
}

/// Runs work under the lock, on whichever kind of pool it is.
macro_rules! locked {
    ($object:expr, |$pool:ident| $work:expr) => {
        match &*$object.kind.lock() {
            Kind::Borrowed($pool) => $work,
            Kind::Owned($pool) => $work,
        }
    };
}

impl larder_fixed_pool {
    fn publish(&self) -> Option<()> {
        let shown = self.shown.as_ref()?;
        locked!(self, |pool| shown.watch(pool));
        Some(())
    }
}

/// How a fixed-size pool is made.
#[repr(C)]
pub struct larder_fixed_pool_options {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// The name under which the tracker shows it, or null for it not to be shown.
    pub name: *const c_char,
}

// SAFETY: it is `repr(C)`, starts with its size, and holds only a pointer.
unsafe impl Versioned for larder_fixed_pool_options {}

fn refused(error: SetupError) -> Failed {
    match error {
        SetupError::OutOfMemory { .. } => fail(LARDER_OUT_OF_MEMORY, error),
        _ => invalid(error),
    }
}

/// # Safety
///
/// As for [`buffers::options`], and the name is null or a C string.
unsafe fn create(
    options: *const larder_fixed_pool_options,
    make: impl FnOnce() -> Outcome<Kind>,
) -> *mut larder_fixed_pool {
    // SAFETY: passed on to the caller.
    or_null(|| unsafe {
        let options = buffers::options(options)?;
        let pool = larder_fixed_pool {
            kind: Mutex::new(make()?),
            shown: pool_stats::show(options.name)?,
        };
        pool.publish();
        object::create(pool)
    })
}

/// # Safety
///
/// As for [`object::open`], and the pool outlives `'a`.
#[inline]
unsafe fn open<'a>(pool: *const larder_fixed_pool) -> Outcome<&'a larder_fixed_pool> {
    // SAFETY: passed on to the caller.
    unsafe { Ok(object::open(pool)?.as_ref()) }
}

/// Makes a pool of `count` blocks of `size` bytes, in memory from the heap. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_fixed_pool_create(
    size: usize,
    align: usize,
    count: usize,
    options: *const larder_fixed_pool_options,
) -> *mut larder_fixed_pool {
    let make = || {
        let pool = Pool::with_capacity_in(layout(size, align)?, count, Backing);
        pool.map(Kind::Owned).map_err(refused)
    };
    // SAFETY: C's contract.
    unsafe { create(options, make) }
}

/// Makes a pool of as many blocks of `size` bytes as fit `bytes` at `memory`, which are its own until
/// it is destroyed. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_fixed_pool_create_in(
    memory: *mut c_void,
    bytes: usize,
    size: usize,
    align: usize,
    options: *const larder_fixed_pool_options,
) -> *mut larder_fixed_pool {
    // SAFETY: C's contract.
    unsafe {
        create(options, || {
            let start = buffers::bytes(memory, bytes)?.cast().as_ptr();
            let memory = std::slice::from_raw_parts_mut(start, bytes);
            let pool = Pool::new(memory, layout(size, align)?);
            pool.map(Kind::Borrowed).map_err(refused)
        })
    }
}

/// How many bytes hold at least `count` blocks, wherever they lie: `SIZE_MAX` if that overflows, and
/// 0 on failure.
#[unsafe(no_mangle)]
pub extern "C" fn larder_fixed_pool_bytes_for(size: usize, align: usize, count: usize) -> usize {
    boundary(|| Ok(Pool::bytes_for(layout(size, align)?, count))).unwrap_or(0)
}

/// Ends a pool, whatever is still allocated in it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_fixed_pool_destroy(pool: *mut larder_fixed_pool) -> larder_status {
    // SAFETY: C's contract.
    object::unless_null(pool, || unsafe {
        object::destroy(pool).map(|pool| _ = pool.publish())
    })
}

/// Takes a block, or gives null if all are in use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_fixed_pool_alloc(pool: *mut larder_fixed_pool) -> *mut c_void {
    or_null(|| {
        // SAFETY: C's contract.
        let block = locked!(unsafe { open(pool) }?, |pool| pool.try_alloc());
        let block = block.map_err(|full| fail(LARDER_OUT_OF_MEMORY, full))?;
        Ok(block.as_ptr().cast())
    })
}

/// Frees a block, or null. It refuses any address at which no live block of this pool starts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_fixed_pool_free(
    pool: *mut larder_fixed_pool,
    block: *mut c_void,
) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| unsafe {
        let pool = open(pool)?;
        let Some(block) = NonNull::new(block.cast()) else {
            return Ok(());
        };
        let freed = locked!(pool, |pool| pool.try_free(block));
        freed.map_err(|error| invalid(format_args!("cannot free {block:p}: {error}")))
    })
}

/// Whether an address lies in one of the pool's blocks, live or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_fixed_pool_contains(
    pool: *const larder_fixed_pool,
    address: *const c_void,
) -> bool {
    // SAFETY: C's contract.
    let pool = || unsafe { open(pool) };
    boundary(|| Ok(locked!(pool()?, |pool| pool.contains(address.cast())))).unwrap_or(false)
}

/// Sets `*count` to the number of live blocks, and lists the first `capacity` of them by address.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_fixed_pool_outstanding(
    pool: *const larder_fixed_pool,
    blocks: *mut *mut c_void,
    capacity: usize,
    count: *mut usize,
) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| unsafe {
        let listing = Listing::new(blocks, capacity, count)?;
        let address = |block: NonNull<u8>| block.as_ptr().cast();
        locked!(open(pool)?, |pool| listing
            .fill(pool.used_blocks().map(address)));
        Ok(())
    })
}

/// The pool's figures. A block counts with its padding to the alignment.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_fixed_pool_stats(
    pool: *const larder_fixed_pool,
    figures: *mut larder_pool_figures,
) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| unsafe {
        let stats = locked!(open(pool)?, |pool| pool.stats());
        arguments::write(figures, "figures", stats.into())
    })
}

/// Verifies the pool's records.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_fixed_pool_check(pool: *const larder_fixed_pool) -> larder_status {
    status_of(|| {
        // SAFETY: C's contract.
        let checked = locked!(unsafe { open(pool) }?, |pool| pool.check());
        checked.map_err(|error| fail(LARDER_CORRUPT, error))
    })
}

/// Renews the figures and the map that the tracker shows under the pool's name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_fixed_pool_publish(
    pool: *const larder_fixed_pool,
) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| unsafe { open(pool) }?.publish().ok_or_else(not_shown))
}

/// Keeps the bytes that were last published as used charged to a category. See `larder_charge`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_fixed_pool_charge_to(
    pool: *const larder_fixed_pool,
    category: larder_category,
    backing: larder_category,
) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| charge_to(unsafe { open(pool) }?.shown.as_ref(), category, backing))
}
