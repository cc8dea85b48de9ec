//! The heap under a sanitizer or Memcheck.
//!
//! The program's blocks come from the checker's own `malloc`, so the checker finds what it would
//! find without Larder. Each has a *stand-in*: a block of Larder's heap with the same layout, which
//! is never used. The stand-in is what the tracker counts and the limit refuses, so neither needs
//! to know of checkers. The heap's gates stay closed, which brings every call here.

mod blocks;
mod frames;

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};

use larder_core::checker::{self, Checker, IgnoreRaces};
use larder_heap::{HeapError, HeapErrorKind, process};
use larder_sys::process::{warn, with_variable};
use larder_sys::{keeping_errno, system_heap};

use crate::{foreign, own};

/// What every checker's `malloc` gives.
const MALLOC_ALIGN: usize = 16;
/// Memcheck stops the program at a stricter request.
const MEMCHECK_MAX_ALIGN: usize = 16 << 20;

const UNKNOWN: u8 = 0;
const ON: u8 = 1;
const OFF: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(UNKNOWN);
static COUNTS_EVERY_BLOCK: AtomicBool = AtomicBool::new(false);

larder_sys::lasting_local! {
    /// The thread is here, so a block that the sanitizer announces is not to be counted again.
    static IS_SERVING: Cell<bool> = false;
}

/// Whether blocks come from a checker. The answer never changes.
#[inline(always)]
pub(crate) fn is_on() -> bool {
    checker::current().is_some() && has_started()
}

/// Threads may race here: they all do the same.
#[cold]
#[inline(never)]
fn has_started() -> bool {
    if STATE.load(Acquire) == UNKNOWN {
        let mut is_wanted = system_heap::functions().is_some();
        with_variable(c"LARDER_CHECKER", |value| match value {
            "off" => is_wanted = false,
            "on" | "" => {}
            _ => warn(format_args!(
                "ignoring LARDER_CHECKER={value:?}: it is on or off"
            )),
        });
        if is_wanted {
            blocks::watch_forks();
        }
        let state = if is_wanted && close_gates() { ON } else { OFF };
        _ = STATE.compare_exchange(UNKNOWN, state, Release, Relaxed);
    }
    STATE.load(Acquire) == ON
}

#[cfg(feature = "tracking")]
fn close_gates() -> bool {
    larder_track::settings::observe_every_call().is_ok()
}

#[cfg(not(feature = "tracking"))]
fn close_gates() -> bool {
    use larder_heap::{Mode, thread::CENTRAL};

    static SWITCHING: larder_sys::lock::Lock<()> = larder_sys::lock::Lock::new(());
    let _switching = SWITCHING.lock();
    // SAFETY: tags are enabled, the lock is held, and nothing in this build writes a tag.
    (CENTRAL.enable_tags())
        .then(|| unsafe { CENTRAL.set_mode(Mode::Observed) })
        .is_some()
}

/// The tracker's own blocks stay in its own heap.
fn is_programs_call() -> bool {
    cfg_select! {
        feature = "tracking" => { larder_track::detour::admits() }
        _ => { true }
    }
}

#[inline(always)]
fn serving<R>(work: impl FnOnce() -> R) -> R {
    let was_serving = IS_SERVING.with(|it| it.replace(true));
    let result = keeping_errno(work);
    IS_SERVING.with(|it| it.set(was_serving));
    result
}

#[inline(always)]
fn new_stand_in(layout: Layout) -> Result<NonNull<u8>, HeapError> {
    let _unseen = IgnoreRaces::new();
    own::allocate_in_heap(layout, false)
}

/// # Safety
///
/// The stand-in is live, and has no record.
#[inline(always)]
unsafe fn free_stand_in(stand_in: NonNull<u8>) {
    let _unseen = IgnoreRaces::new();
    // SAFETY: passed on to the caller.
    unsafe { own::free_in_heap(stand_in) }
}

/// Ends a block's record, and says whether it had one.
#[inline(always)]
fn forget(block: NonNull<u8>) -> bool {
    // SAFETY: the stand-in was the record's.
    let free = |it: blocks::Record| unsafe { free_stand_in(it.stand_in) };
    blocks::take(block).map(free).is_some()
}

/// Says whether there was memory for that.
fn record(block: NonNull<u8>, size: usize, stand_in: NonNull<u8>) -> bool {
    // An earlier block at this address may have gone straight to the checker's `free`.
    forget(block);
    blocks::insert(block, size, stand_in)
}

/// A block of the checker's, recorded with its stand-in.
fn obtain(layout: Layout, zeroed: bool, stand_in: NonNull<u8>) -> Option<NonNull<u8>> {
    let (heap, size, align) = (system_heap::functions()?, layout.size(), layout.align());
    if align > MEMCHECK_MAX_ALIGN && checker::current() == Some(Checker::Memcheck) {
        return None;
    }
    // SAFETY: each function gets the arguments that C gives it, and the block is new.
    unsafe {
        let mut start = ptr::null_mut::<u8>();
        if align > MALLOC_ALIGN {
            let out = (&raw mut start).expose_provenance();
            frames::call(heap.posix_memalign as _, [out, align, size]);
        } else if zeroed {
            start = frames::call(heap.calloc as _, [1, size, 0]);
        } else {
            start = frames::call(heap.malloc as _, [size, 0, 0]);
        }
        let block = NonNull::new(start)?;
        if zeroed && align > MALLOC_ALIGN {
            block.write_bytes(0, size);
        }
        if !record(block, size, stand_in) {
            give_back(block);
            return None;
        }
        Some(block)
    }
}

/// # Safety
///
/// The caller gives up the block. If there is none, the checker reports that.
unsafe fn give_back(block: NonNull<u8>) {
    if let Some(heap) = system_heap::functions() {
        // SAFETY: passed on to the caller.
        unsafe { frames::call(heap.free as _, [block.expose_provenance().get(), 0, 0]) };
    }
}

fn out_of_memory(layout: Layout) -> HeapError {
    process::refuse(HeapErrorKind::OutOfMemory, layout.size())
}

#[cold]
#[inline(never)]
pub(crate) fn allocate(layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
    if !is_programs_call() {
        return own::allocate_in_heap(layout, zeroed);
    }
    serving(
        #[inline(always)]
        || {
            let stand_in = new_stand_in(layout)?;
            obtain(layout, zeroed, stand_in).ok_or_else(|| {
                // SAFETY: it got no record.
                unsafe { free_stand_in(stand_in) };
                out_of_memory(layout)
            })
        },
    )
}

/// # Safety
///
/// The caller gives up `block`. If it is no live block, the checker reports that.
#[cold]
#[inline(never)]
pub(crate) unsafe fn free(block: NonNull<u8>) {
    // SAFETY: passed on to the caller, and each block goes to its own heap.
    serving(|| unsafe {
        match forget(block) || foreign::is_outside(block) {
            true => give_back(block),
            false => own::free_in_heap(block),
        }
    });
}

/// The block always moves, which exposes stale pointers to it.
///
/// # Safety
///
/// As for [`free`], on success.
#[cold]
#[inline(never)]
pub(crate) unsafe fn reallocate(block: NonNull<u8>, new: Layout) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: passed on to the caller. The stand-in is the record's, and the copy fits both blocks.
    unsafe {
        let Some(old) = blocks::take(block) else {
            return match foreign::is_outside(block) {
                true => foreign::reallocate(block, new),
                false => own::reallocate_in_heap(block, None, new),
            };
        };
        serving(|| {
            let unseen = IgnoreRaces::new();
            let resized = own::reallocate_in_heap(old.stand_in, None, new);
            drop(unseen);
            let stand_in = resized.unwrap_or(old.stand_in);
            let moved = resized
                .and_then(|_| obtain(new, false, stand_in).ok_or_else(|| out_of_memory(new)));
            match moved {
                Ok(moved) => {
                    moved.copy_from_nonoverlapping(block, old.size.min(new.size()));
                    give_back(block);
                }
                Err(_) if record(block, old.size, stand_in) => {}
                Err(_) => free_stand_in(stand_in),
            }
            moved
        })
    }
}

/// The size that was asked for, if a block of the program's starts there.
pub(crate) fn size_of_block(block: NonNull<u8>) -> Option<usize> {
    blocks::find(block).map(|it| it.size)
}

#[cfg(feature = "stacks")]
pub(crate) fn stand_in(block: NonNull<u8>) -> Option<NonNull<u8>> {
    blocks::find(block).map(|it| it.stand_in)
}

pub(crate) fn contains(address: NonNull<u8>) -> bool {
    blocks::contains(address)
}

/// Counts a block that the sanitizer gave to the program itself, until the sanitizer frees it.
pub(crate) fn adopt(block: NonNull<u8>, size: usize) -> Result<(), HeapError> {
    let is_counted = COUNTS_EVERY_BLOCK.load(Relaxed) && blocks::find(block).is_some();
    match is_on() && !is_counted && watches_sanitizer() {
        true => count(block, size),
        false => Ok(()),
    }
}

/// From now on, counts each block that the sanitizer gives out.
pub(crate) fn adopt_every_block() {
    if is_on() && watches_sanitizer() {
        larder_heap::background::expect_c_library();
        COUNTS_EVERY_BLOCK.store(true, Relaxed);
    }
}

#[inline(always)]
fn count(block: NonNull<u8>, size: usize) -> Result<(), HeapError> {
    let layout = Layout::from_size_align(size, MALLOC_ALIGN).ok();
    let Some(layout) = layout.filter(|_| is_programs_call()) else {
        return Ok(());
    };
    serving(
        #[inline(always)]
        || {
            let stand_in = new_stand_in(layout)?;
            if !record(block, size, stand_in) {
                // SAFETY: it got no record.
                unsafe { free_stand_in(stand_in) };
            }
            own::tell_allocated(block, size);
            Ok(())
        },
    )
}

fn watches_sanitizer() -> bool {
    extern "C" fn after_malloc(block: *const u8, size: usize) {
        if COUNTS_EVERY_BLOCK.load(Relaxed)
            && !IS_SERVING.with(Cell::get)
            && let Some(block) = NonNull::new(block.cast_mut())
        {
            // It is too late to refuse.
            _ = count(block, size);
        }
    }

    extern "C" fn before_free(block: *const u8) {
        if let Some(block) = NonNull::new(block.cast_mut()) {
            own::tell_freed(block);
            serving(|| forget(block));
        }
    }

    static WATCHES: OnceLock<bool> = OnceLock::new();
    // SAFETY: only a host gets here, and a host is never unloaded.
    *WATCHES.get_or_init(|| unsafe { checker::watch_sanitizer_malloc(after_malloc, before_free) })
}
