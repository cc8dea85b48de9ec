//! Each thread's arenas.
//!
//! The one that was opened or closed last stays at hand, open or not. So scopes that follow one
//! another, at any depth, only read the thread-local, and touch no links.

use std::ptr::NonNull;

use larder_core::arena::ArenaError;

use super::arena::ScopeArena;
use super::plugin::PluginBacking;
use super::stats;
use crate::backing;
use larder_abi::guest::{self, ON_THREAD_END};

larder_sys::lasting_local! {
    /// The thread owns it while it is idle. None of these has a destructor, so reading needs no check.
    static LATEST: Cell<Option<NonNull<ScopeArena>>> = None;
    /// The other idle ones, from the outermost depth inward.
    static IDLE: Cell<Option<NonNull<ScopeArena>>> = None;
    /// Whether [`end`] is still to come. If not, nothing would free an arena that the thread kept.
    static IS_WATCHED: Cell<bool> = false;
}

thread_local!(static EXIT: ExitHook = const { ExitHook });

struct ExitHook;

impl Drop for ExitHook {
    fn drop(&mut self) {
        end(&());
    }
}

fn end((): &()) {
    IS_WATCHED.set(false);
    free_idle();
}

/// Has [`end`] called when the thread ends, unless it is too late.
fn watch() -> bool {
    if !larder_abi::is_transient() {
        return EXIT.try_with(|_| ()).is_ok();
    }
    ON_THREAD_END.set(Some(end));
    guest::watch_thread()
}

/// Opens the arena at hand, if it is ready.
#[inline(always)]
pub(super) fn open_latest() -> Option<NonNull<ScopeArena>> {
    // SAFETY: an arena is freed only once it is no longer the latest.
    (LATEST.get()).filter(|arena| unsafe { arena.as_ref() }.open_again())
}

#[inline]
pub(super) fn open() -> Result<NonNull<ScopeArena>, ArenaError> {
    let arena = take_idle().map_or_else(create, Ok)?;
    // SAFETY: it is idle, and in no list.
    unsafe {
        make_latest(arena);
        arena.as_ref().open();
    }
    Ok(arena)
}

/// # Safety
///
/// This thread opened the arena, and nothing in it is used again.
#[inline(always)]
pub(super) unsafe fn close(arena: NonNull<ScopeArena>) {
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn keep(arena: NonNull<ScopeArena>) {
        // SAFETY: it is idle, and in no list.
        unsafe {
            if !make_latest(arena) {
                backing::destroy(PluginBacking, arena);
            }
        }
    }

    // SAFETY: passed on to the caller.
    unsafe {
        arena.as_ref().close();
        if LATEST.get() != Some(arena) {
            keep(arena);
        }
    }
}

pub(super) fn free_idle() {
    while let Some(arena) = take_idle() {
        // SAFETY: it is idle, and in no list.
        unsafe { backing::destroy(PluginBacking, arena) };
    }
}

#[cold]
fn create() -> Result<NonNull<ScopeArena>, ArenaError> {
    stats::show_in_tracker();
    if !IS_WATCHED.get() {
        IS_WATCHED.set(watch());
    }
    backing::create(PluginBacking, ScopeArena::new()).inspect_err(|_| stats::count_failure())
}

/// Leaves no arena at hand, and returns that one if it is idle.
#[inline]
fn take_latest() -> Option<NonNull<ScopeArena>> {
    // SAFETY: as in `open_latest`.
    (LATEST.replace(None)).filter(|arena| !unsafe { arena.as_ref() }.is_open())
}

#[inline]
fn take_idle() -> Option<NonNull<ScopeArena>> {
    // SAFETY: the list owns its arenas.
    take_latest().or_else(|| IDLE.replace(unsafe { IDLE.get()?.as_ref() }.next.get()))
}

/// Puts an arena at hand, unless the thread is ending.
///
/// # Safety
///
/// The arena is live, and in no list.
#[inline]
unsafe fn make_latest(arena: NonNull<ScopeArena>) -> bool {
    if let Some(idle) = take_latest() {
        // SAFETY: the thread owns it.
        unsafe { idle.as_ref() }.next.set(IDLE.replace(Some(idle)));
    }
    LATEST.set(IS_WATCHED.get().then_some(arena));
    IS_WATCHED.get()
}
