//! The region: a whole `malloc` inside memory that the caller supplies.

mod extents;
mod inspect;

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::OnceLock;

use larder::lock::SystemLock;
use larder::region::{FreeError, PoolSpec, Region, SharedRegion};
use larder::track::Pool;

use crate::arguments::{Versioned, invalid, layout, required, text};
use crate::buffers;
use crate::object::{self, Object};
use crate::status::*;
use extents::Extents;

/// A whole `malloc` inside memory that you supply. Any thread may use it.
pub struct larder_region {
    pub(crate) shared: SharedRegion<'static, SystemLock>,
    checks_frees: bool,
    /// It stands in for `malloc`, and so cannot be destroyed.
    pub(crate) is_permanent: bool,
    pub(crate) extents: Extents,
    shown: OnceLock<Pool>,
}

impl Object for larder_region {
    const NAME: &str = "larder_region";
}

impl Drop for larder_region {
    fn drop(&mut self) {
        if larder_core::checker::current().is_some() {
            self.shared.__end_poisoning();
        }
    }
}

/// One pool of a region's layout.
#[repr(C)]
pub struct larder_region_pool {
    /// Blocks are aligned to the largest power of two that divides this, up to 64.
    pub block_size: usize,
    /// How many blocks it has.
    pub count: usize,
}

/// How a region is made.
#[repr(C)]
pub struct larder_region_options {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// The name under which the tracker shows it, or null for it not to be shown.
    pub name: *const c_char,
    /// Exactly these pools, set aside at the start. With null, pools are automatic.
    pub pools: *const larder_region_pool,
    /// How many there are, up to 64. With `pools` set and none, the region is a heap alone.
    pub pool_count: usize,
    /// Unless 0, every free and reallocation is checked as by `larder_region_free_checked`.
    pub checks_frees: usize,
}

// SAFETY: it is `repr(C)`, starts with its size, and holds only integers and pointers.
unsafe impl Versioned for larder_region_options {}

/// # Safety
///
/// `block` is null, or `size` bytes that the caller gives up for as long as the result is used.
unsafe fn memory(block: *mut c_void, size: usize) -> Outcome<&'static mut [MaybeUninit<u8>]> {
    let start = buffers::bytes(block, size)?;
    // SAFETY: passed on to the caller.
    Ok(unsafe { std::slice::from_raw_parts_mut(start.cast().as_ptr(), size) })
}

impl larder_region {
    /// Makes a region without allocating. It is not shown yet.
    ///
    /// # Safety
    ///
    /// As for [`memory`], and the options' pointers are valid.
    pub(crate) unsafe fn new(
        block: *mut c_void,
        size: usize,
        options: &larder_region_options,
    ) -> Outcome<Self> {
        // SAFETY: passed on to the caller.
        let memory = unsafe { memory(block, size) }?;
        let region = if options.pools.is_null() && options.pool_count == 0 {
            Region::new(memory)
        } else {
            let first = required(options.pools, "options->pools")?;
            let mut specs = [PoolSpec::new(0, 0); Region::MAX_POOLS];
            let specs = specs.get_mut(..options.pool_count).ok_or_else(|| {
                let (count, most) = (options.pool_count, Region::MAX_POOLS);
                invalid(format_args!(
                    "{count} pools are more than a region's {most}"
                ))
            })?;
            for (index, spec) in specs.iter_mut().enumerate() {
                // SAFETY: passed on to the caller.
                let pool = unsafe { first.add(index).read() };
                *spec = PoolSpec::new(pool.block_size, pool.count);
            }
            Region::with_pools(memory, specs)
        };
        Ok(Self {
            shared: SharedRegion::new(region.map_err(invalid)?.with_poisoning()),
            checks_frees: options.checks_frees != 0,
            is_permanent: false,
            extents: Extents::new(block.addr()..block.addr() + size),
            shown: OnceLock::new(),
        })
    }

    pub(crate) fn show(&self, name: &str) {
        self.shown.get_or_init(|| Pool::new(name));
        self.publish();
    }

    /// Returns whether the region is shown.
    pub(crate) fn publish(&self) -> bool {
        let shown = self.shown.get();
        shown.inspect(|pool| pool.watch(&self.shared)).is_some()
    }

    /// Refuses an address that is not the region's, or with checks on, not a live block's.
    #[inline]
    pub(crate) fn vet(&self, block: NonNull<u8>) -> Outcome {
        let address = block.as_ptr();
        let refusal = self.shared.inspect(|region| match () {
            () if !region.contains(address) => Some("it lies outside the region"),
            () if self.checks_frees && !region.is_allocated(address) => {
                Some("no live block starts there")
            }
            () => None,
        });
        refusal.map_or(Ok(()), |cause| {
            Err(invalid(format_args!("cannot use {address:p}: {cause}")))
        })
    }

    /// # Safety
    ///
    /// The caller gives the block up. Unless it is checked, it is live or lies outside the region.
    #[inline]
    pub(crate) unsafe fn free(&self, block: NonNull<u8>, is_checked: bool) -> Outcome {
        // SAFETY: passed on to the caller.
        let result = unsafe {
            match is_checked || self.checks_frees {
                true => self.shared.try_free(block),
                false => self.shared.__free_if_contained(block),
            }
        };
        result.map_err(|error: FreeError| invalid(format_args!("cannot free {block:p}: {error}")))
    }
}

/// # Safety
///
/// As for [`object::open`], and the region outlives `'a`.
#[inline]
unsafe fn open<'a>(region: *const larder_region) -> Outcome<&'a larder_region> {
    // SAFETY: passed on to the caller.
    unsafe { Ok(object::open(region)?.as_ref()) }
}

/// Makes a region in `size` bytes at `block`, which are its own until it is destroyed. `options` may
/// be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_create(
    block: *mut c_void,
    size: usize,
    options: *const larder_region_options,
) -> *mut larder_region {
    // SAFETY: C's contract.
    or_null(|| unsafe {
        let options = buffers::options(options)?;
        let region = larder_region::new(block, size, &options)?;
        if !options.name.is_null() {
            region.show(&text(options.name, "options->name")?);
        }
        object::create(region)
    })
}

/// Ends a region, whatever is still allocated in it, and gives its memory back to you.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_destroy(region: *mut larder_region) -> larder_status {
    // SAFETY: C's contract.
    object::unless_null(region, || unsafe {
        if open(region)?.is_permanent {
            return Err(fail(LARDER_BUSY, "the region stands in for malloc"));
        }
        let region = object::destroy(region)?;
        // Drawing the last map would follow damaged headers.
        if region.shown.get().is_some() && region.shared.inspect(|it| it.check()).is_ok() {
            region.publish();
        }
        Ok(())
    })
}

/// Gives a region more memory, from anywhere. No allocation spans two blocks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_add_block(
    region: *mut larder_region,
    block: *mut c_void,
    size: usize,
) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| unsafe {
        let region = open(region)?;
        let start = buffers::bytes(block, size)?.addr().get();
        let give = || (region.shared.add_block(memory(block, size)?)).map_err(invalid);
        region.extents.add(start..start + size, give)
    })
}

/// Allocates a block. A size of zero gives a unique one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_alloc(
    region: *mut larder_region,
    size: usize,
    align: usize,
) -> *mut c_void {
    // SAFETY: C's contract.
    unsafe { larder_region_realloc(region, std::ptr::null_mut(), size, align) }
}

/// Gives a block a new size and alignment, in place where there is room. A null block is allocated,
/// and a size of zero does not free. On failure the block is untouched.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_realloc(
    region: *mut larder_region,
    block: *mut c_void,
    size: usize,
    align: usize,
) -> *mut c_void {
    // SAFETY: C's contract.
    or_null(|| unsafe {
        let (region, layout) = (open(region)?, layout(size, align)?);
        let result = match NonNull::new(block.cast()) {
            None => region.shared.try_alloc(layout),
            Some(block) => {
                region.vet(block)?;
                region.shared.try_realloc(block, layout)
            }
        };
        let block = result.map_err(|error| fail(LARDER_OUT_OF_MEMORY, error))?;
        Ok(block.as_ptr().cast())
    })
}

/// Frees a live block, or null, in constant time. An address outside the region is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_free(
    region: *mut larder_region,
    block: *mut c_void,
) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| unsafe {
        let region = open(region)?;
        NonNull::new(block.cast()).map_or(Ok(()), |block| region.free(block, false))
    })
}

/// Frees a block, and refuses any address at which no live one starts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_free_checked(
    region: *mut larder_region,
    block: *mut c_void,
) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| unsafe {
        let region = open(region)?;
        NonNull::new(block.cast()).map_or(Ok(()), |block| region.free(block, true))
    })
}

/// Hands the automatic pools' empty pages back to the region's heap, as happens before any refusal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_region_collect(region: *mut larder_region) -> larder_status {
    // SAFETY: C's contract.
    status_of(|| unsafe { open(region) }.map(|region| _ = region.shared.collect()))
}
