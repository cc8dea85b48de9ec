//! Tells a *checker* what the allocators do. That is a sanitizer's runtime, or Valgrind's Memcheck.
//!
//! A checker is found at run time, so an ordinary build of Larder serves a sanitized program.
//! Without one, each function here costs one comparison. A fast path that cannot afford it asks
//! [`is_poisoning`] in its slow path, and stays closed if the answer is yes.
//!
//! This module is for Larder's own crates.

mod symbols;
mod valgrind;

use core::ffi::{c_char, c_int};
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

/// While it lives, ThreadSanitizer ignores what this thread reads and writes.
///
/// The sanitizer sees each `memcpy` in a library that was built without it, but none of that
/// library's atomics. Declaring those would order the program's threads too, and so hide its races.
#[must_use]
pub struct IgnoreRaces(core::marker::PhantomData<*const ()>);

impl IgnoreRaces {
    /// Starts to ignore. These nest.
    #[inline(always)]
    pub fn new() -> Self {
        if current() == Some(Checker::Thread) {
            annotate(weak!(AnnotateIgnoreWritesBegin: fn(*const c_char, c_int)));
        }
        Self(core::marker::PhantomData)
    }
}

impl Default for IgnoreRaces {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for IgnoreRaces {
    #[inline(always)]
    fn drop(&mut self) {
        if current() == Some(Checker::Thread) {
            annotate(weak!(AnnotateIgnoreWritesEnd: fn(*const c_char, c_int)));
        }
    }
}

#[cold]
fn annotate(annotation: Option<unsafe extern "C" fn(*const c_char, c_int)>) {
    // SAFETY: the two name a line of source, which the sanitizer does not look at.
    annotation.inspect(|annotate| unsafe { annotate(ptr::null(), 0) });
}
