//! Each thread's arenas.
//!
//! The one that was opened or closed last stays at hand, open or not. So scopes that follow one
//! another, at any depth, only read the thread-local, and touch no links.
//!
//! A fiber may carry an open scope to another thread. So inlined code reads the thread-local only
//! through [`OFFSET`], and all other uses are in calls of their own.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use larder_core::arena::ArenaError;
use larder_sys::local_offset::LocalOffset;

use super::arena::ScopeArena;
use super::plugin::PluginBacking;
use super::stats;
use crate::backing;
use larder_abi::guest::{self, ON_THREAD_END};

/// The arena at hand, as the two words that [`LocalOffset`] reads.
#[derive(Clone, Copy)]
#[repr(C)]
struct Latest {
    /// Odd if there is one.
    is_some: usize,
    arena: Option<NonNull<ScopeArena>>,
}

impl Latest {
    const fn new(arena: Option<NonNull<ScopeArena>>) -> Self {
        let is_some = arena.is_some() as usize;
        Self { is_some, arena }
    }
}

static OFFSET: LocalOffset = LocalOffset::unknown();

/// Arenas whose scopes began on one thread and ended on another. If the second kept them, they would
/// pile up wherever more scopes end than begin. They stay marked as open, and any thread may take one
/// that no thread has at hand.
static STRAYS: AtomicPtr<ScopeArena> = AtomicPtr::new(ptr::null_mut());
static STRAY_COUNT: AtomicUsize = AtomicUsize::new(0);
/// A thread finds no stray while another is taking one, so their number needs a limit.
const MOST_STRAYS: usize = 256;

larder_sys::lasting_local! {
    /// The thread owns it while it is idle. None of these has a destructor, so reading needs no check.
    static LATEST: Cell<Latest> = Latest::new(None);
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

/// Differs among the threads that are alive.
fn this_thread() -> usize {
    LATEST.with(|latest| ptr::from_ref(latest).addr())
}

fn end((): &()) {
    IS_WATCHED.set(false);
    free_idle();
}

/// Has [`end`] called when the thread ends, unless it is too late.
fn watch() -> bool {
    LATEST.with(|latest| OFFSET.learn(latest));
    if !larder_abi::is_transient() {
        return EXIT.try_with(|_| ()).is_ok();
    }
    ON_THREAD_END.set(Some(end));
    guest::watch_thread()
}

/// Opens the arena at hand, if it is ready.
#[inline(always)]
pub(super) fn open_latest() -> Option<NonNull<ScopeArena>> {
    // SAFETY: it is a `Latest`. An arena is freed only once it is no longer at hand.
    unsafe {
        let [is_some, arena] = OFFSET.read();
        let arena = (is_some.addr() % 2 == 1).then(|| NonNull::new_unchecked(arena.cast()));
        arena.filter(|arena: &NonNull<ScopeArena>| arena.as_ref().open_again())
    }
}

#[inline(never)]
pub(super) fn open() -> Result<NonNull<ScopeArena>, ArenaError> {
    // SAFETY: as in `open_latest`.
    if let Some(arena) = (LATEST.get().arena).filter(|it| unsafe { it.as_ref() }.open_again()) {
        return Ok(arena);
    }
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
/// The caller is the arena's open scope, and nothing in it is used again.
#[inline(always)]
pub(super) unsafe fn close(arena: NonNull<ScopeArena>) {
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn keep(arena: NonNull<ScopeArena>) {
        // SAFETY: it has been reset, and is in no list.
        unsafe {
            if LATEST.get().arena == Some(arena) {
                return arena.as_ref().close();
            }
            let is_at_hand = arena.as_ref().is_latest.load(Acquire);
            let is_foreign = arena.as_ref().home.get() != this_thread();
            if is_at_hand || is_foreign && STRAY_COUNT.load(Relaxed) < MOST_STRAYS {
                STRAY_COUNT.fetch_add(1, Relaxed);
                return add_stray(arena);
            }
            arena.as_ref().close();
            if is_foreign || !make_latest(arena) {
                backing::destroy(PluginBacking, arena);
            }
        }
    }

    // SAFETY: passed on to the caller. It is a `Latest`, or else a word that is no arena's address.
    unsafe {
        arena.as_ref().reset();
        match OFFSET.read()[1] == arena.as_ptr().cast() {
            true => arena.as_ref().close(),
            false => keep(arena),
        }
    }
}

#[inline(never)]
pub(super) fn free_idle() {
    while let Some(arena) = take_idle().or_else(take_stray) {
        // SAFETY: it is idle, and in no list.
        unsafe { backing::destroy(PluginBacking, arena) };
    }
}

#[cold]
fn create() -> Result<NonNull<ScopeArena>, ArenaError> {
    take_stray().map_or_else(new_arena, Ok)
}

/// An idle arena that is in no list.
#[cold]
pub(super) fn new_arena() -> Result<NonNull<ScopeArena>, ArenaError> {
    stats::show_in_tracker();
    backing::create(PluginBacking, ScopeArena::new()).inspect_err(|_| stats::count_failure())
}

/// # Safety
///
/// The arena has been reset, has no scope, and is in no list.
unsafe fn add_stray(arena: NonNull<ScopeArena>) {
    STRAYS.update(Release, Relaxed, |first| {
        // SAFETY: passed on to the caller.
        unsafe { arena.as_ref() }.next.set(NonNull::new(first));
        arena.as_ptr()
    });
}

/// An idle arena, if a stray one has been let go.
#[cold]
fn take_stray() -> Option<NonNull<ScopeArena>> {
    let (mut rest, mut taken) = (NonNull::new(STRAYS.swap(ptr::null_mut(), Acquire)), None);
    while let Some(arena) = rest {
        // The rest can go back in one piece, unless the list has been started again.
        let put_back =
            || STRAYS.compare_exchange(ptr::null_mut(), arena.as_ptr(), Release, Relaxed);
        if taken.is_some() && put_back().is_ok() {
            break;
        }
        // SAFETY: this thread has the whole list.
        unsafe {
            rest = arena.as_ref().next.get();
            if taken.is_none() && !arena.as_ref().is_latest.load(Acquire) {
                arena.as_ref().close();
                STRAY_COUNT.fetch_sub(1, Relaxed);
                taken = Some(arena);
            } else {
                add_stray(arena);
            }
        }
    }
    taken
}

/// Leaves no arena at hand, and returns that one if it is idle.
#[inline]
fn take_latest() -> Option<NonNull<ScopeArena>> {
    let arena = LATEST.replace(Latest::new(None)).arena?;
    // SAFETY: as in `open_latest`. The store is this thread's last use of one that is open.
    unsafe {
        let is_idle = !arena.as_ref().is_open();
        (*arena.as_ptr()).is_latest.store(false, Release);
        is_idle.then_some(arena)
    }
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
/// The arena is live, is in no list, and no thread has it at hand.
#[inline]
unsafe fn make_latest(arena: NonNull<ScopeArena>) -> bool {
    if !IS_WATCHED.get() {
        IS_WATCHED.set(watch());
    }
    if let Some(idle) = take_latest() {
        // SAFETY: the thread owns it.
        unsafe { idle.as_ref() }.next.set(IDLE.replace(Some(idle)));
    }
    // SAFETY: passed on to the caller.
    let own = unsafe { arena.as_ref() };
    own.home.set(this_thread());
    own.is_latest.store(IS_WATCHED.get(), Relaxed);
    LATEST.set(Latest::new(IS_WATCHED.get().then_some(arena)));
    IS_WATCHED.get()
}
