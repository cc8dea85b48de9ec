//! Thread scratch and the frame arena: what `larder/inline.h` calls when it cannot do the work itself.
//!
//! These arenas are apart from Rust's `Scratch` and `FrameArenas`, so C can never free what safe
//! code borrows. One copy of this crate serves the whole process, through [`Arenas`].

mod blocks;
mod charges;
mod checked;
mod cursors;
mod frame;
mod guard;
mod leases;
mod scratch;
mod slot;
mod table;
mod threads;
mod totals;

#[cfg(target_os = "linux")]
pub(crate) use threads::free_all;

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use larder_abi::arenas::{Arenas, Fiber, Mark, Stats};

use crate::pool_stats::larder_pool_figures;
use crate::status::{Outcome, larder_status, or_null, status_of};
use crate::{abi, arguments};
use cursors::{LAYOUT_VERSION, larder_cursors, larder_scratch_mark_t};
use table::{ask, ask_newer, host};

/// For `larder/inline.h`: this thread's cursors, which stay where they are until it has ended.
#[unsafe(no_mangle)]
pub extern "C" fn larder_thread_cursors(abi_version: u32) -> *mut larder_cursors {
    or_null(|| {
        abi::require(abi_version)?;
        let mut cursors = ptr::null_mut();
        ask(|host| (host.thread_cursors)(LAYOUT_VERSION, &mut cursors)).map(|()| cursors.cast())
    })
}

/// `larder_scratch_mark` as a function of the library, for languages that cannot use the header.
#[unsafe(no_mangle)]
pub extern "C" fn larder_scratch_mark_call() -> larder_scratch_mark_t {
    let mut mark = Mark::default();
    status_of(|| ask(|host| (host.scratch_mark)(&mut mark)));
    let Mark(id, outer, top) = mark;
    larder_scratch_mark_t { id, outer, top }
}

/// The `id` of this thread's innermost open scratch mark, or 0 if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn larder_scratch_innermost() -> u64 {
    let mut id = 0;
    status_of(|| ask(|host| (host.scratch_innermost)(&mut id)));
    id
}

/// `larder_scratch_alloc` as a function of the library.
#[unsafe(no_mangle)]
pub extern "C" fn larder_scratch_alloc_call(size: usize, align: usize) -> *mut c_void {
    let mut block = ptr::null_mut();
    or_null(|| ask(|host| (host.scratch_alloc)(size, align, &mut block)).map(|()| block))
}

/// `larder_scratch_release` as a function of the library.
#[unsafe(no_mangle)]
pub extern "C" fn larder_scratch_release_call(mark: larder_scratch_mark_t) -> larder_status {
    release(mark, false)
}

/// Releases an open mark together with all later ones, such as those that a `longjmp` has skipped.
/// Below the `guard` level, a mark that was released before is not always noticed.
#[unsafe(no_mangle)]
pub extern "C" fn larder_scratch_unwind(mark: larder_scratch_mark_t) -> larder_status {
    release(mark, true)
}

fn release(mark: larder_scratch_mark_t, unwinds: bool) -> larder_status {
    let mark = Mark(mark.id, mark.outer, mark.top);
    status_of(|| ask(|host| (host.scratch_release)(&mark, unwinds)))
}

/// Makes sure that this thread can allocate `bytes` more of scratch, alignment padding included,
/// with no call to the heap. The room is kept until `larder_scratch_trim`.
#[unsafe(no_mangle)]
pub extern "C" fn larder_scratch_reserve(bytes: usize) -> larder_status {
    status_of(|| ask(|host| (host.scratch_reserve)(bytes)))
}

/// Gives the heap this thread's unused scratch blocks, and all those of threads that have ended.
#[unsafe(no_mangle)]
pub extern "C" fn larder_scratch_trim() -> larder_status {
    status_of(|| ask(|host| (host.scratch_trim)()))
}

/// The figures of all threads' scratch. `used` sums their high-water marks since they last trimmed,
/// each rounded up to 1 KiB.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_scratch_stats(figures: *mut larder_pool_figures) -> larder_status {
    // SAFETY: passed on to the caller.
    unsafe { stats(figures, |host| host.scratch_stats) }
}

/// For `larder/lease.hpp`: holds the lease of a mark, or with 0 of the innermost. Null means that
/// containers must use the heap.
#[unsafe(no_mangle)]
pub extern "C" fn larder_scratch_lease(mark: u64) -> *mut c_void {
    let mut lease = ptr::null_mut();
    or_null(|| ask_newer(|host| (host.lease_take)(mark, &mut lease)).map(|()| lease))
}

/// For `larder/lease.hpp`: allocates under a lease that the caller holds. Null means that this block
/// must come from the heap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_scratch_lease_alloc(
    lease: *mut c_void,
    size: usize,
    align: usize,
) -> *mut c_void {
    // SAFETY: passed on to the caller.
    NonNull::new(lease).map_or(ptr::null_mut(), |lease| unsafe {
        (host().lease_alloc)(lease, size, align)
    })
}

/// For `larder/lease.hpp`: frees a block of a lease that the caller holds, unless it is the heap's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_scratch_lease_free(
    lease: *mut c_void,
    block: *mut c_void,
    size: usize,
) -> bool {
    // SAFETY: passed on to the caller.
    NonNull::new(lease).is_some_and(|lease| unsafe { (host().lease_free)(lease, block, size) })
}

/// The scratch memory of a fiber context.
pub(crate) struct FiberScratch(Fiber);

impl FiberScratch {
    pub(crate) fn new() -> Outcome<Self> {
        let mut fiber = None;
        ask_newer(|host| (host.fiber_create)(&mut fiber)).map(|()| Self(fiber))
    }

    /// Exchanges it with what the thread uses.
    pub(crate) fn swap(&mut self) -> Outcome {
        // SAFETY: whatever this holds, no thread is using.
        ask(|host| unsafe { (host.fiber_swap)(&mut self.0) })
    }
}

impl Drop for FiberScratch {
    fn drop(&mut self) {
        // SAFETY: as in `swap`.
        unsafe { (host().fiber_destroy)(self.0) }
    }
}

/// `larder_frame_alloc` as a function of the library.
#[unsafe(no_mangle)]
pub extern "C" fn larder_frame_alloc_call(size: usize, align: usize) -> *mut c_void {
    let mut block = ptr::null_mut();
    or_null(|| ask(|host| (host.frame_alloc)(size, align, &mut block)).map(|()| block))
}

/// Frees the frame memory of every thread. Meanwhile no other thread may allocate or reserve any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_frame_reset() -> larder_status {
    // SAFETY: passed on to the caller.
    status_of(|| ask(|host| unsafe { (host.frame_reset)() }))
}

/// Makes sure that this thread can allocate `bytes` more of frame memory, alignment padding
/// included, with no call to the heap. The room is kept until `larder_frame_trim`.
#[unsafe(no_mangle)]
pub extern "C" fn larder_frame_reserve(bytes: usize) -> larder_status {
    status_of(|| ask(|host| (host.frame_reserve)(bytes)))
}

/// Gives the heap every thread's unused frame blocks. Meanwhile no other thread may allocate or
/// reserve frame memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_frame_trim() -> larder_status {
    // SAFETY: passed on to the caller.
    status_of(|| ask(|host| unsafe { (host.frame_trim)() }))
}

/// The figures of all threads' frame arenas. `used` is that of the frame that was last reset.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_frame_stats(figures: *mut larder_pool_figures) -> larder_status {
    // SAFETY: passed on to the caller.
    unsafe { stats(figures, |host| host.frame_stats) }
}

/// # Safety
///
/// As for [`arguments::write`].
unsafe fn stats(out: *mut larder_pool_figures, of: fn(&Arenas) -> Stats) -> larder_status {
    status_of(|| {
        let mut figures = larder_pool_figures::from(larder::PoolStats::default());
        // SAFETY: it has its size.
        ask(|host| unsafe { of(host)(NonNull::from(&mut figures).cast()) })?;
        // SAFETY: passed on to the caller.
        unsafe { arguments::write(out, "figures", figures) }
    })
}
