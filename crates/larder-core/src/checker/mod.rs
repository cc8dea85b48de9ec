//! Tells a *checker* what the allocators do. That is a sanitizer's runtime, or Valgrind's Memcheck.
//!
//! A checker is found at run time, so an ordinary build of Larder serves a sanitized program.
//! Without one, each function here costs one comparison. A fast path that cannot afford it asks
//! [`is_poisoning`] in its slow path, and stays closed if the answer is yes.
//!
//! This module is for Larder's own crates.

mod symbols;
mod valgrind;

use core::ffi::{c_char, c_int, c_void};
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

pub use symbols::IS_SUPPORTED;
use symbols::weak;
use valgrind::Request;

/// What checks the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Checker {
    /// AddressSanitizer, which includes LeakSanitizer.
    Address = 1,
    /// Valgrind's Memcheck. Its other tools do not count.
    Memcheck,
    /// ThreadSanitizer.
    Thread,
    /// LeakSanitizer by itself.
    Leak,
}

/// Whether Larder itself was built with ThreadSanitizer.
pub const SEES_LARDER: bool = cfg!(larder_tsan);

const NONE: u8 = 0;
const UNKNOWN: u8 = u8::MAX;

static FOUND: AtomicU8 = AtomicU8::new(UNKNOWN);

/// The process's checker. The answer never changes, and finding it calls nothing.
#[inline(always)]
pub fn current() -> Option<Checker> {
    if !IS_SUPPORTED || FOUND.load(Relaxed) == NONE {
        return None;
    }
    find()
}

#[cold]
#[inline(never)]
fn find() -> Option<Checker> {
    use Checker::*;
    let found = FOUND.load(Relaxed);
    if found != UNKNOWN {
        return [Address, Memcheck, Thread, Leak]
            .into_iter()
            .find(|&it| it as u8 == found);
    }
    let checker = if cfg!(larder_asan) || weak!(__asan_poison_memory_region: fn()).is_some() {
        Some(Address)
    } else if weak!(__tsan_init: fn()).is_some() {
        Some(Thread)
    } else if weak!(__lsan_do_leak_check: fn()).is_some() {
        Some(Leak)
    } else {
        (valgrind::ask(Request::MakeDefined, 0, 0) != 0).then_some(Memcheck)
    };
    FOUND.store(checker.map_or(NONE, |it| it as u8), Relaxed);
    checker
}

/// Whether [`forbid`] and [`allow`] do anything.
#[inline(always)]
pub fn is_poisoning() -> bool {
    matches!(current(), Some(Checker::Address | Checker::Memcheck))
}

/// Has each use of these bytes reported. AddressSanitizer may spare up to 7 bytes at their end.
///
/// # Safety
///
/// The bytes are the caller's, and it allows them again before it gives them up.
#[inline(always)]
pub unsafe fn forbid(start: *const u8, len: usize) {
    if is_poisoning() {
        mark(Request::MakeNoAccess, start, len);
    }
}

/// Lets these bytes be used. To Memcheck they are now uninitialised.
///
/// # Safety
///
/// The bytes are the caller's.
#[inline(always)]
pub unsafe fn allow(start: *const u8, len: usize) {
    if is_poisoning() {
        mark(Request::MakeUndefined, start, len);
    }
}

/// Lets these bytes be used, and read as they are.
///
/// # Safety
///
/// The bytes are the caller's.
#[inline(always)]
pub unsafe fn allow_initialised(start: *const u8, len: usize) {
    if is_poisoning() {
        mark(Request::MakeDefined, start, len);
    }
}

#[cold]
#[inline(never)]
fn mark(request: Request, start: *const u8, len: usize) {
    if len == 0 {
        return;
    }
    let sanitizers = match request {
        Request::MakeNoAccess => symbols::poison(),
        _ => symbols::unpoison(),
    };
    match sanitizers {
        // SAFETY: it changes only the sanitizer's own records.
        Some(mark) => unsafe { mark(start, len) },
        None => _ = valgrind::ask(request, start.addr(), len),
    }
}

/// Calls `tell`, which is one of the three above, for the bytes of `range` that are not in `kept`.
///
/// # Safety
///
/// As for `tell`.
#[inline(always)]
pub(crate) unsafe fn outside(range: Bytes, kept: Bytes, tell: unsafe fn(*const u8, usize)) {
    if is_poisoning() {
        let (start, len) = range;
        let offset = |address: usize| address.saturating_sub(start.addr()).min(len);
        let (below, above) = (offset(kept.0.addr()), offset(kept.0.addr() + kept.1));
        // SAFETY: passed on to the caller.
        unsafe {
            tell(start, below);
            tell(start.wrapping_add(above), len - above);
        }
    }
}

type Bytes = (*const u8, usize);

/// Has a checker report a block that is forbidden, as one that is freed a second time is.
///
/// # Safety
///
/// The byte can be read.
#[cold]
pub(crate) unsafe fn require_usable(block: *const u8) {
    // The sanitizer sees no access by an ordinary build, but does check this function's arguments.
    let copy = weak!(__asan_memcpy: fn(*mut u8, *const u8, usize));
    // SAFETY: passed on to the caller.
    unsafe {
        match copy {
            Some(copy) => copy(&mut 0, block, 1),
            None if is_poisoning() => {
                _ = core::hint::black_box(block.cast::<MaybeUninit<u8>>().read_volatile())
            }
            None => {}
        }
    }
}

/// Has LeakSanitizer look for pointers in an allocator's memory, which the program may have mapped.
///
/// # Safety
///
/// The bytes are the caller's until it gives just these to [`give_back`].
#[inline(always)]
pub(crate) unsafe fn scan_for_pointers(start: *const u8, len: usize) {
    if current().is_some()
        && let Some(register) = weak!(__lsan_register_root_region: fn(*const u8, usize))
        && len > 0
    {
        // SAFETY: passed on to the caller.
        unsafe { register(start, len) }
    }
}

/// Undoes [`scan_for_pointers`], and allows the bytes.
///
/// # Safety
///
/// Just these bytes were given to that function.
#[inline(always)]
pub(crate) unsafe fn give_back(start: *const u8, len: usize) {
    if current().is_some() && len > 0 {
        let unregister = weak!(__lsan_unregister_root_region: fn(*const u8, usize));
        // SAFETY: passed on to the caller.
        unsafe {
            unregister.inspect(|unregister| unregister(start, len));
            allow_initialised(start, len);
        }
    }
}

/// Has LeakSanitizer look for pointers in whatever is mapped in this range, from now on.
pub fn scan_for_good(start: usize, len: usize) {
    let register = weak!(__lsan_register_root_region: fn(usize, usize));
    // SAFETY: the sanitizer reads only those parts that can be read.
    register.inspect(|register| unsafe { register(start, len) });
}

/// Runs `work`, which switches to this stack and back. Memcheck would take that for a large frame.
#[inline(always)]
pub fn with_stack(start: *const u8, len: usize, work: impl FnOnce()) {
    let register = || valgrind::ask(Request::RegisterStack, start.addr(), start.addr() + len - 1);
    let id = (current() == Some(Checker::Memcheck)).then(register);
    work();
    id.inspect(|&id| _ = valgrind::ask(Request::DeregisterStack, id, 0));
}

/// While it lives, Memcheck reports nothing on this thread.
#[must_use]
pub struct Quiet(PhantomData<*const ()>);

impl Quiet {
    /// These nest.
    #[inline(always)]
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self::deepen(1);
        Self(PhantomData)
    }

    #[inline(always)]
    fn deepen(change: isize) {
        if current() == Some(Checker::Memcheck) {
            valgrind::ask(Request::ChangeErrorDisablement, change as usize, 0);
        }
    }
}

impl Drop for Quiet {
    #[inline(always)]
    fn drop(&mut self) {
        Self::deepen(-1);
    }
}

/// Tells ThreadSanitizer that what this thread has done comes before a later [`acquire`] of `key`.
#[inline(always)]
pub fn release<T>(key: *const T) {
    if current() == Some(Checker::Thread)
        && let Some(release) = weak!(__tsan_release: fn(*const ()))
    {
        // SAFETY: the address is only a name.
        unsafe { release(key.cast()) }
    }
}

/// The other half of [`release`].
#[inline(always)]
pub fn acquire<T>(key: *const T) {
    if current() == Some(Checker::Thread)
        && let Some(acquire) = weak!(__tsan_acquire: fn(*const ()))
    {
        // SAFETY: the address is only a name.
        unsafe { acquire(key.cast()) }
    }
}

/// Has ThreadSanitizer ignore what this thread reads and writes, until [`heed_races`]. Calls nest.
///
/// The sanitizer sees each `memcpy` in a library that was built without it, but none of that
/// library's atomics. Declaring those would order the program's threads too, and so hide its races.
#[inline(always)]
pub fn ignore_races() {
    if !cfg!(larder_tsan) && current() == Some(Checker::Thread) {
        annotate(weak!(AnnotateIgnoreWritesBegin: fn(*const c_char, c_int)));
    }
}

/// Undoes this thread's last [`ignore_races`].
#[inline(always)]
pub fn heed_races() {
    if !cfg!(larder_tsan) && current() == Some(Checker::Thread) {
        annotate(weak!(AnnotateIgnoreWritesEnd: fn(*const c_char, c_int)));
    }
}

/// Ignores races for as long as it lives.
#[must_use]
pub struct IgnoreRaces(PhantomData<*const ()>);

impl IgnoreRaces {
    /// Calls [`ignore_races`].
    #[inline(always)]
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        ignore_races();
        Self(PhantomData)
    }
}

impl Drop for IgnoreRaces {
    #[inline(always)]
    fn drop(&mut self) {
        heed_races();
    }
}

/// In a build for ThreadSanitizer, hides a lock and what it guards, as other builds do by themselves.
#[inline(always)]
pub fn hiding_lock<R>(work: impl FnOnce() -> R) -> R {
    if !cfg!(larder_tsan) {
        return work();
    }
    annotate(weak!(AnnotateIgnoreWritesBegin: fn(*const c_char, c_int)));
    let result = without_order(work);
    annotate(weak!(AnnotateIgnoreWritesEnd: fn(*const c_char, c_int)));
    result
}

/// Keeps the locks that `work` uses from ordering threads, in ThreadSanitizer's eyes.
#[inline(always)]
pub fn without_order<R>(work: impl FnOnce() -> R) -> R {
    let is_seen = current() == Some(Checker::Thread);
    if is_seen {
        annotate(weak!(AnnotateIgnoreSyncBegin: fn(*const c_char, c_int)));
    }
    let result = work();
    if is_seen {
        annotate(weak!(AnnotateIgnoreSyncEnd: fn(*const c_char, c_int)));
    }
    result
}

#[cold]
fn annotate(annotation: Option<unsafe extern "C" fn(*const c_char, c_int)>) {
    // SAFETY: the two name a line of source, which the sanitizer does not look at.
    annotation.inspect(|annotate| unsafe { annotate(ptr::null(), 0) });
}

/// C's allocation functions, from one library.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Malloc {
    pub malloc: unsafe extern "C" fn(usize) -> *mut c_void,
    pub calloc: unsafe extern "C" fn(usize, usize) -> *mut c_void,
    pub realloc: unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void,
    pub posix_memalign: unsafe extern "C" fn(*mut *mut c_void, usize, usize) -> c_int,
    pub free: unsafe extern "C" fn(*mut c_void),
    pub usable_size: unsafe extern "C" fn(*mut c_void) -> usize,
}

/// A sanitizer's own functions, under names that a replacement of `malloc` does not hide. They work
/// even while the sanitizer is starting.
#[inline(always)]
pub fn sanitizer_malloc() -> Option<Malloc> {
    current()?;
    Some(Malloc {
        malloc: weak!(__interceptor_malloc: fn(usize) -> *mut c_void)?,
        calloc: weak!(__interceptor_calloc: fn(usize, usize) -> *mut c_void)?,
        realloc: weak!(__interceptor_realloc: fn(*mut c_void, usize) -> *mut c_void)?,
        posix_memalign: weak!(__interceptor_posix_memalign: fn(*mut *mut c_void, usize, usize) -> c_int)?,
        free: weak!(__interceptor_free: fn(*mut c_void))?,
        usable_size: weak!(__interceptor_malloc_usable_size: fn(*mut c_void) -> usize)?,
    })
}

/// Starts ThreadSanitizer, for code that runs before any constructor. The others start on first use.
pub fn start_early() {
    // SAFETY: a second call does nothing.
    weak!(__tsan_init: fn()).inspect(|start| unsafe { start() });
}

type AfterMalloc = extern "C" fn(*const u8, usize);
type BeforeFree = extern "C" fn(*const u8);

/// Has a sanitizer call these for each of its blocks, and says whether it will.
///
/// # Safety
///
/// Their module is never unloaded, and no other thread is in this function.
pub unsafe fn watch_sanitizer_malloc(after_malloc: AfterMalloc, before_free: BeforeFree) -> bool {
    let install =
        weak!(__sanitizer_install_malloc_and_free_hooks: fn(AfterMalloc, BeforeFree) -> c_int);
    // SAFETY: passed on to the caller.
    install.is_some_and(|install| unsafe { install(after_malloc, before_free) } != 0)
}
