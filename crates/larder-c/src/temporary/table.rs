//! How several copies of this crate in one process share one set of arenas: each calls the table of
//! the copy that offered its own first.

use std::alloc::Layout;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::cursors::{larder_cursors, larder_scratch_mark_t};
use super::figures::{FRAME, Figures, SCRATCH};
use super::{guard, system, threads};
use crate::pool_stats::larder_pool_figures;
use crate::status::{LARDER_OK, Outcome, fail, larder_status, status_of};
use crate::{abi, arguments};

const KEY: u32 = 0;

type Allocate = extern "C" fn(usize, usize, &mut *mut c_void) -> larder_status;
pub(super) type Stats = extern "C" fn(&mut larder_pool_figures) -> larder_status;

/// Entries are only ever added, at the end. Check `size` before calling a later one. An entry keeps
/// to the statuses that existed when it was added, which are all that an older caller knows.
#[repr(C)]
pub(super) struct Table {
    size: usize,
    last_message: extern "C" fn() -> *const c_char,
    pub(super) cursors: extern "C" fn(u32, &mut *mut larder_cursors) -> larder_status,
    pub(super) scratch_mark: extern "C" fn(&mut larder_scratch_mark_t) -> larder_status,
    pub(super) scratch_alloc: Allocate,
    pub(super) scratch_release: extern "C" fn(&larder_scratch_mark_t, bool) -> larder_status,
    pub(super) scratch_reserve: extern "C" fn(usize) -> larder_status,
    pub(super) scratch_trim: extern "C" fn() -> larder_status,
    pub(super) scratch_stats: Stats,
    pub(super) scratch_innermost: extern "C" fn(&mut u64) -> larder_status,
    pub(super) frame_alloc: Allocate,
    pub(super) frame_reset: unsafe extern "C" fn() -> larder_status,
    pub(super) frame_reserve: extern "C" fn(usize) -> larder_status,
    pub(super) frame_trim: unsafe extern "C" fn() -> larder_status,
    pub(super) frame_stats: Stats,
}

static OURS: Table = Table {
    size: size_of::<Table>(),
    last_message,
    cursors,
    scratch_mark,
    scratch_alloc,
    scratch_release,
    scratch_reserve,
    scratch_trim,
    scratch_stats,
    scratch_innermost,
    frame_alloc,
    frame_reset,
    frame_reserve,
    frame_trim,
    frame_stats,
};

fn host() -> &'static Table {
    static HOST: AtomicPtr<Table> = AtomicPtr::new(ptr::null_mut());

    let mut host = HOST.load(Acquire);
    if host.is_null() {
        // SAFETY: only tables are offered under the key.
        host = unsafe { larder_abi::share(KEY, NonNull::from(&OURS).cast()) }
            .cast()
            .as_ptr();
        HOST.store(host, Release);
    }
    // SAFETY: only tables are offered under the key, and the winner's module stays loaded.
    unsafe { &*host }
}

// An early offer keeps a plugin from winning, and so from being kept loaded.
system::at_load!(if !larder_abi::is_transient() {
    host();
});

/// Makes a call to the host, whose failure becomes this copy's too.
#[inline]
pub(super) fn ask(call: impl FnOnce(&Table) -> larder_status) -> Outcome {
    let host = host();
    match call(host) {
        LARDER_OK => Ok(()),
        status => {
            // SAFETY: it is a C string, which lasts until `fail` has copied it.
            let message = unsafe { CStr::from_ptr((host.last_message)()) };
            Err(fail(status, message.to_string_lossy()))
        }
    }
}

/// Its own address, since another copy's exported function could stand in for ours.
extern "C" fn last_message() -> *const c_char {
    crate::status::message()
}

extern "C" fn cursors(abi_version: u32, out: &mut *mut larder_cursors) -> larder_status {
    status_of(|| {
        abi::require(abi_version)?;
        threads::current().map(|thread| *out = thread.cursors())
    })
}

extern "C" fn scratch_mark(out: &mut larder_scratch_mark_t) -> larder_status {
    status_of(|| threads::current()?.scratch().mark().map(|mark| *out = mark))
}

/// A size of zero takes a byte, so that each block has an address of its own.
fn allocate(
    (size, align): (usize, usize),
    out: &mut *mut c_void,
    figures: &Figures,
    from: impl FnOnce(&threads::Record, Layout) -> Outcome<usize>,
) -> larder_status {
    status_of(|| {
        let layout =
            arguments::layout(size.max(1), align).inspect_err(|_| figures.count_failure())?;
        *out = ptr::with_exposed_provenance_mut(from(threads::current()?, layout)?);
        Ok(())
    })
}

extern "C" fn scratch_alloc(size: usize, align: usize, out: &mut *mut c_void) -> larder_status {
    allocate((size, align), out, &SCRATCH, |thread, layout| {
        thread.scratch().allocate(layout)
    })
}

extern "C" fn scratch_release(mark: &larder_scratch_mark_t, unwinds: bool) -> larder_status {
    status_of(|| threads::current()?.scratch().release(mark, unwinds))
}

extern "C" fn scratch_innermost(out: &mut u64) -> larder_status {
    status_of(|| threads::current().map(|thread| *out = thread.scratch().innermost().unwrap_or(0)))
}

extern "C" fn scratch_reserve(bytes: usize) -> larder_status {
    status_of(|| threads::current()?.scratch().reserve(bytes))
}

extern "C" fn scratch_trim() -> larder_status {
    status_of(|| {
        threads::existing().inspect(|thread| thread.scratch().trim());
        threads::sweep(|_| {});
        Ok(())
    })
}

fn stats(figures: &Figures, out: &mut larder_pool_figures) -> larder_status {
    // SAFETY: the caller's copy has filled in its size.
    status_of(|| unsafe { arguments::write(out, "figures", figures.stats().into()) })
}

extern "C" fn scratch_stats(out: &mut larder_pool_figures) -> larder_status {
    stats(&SCRATCH, out)
}

extern "C" fn frame_alloc(size: usize, align: usize, out: &mut *mut c_void) -> larder_status {
    allocate((size, align), out, &FRAME, |thread, layout| {
        match thread.is_guarded {
            true => guard::allocate(layout),
            false => thread.frame().allocate(layout),
        }
    })
}

/// # Safety
///
/// No other thread uses its frame arena.
unsafe extern "C" fn frame_reset() -> larder_status {
    status_of(|| {
        let mut used = guard::reset();
        threads::sweep(|thread| {
            used += thread.frame().used();
            thread.frame().reset();
        });
        FRAME.end_frame(used);
        Ok(())
    })
}

extern "C" fn frame_reserve(bytes: usize) -> larder_status {
    status_of(|| match threads::current()? {
        // Guarded frames always take new pages.
        thread if thread.is_guarded => Ok(()),
        thread => thread.frame().reserve(bytes),
    })
}

/// # Safety
///
/// No other thread uses its frame arena.
unsafe extern "C" fn frame_trim() -> larder_status {
    status_of(|| {
        threads::sweep(|thread| thread.frame().trim());
        Ok(())
    })
}

extern "C" fn frame_stats(out: &mut larder_pool_figures) -> larder_status {
    stats(&FRAME, out)
}
