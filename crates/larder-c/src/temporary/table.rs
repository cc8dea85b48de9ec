//! This copy's entries in [`Arenas`], and the call of whichever copy's were chosen.

use std::alloc::Layout;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{self, NonNull};

use larder_abi::arenas::{self, Arenas, Fiber, Mark, Status};

use super::cursors::larder_scratch_mark_t;
use super::leases::Lease;
use super::totals::{FRAME, SCRATCH, Totals};
use super::{charges, checked, guard, threads};
use crate::pool_stats::larder_pool_figures;
use crate::status::{self, Outcome, fail, larder_status::*};
use crate::{abi, arguments};

static OURS: Arenas = Arenas {
    size: size_of::<Arenas>(),
    last_message,
    thread_cursors,
    scratch_mark,
    scratch_alloc,
    scratch_release,
    scratch_reserve,
    scratch_trim,
    scratch_stats: stats::<false>,
    scratch_innermost,
    frame_alloc,
    frame_reset,
    frame_reserve,
    frame_trim,
    frame_stats: stats::<true>,
    lease_take,
    lease_alloc,
    lease_free,
    fiber_create,
    fiber_swap,
    fiber_destroy,
};

pub(super) fn host() -> &'static Arenas {
    // SAFETY: the entries are those below.
    unsafe { arenas::chosen(&OURS) }
}

/// An early offer keeps a plugin from winning, and so from being kept loaded. It comes after the heap
/// has found its host.
/// cbindgen:ignore
#[used]
#[cfg_attr(
    any(target_os = "linux", target_os = "android"),
    unsafe(link_section = ".init_array.00100")
)]
#[cfg_attr(
    target_vendor = "apple",
    unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")
)]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCD"))]
static OFFER_AT_LOAD: extern "C" fn() = {
    extern "C" fn offer() {
        if !larder_abi::is_transient() {
            host();
        }
    }
    offer
};

/// Makes a call to the host, whose failure becomes this copy's too.
#[inline]
pub(super) fn ask(call: impl FnOnce(&Arenas) -> Status) -> Outcome {
    let host = host();
    let status = call(host);
    if status == LARDER_OK as Status {
        return Ok(());
    }
    let known = [
        LARDER_INVALID_ARGUMENT,
        LARDER_OUT_OF_MEMORY,
        LARDER_STALE,
        LARDER_ABI_MISMATCH,
    ];
    let status = known.into_iter().find(|&it| it as Status == status);
    // SAFETY: it is a C string, which lasts until `fail` has copied it.
    let message = unsafe { CStr::from_ptr((host.last_message)()) }.to_string_lossy();
    Err(fail(status.unwrap_or(LARDER_INTERNAL_ERROR), message))
}

/// [`ask`], for an entry of version 1.2. An older plugin may be the one that serves.
#[inline]
pub(super) fn ask_newer(call: impl FnOnce(&Arenas) -> Status) -> Outcome {
    if host().size < size_of::<Arenas>() {
        let cause = "an older copy of Larder serves this process's scratch memory";
        return Err(fail(LARDER_ABI_MISMATCH, cause));
    }
    ask(call)
}

#[inline(always)]
fn status_of(body: impl FnOnce() -> Outcome) -> Status {
    status::status_of(body) as Status
}

/// Its own address, since another copy's exported function could stand in for ours.
extern "C" fn last_message() -> *const c_char {
    status::message()
}

extern "C" fn thread_cursors(abi_version: u32, out: &mut *mut c_void) -> Status {
    status_of(|| {
        abi::require(abi_version)?;
        threads::current().map(|thread| *out = thread.cursors().cast())
    })
}

extern "C" fn scratch_mark(out: &mut Mark) -> Status {
    status_of(|| {
        threads::current()?
            .scratch()
            .mark()
            .map(|it| *out = Mark(it.id, it.outer, it.top))
    })
}

/// A size of zero takes a byte, so that each block has an address of its own.
fn allocate(
    (size, align): (usize, usize),
    out: &mut *mut c_void,
    totals: &Totals,
    from: impl FnOnce(&threads::Record, Layout) -> Outcome<usize>,
) -> Status {
    status_of(|| {
        let layout =
            arguments::layout(size.max(1), align).inspect_err(|_| totals.count_failure())?;
        *out = ptr::with_exposed_provenance_mut(from(threads::current()?, layout)?);
        Ok(())
    })
}

extern "C" fn scratch_alloc(size: usize, align: usize, out: &mut *mut c_void) -> Status {
    allocate((size, align), out, &SCRATCH, |thread, layout| {
        thread.scratch().allocate(layout)
    })
}

extern "C" fn scratch_release(&Mark(id, outer, top): &Mark, unwinds: bool) -> Status {
    let mark = &larder_scratch_mark_t { id, outer, top };
    status_of(|| threads::current()?.scratch().release(mark, unwinds))
}

extern "C" fn scratch_innermost(out: &mut u64) -> Status {
    status_of(|| threads::current().map(|thread| *out = thread.scratch().innermost().unwrap_or(0)))
}

extern "C" fn scratch_reserve(bytes: usize) -> Status {
    status_of(|| threads::current()?.scratch().reserve(bytes))
}

extern "C" fn scratch_trim() -> Status {
    status_of(|| {
        threads::existing().inspect(|thread| thread.scratch().trim());
        threads::sweep(|_| {});
        Ok(())
    })
}

/// # Safety
///
/// `out` is a `larder_pool_figures` whose size the caller's copy has filled in.
unsafe extern "C" fn stats<const OF_FRAME: bool>(out: NonNull<c_void>) -> Status {
    let figures = larder_pool_figures::from(if OF_FRAME { &FRAME } else { &SCRATCH }.stats());
    // SAFETY: passed on to the caller.
    status_of(|| unsafe { arguments::write(out.cast().as_ptr(), "figures", figures) })
}

extern "C" fn frame_alloc(size: usize, align: usize, out: &mut *mut c_void) -> Status {
    allocate((size, align), out, &FRAME, charges::allocate)
}

/// # Safety
///
/// No other thread uses its frame arena.
unsafe extern "C" fn frame_reset() -> Status {
    status_of(|| {
        FRAME.end_frame(guard::reset() + charges::reset_all());
        Ok(())
    })
}

extern "C" fn frame_reserve(bytes: usize) -> Status {
    status_of(|| match threads::current()? {
        // Guarded frames always take new pages.
        thread if thread.is_guarded => Ok(()),
        thread => thread.frame().reserve(bytes),
    })
}

/// # Safety
///
/// No other thread uses its frame arena.
unsafe extern "C" fn frame_trim() -> Status {
    status_of(|| {
        threads::sweep(|thread| thread.frame().trim());
        Ok(())
    })
}

extern "C" fn lease_take(mark: u64, out: &mut *mut c_void) -> Status {
    status_of(|| {
        // A thread with no record has no mark.
        if let Some(lease) = threads::existing().and_then(|thread| thread.scratch().lease(mark)) {
            lease.add_holder();
            *out = ptr::from_ref(lease).cast_mut().cast();
        }
        Ok(())
    })
}

/// # Safety
///
/// The caller holds the lease.
unsafe extern "C" fn lease_alloc(lease: NonNull<c_void>, size: usize, align: usize) -> *mut c_void {
    // SAFETY: passed on to the caller.
    let lease = unsafe { lease.cast::<Lease>().as_ref() };
    status::or_null(|| {
        let layout = arguments::layout(size.max(1), align)?;
        let block = threads::existing().and_then(|it| it.scratch().allocate_leased(lease, layout));
        if block.is_none() {
            lease.note_heap_block();
        }
        Ok(block.map_or(ptr::null_mut(), ptr::with_exposed_provenance_mut))
    })
}

/// # Safety
///
/// The caller holds the lease, and gives up a block of this size.
unsafe extern "C" fn lease_free(lease: NonNull<c_void>, block: *mut c_void, size: usize) -> bool {
    // SAFETY: passed on to the caller.
    unsafe {
        let is_scratch = lease.cast::<Lease>().as_ref().covers(block.addr());
        if is_scratch {
            checked::forbid(block.addr()..block.addr() + size);
        }
        is_scratch
    }
}

extern "C" fn fiber_create(out: &mut Fiber) -> Status {
    status_of(|| threads::create_for_fiber().map(|record| *out = Some(record.cast())))
}

/// # Safety
///
/// `fiber` came from [`fiber_create`] or from here, and no thread is using it.
unsafe extern "C" fn fiber_swap(fiber: &mut Fiber) -> Status {
    status_of(|| {
        // SAFETY: passed on to the caller.
        let last = unsafe { threads::current()?.use_fiber(fiber.map(NonNull::cast)) };
        *fiber = last.map(NonNull::cast);
        Ok(())
    })
}

/// # Safety
///
/// As for [`fiber_swap`], and it is not used again.
unsafe extern "C" fn fiber_destroy(fiber: Fiber) {
    status_of(|| {
        // SAFETY: passed on to the caller.
        fiber.inspect(|record| unsafe { threads::destroy_for_fiber(record.cast()) });
        Ok(())
    });
}
